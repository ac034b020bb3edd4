"""Finding a point for a chain to start from."""

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.inference.chain import Chain
from lacewing.inference.metric import LowRank
from lacewing.target.quantities import Quantity
from lacewing.target.target import Inits, Target

MOST_ATTEMPTS = 400
CANDIDATES = 4  # the best of a few random points avoids the absurd ones, and is still dispersed
RADII = (2.0, 1.0, 0.5, 2.0, 0.1, 1.0, 4.0, 0.01, 2.0, 8.0, 1e-4, 1e-8, 1e-14)  # the least suit huge covariates
SCATTER_ATTEMPTS = 12
UNSTATED_EXTENT = 12.0
EXTENT_IN_SDS = 6.0


def find_start(chain: Chain, inits: Inits) -> None:
    target, workspace = chain.target, chain.workspace
    found: list[tuple[float, Floats, list[np.ndarray]]] = []
    for attempt in range(MOST_ATTEMPTS):
        failures = attempt - len(found)
        position = chain.generator.uniform(-1, 1, target.dimension) * RADII[failures % len(RADII)]
        target.start(workspace, position, inits, failures)
        if measured := _measure(chain, position):
            found.append((measured[0], position, [state.copy() for state in chain.states]))
        if len(found) == CANDIDATES or (found and failures > MOST_ATTEMPTS // 10):
            break
    if not found:
        position = chain.generator.uniform(-1, 1, target.dimension)
        target.start(workspace, position, inits, 0)
        error = target.explain(workspace, position)
        advice = f"No starting values with a positive density were found in {MOST_ATTEMPTS} attempts."
        raise LacewingError(error.cause, error.location, " ".join(filter(None, [advice, error.mend])))
    _, position, states = max(found, key=lambda candidate: candidate[0])
    for state, saved in zip(chain.states, states, strict=True):
        state[...] = saved
    start_at(chain, position)


def start_after(chain: Chain, recorded: list[Quantity], row: Floats, inits: Inits) -> None:
    """Start from a row of recorded values. If they allow no start, as on the edge of the support, use the inits."""
    last, start = {}, 0
    for quantity in recorded:
        if quantity.unknown.any():
            last[quantity.name] = np.full(quantity.shape, np.nan)
            last[quantity.name].flat[quantity.elements] = row[start : start + len(quantity.elements)]
        start += len(quantity.elements)
    try:
        find_start(chain, last)
    except LacewingError:
        find_start(chain, inits)


def extent_of(target: Target) -> Floats:
    return np.outer([0, UNSTATED_EXTENT], np.ones(target.dimension)) if target.extent is None else target.extent


def scatter(chain: Chain, reach: float) -> bool:
    """Start anywhere within reach of the priors' centres, however poor the fit is there. False if that fails."""
    target, (centre, extent) = chain.target, extent_of(chain.target)
    spread = np.minimum(reach, 2 * extent / EXTENT_IN_SDS)
    for failures in range(SCATTER_ATTEMPTS):
        position = centre + spread * 0.7**failures * chain.generator.uniform(-1, 1, target.dimension)
        if target.scatter:
            target.scatter(chain.workspace, position, failures)
        else:
            target.start(chain.workspace, position, {}, failures)
        if start_at(chain, position):
            return True
    return False


def start_at(chain: Chain, position: Floats) -> bool:
    """False, with the chain left where it was, if the density or its gradient is not finite there."""
    if measured := _measure(chain, position):
        chain.position[:] = position
        chain.metric = LowRank.padded(1 / np.sqrt(np.maximum(np.abs(measured[1]), 1.0)))
    return measured is not None


def _measure(chain: Chain, position: Floats) -> tuple[float, Floats] | None:
    gradient = np.zeros(len(position))
    log_density = chain.target.compiled.call("density", chain.workspace, position, gradient)
    chain.workspace.raise_failure(fatal_only=True)
    is_usable = np.isfinite(log_density) and np.isfinite(gradient).all() and np.isfinite(position).all()
    return (log_density, gradient) if is_usable else None

"""Finding a point for a chain to start from."""

import numpy as np

from lacewing.errors import LacewingError
from lacewing.inference.chain import Chain
from lacewing.inference.metric import Metric
from lacewing.model.target import Inits

MOST_ATTEMPTS = 400
CANDIDATES = 4  # the best of a few random points avoids the absurd ones, and is still dispersed
RADII = (2.0, 1.0, 0.5, 2.0, 0.1, 1.0, 4.0, 0.01, 2.0, 8.0, 1e-4, 1e-8, 1e-14)  # the least suit huge covariates


def find_start(chain: Chain, inits: Inits) -> None:
    target, workspace = chain.target, chain.workspace
    found: list[tuple[float, np.ndarray, np.ndarray, list[np.ndarray]]] = []
    for attempt in range(MOST_ATTEMPTS):
        failures = attempt - len(found)
        position = chain.generator.uniform(-1, 1, target.dimension) * RADII[failures % len(RADII)]
        target.start(workspace, position, inits, failures)
        gradient = np.zeros(target.dimension)
        log_density = target.compiled.call("density", workspace, position, gradient)
        workspace.raise_failure(fatal_only=True)
        if np.isfinite(log_density) and np.isfinite(gradient).all() and np.isfinite(position).all():
            found.append((log_density, position, gradient, [state.copy() for state in chain.states]))
        if len(found) == CANDIDATES or (found and failures > MOST_ATTEMPTS // 10):
            break
    if not found:
        position = chain.generator.uniform(-1, 1, target.dimension)
        target.start(workspace, position, inits, 0)
        error = target.explain(workspace, position)
        advice = f"No starting values with a positive density were found in {MOST_ATTEMPTS} attempts."
        raise LacewingError(error.cause, error.location, " ".join(filter(None, [advice, error.mend])))
    _, chain.position[:], gradient, states = max(found, key=lambda candidate: candidate[0])
    for state, saved in zip(chain.states, states, strict=True):
        state[...] = saved
    chain.metric = Metric.padded(1 / np.sqrt(np.maximum(np.abs(gradient), 1.0)))

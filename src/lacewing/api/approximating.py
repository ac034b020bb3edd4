"""A posterior approximated by Laplace's method or by Pathfinder, as draws with a record of how far to trust them."""

import time
from collections.abc import Iterable
from typing import Any

import numpy as np

from lacewing.analysis.approximation.climbing import LogDensity, Rules
from lacewing.analysis.approximation.laplace import at_modes
from lacewing.analysis.approximation.normals import LARGEST_PARETO_K, Proposals, resample
from lacewing.analysis.approximation.pathfinder import find_paths
from lacewing.api.problem import Problem, read_settings
from lacewing.api.sampling import record_of
from lacewing.common import limits
from lacewing.common.errors import LacewingError
from lacewing.common.options import whole
from lacewing.compiler.batches import call_rows
from lacewing.inference.chain import Chain
from lacewing.inference.convergence import MAX_DIVERGENCE_RATE
from lacewing.inference.draws import Draws
from lacewing.inference.pool import one_blas_thread
from lacewing.inference.starts import find_start
from lacewing.results.record import APPROXIMATIONS, RunRecord
from lacewing.target.target import Inits, Target

STARTS = 4
PROPOSALS_PER_DRAW, LEAST_PROPOSALS = 4, 4000
PATH_RULES, TRIAL_DRAWS = Rules(iter=1000, history_size=20), 25


def approximate(
    model: Problem, method: str, draws: int, seed: int | None, monitor: str | Iterable[str] | None, inits: Any
) -> tuple[Draws, RunRecord, Problem]:
    if method not in APPROXIMATIONS:
        raise LacewingError(f"there is no method called {method}", mend="Choose laplace or pathfinder.")
    began, draws, seed = time.perf_counter(), whole("draws", draws, 1, 10**9), read_settings({"seed": seed}).seed
    model = model._seeded(seed)
    job = model._job(monitor=monitor, inits=inits, chains=STARTS)
    target: Target | None = model.program.as_written(job.recorded)
    width, count = sum(len(own.elements) for own in job.recorded), max(PROPOSALS_PER_DRAW * draws, LEAST_PROPOSALS)
    assert target is not None
    if 8 * max(count * target.dimension, draws * width) > limits.DRAW_BYTES:
        raise LacewingError(f"so many draws would pass the limit of {limits.DRAW_BYTES >> 30} GiB", mend="Take fewer.")
    rng = np.random.default_rng(seed)
    while target is not None:  # the limits on summed counts may prove too narrow
        with one_blas_thread:
            density = LogDensity(target, rng)
            proposals = _propose(target, density, method, job.starts, count, rng)
            weights, k = proposals.weights()
        # Weights that cannot be trusted would leave only a few distinct draws.
        is_corrected = k <= LARGEST_PARETO_K or method == "pathfinder"
        is_possible = np.isfinite(proposals.log_p) | ~np.isfinite(proposals.log_p).any()
        chosen = resample(weights if is_corrected else is_possible / is_possible.sum(), draws, rng)
        positions = proposals.positions[chosen]
        spoiled, values = call_rows(target.compiled, "record", density.workspace, positions, width, np.nan)
        target = target.outgrown([density.workspace], [positions[0]])

    doubts = []
    if k > LARGEST_PARETO_K:
        doubts.append(
            f"The approximation is too far from the posterior to be corrected: the Pareto k of its importance "
            f"weights is {k:.2f}, and should be at most {LARGEST_PARETO_K}. Sample the posterior instead."
        )
    if np.mean(spoiled != 0) > MAX_DIVERGENCE_RATE:
        doubts.append(f"In {np.sum(spoiled != 0):,} of {draws:,} draws a value was lost to overflow or underflow.")
    options = {"method": method, "chains": 1, "draws": draws, "thin": 1, "warmup": 0}
    plan = f"{APPROXIMATIONS[method]}, on the model as written"
    record = record_of(model, seed, plan, options, time.perf_counter() - began, [*model.files, *job.files])
    record.notices, record.doubts, record.approximation, record.pareto_k = job.notices, doubts, method, k
    return Draws(job.recorded, values[None], {"lp": proposals.log_p[None, chosen]}), record, model


def _propose(
    target: Target, density: LogDensity, method: str, inits: list[Inits], count: int, rng: np.random.Generator
) -> Proposals:
    starts = []
    for own in inits:
        find_start(chain := Chain(target, np.random.SeedSequence(rng.integers(2**63)), 1), own)
        starts.append(density.at(chain.position.copy()))
    if method == "laplace" or not target.dimension:
        return Proposals.of(at_modes(density, starts), count, density, rng)
    return Proposals.of(list(find_paths(density, starts, PATH_RULES, TRIAL_DRAWS, rng).values()), count, density, rng)

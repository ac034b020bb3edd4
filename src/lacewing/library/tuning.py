"""The updates of `moves.py`, each tuning its width during warm-up in a row of numbers."""

from typing import Any

from lacewing.compiler.intrinsics import Rng, Vector, exp, sqrt
from lacewing.compiler.kernels import kernel
from lacewing.library import moves

METROPOLIS_ACCEPTANCE = 0.44
# ADAPTED is -1 where a step is fixed. IS_FREE: another value has been possible. HAS_OVERFLOWED: one was lost.
WIDTH, ADAPTED, TRIED, ACCEPTED, IS_PINNED, IS_FREE, HAS_OVERFLOWED = COLUMNS = range(7)


@kernel(checked=False)
def tuned_slice(rng: Rng, density: Any, x: float, support: Any, tuning: Vector, adapts: bool) -> None:
    distance = moves.slice_step(rng, density, x, support, tuning[WIDTH])
    if adapts:
        tuning[ADAPTED] += 1.0
        width = tuning[WIDTH] + (3.0 * distance - tuning[WIDTH]) * max(0.03, 1.0 / (tuning[ADAPTED] + 1.0))
        tuning[WIDTH] = min(max(width, 1.0 if support.discrete else 1e-12), 1e100)


@kernel(checked=False)
def tuned_metropolis(rng: Rng, density: Any, x: float, support: Any, tuning: Vector, adapts: bool) -> None:
    is_accepted = float(moves.metropolis_step(rng, density, x, support, tuning[WIDTH]))
    if not adapts:
        tuning[TRIED] += 1.0
        tuning[ACCEPTED] += is_accepted
    elif tuning[ADAPTED] >= 0:
        tuning[ADAPTED] += 1.0
        tuning[WIDTH] = tuning[WIDTH] * exp(2.0 * (is_accepted - METROPOLIS_ACCEPTANCE) / sqrt(tuning[ADAPTED]))


@kernel(checked=False)
def tuned_gibbs(rng: Rng, density: Any, x: float, support: Any, tuning: Vector, adapts: bool) -> None:
    if not moves.conjugate_step(rng, density, x, support):
        tuned_slice(rng, density, x, support, tuning, adapts)

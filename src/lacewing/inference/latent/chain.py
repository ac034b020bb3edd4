"""A chain that moves the hyperparameters at fixed scores, and then the scores at fixed hyperparameters.

The scores are nearly independent of the hyperparameters, so those move as if the effects were integrated out, by
Metropolis-Hastings. The scores are nearly standard normal, so their Hamiltonian flow is a rotation, which is taken
exactly, between kicks from the rest of the density (Shahbaba, Lan, Johnson and Neal 2014). A quarter turn gives an
independent draw.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.compiler.intrinsics import Rng, Vector, call_sibling, exp, is_finite
from lacewing.compiler.kernels import kernel
from lacewing.compiler.native import native_group
from lacewing.inference import chain as columns
from lacewing.inference.chain import Chain, Model, Output, Watch, adapt_step, is_drawing, keep_draw
from lacewing.inference.latent import scores
from lacewing.inference.latent.proposal import Proposal
from lacewing.inference.latent.scores import FRAME, HALF_SQUARE, IS_SPOILED, LOG_DENSITY, Map, Point
from lacewing.inference.leapfrog import DIVERGENT_ERROR
from lacewing.library.special.trigonometry import cos, sin
from lacewing.target.latent import Dense, Entries, LatentBlock, Sites
from lacewing.target.target import Target

QUARTER_TURN = math.pi / 2
FINER_SHARE = 0.05  # of trajectories take three times the steps, so that a steep tail cannot hold a chain
COST_OF_REJECTION = 1.4  # beside one in NUTS, which loses only part of a trajectory
JUMPS, JUMPS_TAKEN, SPOILED = range(3)  # places in `LatentChain.counts`


class Schedule(NamedTuple):
    jumps: int = 1  # proposals in each iteration that do not depend on where the chain is
    walks: float = 0.2  # the mean number of those that do


@dataclass
class Tuning:
    """What warm-up has fitted. Chains share it, so it is replaced and never changed."""

    sites: Sites
    proposal: Proposal
    schedule: Schedule = field(default_factory=Schedule)
    entries: tuple[Entries, Dense | None] | None = None  # which follow from the sites


class _Sampler(NamedTuple):
    map: Map
    model: Model
    proposal: Proposal
    schedule: Schedule
    is_normal: bool
    kept: Point
    hyper: Floats
    momentum: Floats
    counts: Floats
    controls: Any
    rng: Rng
    thin: int
    output: Output
    watch: Watch


@kernel(checked=False)
def _copy(source: Point, copy: Point) -> None:
    for k in range(len(copy.position)):
        copy.position[k], copy.gradient[k] = source.position[k], source.gradient[k]
    copy.scores[:] = source.scores
    copy.marks[LOG_DENSITY], copy.marks[HALF_SQUARE] = source.marks[LOG_DENSITY], source.marks[HALF_SQUARE]


@kernel(checked=False)
def _move_hyper(sampler: _Sampler, volume: float, stride: float) -> float:
    """Gives the log Jacobian where the chain ends up. Without a stride it is a jump."""
    map, kept, hyper = sampler.map, sampler.kept, sampler.hyper
    for k in range(len(hyper)):
        hyper[k] = kept.position[map.hyper[k]]
    odds = 0.0
    for is_back in range(2):
        odds = sampler.proposal.log_density(hyper) - odds
        if not is_back:
            sampler.proposal.draw(sampler.rng, hyper, stride)
    for k in range(len(hyper)):
        map.point.position[map.hyper[k]] = hyper[k]
    map.words[FRAME] = 1 - map.words[FRAME]
    proposed = call_sibling("factor")
    gain = call_sibling("place") + proposed - volume - kept.marks[LOG_DENSITY] - kept.marks[HALF_SQUARE]
    is_taken = gain - (0.0 if stride > 0 else odds) > -sampler.rng.standard_exponential() and is_finite(gain)
    sampler.counts[JUMPS] += float(not stride > 0)
    sampler.counts[JUMPS_TAKEN] += float(is_taken and not stride > 0)
    sampler.counts[SPOILED] += float(map.words[IS_SPOILED] > 0 or not is_finite(gain))
    if is_taken:
        call_sibling("keep")
    else:
        map.words[FRAME] = 1 - map.words[FRAME]
    return proposed if is_taken else volume


@kernel(checked=False)
def _move_scores(sampler: _Sampler, stats: Vector) -> None:
    map, kept, controls, rng, momentum = sampler.map, sampler.kept, sampler.controls, sampler.rng, sampler.momentum
    call_sibling("go_back")
    wanted = QUARTER_TURN / min(controls.step, QUARTER_TURN) * (3.0 if rng.random() < FINER_SHARE else 1.0)
    most = int(exp(controls.max_depth * math.log(2.0)) + 0.5)
    steps = 1 if sampler.is_normal else int(min(wanted + rng.random(), most))
    cosine, sine = cos(QUARTER_TURN / steps), sin(QUARTER_TURN / steps)
    kick, z = sine / (1.0 + cosine), map.point.scores  # this, and not half the angle, is exact for a constant force
    for j in range(len(z)):
        momentum[j] = rng.standard_normal()
    height, energy, before, step = kept.marks[LOG_DENSITY] + kept.marks[HALF_SQUARE], 0.0, 0.0, 0
    while step <= steps and is_finite(height):
        if not sampler.is_normal:
            call_sibling("pull")
        first, second = kick * float(step > 0), kick * float(step < steps)
        c, s, square = cosine if step < steps else 1.0, sine if step < steps else 0.0, 0.0
        for j in range(len(z)):
            p = momentum[j] + first * map.force[j]
            square += p * p + z[j] * z[j]
            p += second * map.force[j]
            z[j], momentum[j] = c * z[j] + s * p, c * p - s * z[j]
        energy = 0.5 * square - height
        before = before if step else energy
        if step < steps:
            height = call_sibling("place")
        step += 1
    error = energy - before if is_finite(height) and is_finite(energy) else math.inf
    acceptance = exp(min(-error, 0.0))
    if rng.random() < acceptance:
        call_sibling("keep")
    else:
        energy = before
        call_sibling("go_back")
    if controls.adapted >= 0:
        adapt_step(controls, 1.0 - COST_OF_REJECTION * (1.0 - acceptance))
        controls.step = min(controls.step, 1.5 * QUARTER_TURN)
    stats[columns.ENERGY], stats[columns.ACCEPTANCE], stats[columns.STEP] = energy, acceptance, QUARTER_TURN / steps
    stats[columns.STEPS] += steps
    stats[columns.DIVERGING] = max(stats[columns.DIVERGING], float(error > DIVERGENT_ERROR))


@kernel(checked=False)
def _advance(sampler: _Sampler) -> None:
    schedule, rng, size = sampler.schedule, sampler.rng, len(sampler.hyper)
    call_sibling("go_back")
    volume = call_sibling("factor")
    call_sibling("place")
    call_sibling("keep")
    while is_drawing(sampler.model, sampler.controls, sampler.output):
        stats = sampler.output.stats[sampler.controls.done]
        stats[:] = 0.0
        for _ in range(sampler.thin):
            moves = schedule.jumps + int(schedule.walks + rng.random()) if size else 0
            for move in range(moves):
                stride = 0.0 if move < schedule.jumps else (0.3 + 2.0 * rng.random()) * size**-0.5
                volume = _move_hyper(sampler, volume, stride)
            stats[columns.STEPS] += moves
            _move_scores(sampler, stats)
        stats[columns.LP] = sampler.kept.marks[LOG_DENSITY]
        keep_draw(sampler.model, sampler.kept.position, sampler.controls, sampler.output, sampler.watch)


_FUNCTIONS: dict[str, Callable[[_Sampler], Any]] = {
    "factor": lambda sampler: scores.factor(sampler.map),
    "place": lambda sampler: scores.place(sampler.map),
    "pull": lambda sampler: scores.pull(sampler.map),
    "keep": lambda sampler: _copy(sampler.map.point, sampler.kept),
    "go_back": lambda sampler: _copy(sampler.kept, sampler.map.point),
    "advance": _advance,
}


class LatentChain(Chain):
    """Its position follows from its hyperparameters and scores. Until it has a tuning, it is an ordinary chain."""

    def __init__(self, target: Target, seed: np.random.SeedSequence, max_depth: int) -> None:
        super().__init__(target, seed, max_depth)
        assert target.latent is not None
        self.block: LatentBlock = target.latent
        self.tuning: Tuning | None = None
        self.map, self.counts = Map.allocate(self.block, target.dimension), np.zeros(3)
        self.kept = Point.allocate(target.dimension, self.block.pattern.size)._replace(position=self.position)
        self._values_workspace = self.block.values.workspace()
        self.map.words[:FRAME] = (
            target.compiled.addresses["density"], self.workspace.address,
            self.block.values.addresses["values"], self._values_workspace.address,
        )  # fmt: skip

    def functions(self, tuning: Tuning, output: Output | None = None, thin: int = 1) -> Callable[[str], Any]:
        """Those of `scores.py`, on this chain's map."""
        entries, dense = tuning.entries = tuning.entries or self.block.entries(tuning.sites)
        sampler = _Sampler(
            self.map._replace(entries=entries, dense=dense), self.model, tuning.proposal, tuning.schedule,
            self.block.is_normal, self.kept, np.zeros(len(self.block.hyper)), np.zeros(self.block.pattern.size),
            self.counts, self.controls, self.generator, thin, output or Output(*np.zeros((3, 0, 0))), self.watch,
        )  # fmt: skip
        return native_group(_FUNCTIONS, sampler)

    def run_natively(self, output: Output, thin: int) -> None:
        if self.tuning is None:
            super().run_natively(output, thin)
        else:
            self.functions(self.tuning, output, thin)("advance")

    @property
    def own_arrays(self) -> list[np.ndarray]:
        return [self.kept.scores, self.counts]

    def save_tuning(self) -> Any:
        return self.tuning and [list(part) for part in (self.tuning.sites, self.tuning.proposal, self.tuning.schedule)]

    def restore_tuning(self, saved: Any) -> bool:
        """Native code trusts the shapes."""
        if saved is None:
            self.tuning = None
            return True
        sites, proposal = ([np.require(array, float, ["C", "W"]) for array in part] for part in saved[:2])
        count, size = len(proposal[0]), len(self.block.hyper)
        shapes = [
            *(own.shape for own in self.block.empty_sites),
            *((count, *[size] * rank) for rank in (0, 0, 1, 2, 2)),
        ]
        self.tuning = Tuning(Sites(*sites), Proposal(*proposal), Schedule(int(saved[2][0]), float(saved[2][1])))
        return count > 0 and [array.shape for array in (*sites, *proposal)] == shapes

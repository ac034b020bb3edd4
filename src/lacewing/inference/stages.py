"""A later stage of a model with cuts. For each draw of the stages before, a short chain is run until it has settled.

OpenBUGS makes a single update in its place, so that the stage lags behind its inputs, and its draws have another law.
Here every such chain starts from a state that was tuned once, so a draw needs nothing of the draws before it.
"""

import math
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from lacewing.common.arrays import Floats, Ints
from lacewing.common.errors import LacewingError
from lacewing.common.waiting import poll
from lacewing.compiler.workspace import Workspace
from lacewing.inference.chain import DIVERGING, OVERFLOWED, STATS, Chain
from lacewing.inference.starts import find_start
from lacewing.target.target import Target

LEAST_LENGTH, MOST_LENGTH = 16, 4096  # iterations for one draw
FIRST_TRIAL, PART = 64, 64  # iterations
MOST_PROBES = 100  # unknowns by which settling is judged
LENGTHS_TO_AGREE, MOST_DISAGREEMENT = 20, 0.5  # in the share of their time that chains spend on one side of a median
HEAD_START = 3  # makes the step adapt gently, since it is nearly right


@dataclass
class Stage:
    """`place` stores a row of the stage before in a workspace."""

    target: Target
    place: Callable[[Workspace, Floats], None]
    columns: Ints  # of the target's rows, that the next stage or the user gets
    probes: Ints  # the columns that hold some of its unknowns
    width: int
    tuned: list[Chain] = field(default_factory=list)
    length: int = LEAST_LENGTH

    def new_chain(self, generator: np.random.Generator) -> Chain:
        chain = Chain(self.target, np.random.SeedSequence(0), int(self.tuned[0].controls.max_depth))
        chain.generator = generator
        chain.workspace.use_generator(generator)
        return chain

    def _fall(self, chain: Chain, given: Floats) -> float:
        """Set the chain off from a tuned state, with a step that adapts. Gives the tuned step."""
        tuned = self.tuned[chain.generator.integers(len(self.tuned))]
        chain.take_place_of(tuned)
        self.place(chain.workspace, given)
        gradient = np.zeros(self.target.dimension)
        height = self.target.compiled.call("density", chain.workspace, chain.position, gradient)
        if not (math.isfinite(height) and np.isfinite(gradient).all()) or self._is_broken(chain):
            try:
                find_start(chain, {})
            except LacewingError as error:
                raise LacewingError(f"after a cut, {error.cause}", error.location, error.mend) from None
            chain.metric = tuned.metric
        chain.controls.adapted, chain.controls.may_split = HEAD_START, 0
        return float(tuned.controls.step)

    def _is_broken(self, chain: Chain) -> bool:
        """Terms that only stepped unknowns read are not in the density."""
        return (
            bool(self.target.stepped)
            and self.target.compiled.call("repair", chain.workspace, chain.position, np.zeros(1)) > 0
        )

    def draw(self, chain: Chain, given: Floats, stats: Floats) -> Floats:
        """The first half adapts its step to this draw of the inputs, and the second half is an exact Markov chain."""
        step, own, row = self._fall(chain, given), np.zeros((1, len(STATS))), np.zeros((1, self.width))
        chain.advance(own, None, None, self.length // 2)
        chain.controls.adapted, chain.controls.may_split, chain.controls.step = -1, 1, min(step, chain.controls.step)
        chain.advance(own, None, None, self.length // 2 - 1)
        chain.advance(own, row, None, 1)
        for flag in (DIVERGING, OVERFLOWED):
            stats[flag] = max(stats[flag], own[0, flag])
        return row[0, self.columns]

    def choose_length(self, inputs: Floats, generator: np.random.Generator) -> bool:
        """Twice the time that the slowest unknown takes to reach its median, over trial inputs. False if too long."""
        chain, trial = self.new_chain(generator), FIRST_TRIAL
        chain.controls.target_accept = self.tuned[0].controls.target_accept
        for given in inputs:
            while (slowest := self._time_to_settle(chain, given, trial)) > trial // 4:
                if trial >= 2 * MOST_LENGTH:
                    return False
                trial *= 2
            self.length = max(self.length, 2 * slowest)
        return True

    def has_one_mode(self) -> bool:
        """Whether the tuned chains agree. If not, nothing here could find the weights of their modes."""
        length = PART * math.ceil(LENGTHS_TO_AGREE * self.length / PART)
        paths = np.array([self._path(chain, length) for chain in self.tuned])
        median = np.median(paths, axis=(0, 1))
        shares = np.array([paths > median, paths < median]).mean(axis=2)
        return bool(np.ptp(shares, axis=1).max(initial=0) < MOST_DISAGREEMENT)

    def _path(self, chain: Chain, length: int) -> Floats:
        stats, rows, parts = np.zeros((PART, len(STATS))), np.zeros((PART, self.width)), []
        for _ in range(length // PART):
            poll()
            chain.advance(stats, rows, None, 1)
            parts.append(rows[:, self.probes])
        return np.concatenate(parts)

    def _time_to_settle(self, chain: Chain, given: Floats, length: int) -> int:
        self._fall(chain, given)
        path = self._path(chain, length)
        with np.errstate(invalid="ignore"):
            sides = np.sign(path - np.median(path[length // 2 :], axis=0))
        return 1 + int(np.argmax((sides != sides[0]) | (sides == 0), axis=0).max(initial=0))


class LaterStages:
    """See `Target.later`."""

    def __init__(self, width: int, stages: Sequence[Stage], doubts: list[str]) -> None:
        self.width, self.stages, self.doubts = width, stages, doubts
        self._chains: weakref.WeakKeyDictionary[Workspace, list[Chain]] = weakref.WeakKeyDictionary()

    def complete(self, workspace: Workspace, row: Floats, stats: Floats, target_accept: float) -> Floats:
        if workspace not in self._chains or self._chains[workspace][0].generator is not workspace.generator:
            self._chains[workspace] = [stage.new_chain(workspace.generator) for stage in self.stages]
        for stage, chain in zip(self.stages, self._chains[workspace], strict=True):
            chain.controls.target_accept = max(target_accept, stage.tuned[0].controls.target_accept)
            row = stage.draw(chain, row, stats)
        return row

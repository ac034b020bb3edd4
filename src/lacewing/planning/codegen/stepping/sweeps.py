"""Code that goes through the stepped unknowns: to update each, or to find them a start."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from typing import Any

import numpy as np

from lacewing.common.arrays import Floats, Ints, Mask
from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import current
from lacewing.compiler.control import Variable, add_to_target, loop, when
from lacewing.compiler.intrinsics import RandomSource, call_sibling, equal, negation, select
from lacewing.compiler.ir import Scalar
from lacewing.compiler.rounding import best_under_any_rounding
from lacewing.compiler.workspace import Workspace
from lacewing.graph.emission import Cursor, emit
from lacewing.graph.expressions import Column
from lacewing.graph.frames import Storage
from lacewing.graph.supports import fixed_bounds
from lacewing.library import joint_moves, moves
from lacewing.library.tuning import (
    ACCEPTED,
    ADAPTED,
    COLUMNS,
    HAS_OVERFLOWED,
    IS_FREE,
    IS_PINNED,
    TRIED,
    WIDTH,
    tuned_gibbs,
    tuned_metropolis,
    tuned_slice,
)
from lacewing.planning.codegen.stepping.blankets import Blankets
from lacewing.planning.codegen.stepping.blocks import emit_blocks
from lacewing.planning.codegen.stepping.joint import JointMoves
from lacewing.planning.planned_graph import BLOCKS, ENUMERATION, GIBBS, LINKED, METROPOLIS, SLICE, STEPS, PlannedGraph

PENALTY = 1e10
MOST_VALUES_TO_LEAD = 32
PROBED_SHARE = 0.05  # of the updates, in which a value with no density is tested for overflow
NEGLIGIBLE_FALL = 3.0
SWAPS_BESIDE_BLOCKS = 0.03  # of the updates, since swaps cost many times what blocks do

_MOVES: dict[str, Callable[..., Any]] = {
    ENUMERATION: lambda rng, density, x, support, *_: moves.enumerate_values(rng, density, x, support),
    SLICE: tuned_slice,
    METROPOLIS: tuned_metropolis,
    GIBBS: tuned_gibbs,
    LINKED: tuned_slice,
}


class Sweeps:
    """The unknowns are the stepped ones, by method, and then the summed ones.

    Only a start and a joint move change those, and only if they share a term with the stepped ones.
    """

    def __init__(self, planned: PlannedGraph, storage: Storage) -> None:
        self.storage, self.state_chains, slots = storage, planned.state_chains, planned.slots
        groups = {method: planned.draws(method) for method in STEPS}
        draws = [draw for group in groups.values() for draw in group]
        edges = np.cumsum([0, *(sum(draw.count for draw in group) for group in groups.values())]).tolist()
        self.ranges = {method: range(*edges[k : k + 2]) for k, method in enumerate(groups)}
        self.stepped = np.concatenate([draw.slots for draw in draws])
        ends = [np.array(fixed_bounds(draw.distribution, draw.args, draw.count)) for draw in draws]
        discrete = [np.full(draw.count, draw.distribution.discrete) for draw in draws]
        self.unknowns = self.stepped
        if summed := planned.summed:
            self.unknowns = np.append(self.stepped, summed.slots)
            ends.append(np.array([summed.lower, summed.upper], float))
            discrete.append(np.ones(len(summed.slots), bool))
        (self.lower, self.upper), self.discrete = np.concatenate(ends, axis=1), np.concatenate(discrete)
        self.reads_summed = bool(summed and planned.beside(planned.by(*STEPS))[summed.slots].any())
        moved = slice(len(self.unknowns if self.reads_summed else self.stepped))
        self.blankets = Blankets(planned.core, slots, self.unknowns[moved])
        # A sampler that was asked for by name is given as it is.
        is_ours = ~slots.marking(
            *(draw.slots for draw in draws if planned.choice.method(slots.name(draw.slots[0])) != "auto")
        )
        is_ours, is_stepped = is_ours[self.unknowns], np.arange(len(self.unknowns)) < len(self.stepped)
        is_short = self.discrete & (self.upper - self.lower < MOST_VALUES_TO_LEAD)
        is_count = np.isin(self.unknowns, summed.slots[summed.is_cut]) if summed else np.zeros(len(self.unknowns), bool)
        may_lead = is_ours & is_short & ~is_count & (self.upper > self.lower)
        roles = is_ours & is_stepped & self.discrete, may_lead, is_ours & (~is_short | is_count)
        self.joint = JointMoves(self.blankets, *(role[moved] for role in roles))
        names = {slots.name(draw.slots[0]) for draw in groups[METROPOLIS]}
        self.spans = {name: slots.variables[name].span for name in sorted(names)}
        tuning = np.zeros((len(self.unknowns), len(COLUMNS)))
        tuning[:, WIDTH] = np.where(self.discrete, 3.0, np.minimum(1.0, (self.upper - self.lower) / 4))
        for name in self.spans:
            if (step := planned.choice.step(name)) is not None:
                tuning[self._walked(name), WIDTH], tuning[self._walked(name), ADAPTED] = step, -1
        self.tuning = storage.module.state(tuning)

    def _walked(self, name: str) -> Ints:
        own = np.array(self.ranges[METROPOLIS])
        return own[(self.unknowns[own] >= self.spans[name].start) & (self.unknowns[own] < self.spans[name].stop)]

    def acceptance(self, workspaces: list[Workspace]) -> dict[str, float]:
        tuning = sum(workspace.arrays[self.tuning] for workspace in workspaces)
        counts = {name: tuning[self._walked(name)].sum(axis=0) for name in self.spans}  # type: ignore[index]
        return {name: float(total[ACCEPTED] / total[TRIED]) for name, total in counts.items() if total[TRIED]}

    @contextmanager
    def _each(self, among: range, penalty: float) -> Iterator[tuple[Any, Scalar, moves.Support, Array]]:
        request, positions = Array.allocate((3,), zeroed=False), self.storage.positions(self.unknowns)
        request.write([2], penalty)
        tuning = Array(current().pointer(self.tuning), (len(self.unknowns), len(COLUMNS)))

        def density(x: Scalar) -> Scalar:
            request.write([1], x)
            return call_sibling("blanket", request)

        with loop(0, len(among)) as index:
            cursor, own = Cursor((len(among),), (index,)), slice(among.start, among.stop)
            lower, upper, discrete = (
                emit(Column(values[own] * 1.0), cursor, None)  # type: ignore[arg-type]
                for values in (self.lower, self.upper, self.discrete)
            )
            request.write([0], index + among.start)
            x = self.storage.array().element([cursor.pick(positions[own])])
            yield (
                density,
                x,
                moves.Support(lower, upper, discrete > 0),
                tuning.part([index + among.start, 0], [None, len(COLUMNS)]),
            )

    def emit_update(self, adapts: Scalar) -> None:
        """Linked counts need single updates less often than the rest, so those and the swaps are kept apart."""
        for method, among in self.ranges.items():
            if among and method not in (BLOCKS, LINKED):
                self._emit_method(method, adapts)
        if not self.ranges[LINKED]:
            with when(RandomSource().random() < SWAPS_BESIDE_BLOCKS if self.state_chains else True):
                self.joint.emit(self._as_unknowns())
        if chains := self.state_chains:  # last, since it leaves the definitions behind
            numbers = np.argsort(self.stepped)[np.searchsorted(np.sort(self.stepped), chains.slots)]
            emit_blocks(chains, self.storage, numbers, self.note_freedom)

    def emit_linked(self, adapts: Scalar) -> None:
        self._emit_method(LINKED, adapts)
        self.joint.emit(self._as_unknowns())

    def _emit_method(self, method: str, adapts: Scalar) -> None:
        with self._each(among := self.ranges[method], inf) as (density, x, support, tuning):
            watched = _noting_freedom(density, x, tuning) if self.discrete[among].any() else density
            if not self.discrete[among].all():
                watched = _noting_overflow(watched, x, negation(support.discrete), tuning)
            _MOVES[method](RandomSource(), watched, x, support, tuning, adapts)

    def overlap(self, method: str) -> float:
        """How many of a method's blankets a row lies in, on average."""
        reached = self.blankets.reached[np.array(self.ranges[method])]
        return reached.nnz / max(len(np.unique(reached.indices)), 1)

    def note_freedom(self, unknown: Scalar, has_moved: Scalar) -> None:
        tuning = Array(current().pointer(self.tuning), (len(self.unknowns), len(COLUMNS)))
        tuning.write([unknown, IS_FREE], select(has_moved, 1.0, tuning.element([unknown, IS_FREE])))

    def _as_unknowns(self) -> joint_moves.Unknowns:
        request, positions = Array.allocate((3,), zeroed=False), Array.constant(self.storage.positions(self.unknowns))
        tuning = Array(current().pointer(self.tuning), (len(self.unknowns), len(COLUMNS)))

        def value(k: Scalar) -> Scalar:
            return self.storage.array().element([positions.element([k])])

        def density(k: Scalar, x: Scalar, penalty: float = 0.0) -> Scalar:
            for place, part in enumerate((k, x, penalty)):
                request.write([place], part)
            return call_sibling("blanket", request)

        return joint_moves.Unknowns(
            value,
            density,
            lambda k: density(k, value(k), inf) > -inf,
            lambda k: tuning.write([k, IS_FREE], 1.0),
            Array.constant(self.lower),
            Array.constant(self.upper),
        )

    def emit_repair(self, moves_all: Scalar) -> None:
        """One greedy sweep. It gives the number of unknowns that still have something impossible in their blankets."""
        with self._each(range(len(self.blankets.unknowns)), PENALTY) as (density, x, support, tuning):
            # A fault may have to be passed along a chain before it can be mended, whatever that does to the fit.
            score, noise = Variable(density(x)), select(moves_all, 1e-3, 1e-3 * PENALTY)
            with when(((score.get() <= -PENALTY) | moves_all) & negation(tuning.element([IS_PINNED]) > 0)):
                score.set(moves.improve(RandomSource(), density, x, support, noise))
            add_to_target(select(score.get() <= -PENALTY, 1.0, 0.0))

    def guess(self, generator: np.random.Generator, failures: int) -> Floats:
        """For each unknown, a value in its support that is not far from 0."""
        chance = generator.random(len(self.unknowns))
        nearest = np.clip(0.0, self.lower, self.upper)
        with np.errstate(invalid="ignore"):
            is_narrow = self.upper - self.lower < 1000
            lower = np.where(is_narrow, self.lower, np.maximum(self.lower, nearest - 2))
            upper = np.where(is_narrow, self.upper, np.minimum(self.upper, nearest + 2)) + self.discrete
        values = lower + (upper - lower) * chance
        # A count of 0 tends to rule out what follows it, and after a failure so does a state of 0.
        is_lifted = (
            self.discrete & (self.upper > 0) & (np.isinf(self.upper) if failures % 2 == 0 else failures % 4 == 1)
        )
        values = np.where(is_lifted, np.maximum(values, 1.0), values)
        return np.where(self.discrete, np.floor(values), values)

    def values(self, workspace: Workspace) -> Floats:
        return workspace.arrays[self.storage.memory][self.storage.positions(self.unknowns)]

    def pinned(self, workspace: Workspace) -> Mask:
        return workspace.arrays[self.tuning][:, IS_PINNED] > 0

    def place(self, workspace: Workspace, values: Floats, is_pinned: Mask | bool) -> None:
        """A repair leaves alone what is pinned."""
        workspace.arrays[self.storage.memory][self.storage.positions(self.unknowns)] = values.clip(
            self.lower, self.upper
        )
        workspace.arrays[self.tuning][:, IS_PINNED] = is_pinned

    def blocked(self, workspace: Workspace) -> Mask:
        return (self.discrete & (workspace.arrays[self.tuning][:, IS_FREE] == 0))[: len(self.stepped)]


def _noting_freedom(density: moves.Density, present: Scalar, tuning: Array) -> moves.Density:
    def noting(x: Scalar) -> Scalar:
        value = density(x)
        tuning.write([IS_FREE], select((value > -inf) & negation(equal(x, present)), 1.0, tuning.element([IS_FREE])))
        return value

    return noting


def _noting_overflow(density: moves.Density, present: Scalar, is_real: Scalar, tuning: Array) -> moves.Density:
    """The update's function gives more than 0 if a value that it tried would have been likely, but for rounding."""
    is_probed = is_real & ((RandomSource().random() < PROBED_SHARE) | (tuning.element([HAS_OVERFLOWED]) > 0))
    level = Variable(inf)
    with when(is_probed):
        level.set(density(present) - NEGLIGIBLE_FALL)

    def noting(x: Scalar) -> Scalar:
        value = density(x)
        with when(is_probed & negation(value > -inf)), when(best_under_any_rounding(lambda: density(x)) > level.get()):
            tuning.write([HAS_OVERFLOWED], 1.0)
            add_to_target(1.0)
        return value

    return noting

"""Starting values: tame where a prior is vague, near its centre where it is not, and true to what was observed."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from lacewing.common.arrays import Floats, Ints
from lacewing.common.errors import LacewingError
from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Module
from lacewing.compiler.control import when
from lacewing.compiler.intrinsics import is_nan, negation
from lacewing.compiler.ir import Memory
from lacewing.compiler.jit import Compiled
from lacewing.compiler.workspace import Workspace
from lacewing.graph.dependencies import defined_from
from lacewing.graph.emission import Cursor, emit
from lacewing.graph.expressions import is_constant
from lacewing.graph.folding import constant_values
from lacewing.graph.frames import Frame, Storage
from lacewing.graph.statements import Coordinate, Definition, Statement, first_slots
from lacewing.graph.supports import fixed_bounds
from lacewing.library import continuous
from lacewing.library.restriction import Confined
from lacewing.library.smooth_counts import SmoothCount
from lacewing.planning.codegen.compilation import Compilation
from lacewing.planning.codegen.coordinates import Position, free_size, is_plain
from lacewing.planning.codegen.dispersal import Dispersal
from lacewing.planning.codegen.linked_counts import LinkedCompilation
from lacewing.planning.codegen.mending import MOST_REPAIR_SWEEPS, Mender
from lacewing.planning.planned_graph import COORDINATES, SLICE, STEPS, SUMMED
from lacewing.target.target import Inits

FAILURES_BEFORE_CONSTRAINTS = 2
WIDE = 20.0  # a range wider than this is taken as vague
WIDE_TRIALS, GROWTH_TRIALS = 4, 6
SPREAD_OF_SCORES = 0.25
ATTEMPTS_WITH_INITS = 100
EXTENT_IN_SDS, EXTENT_OF_LOGS, EXTENT_OF_FLAT = 6.0, 12.0, 1e9


def _centre_and_spread(coordinate: Coordinate) -> tuple[Floats | float, Floats | float]:
    """Of the starts on the unconstrained scale."""
    law, args, count = coordinate.distribution, coordinate.args, coordinate.count
    if law.rank or coordinate.effect is not None:
        return 0.0, 1.0
    lower, upper = fixed_bounds(law, args, count)
    if np.isfinite([lower, upper]).all():
        start, is_wide = np.clip(0.0, lower + 1, upper - 1), upper - lower > WIDE
        is_inside = is_wide & (start > lower + 1) & (start < upper - 1)
        spread = np.where(is_inside, (upper - lower) / ((start - lower) * (upper - start)), 1.0)
        return np.where(is_wide, np.log((start - lower) / (upper - start)), 0.0), spread
    fixed = [constant_values(a, count) if is_constant(a) and not law.rank_of(k) else None for k, a in enumerate(args)]
    if law.location_scale or law is continuous.lognormal:
        mean, sd = fixed[-2:]
        return 0.0 if mean is None else mean, 1.0 if sd is None else np.minimum(sd, 1.0)
    base = law.base if isinstance(law, Confined) else law
    if base.location_scale and fixed[-1] is not None:  # it has one bound, so its coordinate is a log
        return np.log(np.minimum(fixed[-1], 1.0)), 1.0
    if law is continuous.exponential and fixed[0] is not None:
        return -np.log(np.maximum(fixed[0], 1.0)), 1.0
    if law is continuous.gamma and fixed[0] is not None and fixed[1] is not None:
        return np.where(fixed[0] >= 2, np.log(fixed[0] / fixed[1]), 0.0), 1 / np.sqrt(np.maximum(fixed[0], 1.0))
    return 0.0, 1.0


def _extent(coordinate: Coordinate) -> Floats | float:
    """How far from the centre of the starts a mode might lie, on the unconstrained scale."""
    law, args = coordinate.distribution, coordinate.args
    if coordinate.effect is not None:
        return EXTENT_IN_SDS
    is_scaled = (law.location_scale or law is continuous.lognormal) and all(map(is_constant, args))
    if is_scaled and law in (continuous.normal, continuous.lognormal):
        extent = EXTENT_IN_SDS * constant_values(args[-1], coordinate.count)
        return extent if law is continuous.normal else np.minimum(extent, EXTENT_OF_LOGS)
    return EXTENT_OF_FLAT if is_plain(coordinate) else EXTENT_OF_LOGS


def _is_wide(coordinate: Coordinate) -> bool:
    if coordinate.distribution.rank:
        return False
    lower, upper = fixed_bounds(coordinate.distribution, coordinate.args, coordinate.count)
    return bool(np.isfinite([lower, upper]).all() and (upper - lower > WIDE).any())


class Starter:
    def __init__(self, compilation: Compilation) -> None:
        self.compilation, self.slots, layout = compilation, compilation.planned.slots, compilation.layout
        self.centre, self.spread = np.zeros(layout.dimension), np.ones(layout.dimension)
        extent = np.zeros(layout.dimension)
        with np.errstate(all="ignore"):
            for coordinate in layout.coordinates:
                if size := free_size(coordinate):
                    self.centre[coordinate.first], self.spread[coordinate.first] = _centre_and_spread(coordinate)
                    extent[coordinate.first + np.arange(size)[:, None]] = _extent(coordinate)
            self.wide = [coordinate.first for coordinate in layout.coordinates if _is_wide(coordinate)]
        self.extent, self.mender = np.array([self.centre, extent]), Mender(compilation)

    @cached_property
    def dispersal(self) -> Dispersal:
        return Dispersal(self.compilation, self.compilation.apart_from_nuts, self.extent)

    @cached_property
    def _needs_dispersal(self) -> bool:
        """Whether an unknown is stepped over a wide range, or has a prior that a discrete or stepped one decides."""
        planned = self.compilation.planned
        following = defined_from(planned.core, planned.by(SUMMED, *STEPS))
        return bool(planned.draws(SLICE)) or any(draw.reading(following).any() for draw in planned.draws(*COORDINATES))

    def scatter(self, workspace: Workspace, position: Floats, failures: int) -> None:
        """Unlike a start, it mends only what is impossible, and at first leaves the discrete unknowns as they fell."""
        sweeps, dimension = self.compilation.sweeps, len(position)
        values = (
            sweeps.guess(workspace.generator, failures) if sweeps else np.zeros(len(self.compilation.apart_from_nuts))
        )
        if self._needs_dispersal and failures % 2 == 0:
            (row,) = self.dispersal.draw(workspace, np.append(position, values)[None], holds_position=False)
            position[:], values = row[:dimension], row[dimension:]
        if sweeps and (extreme := workspace.generator.integers(6)) < 2:  # a constraint may allow only all or none
            ends = (sweeps.lower, sweeps.upper)[extreme]
            values = np.where(sweeps.discrete & np.isfinite(ends), ends, values)
        if sweeps and isinstance(self.compilation, LinkedCompilation):
            sweeps.place(workspace, values, False)
            self.mender.start_counts(workspace, position, 0)
        elif sweeps:
            for is_pinned in (sweeps.discrete, False):
                sweeps.place(workspace, values, is_pinned)
                self.mender.repair(
                    workspace, position, 2 if is_pinned is not False else MOST_REPAIR_SWEEPS, greedy_sweeps=0
                )
                values = sweeps.values(workspace)

    def _search_wide_ranges(self, workspace: Workspace, position: Floats) -> None:
        """A wide range may be meant, as for a date. Starts that all lay near 0 could then agree on a false mode."""
        self._search(workspace, position, self.wide * WIDE_TRIALS, lambda x: workspace.generator.logistic(size=len(x)))

    def _tame_growth(self, workspace: Workspace, position: Floats) -> None:
        """Rates that are a little too high compound to absurd counts, from which warm-up would take long to fall."""
        coordinates = [c for c in self.compilation.layout.coordinates if not c.distribution.rank]
        rates = [c.first for c in coordinates if not isinstance(c.distribution, SmoothCount)]
        for coordinate in coordinates[len(rates) :]:
            position[coordinate.first] *= SPREAD_OF_SCORES
        self._search(workspace, position, rates * GROWTH_TRIALS, lambda x: 0.7 * x + workspace.generator.normal())

    def _search(
        self, workspace: Workspace, position: Floats, groups: list[Ints], trial: Callable[[Floats], Floats]
    ) -> None:
        """Try other values for each group of coordinates in turn, and keep those that raise the density."""

        def height() -> float:
            value = self.compilation.compiled.call("density", workspace, position, np.zeros_like(position))
            return -np.inf if np.isnan(value) else value

        best = height() if groups else 0.0
        for coordinates in groups:
            kept = position[coordinates]
            position[coordinates] = trial(kept)
            if (value := height()) > best:
                best = value
            else:
                position[coordinates] = kept

    def __call__(self, workspace: Workspace, position: Floats, inits: Inits, failures: int) -> None:
        if failures % 3 != 2:  # now and then a start is left wild, in case a tame one is impossible
            position[:] = self.centre + self.spread * position
        given = np.full(self.slots.count if inits else 0, np.nan)
        for name, values in inits.items():
            given[self.slots.variables[name].span] = values.ravel()
        for part in self.compilation.planned.unconstrained if inits else ():
            given[part.free] = part.free_values(given[part.slots])
        sweeps = self.compilation.sweeps
        if sweeps:
            own = np.full(len(sweeps.unknowns), np.nan)
            own[: len(sweeps.stepped)] = given[sweeps.stepped] if inits else np.nan
            with np.errstate(invalid="ignore"):
                self._refuse(
                    sweeps.unknowns[(own < sweeps.lower) | (own > sweeps.upper) | (sweeps.discrete & (own % 1 > 0))],
                    given,
                )
            sweeps.place(
                workspace, np.where(np.isnan(own), sweeps.guess(workspace.generator, failures), own), ~np.isnan(own)
            )
        self._search_wide_ranges(workspace, position)
        if isinstance(self.compilation, LinkedCompilation):
            self._tame_growth(workspace, position)
        if inits and not np.isnan(given[self.compilation.layout.subjects]).all():
            self._apply(given, workspace, position)
            # A bound may depend on an unknown that was left to chance, so another attempt may do.
            if failures >= ATTEMPTS_WITH_INITS:
                self._refuse(self.compilation.layout.subjects[~np.isfinite(position)], given)
        if isinstance(self.compilation, LinkedCompilation):
            self.mender.start_counts(workspace, position, failures)
        elif sweeps:
            if failures >= FAILURES_BEFORE_CONSTRAINTS and failures % 2 == 0:
                self.mender.meet_constraints(workspace)
            self.mender.repair(workspace, position, MOST_REPAIR_SWEEPS, greedy_sweeps=2)

    def _refuse(self, slots: Ints, given: Floats) -> None:
        for slot in slots[~np.isnan(given[slots])][:1] if len(slots) else ():
            cause = f"the init of {self.slots.label(slot)} is {given[slot]:g}, which is not inside its support"
            raise LacewingError(cause, mend="Change it, or leave it out: no inits are needed.")

    def _apply(self, given: Floats, workspace: Workspace, position: Floats) -> None:
        compiled, sites = self._inverse
        own = compiled.workspace()
        if sites is not None and self.compilation.sites is not None:
            own.arrays[sites][:] = workspace.arrays[self.compilation.sites]
        compiled.call("start", own, position, given)

    @cached_property
    def _inverse(self) -> tuple[Compiled, Memory | None]:
        """A function that sets the coordinates of the values that are given, and leaves the rest."""
        module, compilation = Module(), self.compilation
        storage, shape = Storage(module, self.slots), (2, compilation.effect_count)
        sites = module.state(np.zeros(shape)) if compilation.sites else None
        with module.function("start") as builder:
            frame, dimension = Frame(storage), compilation.layout.dimension
            point = Array(builder.parameter(0, dimension, writable=True), (dimension,))
            position = Position(frame, point, Array(builder.pointer(sites), shape) if sites else None)
            given = Array(builder.parameter(1, self.slots.count), (self.slots.count,))

            def act(statement: Statement, cursor: Cursor) -> None:
                if isinstance(statement, Definition):
                    frame.define(statement, cursor)
                elif isinstance(statement, Coordinate):
                    x = emit(statement.target, cursor, lambda slots, inner: given.element([inner.pick(slots)]))
                    with when(negation(is_nan(given.element([cursor.pick(first_slots(statement.target))])))):
                        position.unconstrain(statement, cursor, x)
                    position.constrain(statement, cursor, scores=False)

            frame.run(compilation.transforms(), act)
        storage.finish()
        return Compiled(module, quick=True), sites

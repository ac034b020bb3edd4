"""A planned graph as the compiled functions that chains call."""

from collections.abc import Sequence

import numpy as np

from lacewing.common.arrays import Ints
from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Module, current
from lacewing.compiler.control import add_to_target, require
from lacewing.compiler.intrinsics import call_sibling, equal, select
from lacewing.compiler.jit import Compiled
from lacewing.graph.dependencies import defined_from, needed_for
from lacewing.graph.emission import Cursor, each_row
from lacewing.graph.frames import Frame, Storage
from lacewing.graph.simulation import run_forward
from lacewing.graph.statements import Coordinate, Definition, Statement, only, slots_of
from lacewing.planning.codegen.coordinates import Layout, Position, without_prior
from lacewing.planning.codegen.density import Density
from lacewing.planning.codegen.fusion import fuse
from lacewing.planning.codegen.stepping.sweeps import Sweeps
from lacewing.planning.codegen.underflow import emit_perturbation
from lacewing.planning.planned_graph import INTEGRATED, SIMULATED, STEPS, SUMMED, PlannedGraph
from lacewing.planning.simplifier import Simplifier
from lacewing.planning.summing.evaluation import Evaluation
from lacewing.planning.summing.tree_sums import STOP_TUNING, TUNE, TreeSums, ask
from lacewing.planning.unconstraining import may_underflow
from lacewing.target.target import UPDATE, Transition


class Compilation:
    """Besides those that `Target` names, the functions are:

    effects(position, table)  Also stores every value that the position stands for, so the others begin with it.
    draw_summed(position)     Stores an exact draw of the summed unknowns.
    blanket(request)          See `Blankets.emit`.
    prior(request)            See `JointMoves.emit_prior`.
    limits(position, flag)    Tunes the limits of `TreeSums`, or ends that.
    perturb(row)              See `emit_perturbation`.
    repair(position, flags)   See `Sweeps.emit_repair`.
    """

    def __init__(self, planned: PlannedGraph, recorded: Ints, always: Sequence[Statement] = ()) -> None:
        """`always` are run for each draw, whether or not they are recorded."""
        self.planned, self.module = planned, Module()
        self.followed, self.layout = self._for_nuts(planned)
        self.storage = Storage(self.module, planned.slots)
        self.effect_count = len(self.layout.effects)
        self.sites = self.module.state(np.zeros((2, self.effect_count))) if self.effect_count else None
        self.tree_flags = planned.tree_sums.emit(self.module) if planned.tree_sums else None
        density = Density(self.followed, self.layout)
        summed, circuit = planned.summed, density.circuit
        self.evaluation = Evaluation(self.module, summed, circuit) if summed and circuit else None
        with self.module.function("density") as builder:
            density.emit(builder, self.storage, self.site_array(), self.evaluation)
        self._emit_effects()
        if self.evaluation:
            with self.module.function("draw_summed"):
                call_sibling("density", self._point(), Array.allocate((self.layout.dimension,)))
                self.evaluation.draw(Frame(self.storage))
        self.sweeps = Sweeps(planned, self.storage) if planned.by(*STEPS).any() else None
        if self.sweeps:
            self._emit_steps(self.sweeps)
        if planned.tree_sums:
            self._emit_limits(planned.tree_sums)
        self._emit_record(recorded, [statement.slots for statement in always])
        self.storage.finish()
        self.compiled = Compiled(self.module)
        self.compiled.costs["density"] += planned.tree_sums.cost if planned.tree_sums else 0

    def _for_nuts(self, planned: PlannedGraph) -> tuple[PlannedGraph, Layout]:
        """The graph whose density NUTS follows, and its coordinates."""
        return planned, Layout(planned)

    @property
    def transitions(self) -> list[Transition]:
        return [UPDATE] * bool(self.sweeps) + [Transition("limits", only_tunes=True)] * bool(self.planned.tree_sums)

    @property
    def apart_from_nuts(self) -> Ints:
        """The stepped unknowns, and then the summed ones."""
        summed = self.planned.summed
        return self.sweeps.unknowns if self.sweeps else summed.slots if summed else np.zeros(0, np.int32)

    def site_array(self) -> Array | None:
        return Array(current().pointer(self.sites), (2, self.effect_count)) if self.sites else None

    def transforms(self) -> list[Statement]:
        """The coordinates, and the definitions that their bounds and centring need."""
        coordinates = [c if c.effect is not None else without_prior(c) for c in self.layout.coordinates]
        statements = [*coordinates, *only(Definition, self.followed.core)]
        return needed_for(statements, self.planned.slots.written_by(coordinates))

    def _point(self) -> Array:
        return Array(current().parameter(0, self.layout.dimension), (self.layout.dimension,))

    def _recorded_point(self) -> Array:
        return self._point()

    def _emit_effects(self) -> None:
        with self.module.function("effects") as builder:
            table = Array(builder.parameter(1, 3 * self.effect_count, writable=True), (3, self.effect_count))
            frame = Frame(self.storage)
            position = Position(frame, self._point(), self.site_array(), table)

            def act(statement: Statement, cursor: Cursor) -> None:
                if isinstance(statement, Coordinate):
                    position.constrain(statement, cursor, scores=False)
                elif isinstance(statement, Definition):
                    frame.define(statement, cursor)

            frame.run(self.transforms(), act)

    def _store_values(self, draws_summed: bool, point: Array | None = None) -> None:
        point = point or self._point()
        if self.evaluation and draws_summed:
            call_sibling("draw_summed", point)
        call_sibling("effects", point, Array.allocate((3 * self.effect_count,), zeroed=False))

    def _emit_steps(self, sweeps: Sweeps) -> None:
        with self.module.function("blanket") as builder:
            sweeps.blankets.emit(builder, self.storage)
        if sweeps.joint.has_children:
            with self.module.function("prior") as builder:
                sweeps.joint.emit_prior(builder, self.storage)
        with self.module.function("refresh"):
            run_forward(Frame(self.storage), list(sweeps.blankets.definitions))
        for name in ("update", "repair"):
            with self.module.function(name) as builder:
                self._store_values(draws_summed=name == "update" and sweeps.reads_summed)
                call_sibling("refresh")
                flag = builder.load(builder.parameter(1, 1)) > 0
                (sweeps.emit_update if name == "update" else sweeps.emit_repair)(flag)

    def _emit_limits(self, sums: TreeSums) -> None:
        wanted = self.planned.slots.marking(slots_of(sums.table))
        self.module.styles["limits"] = "seldom"
        with self.module.function("limits") as builder:
            self._store_values(draws_summed=False)
            run_forward(frame := Frame(self.storage), needed_for(only(Definition, self.planned.core), wanted))
            with each_row(1) as cursor:
                ask(
                    select(builder.load(builder.parameter(1, 1)) > 0, TUNE, STOP_TUNING),
                    frame.value(sums.table, cursor),
                )

    def _emit_record(self, recorded: Ints, always: list[Ints]) -> None:
        planned, slots = self.planned, self.planned.slots
        simplifier = Simplifier(slots)
        simplifier.note(*planned.draws(SUMMED, *STEPS))
        drawn, flags = planned.draws(SIMULATED, INTEGRATED), [guard.flags for guard in planned.guards]
        statements = needed_for(
            [*only(Definition, planned.statements), *drawn], slots.marking(recorded, *flags, *always)
        )
        is_fragile = slots.marking(
            *(d.slots for d in drawn if may_underflow(d)), *(u.slots for u in planned.unconstrained)
        )
        fragile = np.flatnonzero(is_fragile & slots.written_by(statements))
        statements = simplifier.run(statements)
        recorded, fragile, *flags = (simplifier.names[own] for own in (recorded, fragile, *flags))
        wanted = np.concatenate([recorded, *flags, *always])
        statements = fuse(statements, slots, np.append(wanted, fragile))
        is_following = defined_from(statements, slots.marking(fragile)) & ~slots.marking(fragile)
        following: list[Statement] = [p for s in only(Definition, statements) for p in s.where(s.writing(is_following))]
        if following:
            with self.module.function("perturb") as builder:
                emit_perturbation(builder, self.storage, fragile, following, recorded)
        is_cut = bool(planned.summed and planned.summed.is_cut.any())
        summed = slots.marking(*([planned.summed.slots] if planned.summed else []))
        with self.module.function("record") as builder:
            reads_summed = bool(summed[wanted].any()) or any(s.reading(summed).any() for s in statements)
            self._store_values(is_cut or reads_summed, self._recorded_point())
            frame = Frame(self.storage)
            row = Array(builder.parameter(1, len(recorded), writable=True), (len(recorded),))
            run_forward(frame, statements)
            for guard, own in zip(planned.guards, flags, strict=True):
                with each_row(len(own)) as cursor:
                    require(equal(frame.load(own, cursor), 1.0), guard.error)
            if len(recorded):
                with each_row(len(recorded)) as cursor:
                    row.write([cursor.row], frame.load(recorded, cursor))
            if following:
                add_to_target(call_sibling("perturb", row))

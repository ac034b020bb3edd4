"""The compiled functions of a model whose counts move with its continuous unknowns. See `library/coupling.py`."""

from functools import partial
from math import inf

import numpy as np

from lacewing.compiler.algebra import convert
from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Builder, current
from lacewing.compiler.control import Variable, add_to_target, branches, loop, when
from lacewing.compiler.intrinsics import RandomSource, call_sibling, copy, equal, maximum, minimum, negation, select
from lacewing.compiler.ir import Scalar
from lacewing.compiler.workspace import Workspace
from lacewing.graph.dependencies import needed_for
from lacewing.graph.emission import Cursor, each_row
from lacewing.graph.expressions import Read
from lacewing.graph.frames import Frame
from lacewing.graph.statements import Definition, RandomVariable, only
from lacewing.library import coupling
from lacewing.library.centring import score_of_effect, standardised_effect
from lacewing.library.coupling import ACCEPTED, CELL_ROWS, POSSIBLE, STATUS, STEP, TRIED, WEIGHT, Coupling
from lacewing.library.smooth_counts import SmoothCount, cell_of, count_at
from lacewing.planning.codegen.compilation import Compilation
from lacewing.planning.codegen.coordinates import Layout
from lacewing.planning.codegen.density import Density
from lacewing.planning.codegen.stepping.sweeps import Sweeps
from lacewing.planning.planned_graph import LINKED, PlannedGraph
from lacewing.planning.smoothing import smoothed
from lacewing.planning.summing.evaluation import Evaluation
from lacewing.target.target import UPDATE, Transition

# Single updates get this share of the time that NUTS takes: the least where proposals do well, and else the most.
LEAST_SHARE, MOST_SHARE = 0.1, 1.2
GOOD_ACCEPTANCE, POOR_ACCEPTANCE = 0.6, 0.25
COST_OF_LEAPFROGS, COST_OF_BLANKETS = 0.15, 0.12  # against NUTS; the second for each time that a sweep visits all terms
MOST_ROUNDS_IN_WARMUP = 0.5  # enough to tune them, since warm-up follows the stand-in
REPAIR_SWEEPS = 3
LEAST_ACCEPTANCE, FEWEST_TRIED = 0.04, 300
SELDOM_CALLED = "exact", "effects", "cells", "weigh", "accept", "propose", "refresh", "blanket"


class LinkedCompilation(Compilation):
    """`density` is the stand-in's, so NUTS only proposes. What is recorded is the kept position, with its counts.

    exact(position, gradient)    The model's own density, with the counts as they stand.
    cells(position, request)     See `Coupling.find_cells`. The request is the table of cells, and then the flag.
    weigh(position, flags)       See `coupling.weigh`.
    accept(position, adapting)   Settles the proposal.
    sweep(position, adapting)    Single updates of the counts.
    propose(position, adapting)  Keeps the position, and draws its scores for the next proposal.
    """

    def _for_nuts(self, planned: PlannedGraph) -> tuple[PlannedGraph, Layout]:
        self.smoothing = smoothed(planned)
        layout = Layout(self.smoothing.planned)
        layout.subjects = self.smoothing.counts[layout.subjects]
        self.counts = layout.subjects[layout.dimension - int(planned.by(LINKED).sum()) :]
        return self.smoothing.planned, layout

    @property
    def transitions(self) -> list[Transition]:
        assert self.sweeps
        others = len(self.sweeps.stepped) - len(self.counts)
        update = [UPDATE._replace(is_local=others > len(self.counts))] if others else []
        return [Transition("accept"), *update, *super().transitions[1:], Transition("propose")]

    def set_counts(self, workspace: Workspace, position: np.ndarray) -> None:
        """From the position's scores, so that each is possible given those before it."""
        self.compiled.call("cells", workspace, position, np.ones(len(CELL_ROWS) * len(self.counts) + 1))

    def settle(self, workspace: Workspace, position: np.ndarray, keeps_counts: bool) -> bool:
        """Begin at the position and the counts as they stand. False if the counts are impossible there.

        NUTS starts from the scores of those counts only if `keeps_counts`.
        """
        kept, status = workspace.arrays[self.kept], workspace.arrays[self.status]
        kept[:] = position
        status[WEIGHT] = self.compiled.call("weigh", workspace, kept, np.array([1.0, 0.0]))
        if keeps_counts:
            position[:] = kept
        return bool(status[WEIGHT] > -inf)

    def is_rejected(self, workspaces: list[Workspace]) -> bool:
        """Whether so few proposals are accepted, or are expected to be, that single updates would do better alone."""
        each = [workspace.arrays[self.status] for workspace in workspaces]
        tried, accepted = np.sum(each, axis=0)[[TRIED, ACCEPTED]]
        rate = accepted / tried if tried >= FEWEST_TRIED else max(map(coupling.expected_acceptance, each))
        return bool(rate < LEAST_ACCEPTANCE)

    def _recorded_point(self) -> Array:
        return Array(current().pointer(self.kept), (self.layout.dimension,))

    def _emit_steps(self, sweeps: Sweeps) -> None:
        super()._emit_steps(sweeps)
        module, status = self.module, np.zeros(len(STATUS))
        status[STEP], status[POSSIBLE] = 0.1, 1.0
        self.status, self.kept = module.state(status), module.state(np.zeros(self.layout.dimension))
        self.curvatures = module.state(np.ones(self.layout.dimension))
        exact, summed = Density(self.planned, Layout(self.planned)), self.planned.summed
        evaluation = Evaluation(module, summed, exact.circuit) if summed and exact.circuit else None
        module.styles |= dict.fromkeys(SELDOM_CALLED, "seldom")
        with module.function("exact") as builder:
            exact.emit(builder, self.storage, self.site_array(), evaluation, "exact")
        for law in dict.fromkeys(draw.distribution for draw in self.smoothing.draws):
            assert isinstance(law, SmoothCount)
            with module.function(f"{law.name}_cell") as builder:
                _emit_cell(builder, law)
        with module.function("cells") as builder:
            self._emit_cells(builder)
        with module.function("weigh") as builder:
            draws, adapts = (builder.load(builder.parameter(1, 2), k) > 0 for k in (0, 1))
            add_to_target(coupling.weigh(RandomSource(), self._coupling(), self._position(), draws, adapts))
        emitters = {"sweep": self._emit_sweep, "accept": self._emit_accept, "propose": self._emit_propose}
        for name, emit in emitters.items():
            with module.function(name) as builder:
                emit(sweeps, Array(builder.parameter(1, 1), (1,)))

    def _position(self) -> Array:
        return Array(current().parameter(0, self.layout.dimension, writable=True), (self.layout.dimension,))

    def _status(self) -> Array:
        return Array(current().pointer(self.status), (len(STATUS),))

    def _coupling(self) -> Coupling:
        size = len(CELL_ROWS) * len(self.counts)
        request = Array.allocate((size + 1,), zeroed=False)

        def find_cells(position: Array, sets_counts: Scalar) -> None:
            request.write([size], sets_counts)
            call_sibling("cells", position, request)

        return Coupling(
            partial(call_sibling, "density"),
            partial(call_sibling, "exact"),
            find_cells,
            request.reshape(len(CELL_ROWS), len(self.counts)),
            Array(current().pointer(self.curvatures), (self.layout.dimension,)),
            self._status(),
        )

    def _weigh(self, position: Array, draws: bool, adapts: Scalar) -> Scalar:
        flags = Array.allocate((2,), zeroed=False)
        flags[0], flags[1] = draws, adapts
        return call_sibling("weigh", position, flags)

    def _emit_cells(self, builder: Builder) -> None:
        count, slots, point, sites = len(self.counts), self.planned.slots, self._point(), self.site_array()
        assert sites is not None
        self._store_values(draws_summed=False)
        table = Array(builder.parameter(1, len(CELL_ROWS) * count + 1, writable=True), (len(CELL_ROWS), count))
        frame, places = Frame(self.storage), np.zeros(slots.count, int)
        places[self.counts] = np.arange(count)
        request, sets_counts = Array.allocate((8,), zeroed=False), table.element([len(CELL_ROWS), 0])

        def act(statement: Definition | RandomVariable, cursor: Cursor) -> None:
            if isinstance(statement, Definition):
                frame.define(statement, cursor)
                return
            place = cursor.pick(places[statement.slots])
            score = point.element([self.layout.dimension - count + place])
            site = [sites.element([row, self.effect_count - count + place]) for row in (0, 1)]
            given = [frame.value(expr, cursor) for expr in (statement.target, *statement.args)]
            for k, value in enumerate((sets_counts, score, *site, *given)):
                request.write([k], value)
            frame.store(statement.target, cursor, call_sibling(f"{statement.distribution.name}_cell", request))
            for row in CELL_ROWS:
                table.write([row, place], request.element([row]))

        # The stand-in's definitions read its smooth values, so the model's own take their place.
        own = self.planned.slots.written_by(self.planned.core)
        added = [d for d in only(Definition, self.smoothing.planned.core) if not own[d.slots].any()]
        statements = [*self.smoothing.draws, *only(Definition, self.planned.core), *added]
        frame.run(needed_for(statements, slots.marking(self.counts)), act)

    def _emit_sweep(self, sweeps: Sweeps, adapting: Array) -> None:
        self._store_values(draws_summed=sweeps.reads_summed and sweeps.joint.has_children)
        call_sibling("refresh")
        sweeps.emit_linked(adapting.element([0]) > 0)

    def _emit_accept(self, sweeps: Sweeps, adapting: Array) -> None:
        position, status, adapts = self._position(), self._status(), adapting.element([0]) > 0
        frame, held = Frame(self.storage), sweeps.stepped
        before = Array.allocate((len(held),), zeroed=False)
        with each_row(len(held)) as cursor:
            before.write([cursor.row], frame.load(held, cursor))
        weight = self._weigh(position, False, False)
        is_accepted = Variable(coupling.is_accepted(RandomSource(), status, weight, adapts))
        with when(adapts & negation(is_accepted.get())):
            with loop(0, REPAIR_SWEEPS):
                call_sibling("repair", position, Array.allocate((1,)))
            is_accepted.set(call_sibling("exact", position, copy(position)) > -inf)
        with branches(is_accepted.get()) as (accepted, rejected):
            frame.floor = current().depth + 1
            with current().inside(accepted):
                self._recorded_point()[:] = position
                with each_row(len(held)) as cursor:
                    is_same = equal(frame.load(held, cursor), before.element([cursor.row]))
                    sweeps.note_freedom(cursor.row, negation(is_same))
            with current().inside(rejected), each_row(len(held)) as cursor:
                frame.store(Read(held), cursor, before.element([cursor.row]))
        self._return_to_kept(adapts)

    def _return_to_kept(self, adapts: Scalar) -> None:
        """In warm-up NUTS goes its own way, since far from the posterior a count can be far from its smooth value."""
        with when(negation(adapts)):
            self._position()[:] = self._recorded_point()

    def _emit_propose(self, sweeps: Sweeps, adapting: Array) -> None:
        kept, status, adapts, rng = self._recorded_point(), self._status(), adapting.element([0]) > 0, RandomSource()
        shortfall = (GOOD_ACCEPTANCE - coupling.expected_acceptance(status)) / (GOOD_ACCEPTANCE - POOR_ACCEPTANCE)
        trouble = minimum(maximum(shortfall, 0.0), 1.0)
        cost = Array.constant(np.array([COST_OF_LEAPFROGS + COST_OF_BLANKETS * sweeps.overlap(LINKED)])).element([0])
        rounds = (LEAST_SHARE + (MOST_SHARE - LEAST_SHARE) * trouble) / cost
        rounds = select(adapts, minimum(rounds, MOST_ROUNDS_IN_WARMUP), rounds)
        with loop(0, convert(rounds + rng.random(), "int")):
            call_sibling("sweep", kept, adapting)
            if self.layout.dimension > len(self.counts):
                coupling.hamiltonian(rng, self._coupling(), kept, adapts)
        status[WEIGHT] = self._weigh(kept, True, adapts)
        self._return_to_kept(adapts)


def _emit_cell(builder: Builder, law: SmoothCount) -> None:
    """A function of (whether to set the count, score, site, count, parameters). It gives the count.

    The request's first places then hold the cell, in terms of the position's score, which is centred.
    """
    size = 5 + len(law.parameters)
    request = Array(builder.parameter(0, size, writable=True), (size,))
    sets_count, score, precision, slope, x, least, *given = (request.element([k]) for k in range(size))
    mean, sd = law.centring(least, *given)
    centring, count = (mean, sd, precision, slope), Variable(x - least)
    with when(sets_count > 0):
        count.set(count_at(law, standardised_effect(score, *centring)[0], *given))
    for row, end in enumerate(cell_of(law, count.get(), *given)):  # type: ignore[arg-type]
        request.write([row], select(abs(end) < inf, score_of_effect(mean + sd * end, *centring), end))
    add_to_target(least + count.get())

"""The log density that NUTS follows."""

import numpy as np

from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Builder
from lacewing.compiler.control import add_to_target
from lacewing.compiler.merging import merge_repeated_iterations
from lacewing.compiler.sharing import differentiate_in_shares
from lacewing.graph.dependencies import defined_from
from lacewing.graph.emission import Cursor, each_row
from lacewing.graph.expressions import Column, Read, reads
from lacewing.graph.frames import Frame, LocalStorage, Storage
from lacewing.graph.opaque import Opaque
from lacewing.graph.statements import Coordinate, Definition, Factor, RandomVariable, Statement, Term, only
from lacewing.library import continuous
from lacewing.library.sufficient_statistics import add_reduced_normal
from lacewing.planning.codegen.coordinates import (
    DirectFrame,
    Layout,
    Position,
    is_plain,
    with_priors_apart,
    without_prior,
)
from lacewing.planning.codegen.fusion import fuse
from lacewing.planning.codegen.row_merging import pooled
from lacewing.planning.planned_graph import STEPS, SUMMED, PlannedGraph
from lacewing.planning.simplifier import Simplifier
from lacewing.planning.summing.circuit import Circuit, build_circuit
from lacewing.planning.summing.evaluation import Evaluation
from lacewing.planning.summing.replication import Replication
from lacewing.planning.summing.selection import separate_priors


class Density:
    def __init__(self, planned: PlannedGraph, layout: Layout) -> None:
        slots, simplifier = planned.slots, Simplifier(planned.slots)
        self.layout, self.scores_coordinates = layout, planned.scores_coordinates
        self.circuit: Circuit | None = None
        statements = [s for s in planned.core if not isinstance(s, RandomVariable)]
        statements += separate_priors(planned.draws(SUMMED, *STEPS))
        tied = defined_from(statements, planned.by(SUMMED))
        for coordinate in layout.coordinates:
            statements += (
                with_priors_apart(coordinate, tied) if self.scores_coordinates else [without_prior(coordinate)]
            )
        wanted = [coordinate.slots for coordinate in layout.coordinates if not is_plain(coordinate)]
        if planned.summed:
            replication = Replication(statements, planned.summed, simplifier)
            statements = simplifier.run(replication.untouched())
            self.circuit = build_circuit(planned.summed, replication.run())
            statements += replication.definitions
        else:
            statements = simplifier.run(statements)
        statements = [part for s in statements for part in (pooled(s) if isinstance(s, Factor) else [s])]
        leaves = self.circuit.leaves if self.circuit else np.zeros(0, int)
        self.statements = fuse(statements, slots, np.concatenate([leaves, *wanted]))
        self.plain = layout.plain_positions(slots.count)
        # A plain unknown is stored only where it is read together with something that is not.
        read = [leaves, *(r.slots for s in self.statements for r in reads(*s.inputs))]
        is_read = slots.marking(*(own for own in read if self.plain[own].min(initial=0) < 0))
        is_stored = (self.plain < 0) | is_read
        self.writers = [
            s for s in self.statements if isinstance(s, Coordinate | Definition) and is_stored[s.slots].any()
        ]
        self.inputs = np.flatnonzero(is_read & ~slots.written_by(self.writers))  # data, and the stepped unknowns

    def emit(
        self,
        builder: Builder,
        storage: Storage,
        sites: Array | None,
        evaluation: Evaluation | None,
        name: str = "density",
    ) -> None:
        point = self.emit_value(builder, storage, sites, evaluation)
        gradient = builder.parameter(1, self.layout.dimension, writable=True)
        differentiate_in_shares(builder, name, point.pointer, gradient)

    def emit_value(
        self, builder: Builder, storage: Storage, sites: Array | None, evaluation: Evaluation | None
    ) -> Array:
        """Without the gradient. Gives the position."""
        dimension = self.layout.dimension
        point = Array(builder.parameter(0, dimension), (dimension,))
        local = LocalStorage(storage, [*(writer.slots for writer in self.writers), self.inputs])
        frame = DirectFrame(Frame(local), point, self.plain)
        if len(self.inputs):
            with each_row(len(self.inputs)) as cursor:
                frame.store(Read(self.inputs), cursor, Frame(storage).load(self.inputs, cursor))
        position = Position(frame, point, sites)

        def act(statement: Statement, cursor: Cursor) -> None:
            if isinstance(statement, Coordinate):
                add_to_target(position.constrain(statement, cursor, scores=self.scores_coordinates))
            elif isinstance(statement, Definition):
                frame.define(statement, cursor)
            elif isinstance(statement, Term):
                add_to_target(frame.value(Column(statement.weights), cursor) * frame.value(statement.value, cursor))
            elif isinstance(statement, Factor) and isinstance(statement.distribution, Opaque):
                statement.distribution.add_to_density(*(frame.value(arg, cursor) for arg in statement.args))
            elif isinstance(statement, Factor):
                x, mean, sd = (frame.value(expr, cursor) for expr in statement.inputs)
                if not add_reduced_normal(x - mean, sd):
                    add_to_target(continuous.normal.log_density(x, mean, sd))

        frame.run(self.writers, act)
        local.array().freeze()
        frame.run([*only(Term, self.statements), *only(Factor, self.statements)], act)
        if evaluation:
            evaluation.add_to_density(frame)
        if any(isinstance(factor.distribution, Opaque) for factor in only(Factor, self.statements)):
            merge_repeated_iterations(storage.module, builder.open[0])  # the graph's own rows are merged already
        return point

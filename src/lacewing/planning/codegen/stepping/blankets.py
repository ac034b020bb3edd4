"""The density as a function of one unknown: the rows that it reaches, as runs that are held as data."""

from functools import cached_property
from math import inf

import numpy as np

from lacewing.common import limits
from lacewing.common.arrays import Ints
from lacewing.common.errors import LacewingError
from lacewing.compiler.algebra import convert
from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Builder
from lacewing.compiler.control import add_to_target, loop
from lacewing.compiler.intrinsics import maximum, select
from lacewing.compiler.ir import Scalar
from lacewing.graph.dependencies import Dependencies, in_order
from lacewing.graph.emission import Cursor
from lacewing.graph.expansion import expand
from lacewing.graph.expressions import Column, is_constant, spread
from lacewing.graph.frames import Frame, Runs, Storage
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, Factor, RandomVariable, Statement, Term, only
from lacewing.library import discrete
from lacewing.planning.codegen.fusion import fuse
from lacewing.planning.simplifier import Simplifier
from lacewing.planning.summing.selection import separate_priors


def _apart(statement: Statement) -> list[Statement]:
    """The total of a categorical's weights does not change with its value."""
    if not (isinstance(statement, Factor) and statement.distribution is discrete.categorical):
        return [statement]
    parts = (expand(statement) or (None, []))[1]
    terms = [Term(count=statement.count, location=statement.location, value=p.value, weights=p.weights) for p in parts]
    return [term for term in terms if not is_constant(term.value)]


class Blankets:
    def __init__(self, core: list[Statement], slots: Slots, unknowns: Ints) -> None:
        statements = [part for s in Simplifier(slots).run(separate_priors(core)) for part in _apart(s)]
        dependencies = Dependencies(fuse(statements, slots, unknowns), slots.count)
        reached = dependencies.influence(dependencies.writer[unknowns], limits.ARRAY_ELEMENTS)
        if reached is None:
            raise LacewingError("too much of the model depends on each of its discrete unknowns")
        is_used = np.zeros(dependencies.size, bool)
        is_used[reached.indices] = True
        is_used &= ~dependencies.nodes(lambda statement: isinstance(statement, RandomVariable))
        self.unknowns, self.statements = unknowns, dependencies.select(is_used)
        self.dependencies, self._core = Dependencies(self.statements, slots.count), Dependencies(core, slots.count)
        self.reached = reached[:, np.flatnonzero(is_used)]  # by unknown, and node of `dependencies`
        # What the blankets read must be up to date before a sweep.
        self.definitions = only(
            Definition, dependencies.select(dependencies.ancestors(is_used, dependencies.is_definition))
        )
        owners = spread(np.diff(reached.indptr))[0][is_used[reached.indices]]
        self._arrange(owners, (np.cumsum(is_used) - 1)[reached.indices[is_used[reached.indices]]], slots)

    @cached_property
    def depths(self) -> Ints:
        """For each unknown, a number that is greater than those of its ancestors."""
        return self._core.levels()[self._core.writer[self.unknowns]]

    def _arrange(self, owners: Ints, nodes: Ints, slots: Slots) -> None:
        counts = np.array([statement.count for statement in self.statements], int)
        which, rows = spread(counts)
        groups = in_order(self.statements, slots.count)
        stages = {s: k for k, (group, _) in enumerate(groups) for s in group}
        stage = np.array([stages[statement] for statement in self.statements], int)[which]
        is_recursive = any(recursive for _, recursive in groups)
        dependencies = self.dependencies
        levels = (
            np.where(dependencies.is_definition, dependencies.levels(), 0)
            if is_recursive
            else np.zeros(len(which), int)
        )
        order = np.lexsort((nodes, levels[nodes], stage[nodes], owners))
        owners, nodes = owners[order], nodes[order]
        is_first = np.diff(owners, prepend=-1) != 0
        self.runs = Runs.of(
            which[nodes], rows[nodes], is_first | (np.diff(nodes, prepend=-1) != 1) | (rows[nodes] == 0)
        )
        self.edges = np.searchsorted(owners[self.runs.firsts], np.arange(len(self.unknowns) + 1))

    def emit(self, builder: Builder, storage: Storage) -> None:
        """A function of (unknown, value, penalty) that sets the unknown and gives the log density, less a constant.

        What is impossible costs the penalty, and more the further it is outside its support. With an infinite
        penalty that is the true density, and with none it is the sum of the terms that are possible.
        """
        request, frame = Array(builder.parameter(0, 3), (3,)), Frame(storage)
        unknown, penalty = request.element([0]), request.element([2])
        cursor = Cursor((len(self.unknowns),), (convert(unknown, "int"),))
        positions = storage.positions(self.unknowns)
        storage.array().write([cursor.pick(positions)], request.element([1]))

        def act(statement: Statement, cursor: Cursor) -> None:
            if isinstance(statement, Definition):
                frame.define(statement, cursor)
                return
            excess: Scalar = 0.0
            if isinstance(statement, Factor):
                x, *args = (frame.value(expr, cursor) for expr in statement.inputs)
                value = statement.distribution.log_density(x, *args)
                if statement.distribution.rank == 0:
                    lower, upper = statement.distribution.support(*args)
                    excess = maximum(0.0, lower - x, x - upper)
            else:
                assert isinstance(statement, Term)
                value = frame.value(Column(statement.weights), cursor) * frame.value(statement.value, cursor)
            least, cost = select(penalty > 0, -0.5 * penalty, -inf), select(penalty > 0, penalty * (1.0 + excess), 0.0)
            add_to_target(select(abs(value) < inf, maximum(value, least), -cost))

        with loop(cursor.pick(self.edges[:-1]), cursor.pick(self.edges[1:])) as index:
            frame.dispatch_run(self.statements, self.runs, Cursor((len(self.runs.firsts),), (index,)), act)

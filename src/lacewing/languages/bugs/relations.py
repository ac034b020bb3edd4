"""A block of relations to a graph: the size of every array, then what is defined, then what has a distribution."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from lacewing.common.arrays import Floats, Ints
from lacewing.common.errors import LacewingError, suggestion
from lacewing.graph.dependencies import Dependencies, components
from lacewing.graph.expression_builder import ExpressionBuilder, check_size
from lacewing.graph.expressions import Block, Expr, Length, Read
from lacewing.graph.folding import known_values, settle_all
from lacewing.graph.graph import Graph
from lacewing.graph.slots import Slots, Variable
from lacewing.graph.statements import Definition, RandomVariable, Statement, first_slots, only, slots_of
from lacewing.languages.bugs import functionals
from lacewing.languages.bugs.dialects import Reading
from lacewing.languages.bugs.distributions import Law
from lacewing.languages.bugs.functions import Builtin, whole_numbers
from lacewing.languages.bugs.lowering import Lowering, Scope
from lacewing.languages.bugs.node_functions import NODE_FUNCTIONS, NodeFunctions
from lacewing.languages.bugs.shapes import conform, describe, require_same, shape_of, squeezed
from lacewing.languages.bugs.stochastic import Stochastic
from lacewing.languages.bugs.syntax import Loop, Name, Node, Relation, names_in

CONSTANTS_OF_R = {"TRUE": 1.0, "FALSE": 0.0, "Inf": math.inf}
MOST_NAMES_SHOWN = 8
MOST_DATA_IN_SLOTS = 10_000  # larger covariates are read where they lie, and so cannot be monitored


class Relations:
    def __init__(
        self,
        relations: list[Relation],
        declarations: list[Name],
        data: Mapping[str, Floats],
        unreadable: Mapping[str, LacewingError],
        builtins: dict[str, Builtin],
        laws: dict[str, Law],
        reading: Reading,
    ) -> None:
        taken = {*unreadable, *(relation.target.name for relation in relations)}
        constants = {name: np.array(value) for name, value in CONSTANTS_OF_R.items() if name not in taken}
        self.relations, self.data, self.unreadable = relations, {**constants, **data}, unreadable
        self.declarations = {name.name: name for name in declarations}
        self.by_name: dict[str, list[Relation]] = defaultdict(list)
        for relation in relations:
            self.by_name[relation.target.name].append(relation)
        self.slots = Slots()
        self.statements: list[Statement] = []
        self.lowering = Lowering(self.variable, builtins, laws)
        self.stochastic = Stochastic(self.lowering, self.slots, self.statements, reading, self.sources)
        node_functions = NodeFunctions(self.lowering, self.sources, self.stochastic.law_of)
        self.lowering.forms |= dict.fromkeys(NODE_FUNCTIONS, node_functions.value)
        self._scopes: dict[tuple[Loop, ...], Scope] = {}
        self._variables: dict[str, Variable] = {}
        self._being_sized: list[str] = []
        self._defined: set[str] = set()

    def lower(self) -> Graph:
        for group in self._groups():
            before = len(self.statements)
            for name in group:
                self._define(name)
            added = self.statements[before:]
            self.statements[before:] = [*settle_all(only(Definition, added), self.slots), *only(RandomVariable, added)]
        targets = []
        for relation in self.relations:
            if relation.is_stochastic and (scope := self._scope(relation)).builder.count:
                variable = self.variable(relation.target, False)
                targets.append((relation, scope, self.lowering.target(relation.target, variable, scope)))
        self._require_single([(relation, target) for relation, _, target in targets])
        self._release_missing([(relation, target) for relation, _, target in targets])
        observed = {r.target.name for r, _, target in targets if self.slots.known[slots_of(target)].any()}
        for relation, scope, target in targets:
            self.stochastic.lower(relation, scope, target)
        self.stochastic.finish()
        self.statements[:] = functionals.bound(self.statements, self.slots)
        modelled = np.concatenate([np.zeros(0, int), *(slots_of(target) for _, _, target in targets)])
        return Graph(self.slots, self.statements, sorted(observed), modelled=modelled)

    def number(self, node: Node) -> float:
        """The value of an expression of the data."""
        scope = Scope(ExpressionBuilder(self.slots, self.statements, 1, node.location), {})
        value = conform(scope.builder, self.lowering.value(node, scope), 0, "the test of an if")
        return float(known_values(value, 1, self.slots)[0])

    def sources(self, node: Name, scope: Scope) -> Iterator[tuple[Ints, Relation, Scope]]:
        """See `Sources`."""
        variable, builder = self.variable(node, False), scope.builder
        drawing = [relation for relation in self.by_name.get(node.name, ()) if relation.is_stochastic]
        wanted, is_found = first_slots(self.lowering.target(node, variable, scope)), np.zeros(builder.count, bool)
        for relation in drawing:
            if (own := self._scope(relation)).builder.count:
                row_of = np.full(variable.size, -1)
                firsts = first_slots(self.lowering.target(relation.target, variable, own))
                row_of[firsts - variable.start] = np.arange(len(firsts))
                if len(rows := np.flatnonzero((own_rows := row_of[wanted - variable.start]) >= 0)):
                    own, is_found[rows] = own.rows(own_rows[rows]), True
                    yield rows, relation, replace(own, builder=replace(own.builder, statements=builder.statements))
        for row in np.flatnonzero(~is_found)[:1]:
            raise LacewingError(f"{scope.spelled(node, row)} must be a node that has a distribution", node.location)

    def _groups(self) -> list[list[str]]:
        """The names that are defined, each after those that decide its size and its fixed values."""
        numbers = {name: k for k, name in enumerate(self.by_name)}
        edges = []
        for relation in self.relations:
            read = relation.names_read()
            if relation.is_stochastic and not self._takes_shape_of_value(relation):
                sizing = (*(loop.values for loop in relation.loops), *relation.target.indices)
                read = [name for part in sizing for name in names_in(part) if name in read]
            edges += [(numbers[name.name], numbers[relation.target.name]) for name in read if name.name in numbers]
        names = list(numbers)
        return [[names[k] for k in group] for group, _ in components(edges, len(names))]

    def _scope(self, relation: Relation) -> Scope:
        scope = Scope(ExpressionBuilder(self.slots, self.statements, 1, relation.target.location), {})
        for depth, loop in enumerate(relation.loops, 1):
            if relation.loops[:depth] not in self._scopes:
                self._scopes[relation.loops[:depth]] = (
                    self.lowering.enter(loop, scope) if scope.builder.count else scope
                )
            scope = self._scopes[relation.loops[:depth]]
        return scope.at(relation.target)

    def variable(self, name: Name, needs_values: bool) -> Variable:
        if name.name not in self._variables:
            self._declare(name)
        if needs_values:
            self._define(name.name)
        return self._variables[name.name]

    def _declare(self, name: Name) -> None:
        key = name.name
        if key in self.unreadable:
            raise self.unreadable[key]
        if key in self._being_sized:
            cycle = " and ".join(self._being_sized[self._being_sized.index(key) :])
            mend = "A node cannot depend on itself. Where only a size is in doubt, write out the range, as in x[1:n]."
            raise LacewingError(f"the size or value of {key} depends on itself, through {cycle}", name.location, mend)
        self._being_sized.append(key)
        shape = self._declared_shape(key)
        if key in self.data:
            given = self.data[key].shape
            if shape is not None and squeezed(shape) != squeezed(given):
                cause = f"{key} is declared as {describe(shape)}, but the data give {describe(given)}"
                raise LacewingError(cause, self.declarations[key].location)
            shape = shape or given
        elif key not in self.by_name:
            others = [name for name in (*self.data, *self.unreadable) if name not in (*self.by_name, *CONSTANTS_OF_R)]
            mend = "Give it in the data, or define it with <- or ~."
            mend += f" The data's names include {', '.join(others[:MOST_NAMES_SHOWN])}." if others else ""
            mend = suggestion(key, [*self.data, *self.by_name]) or mend
            raise LacewingError(f"{key} is neither in the data nor defined in the model", name.location, mend)
        elif shape is None:
            shape = self._shape_from_relations(self.by_name[key])
        self._being_sized.pop()
        check_size(math.prod(max(size, 1) for size in shape), name.location)  # an empty array still has its axes
        if key not in self.by_name and math.prod(shape) > MOST_DATA_IN_SLOTS and not np.isnan(self.data[key]).any():
            self._variables[key] = Variable(key, 0, shape, self.data[key].ravel())
            return
        variable = self._variables[key] = self.slots.declare(key, shape)
        if key in self.data:
            values = self.data[key].ravel()
            self.slots.values[variable.span], self.slots.known[variable.span] = values, ~np.isnan(values)

    def _declared_shape(self, key: str) -> tuple[int, ...] | None:
        declaration = self.declarations.get(key)
        if declaration is None or not declaration.indices or None in declaration.indices:
            return None
        scope, role = (
            Scope(ExpressionBuilder(self.slots, self.statements, 1, declaration.location), {}),
            f"the size of {key}",
        )
        sizes = [conform(scope.builder, self.lowering.index(i, scope), 0, role) for i in declaration.indices if i]
        return tuple(max(int(whole_numbers(scope.builder, size, role)[0]), 0) for size in sizes)

    def _takes_shape_of_value(self, relation: Relation) -> bool:
        is_open = not relation.target.indices or None in relation.target.indices
        return is_open and (not relation.is_stochastic or self.stochastic.may_give_array(relation))

    def _shape_from_relations(self, relations: list[Relation]) -> tuple[int, ...]:
        """The least that holds every element on the left."""
        rank = max(len(relation.target.indices) for relation in relations)
        sizes, open_ended = [0] * rank, []
        for relation in relations:
            scope, target = self._scope(relation), relation.target
            if target.indices and len(target.indices) != rank:
                raise LacewingError(f"{target.name} has {rank} dimensions elsewhere, but not here", target.location)
            for k, index in enumerate(target.indices if scope.builder.count else ()):
                if index is not None:
                    vector = scope.builder.as_vector(self.lowering.index(index, scope))
                    builder = scope.at(index).builder.with_rows(vector.count)
                    numbers = whole_numbers(builder, vector.body, "an index on the left of a relation")
                    sizes[k] = max(sizes[k], int(numbers.max(initial=0)))
            if scope.builder.count and (not target.indices or None in target.indices):
                open_ended.append(relation)
        for relation in open_ended:
            indices, scope = relation.target.indices, self._scope(relation)
            if indices and all(size or index for size, index in zip(sizes, indices, strict=True)):
                continue
            shape = [int(np.max(n)) for n in self._shape_of_value(relation, scope)]
            if not indices:
                return tuple(sizes) if rank else tuple(shape) if math.prod(shape) != 1 else ()
            ranges = [k for k, i in enumerate(indices) if i is None or isinstance(self.lowering.index(i, scope), Block)]
            shape = shape if len(shape) == len(ranges) else [n for n in shape if n != 1]
            for k, length in zip(ranges, [*shape, *[1] * rank], strict=False):
                sizes[k] = sizes[k] or length
        return tuple(sizes)

    def _shape_of_value(self, relation: Relation, scope: Scope) -> tuple[Length, ...]:
        if not self._takes_shape_of_value(relation):
            return ()
        scratch = replace(scope, builder=replace(scope.builder, statements=[]))
        if relation.is_stochastic:
            return self.stochastic.shape(relation, scratch)
        return shape_of(self.lowering.value(relation.value, scratch))

    def _define(self, key: str) -> None:
        if key in self._defined or key not in self.by_name:
            return
        variable = self.variable(self.by_name[key][0].target, False)
        if key in self._defined:
            return
        self._defined.add(key)
        scopes = [(r, self._scope(r)) for r in self.by_name[key] if not r.is_stochastic]
        entries = [(r, s, self.lowering.target(r.target, variable, s)) for r, s in scopes if s.builder.count]
        self._require_single([(relation, target) for relation, _, target in entries])
        for relation, _, target in entries:
            if (given := slots_of(target)[self.slots.known[slots_of(target)]]).size:
                cause = f"{self.slots.label(given[0])} is given in the data, but is also defined here"
                mend = f"Leave {key} out of the data. If it was observed, give it a distribution with ~ instead."
                raise LacewingError(cause, relation.target.location, mend)
        for relation, scope, target in entries:
            _assign(scope.builder, target, self.lowering.value(relation.value, scope), key)

    def _require_single(self, targets: list[tuple[Relation, Read | Block]]) -> None:
        if not targets:
            return
        written = np.concatenate([slots_of(target) for _, target in targets])
        repeated = np.flatnonzero(np.bincount(written - written.min()) > 1) + written.min() if len(written) else []
        for slot in repeated[:1]:
            places = [relation.target.location for relation, target in targets if slot in slots_of(target)]
            if len(places) > 1:
                mend = f"It is first defined on line {places[0].line}."
            else:
                mend = "The passes of a loop define the same element. Index it by every counter, or move it out."
            raise LacewingError(f"{self.slots.label(slot)} is defined more than once", places[-1], mend)

    def _release_missing(self, targets: list[tuple[Relation, Read | Block]]) -> None:
        """A node with both <- and ~ is transformed data. Where that data is missing, so is the node."""
        drawn = self.slots.marking(*(slots_of(target) for _, target in targets))
        doubled = drawn & self.slots.written_by(self.statements)
        if not doubled.any():
            return
        dependencies = Dependencies(self.statements, self.slots.count)
        varying = dependencies.slots_of(
            dependencies.descendants(dependencies.nodes(lambda s: s.reading(drawn & ~self.slots.known)))
        )
        for relation, target in targets:
            for slot in slots_of(target)[(varying & doubled)[slots_of(target)]][:1]:
                cause = f"{self.slots.label(slot)} has a distribution, but is also defined from unknowns with <-"
                raise LacewingError(cause, relation.target.location, "Only a function of data can have both.")
        self.statements[:] = dependencies.select(~dependencies.writers_of(doubled))


def _assign(builder: ExpressionBuilder, target: Read | Block, value: Expr, name: str) -> None:
    if isinstance(target, Read):
        builder.define(target, conform(builder, value, 0, f"the value of {name}"))
    else:
        require_same(builder, target.shape, shape_of(value), "the two sides of <-")
        builder.with_rows(target.count).define(Read(slots_of(target)), builder.as_vector(value).unshared().body)

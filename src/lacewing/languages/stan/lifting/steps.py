"""The steps of a block as definitions and addends."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from lacewing.graph import functions
from lacewing.graph.expressions import Block, Const, Expr, Read, take
from lacewing.languages.stan import syntax
from lacewing.languages.stan.lifting.expressions import NOT, Lifting, Scope, require_same
from lacewing.languages.stan.lifting.pieces import Piece
from lacewing.languages.stan.lifting.slicing import adds_to_target, simple_statements
from lacewing.languages.stan.lifting.terms import WITHIN, Addend, Terms, stated
from lacewing.languages.stan.lifting.trace import Step
from lacewing.languages.stan.lifting.variables import Assigned, Shape
from lacewing.languages.stan.lifting.variation import Unliftable, written_outside
from lacewing.languages.stan.lowering.declarations import Part
from lacewing.languages.stan.types import BASE_RANKS, INT


class Steps:
    """Every write is placed before any expression is lifted, since a row may read what a later statement wrote."""

    def __init__(self, lifting: Lifting, pieces: Mapping[syntax.Statement, Piece], simplexes: set[str]) -> None:
        self.lifting, self.pieces, self.simplexes = lifting, pieces, simplexes
        self.addends: list[Addend] = []
        self._tests: dict[Step, Expr] = {}
        self._unset = int(lifting.slots.allocate(1)[0])
        lifting.slots.set(np.array([self._unset]), math.nan)

    def lift(self, steps: Sequence[Step]) -> list[Addend]:
        scopes = [Scope(self.lifting, step) for step in steps]
        for scope in scopes:
            if isinstance(declaration := scope.step.statement, syntax.Declaration):
                self._declare(scope, declaration)
        writes = [
            [self._place_write(scope, target) for target in self._targets(scope.step.statement)] for scope in scopes
        ]
        for scope, own in zip(scopes, writes, strict=True):
            self._lift(scope, own)
        return self.addends

    def _declare(self, scope: Scope, declaration: syntax.Declaration) -> None:
        sizes = Part(declaration.name, declaration.declared).sizes
        if declaration.declared.members or any(map(scope.varies, sizes)):
            raise Unliftable
        variable = self.lifting.assigned.setdefault((declaration.name, len(sizes)), Assigned(self._unset))
        variable.declare(scope.times, tuple(map(scope.whole_numbers, sizes)))

    def _targets(self, statement: syntax.Statement) -> list[syntax.Expression]:
        if isinstance(statement, syntax.Declaration):
            variable = syntax.Variable(statement.location, statement.name, type=statement.declared.type)
            return [variable] if statement.value else []
        if statement in self.lifting.variation.opaque:
            variables = {node.name: node for node in syntax.walk(statement) if isinstance(node, syntax.Variable)}
            return [variables[name] for name in sorted(written_outside(statement))]
        return [statement.target] if isinstance(statement, syntax.Assignment) else []

    def _place_write(self, scope: Scope, target: syntax.Expression) -> tuple[syntax.Expression, Read, Shape]:
        variable, times, offsets, shape = scope.place(target)
        assert isinstance(variable, Assigned)
        variable.write(times, offsets, slots := self.lifting.slots.allocate(len(times)))
        return target, Read(slots), shape

    def _guard(self, scope: Scope) -> Expr | None:
        guard = None
        for test, side in scope.step.guards:
            fails = scope.builder.call(NOT, take(self._tests[test], np.searchsorted(test.times, scope.times) - 1))
            own = scope.builder.call(NOT, fails) if side else fails
            guard = own if guard is None else scope.builder.call(functions.MULTIPLY, guard, own)
        return guard

    def _lift(self, scope: Scope, writes: list[tuple[syntax.Expression, Read, Shape]]) -> None:
        statement, guard = scope.step.statement, self._guard(scope)
        terms = Terms(scope, self.pieces.get(statement), guard, self.simplexes)
        if statement in self.lifting.variation.opaque:
            added, *values = self._run(scope, writes)
            # Even with no term of its own it may reject, and what it writes need not be read.
            kinds = {self.pieces[inner].kind for inner, _ in simple_statements([statement]) if inner in self.pieces}
            terms.piece = (
                Piece(statement, kinds.pop() if len(kinds) == 1 else "hidden") if adds_to_target(statement) else None
            )
            if terms.piece or not writes:
                terms.add(stated(scope.builder, added))
        elif isinstance(statement, syntax.If):
            self._tests[scope.step], values = scope.builder.stored(scope.value(statement.condition)), []
        elif isinstance(statement, syntax.Declaration | syntax.Assignment):
            values = [scope.value(statement.value, shape) for _, _, shape in writes if statement.value]
        elif not self._check_bounds(scope, terms):
            terms.lift()
        self.addends += terms.addends
        for k, (target, slots, shape) in enumerate(writes):
            value = values[k]
            require_same(shape, getattr(value, "shape", ()))
            if guard is not None and not isinstance(statement, syntax.Declaration):
                value = scope.elementwise(functions.IF_ELSE, [guard, value, scope.value(target)])
            body = value.unshared().body if isinstance(value, Block) else value
            if len(slots.slots):
                scope.builder.with_rows(len(slots.slots)).define(slots, body)

    def _run(self, scope: Scope, writes: list[tuple[syntax.Expression, Read, Shape]]) -> list[Expr]:
        """An opaque statement starts from copies of the variables that it changes."""
        statement, results = scope.step.statement, [target for target, _, _ in writes]
        changed = [] if isinstance(statement, syntax.Declaration) else results
        code = scope.code([statement], changed)[0]  # type: ignore[arg-type]
        copies = [_copy(variable) for variable in changed]  # type: ignore[arg-type]
        return scope.run(replace(code, statements=[*copies, *code.statements]), results, [w[2] for w in writes])

    def _check_bounds(self, scope: Scope, terms: Terms) -> bool:
        """Those of a transformed parameter are checked by element, so that they tie no unknowns together."""
        check = scope.step.statement
        if not (isinstance(check, syntax.Action) and isinstance(declared := check.arguments[1], syntax.DeclaredType)):
            return False
        if declared.kind not in BASE_RANKS:
            return False
        ends = [scope.value(e) if e else Const(n) for e, n in ((declared.lower, -math.inf), (declared.upper, math.inf))]
        within = scope.elementwise(WITHIN, [scope.value(check.arguments[0]), *ends])  # type: ignore[arg-type]
        count, term = (within.count, within.body) if isinstance(within, Block) else (1, within)
        terms.add(stated(scope.builder.with_rows(count), term), is_check=True)
        return True


def _copy(variable: syntax.Variable) -> syntax.Declaration:
    """Of the input that has the variable's name and a $."""
    location, type = variable.location, variable.type
    source = replace(variable, name=f"{variable.name}$")
    dims = syntax.Call(location, "dims", [source], type=INT.array())
    sizes: list[syntax.Expression] = [
        syntax.Index(location, dims, [syntax.Literal(location, k + 1, type=INT)], type=INT) for k in range(type.rank)
    ]
    declared = syntax.DeclaredType(location, type.base, sizes[: type.array_dimensions], sizes[type.array_dimensions :])
    return syntax.Declaration(location, variable.name, declared, source)

"""The expressions of a step, over its rows. What the graph has no function for becomes an opaque call."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lacewing.common.arrays import Floats, Ints
from lacewing.compiler.algebra import apply, convert
from lacewing.compiler.intrinsics import negation
from lacewing.graph import functions
from lacewing.graph.expression_builder import ExpressionBuilder, shared
from lacewing.graph.expressions import (
    Block,
    Column,
    Const,
    Expr,
    Function,
    Read,
    distinct_rows,
    fingerprints,
    is_constant,
    settled,
    spread,
    take,
    with_body,
)
from lacewing.graph.folding import constant_values
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Statement
from lacewing.languages.stan import syntax
from lacewing.languages.stan.builtins.scalar import OF_SCALARS
from lacewing.languages.stan.lifting.opaque import Code, Input, flags_of_missing, substituted
from lacewing.languages.stan.lifting.outcomes import laws_of_outcomes
from lacewing.languages.stan.lifting.pieces import FLATTENING
from lacewing.languages.stan.lifting.trace import Step, decision
from lacewing.languages.stan.lifting.variables import Assigned, Named, Positions, Shape, select
from lacewing.languages.stan.lifting.variation import Unliftable, Variation
from lacewing.languages.stan.lowering.constants import Constants
from lacewing.languages.stan.lowering.expressions import COMPARISONS
from lacewing.languages.stan.lowering.usage import label, root_name, usage
from lacewing.library.distribution import Distribution

EVERY = slice(None)
MOST_PRODUCTS = 1_000_000  # of numbers, in a product of matrices that is lifted

_POWER = Function("^", lambda a, b: apply("pow", a, b), may_be_infinite=True)
_OPERATORS = {
    "+": functions.ADD, "-": functions.SUBTRACT, "*": functions.MULTIPLY, ".*": functions.MULTIPLY,
    "/": functions.DIVIDE, "./": functions.DIVIDE, "^": _POWER, ".^": _POWER,
    **{name: Function(name, kernel, steps_in=EVERY, is_test=True) for name, kernel in COMPARISONS.items()},
}  # fmt: skip
NOT = Function("!", lambda x: negation(convert(x, "bool")), steps_in=EVERY, is_test=True)
_TRUTH = Function("truth", lambda x: convert(x, "bool"), steps_in=EVERY, is_test=True)
_SAME_IN_GRAPH = {"exp": functions.EXP, "log": functions.LOG, "inv_logit": functions.INVERSE_LOGIT}
_STEPS = ("floor", "ceil", "trunc", "round", "step", "int_step", "is_nan", "is_inf")
_LINKS = ("Phi", "Phi_approx", "inv_cloglog")
_REDUCTIONS = {"sum": functions.SUM, "prod": functions.PRODUCT}
_REPEATING = ("rep_vector", "rep_row_vector", "rep_array")
_SHAPE_KEEPING = ("softmax", "log_softmax", "cumulative_sum", "reverse", "sort_asc", "sort_desc", "cholesky_decompose")
LIFTED_CALLS = {*OF_SCALARS, *_REDUCTIONS, *FLATTENING, *_REPEATING, "transpose", "dot_product"}


class UnknownShape(Unliftable):
    """Of an opaque call that gives a container, where nothing around it says how large."""


@dataclass
class Lifting:
    """What all steps share."""

    constants: Constants
    variation: Variation
    slots: Slots
    incomplete: Collection[str]  # the data with gaps, where `~` must tell those from the rest
    statements: list[Statement] = field(default_factory=list)
    assigned: dict[tuple[str, int], Assigned] = field(default_factory=dict)  # by name and rank
    # What opaque code gives a density, with the distributions: None for a user's.
    outcomes: list[tuple[Expr, set[Distribution | None]]] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def variable(self, name: str, rank: int) -> Named | Assigned:
        if (name, rank) not in self.assigned and name not in self.slots.variables:
            raise Unliftable  # a tuple
        return self.assigned.get((name, rank)) or Named(self.slots.variables[name])

    def note_outcomes(self, code: Code, nodes: Sequence[syntax.Node]) -> None:
        laws = laws_of_outcomes(nodes)
        self.outcomes += [
            (i.value, laws[name]) for name, i in code.inputs.items() if name in laws and isinstance(i, Input)
        ]


class Scope:
    """Some rows of a step."""

    def __init__(self, lifting: Lifting, step: Step, rows: Ints | None = None) -> None:
        self.lifting, self.step, self.rows = lifting, step, np.arange(len(step.times)) if rows is None else rows
        self.count, self.times, self.varies = len(self.rows), step.times[self.rows], lifting.variation.varies
        self.builder = ExpressionBuilder(lifting.slots, lifting.statements, self.count, step.statement.location)

    def value(self, expression: syntax.Expression, shape: Shape | None = None) -> Expr:
        """`shape` is what the value must have, where that is known."""
        if not expression.type.is_numeric:
            raise Unliftable
        if expression in self.step.known:
            known = self.step.known[expression]
            return known if self.count == len(self.step.times) else take(known, self.rows)
        if not self.varies(expression):
            return self._repeated(self._constant(expression))
        match expression:
            case syntax.Promotion(operand=operand):
                return self.value(operand, shape)
            case syntax.Variable():
                return self._indexed(expression, [])
            case syntax.Index(base=syntax.Variable() as base, indexes=indexes):
                if self._can_index(indexes):
                    return self._indexed(base, indexes)
            case syntax.Index(base=base, indexes=indexes) if not self.varies(base) and self._can_index(indexes):
                return self._indexed(base, indexes)
            case syntax.Unary(operator=operator, operand=operand):
                return self.each(functions.NEGATE if operator == "-" else NOT, [operand], shape)
            case syntax.Conditional() | syntax.Binary(operator="&&" | "||") if expression.type.is_scalar:
                return self._chosen(expression)
            case syntax.Binary(operator="*", left=left, right=right) if left.type.rank and right.type.rank:
                if left.type.base != "vector":
                    return self._or_opaque(expression, shape, lambda: self.product(self.value(left), self.value(right)))
            case syntax.Binary(operator=operator, left=left, right=right) if operator in _OPERATORS:
                is_solving = operator == "/" and right.type.rank
                if not (is_solving or (operator in ("/", "./") and expression.type.base == "int")):
                    return self.each(_OPERATORS[operator], [left, right], shape)
            case syntax.Call(function=None, name=name) if name in LIFTED_CALLS:
                return self._or_opaque(expression, shape, lambda: self._call(expression, shape))
            case syntax.Call(function=None, name="diag_pre_multiply" | "diag_post_multiply" | "append_row"):
                return self._or_opaque(expression, shape, lambda: self._joined(expression))
            case syntax.Call(function=None, name=name, arguments=[argument]) if name in _SHAPE_KEEPING and not shape:
                shape = _block(self.value(argument)).shape
            case syntax.ArrayLiteral(items=items) | syntax.RowLiteral(items=items):
                return self._or_opaque(expression, shape, lambda: self._stacked(self.values(items, None)))
        return self._opaque(expression, shape)

    def values(self, expressions: Sequence[syntax.Expression], shape: Shape | None) -> list[Expr]:
        """Of scalars and of containers that have one shape."""
        found: dict[syntax.Expression, Expr] = {}
        for is_last_try in (False, True):
            for expression in (e for e in expressions if e not in found):
                try:
                    found[expression] = value = self.value(expression, shape if expression.type.rank else None)
                    shape = shape or getattr(value, "shape", None)
                except UnknownShape:
                    if is_last_try or shape:
                        raise
        return [found[expression] for expression in expressions]

    def each(self, function: Function, operands: Sequence[syntax.Expression], shape: Shape | None) -> Expr:
        return self.elementwise(function, self.values(operands, shape))

    def elementwise(self, function: Function, values: Sequence[Expr]) -> Expr:
        blocks = [value for value in values if isinstance(value, Block)]
        if not blocks:
            return self.builder.call(function, *values)
        for block in blocks[1:]:
            require_same(blocks[0].shape, block.shape)
        owners = spread(blocks[0].sizes)[0]
        inner = [v.unshared().body if isinstance(v, Block) else take(self.builder.stored(v), owners) for v in values]
        return Block.packed(self.builder.with_rows(len(owners)).call(function, *inner), self.count, blocks[0].shape)

    def product(self, left: Expr, right: Expr) -> Expr:
        """Of vectors and matrices, with an inner product for each element."""
        a, b = _block(left), _block(right)
        require_same(a.shape[-1:], b.shape[:1])
        if len(a.shape) == len(b.shape) == 1:
            return self.builder.call(functions.DOT, a, b)
        if len(a.shape) == len(b.shape):
            if (a.sizes * b.shape[1]).sum() > MOST_PRODUCTS:
                raise UnknownShape
            (owners, rows), columns = first_axis(self._stored(a)), self.builder.transposed(self._stored(b))
            pairs, column = first_axis(_block(take(columns, owners)))
            body = self.builder.with_rows(len(pairs)).call(functions.DOT, take(rows, pairs), column)
            return Block.packed(body, self.count, (a.shape[0], b.shape[1]))
        matrix, vector = (a, b) if len(a.shape) == 2 else (self.builder.transposed(b), a)
        owners, rows = first_axis(matrix)
        inner = self.builder.with_rows(len(owners))
        return Block.packed(inner.call(functions.DOT, rows, take(vector, owners)), self.count, matrix.shape[:1])

    def _stored(self, block: Block) -> Block:
        return with_body(block, self.builder.with_rows(block.count).stored(block.body))

    def by_rows(self, function: Function, matrix: Expr, vector: Expr) -> Block:
        """Of each row of a matrix with one vector, element by element."""
        whole = _block(matrix)
        require_same(whole.shape[1:], _block(vector).shape)
        repeated = _block(take(self._stored(_block(vector)), first_axis(whole)[0])).unshared()
        body = self.builder.with_rows(repeated.count).call(function, whole.unshared().body, repeated.body)
        return Block.packed(body, self.count, whole.shape)

    def _joined(self, call: syntax.Call) -> Expr | None:
        left, right = map(self.value, call.arguments)
        if call.name == "append_row":
            return self.builder.concatenated([left, right]) if call.type.base == "vector" else None
        if call.name == "diag_post_multiply":
            return self.by_rows(functions.MULTIPLY, left, right)
        return self.builder.transposed(self.by_rows(functions.MULTIPLY, self.builder.transposed(_block(right)), left))

    def _or_opaque(self, expression: syntax.Expression, shape: Shape | None, lift: Callable[[], Expr | None]) -> Expr:
        try:
            return lift() or self._opaque(expression, shape)
        except UnknownShape:
            return self._opaque(expression, shape)

    def _call(self, call: syntax.Call, shape: Shape | None) -> Expr | None:
        name, arguments = call.name, call.arguments
        if name in OF_SCALARS:
            is_elementwise = all(argument.type.rank in (0, call.type.rank) for argument in arguments)
            function = _function(name, tuple(argument.type.base == "int" for argument in arguments))
            return self.each(function, arguments, shape) if is_elementwise else None
        if name in _REPEATING and (len(arguments) > 2 or self.varies(arguments[1])):
            return None
        first = self.value(arguments[0])
        if name in _REPEATING:
            sizes = self.whole_numbers(arguments[1])
            is_fit = not isinstance(first, Block) and (sizes >= 0).all()
            return Block.packed(take(first, spread(sizes)[0]), self.count, (sizes,)) if is_fit else None
        first = _block(first)
        if name == "dot_product":
            return self.product(first, self.value(arguments[1]))
        if name in _REDUCTIONS:
            return self.builder.call(_REDUCTIONS[name], self.builder.as_vector(first))
        if arguments[0].type.base == "matrix":  # it is flattened column by column
            first = self.builder.transposed(first)
        return first if name == "transpose" else self.builder.as_vector(first)

    def _stacked(self, items: list[Expr]) -> Expr:
        whole = self.builder.concatenated(items)
        return replace(whole, shape=(len(items), *getattr(items[0], "shape", ())))

    def _chosen(self, expression: syntax.Expression) -> Expr:
        """Where the data decide, each side is lifted only for its own rows."""
        test, sides = decision(expression)
        assert test is not None
        parts = {side: part for part, side in sides.items()}

        def side(scope: Scope, which: bool) -> Expr:
            if which not in parts:
                return Const(float(which))
            value = scope.value(parts[which])  # type: ignore[arg-type]
            return value if len(parts) == 2 else scope.builder.call(_TRUTH, value)

        if not is_constant(condition := self.value(test)):
            return self.builder.call(functions.IF_ELSE, condition, side(self, True), side(self, False))
        holds, result = constant_values(condition, self.count) != 0, self.lifting.slots.allocate(self.count)
        for which in np.unique(holds).tolist():
            scope = Scope(self.lifting, self.step, self.rows[holds == which])
            scope.builder.define(Read(result[holds == which]), side(scope, which))
        return self.lifting.slots.read(result)

    def _constant(self, expression: syntax.Expression) -> Floats:
        if isinstance(expression, syntax.Literal):
            return np.array(expression.value, float)
        constants = self.lifting.constants
        if isinstance(expression, syntax.Variable):
            return np.asarray(constants.values[expression.name], float)
        return np.asarray(constants.compute([expression], lambda frame: frame.value(expression)), float)

    def _repeated(self, values: Floats) -> Expr:
        if not values.ndim:
            return Const(float(values))
        return Block(Column(values.ravel()), values.size, np.zeros(self.count, int), values.shape)

    def whole_numbers(self, expression: syntax.Expression) -> Ints:
        return constant_values(self.value(expression), self.count).astype(np.int64)

    def _key(self, index: syntax.Expression | syntax.Slice | None, size: Any) -> Ints | Positions:
        if isinstance(index, syntax.Expression) and not index.type.rank:
            return self.whole_numbers(index)
        if isinstance(index, syntax.Expression):
            block = _block(self.value(index)).unshared()
            return Positions(block.sizes, constant_values(block.body, block.count).astype(np.int64))
        ends = ((index.lower, 1), (index.upper, size)) if index else ((None, 1), (None, size))
        return Positions.between(*(self.whole_numbers(e) if e else np.broadcast_to(n, self.count) for e, n in ends))

    def locate(self, shape: Shape, indexes: Sequence[Any]) -> tuple[Ints, Ints, Shape]:
        """The row and flat position of each element picked, and their shape. An axis whose index varies comes last."""
        given: list[Any] = [*indexes, *[None] * (len(shape) - len(indexes))]
        axes = sorted(range(len(shape)), key=lambda axis: given[axis] is not None and self.varies(given[axis]))
        keys = [(k, self._key(None if given[k] and self.varies(given[k]) else given[k], shape[k])) for k in axes]
        picked = tuple(settled(key.sizes) for _, key in keys if isinstance(key, Positions))
        return *select(shape, keys, self.count), picked

    def place(self, expression: syntax.Expression) -> tuple[Named | Assigned, Ints, Ints, Shape]:
        """Of a variable under indexes that do not vary: it, and each element's time and position, and their shape."""
        base, indexes = (
            (expression.base, expression.indexes) if isinstance(expression, syntax.Index) else (expression, [])
        )
        if not isinstance(base, syntax.Variable) or any(map(self.varies, indexes)):
            raise Unliftable
        variable = self.lifting.variable(base.name, base.type.rank)
        owners, offsets, shape = self.locate(variable.shape(self.times), indexes)
        return variable, self.times[owners], offsets, shape

    def _can_index(self, indexes: Sequence[Any]) -> bool:
        """Unknowns may be single indexes, or else the one array that gives the result its first axis."""
        unknown, multiple = list(filter(self.varies, indexes)), [index for index in indexes if not _is_single(index)]
        return all(map(_is_single, unknown)) or (unknown == multiple[:1] and not isinstance(unknown[0], syntax.Slice))

    def _indexed(self, base: syntax.Expression, indexes: Sequence[Any]) -> Expr:
        variable = None
        if self.varies(base):
            assert isinstance(base, syntax.Variable)
            variable = self.lifting.variable(base.name, base.type.rank)
        unknown = [index for index in indexes if self.varies(index)]
        # Rows that pick the same elements share them.
        few, inverse = self, np.arange(self.count)
        if self.count > 1 and (unknown or len(indexes) < base.type.rank or not all(map(_is_single, indexes))):
            ends = (part for i in indexes for part in (syntax.children(i) if isinstance(i, syntax.Slice) else [i]))
            keys = [self.value(end) for end in ends if not self.varies(end)]  # type: ignore[arg-type]
            keys.append(Column(variable.versions(self.times) * 1.0) if variable else self.value(base))
            first, inverse = distinct_rows(fingerprints(tuple(keys), self.count))
            few = Scope(self.lifting, self.step, self.rows[first])
        if variable:
            owners, offsets, shape = few.locate(variable.shape(few.times), indexes)
            body = self.lifting.slots.read(variable.slots(few.times[owners], offsets))
        else:
            whole = _block(few.value(base))
            owners, offsets, shape = few.locate(whole.shape, indexes)
            body = take(whole.body, whole.starts[owners] + offsets)
        if not shape:
            return body
        block = shared(Block.packed(body, few.count, shape), inverse)
        if not unknown:
            return block
        kept = block.shape[: len(shape) - len(unknown)]
        owners, options = first_axis(replace(block, shape=(math.prod(kept), *block.shape[len(kept) :])))
        if not _is_single(unknown[0]):
            array, sizes = _block(self.value(unknown[0])).unshared(), np.broadcast_to(math.prod(kept), self.count)
            rows = spread(array.sizes)[0]
            members, offsets = spread(sizes[rows])
            options = take(options, (np.cumsum(sizes) - sizes)[rows[members]] + offsets)
            elements = self.builder.with_rows(len(members)).call(functions.CHOOSE, options, take(array.body, members))
            return Block.packed(elements, self.count, (*array.shape, *kept))
        chosen = [take(self.builder.stored(self.value(index)), owners) for index in unknown]
        elements = self.builder.with_rows(len(owners)).call(functions.CHOOSE, options, *chosen)
        return Block.packed(elements, self.count, kept) if kept else elements

    def code(self, nodes: list[Any], whole: Sequence[syntax.Variable] = ()) -> tuple[Code, list[Any]]:
        """The nodes with inputs in place of what they read, and those inputs, which include the `whole` variables."""
        inputs, own = dict[str, Any](), set[str]().union(*(usage(n).written | usage(n).declared for n in nodes))
        tests = (decision(inner)[1] for node in nodes for inner in syntax.walk(node))
        doubtful = {inner for sides in tests for side in sides for inner in syntax.walk(side)}

        def change(expression: syntax.Expression) -> syntax.Expression | None:
            """An element is read by itself, unless its index may be invalid in rows that do not come to it."""
            if own & usage(expression).needed:
                return None
            is_element = isinstance(expression, syntax.Index) and isinstance(expression.base, syntax.Variable)
            is_element = is_element and expression not in doubtful and not any(map(self.varies, expression.indexes))  # type: ignore[attr-defined]
            is_read = self.varies(expression) and (is_element or isinstance(expression, syntax.Variable))
            if not (is_read or expression in self.step.known):
                return None
            name = f"{label(expression)}${len(inputs)}"
            inputs[name] = Input(self.value(expression), expression.type.base == "int")
            if root_name(expression) in self.lifting.incomplete:
                inputs[f"{name}?"] = flags_of_missing(inputs[name].value, self.lifting.slots)
            return syntax.Variable(expression.location, name, type=expression.type)

        changed = substituted(nodes, change)
        for variable in whole:
            inputs[f"{variable.name}$"] = Input(self.value(variable), variable.type.base == "int")
        code = Code(self.lifting.constants, [n for n in changed if isinstance(n, syntax.Statement)], inputs)
        self.lifting.note_outcomes(code, changed)
        return code, changed

    def _opaque(self, expression: syntax.Expression, shape: Shape | None) -> Expr:
        if expression.type.rank and shape is None:
            raise UnknownShape
        code, (changed,) = self.code([expression])
        if not expression.type.rank:
            return self.builder.call(code.as_scalar(changed), *code.arguments)
        assert shape is not None
        return self.run(code, [changed], [shape])[1]

    def run(self, code: Code, results: Sequence[syntax.Expression], shapes: Sequence[Shape]) -> list[Expr]:
        """The log density that opaque code adds, and then its results."""
        lengths = [Const(float(n)) if isinstance(n, int) else Column(n * 1.0) for shape in shapes for n in shape]
        sizes = [1, *map(math.prod, shapes)]
        whole = self.builder.array_call(code.as_vector(results), [*lengths, *code.arguments], (settled(sum(sizes)),))
        found = list[Expr]()
        start: Any = 0
        for shape, size in zip([(), *shapes], sizes, strict=True):
            owners, offsets = spread(np.broadcast_to(size, self.count))
            body = take(whole.body, (whole.starts + start)[owners] + offsets)
            found.append(Block.packed(body, self.count, shape) if shape else body)
            start = start + size
        return found


def first_axis(block: Block) -> tuple[Ints, Expr]:
    """Each row's array as rows of its own along the first axis: the row that each came from, and their values."""
    owners, places = spread(np.broadcast_to(block.shape[0], len(block.starts)))
    rest = tuple(n if isinstance(n, int) else settled(n[owners]) for n in block.shape[1:])
    starts = block.starts[owners] + places * math.prod(rest)
    return owners, Block(block.body, block.count, starts, rest) if rest else take(block.body, starts)


def require_same(first: Shape, second: Shape) -> None:
    if len(first) != len(second) or any(np.any(a != b) for a, b in zip(first, second, strict=True)):
        raise Unliftable


def _block(value: Expr) -> Block:
    assert isinstance(value, Block)
    return value


def _is_single(index: syntax.Node) -> bool:
    return isinstance(index, syntax.Expression) and not index.type.rank


@functools.cache
def _function(name: str, are_whole: tuple[bool, ...]) -> Function:
    def kernel(*values: Any) -> Any:
        return OF_SCALARS[name](
            *(convert(x, "int") if is_whole else x for x, is_whole in zip(values, are_whole, strict=True))
        )

    steps = EVERY if name in _STEPS else None
    own = Function(name, kernel, steps, is_link=name in _LINKS, may_be_infinite=True)
    return _SAME_IN_GRAPH.get(name, own)

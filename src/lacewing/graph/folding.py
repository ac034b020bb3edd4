"""Making calls, with whatever depends on data alone worked out at once."""

import math

import numpy as np

from lacewing.common.arrays import Floats, Ints, Mask
from lacewing.compiler import static
from lacewing.compiler.arrays import Array, for_each
from lacewing.compiler.builder import Module
from lacewing.compiler.ir import Node, Scalar
from lacewing.compiler.jit import Compiled
from lacewing.graph import functions
from lacewing.graph.dependencies import Dependencies
from lacewing.graph.emission import Cursor, each_row, emit
from lacewing.graph.expressions import (
    Block,
    Call,
    Column,
    Const,
    Expr,
    Function,
    Read,
    are_same,
    is_constant,
    reads,
    with_body,
)
from lacewing.graph.simulation import run_once
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, Kind, only

MOST_PASSES = 20  # a longer recursion on data alone is compiled


def call(function: Function, args: tuple[Expr, ...], count: int) -> Expr:
    """A call that gives a scalar in each of `count` rows."""
    if all(map(is_constant, args)):
        if all(isinstance(arg, Const) for arg in args):
            return Const(float(evaluate(Call(function, args), 1)[0]))
        return Column(evaluate(Call(function, args), count))
    return _simplified(function, args, count) or Call(function, args)


def is_always(expr: Expr, number: float) -> bool:
    if isinstance(expr, Column):
        return bool(len(expr.values) and expr.values[0] == number and (expr.values == number).all())
    return isinstance(expr, Const) and expr.value == number


def _in_one_plus_exp(expr: Expr) -> Expr | None:
    """The x of 1 + exp(x)."""
    for one, other in (expr.args, expr.args[::-1]) if isinstance(expr, Call) and expr.function is functions.ADD else ():
        if is_always(one, 1) and isinstance(other, Call) and other.function is functions.EXP:
            return other.args[0]
    return None


def _simplified(function: Function, args: tuple[Expr, ...], count: int) -> Expr | None:
    if function in (functions.MULTIPLY, functions.MULTIPLY_INFINITE):
        for factor, other in (args, args[::-1]):
            if is_always(factor, 0) or is_always(factor, 1):
                return other if is_always(factor, 1) else Const(0.0)
    elif function in (functions.ADD, functions.SUBTRACT) and is_always(args[1], 0):
        return args[0]
    elif function is functions.ADD and is_always(args[0], 0):
        return args[1]
    elif function is functions.DIVIDE and is_always(args[1], 1):
        return args[0]
    elif function is functions.DIVIDE and (power := _in_one_plus_exp(args[1])):
        # Links that are written by hand overflow, where the library's do not.
        if is_always(args[0], 1):
            return call(functions.INVERSE_LOGIT, (call(functions.NEGATE, (power,), count),), count)
        if are_same(args[0], Call(functions.EXP, (power,))):
            return call(functions.INVERSE_LOGIT, (power,), count)
    elif function is functions.LOG and (power := _in_one_plus_exp(args[0])):
        return call(functions.SOFTPLUS, (power,), count)
    elif function is functions.IF_ELSE and (is_always(args[0], 0) or is_always(args[0], 1)):
        return args[1 if is_always(args[0], 1) else 2]
    elif function is functions.CHOOSE and all(map(is_constant, args[1:])):
        options, offsets, valid = args[0], np.zeros(count, int), np.ones(count, bool)
        assert isinstance(options, Block)
        for index, size in zip(args[1:], options.shape, strict=True):
            numbers = np.nan_to_num(constant_values(index, count))
            positions = np.clip(np.rint(numbers), 1, size)
            valid &= np.abs(numbers - positions) < functions.INDEX_TOLERANCE
            offsets = offsets * size + positions.astype(int) - 1
        chosen = options.element(offsets)
        return chosen if valid.all() else Call(functions.IF_ELSE, (Column(valid * 1.0), chosen, Const(math.nan)))
    return None


def constant_values(expr: Expr, count: int) -> Floats:
    assert isinstance(expr, Const | Column)
    return expr.values if isinstance(expr, Column) else np.full(count, expr.value)


def known_values(expr: Expr, count: int, slots: Slots) -> Floats:
    """NaN in the rows where it is not plainly known."""
    if isinstance(expr, Read):
        return np.where(slots.known[expr.slots], slots.values[expr.slots], np.nan)
    return constant_values(expr if is_constant(expr) else Const(math.nan), count)


def _no_slots(slots: Ints, cursor: Cursor) -> Scalar:
    raise AssertionError("a constant expression reads no slots")


def evaluate(expr: Call, count: int, into: Block | None = None, generator: np.random.Generator | None = None) -> Floats:
    """The values of a call on constants: by row, or by row of the body of `into` where it gives arrays."""
    if expr.function.reduces_by is not None:
        return _reduce(expr.function.reduces_by, expr.args[0])
    size = into.count if into else count
    if not size:
        return np.zeros(0)
    module = Module()
    with module.function("main") as builder:
        results = Array(builder.parameter(0, size, writable=True), (size,))
        with each_row(count) as cursor:
            value = emit(expr, cursor, _no_slots)
            if into:
                start, shape = cursor.pick(into.starts), tuple(map(cursor.pick, into.shape))
                for_each(shape, lambda *i: results.write([start + Cursor(shape, i).row], value.element(i)))
            elif isinstance(value, Node) and value.static is None:
                results.write([cursor.row], value)
            else:  # NumPy can do it, with no compiling
                return np.array(np.broadcast_to(static.evaluate(value) if isinstance(value, Node) else value, count))
    compiled, values = Compiled(module, quick=size < 100_000), np.zeros(size)
    workspace = compiled.workspace(generator)
    compiled.call("main", workspace, values)
    workspace.raise_failure()
    return values


def _reduce(ufunc: np.ufunc, block: Expr) -> Floats:
    assert isinstance(block, Block)
    values = np.append(constant_values(block.body, block.count), 0.0)
    spans, inverse = np.unique(block.starts.astype(np.int64) * len(values) + block.sizes, return_inverse=True)
    starts, sizes = np.divmod(spans, len(values))
    with np.errstate(all="ignore"):
        totals = ufunc.reduceat(values, np.column_stack([starts, starts + sizes]).ravel())[::2] if len(spans) else spans
    return np.where(sizes, totals, np.nan if ufunc.identity is None else ufunc.identity)[inverse]


def refold(expr: Expr, count: int, slots: Slots) -> Expr:
    """The expression in the light of what is known now."""
    match expr:
        case Read():
            return slots.read(expr.slots)
        case Call(function, args):
            result = call(function, tuple(refold(arg, count, slots) for arg in args), count)
            is_chosen = function is functions.CHOOSE and not (isinstance(result, Call) and result.function is function)
            return refold(result, count, slots) if is_chosen else result
        case Block():
            return with_body(expr, refold(expr.body, expr.count, slots))
    return expr


def refold_statement(statement: Kind, slots: Slots) -> Kind:
    if not reads(*statement.inputs):
        return statement
    if isinstance(statement, Definition) and isinstance(statement.target, Block):
        assert isinstance(statement.value, Call)
        args = tuple(refold(arg, statement.count, slots) for arg in statement.value.args)
        function = statement.value.function
        return statement.map(lambda _: Call(function, args))
    return statement.map(lambda expr: refold(expr, statement.count, slots))


def settle(definition: Definition, slots: Slots, unknown: Mask | None = None) -> list[Definition]:
    """Work out the rows that read nothing unknown. Gives what remains of the statement."""
    is_open = definition.reading(~slots.known if unknown is None else unknown)
    for part in definition.where(~is_open):
        value = refold_statement(part, slots).inputs[0]
        if isinstance(part.target, Block):
            assert isinstance(value, Call)
            slots.set(part.slots, evaluate(value, part.count, part.target.unshared()))
        else:
            value = refold(value, part.count, slots) if isinstance(value, Call) else value
            slots.set(part.slots, constant_values(value, part.count))
    return definition.where(is_open)


def settle_all(definitions: list[Definition], slots: Slots) -> list[Definition]:
    """Work out all that can be, also where the definitions refer to one another."""
    for _ in range(MOST_PASSES):
        before = sum(definition.count for definition in definitions)
        definitions = [rest for definition in definitions for rest in settle(definition, slots)]
        if sum(definition.count for definition in definitions) in (0, before):
            return definitions
    dependencies = Dependencies(definitions, slots.count)
    is_unknown = ~slots.known & (dependencies.writer < 0)
    is_open = dependencies.descendants(
        dependencies.nodes(lambda definition: definition.reading(is_unknown)) | (dependencies.cycles() >= 0)
    )
    fixed = np.flatnonzero(dependencies.slots_of(~is_open))
    slots.set(fixed, run_once(dependencies.select(~is_open), slots)[fixed])
    return only(Definition, dependencies.select(is_open))

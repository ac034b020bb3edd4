"""Making pure values: conversions, constant folding, and the identities that keep logs exact."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lacewing.compiler import static
from lacewing.compiler.builder import current
from lacewing.compiler.ir import Bounds, KernelError, Node, Scalar, Type, bounds_of, is_op, type_of
from lacewing.compiler.operations import OPERATIONS, Symbol

_WIDENING: tuple[Type, ...] = ("bool", "int", "float")
LARGEST_UNROLLED_POWER = 8


def widest(*types: Type) -> Type:
    return max(types, key=_WIDENING.index)


def convert(value: Scalar, to: Type) -> Scalar:
    """The value in another type. Floats become integers by rounding towards zero."""
    given = type_of(value)
    if given == to:
        return value if isinstance(value, Node | float) else constant(value)
    if to == "bool":
        return apply("not", apply("eq", value, 0))
    if to == "int":
        return apply(f"{given}_to_int", value)
    if given == "bool":
        return apply("select", value, 1.0, 0.0)
    return apply("int_to_float", value) if isinstance(value, Node) else np.float64(value)


def constant(value: Any) -> Scalar:
    """Floats stay NumPy's, so that dividing by zero gives what compiled code gives."""
    value = np.asarray(value)
    return np.float64(value) if value.dtype.kind == "f" else value.item()


def apply(op: str, *args: Scalar) -> Scalar:
    """The result of a pure operation: a number where it is known already, else a node."""
    if op in _DERIVED:
        return _DERIVED[op](*args)
    operation = OPERATIONS[op]
    operands = args[1:] if op == "select" else args
    takes: Any = operation.takes
    if takes in ("number", "any"):
        takes = widest("int" if takes == "number" else "bool", *map(type_of, operands))
    elif takes == "int" and any(type_of(arg) == "float" for arg in args):
        raise KernelError("expected an integer, not a float")
    operands = tuple(convert(arg, takes) for arg in operands)
    args = (convert(args[0], "bool"), *operands) if op == "select" else operands
    if not any(isinstance(arg, Node) for arg in args):
        with np.errstate(all="ignore"):
            return constant(operation.compute(*args))
    if op in _RULES and (simpler := _RULES[op](*args)) is not None:
        return simpler
    node = current().pure(op, args, operation.gives or takes)
    if node.bounds is None and op in _BOUNDS:
        node.bounds = _BOUNDS[op](*map(bounds_of, args))
    return _settle_on_data(node) if op in ("lt", "le", "eq") else node


def call_external(symbol: Symbol, *args: Scalar) -> Scalar:
    """A pure outside function of floats. It leaves a loop that it does not vary with, but otherwise stays put."""
    args = tuple(convert(arg, "float") for arg in args)
    depths = [arg.block.depth for arg in args if isinstance(arg, Node)]
    if not depths:
        with np.errstate(all="ignore"):
            return constant(symbol.compute(*args))
    builder = current()
    between = builder.open[max(depths) + 1 :]
    loops = [block.depth for block in between if block.owner is not None and block.owner.op != "if"]
    return builder.pure("external", args, "float", symbol, loops[0] - 1 if loops else builder.depth)


def _settle_on_data(comparison: Node) -> Scalar:
    """A test that all the data pass, or all fail, costs nothing at run time."""
    if not static.is_affordable(comparison):
        return comparison
    outcomes = static.evaluate(comparison)
    return True if outcomes.all() else comparison if outcomes.any() else False


def _is(value: Scalar, number: float) -> bool:
    return not isinstance(value, Node) and value == number


def _add(a: Scalar, b: Scalar) -> Scalar:
    if _is(a, 0) or _is(b, 0):
        return b if _is(a, 0) else a
    if type_of(a) == "int" and not isinstance(a, Node):
        return b + a
    if type_of(a) == "int" and not isinstance(b, Node) and a.op == "add" and not isinstance(a.args[1], Node):
        return a.args[0] + (a.args[1] + b)
    return None


def _sub(a: Scalar, b: Scalar) -> Scalar:
    if not isinstance(b, Node):
        return a + -b
    if _is(a, 0):
        return -b
    if type_of(a) == "int" and a is b:
        return 0
    if type_of(a) == "int" and is_op(a, "add") and a.args[0] is b:
        return a.args[1]
    if _is(a, 1) and b.op == "with_logs":
        return apply("with_logs", current().pure("sub", (a, b), "float"), b.args[2], b.args[1])
    return None


def _mul(a: Scalar, b: Scalar) -> Scalar:
    for factor, other in ((a, b), (b, a)):
        if _is(factor, 1) or _is(factor, -1):
            return other if factor == 1 else -other
        if _is(factor, 0) and other.type == "int":
            return 0
    if a is b and a.op == "sqrt" and is_never_negative(a.args[0]):
        return a.args[0]
    return None


def _div(a: Scalar, b: Scalar) -> Scalar:
    if _is(b, 1):
        return a
    return a * b.args[1] if is_op(b, "div") and _is(b.args[0], 1) else None


def is_never_negative(value: Scalar) -> bool:
    bounds = bounds_of(value)
    return bounds is not None and bounds[0] >= 0


def _has_log(value: Scalar) -> bool:
    """Whether the log is at hand without taking one."""
    if is_op(value, "mul", "div", "sqrt"):
        return any(map(_has_log, value.args)) and all(_has_log(arg) or _is_settled(arg) for arg in value.args)
    return is_op(value, "exp", "with_logs")


def _is_settled(value: Scalar) -> bool:
    """Not negative, and with a log that is computed once: a constant, data, or outside every loop."""
    if not is_never_negative(value):
        return False
    return not isinstance(value, Node) or value.static is not None or value.block.depth == 0


def _log(x: Node) -> Scalar:
    if x.op in ("exp", "with_logs"):
        return x.args[0 if x.op == "exp" else 1]
    if x.op == "sqrt":
        return 0.5 * apply("log", x.args[0])
    if x.op == "div" and _is(x.args[0], 1):
        return -apply("log", x.args[1])
    if x.op in ("mul", "div") and _has_log(x):
        return apply("add" if x.op == "mul" else "sub", *(apply("log", arg) for arg in x.args))
    return None


def _log1p(x: Node) -> Scalar:
    return x.args[0].args[2] if x.op == "neg" and is_op(x.args[0], "with_logs") else None


def _sqrt(x: Node) -> Scalar:
    if x.op == "div" and _is(x.args[0], 1):
        return 1.0 / apply("sqrt", x.args[1])
    return abs(x.args[0]) if x.op == "mul" and x.args[0] is x.args[1] else None


def _abs(x: Node) -> Scalar:
    return x if is_never_negative(x) else abs(x.args[0]) if x.op == "neg" else None


def _select(condition: Scalar, a: Scalar, b: Scalar) -> Scalar:
    if not isinstance(condition, Node):
        return a if condition else b
    if a is b or (not isinstance(a, Node) and _is(b, a)):
        return a
    if type_of(a) == "bool":
        return apply("or", apply("and", condition, a), apply("and", apply("not", condition), b))
    return apply("select", condition.args[0], b, a) if condition.op == "not" else None


def _connective(absorbing: bool) -> Callable[[Scalar, Scalar], Scalar]:
    def rule(a: Scalar, b: Scalar) -> Scalar:
        for known, other in ((a, b), (b, a)):
            if not isinstance(known, Node):
                return absorbing if known == absorbing else other
            if known.op == "not" and known.args[0] is other:
                return absorbing
        return a if a is b else None

    return rule


def _ends_at(index: Node, size: Node, strict: bool) -> bool:
    """Whether a loop runs up to the size, or with `strict`, up to just below it."""
    stop = index.attr.stop
    return stop is size or (not strict and is_op(stop, "add") and stop.args[0] is size and _is(stop.args[1], 1))


def _ordering(strict: bool) -> Callable[[Scalar, Scalar], Scalar]:
    """Bounds say nothing of NaN, so an ordering of floats can be known to fail, but not to hold."""

    def rule(a: Scalar, b: Scalar) -> Scalar:
        if is_op(a, "for") and isinstance(b, Node) and _ends_at(a, b, strict):
            return True
        left, right = bounds_of(a), bounds_of(b)
        if left is None or right is None:
            return None
        if left[0] >= right[1] if strict else left[0] > right[1]:
            return False
        holds = left[1] < right[0] if strict else left[1] <= right[0]
        return True if holds and type_of(a) == "int" else None

    return rule


def _eq(a: Scalar, b: Scalar) -> Scalar:
    left, right = bounds_of(a), bounds_of(b)
    if left and right and (left[1] < right[0] or right[1] < left[0]):
        return False
    return True if a is b and a.type == "int" else None


_RULES: dict[str, Callable[..., Scalar]] = {
    "add": _add,
    "sub": _sub,
    "mul": _mul,
    "div": _div,
    "neg": lambda x: x.args[0] if x.op == "neg" else None,
    "abs": _abs,
    "log": _log,
    "log1p": _log1p,
    "sqrt": _sqrt,
    "select": _select,
    "and": _connective(absorbing=False),
    "or": _connective(absorbing=True),
    "not": lambda x: x.args[0] if x.op == "not" else None,
    "lt": _ordering(strict=True),
    "le": _ordering(strict=False),
    "eq": _eq,
    "float_to_int": lambda x: x.args[0] if x.op == "int_to_float" else None,
    "floor": lambda x: x if x.op == "int_to_float" else None,
}


def _span(*ends: float) -> Bounds | None:
    """Huge finite ends are dropped, as an integer would have wrapped around."""
    if any(math.isnan(end) or 2**62 < abs(end) < math.inf for end in ends):
        return None
    return min(ends), max(ends)


def _product_bounds(a: Bounds | None, b: Bounds | None) -> Bounds | None:
    if not (a and b):
        return None
    return _span(*(0 if x == 0 or y == 0 else float(x) * float(y) for x in a for y in b))


_NOT_NEGATIVE = (0.0, math.inf)
_BOUNDS: dict[str, Callable[..., Bounds | None]] = {
    "add": lambda a, b: a and b and _span(float(a[0]) + float(b[0]), float(a[1]) + float(b[1])),
    "sub": lambda a, b: a and b and _span(float(a[0]) - float(b[1]), float(a[1]) - float(b[0])),
    "mul": _product_bounds,
    "div": lambda a, b: _NOT_NEGATIVE if a and b and a[0] >= 0 and b[0] >= 0 else None,
    "neg": lambda a: a and (-a[1], -a[0]),
    "abs": lambda a: (0, max(-a[0], a[1])) if a else _NOT_NEGATIVE,
    "select": lambda _, a, b: a and b and _span(*a, *b),
    "exp": lambda _: _NOT_NEGATIVE,
    "sqrt": lambda _: _NOT_NEGATIVE,
    "int_to_float": lambda a: a,
    "float_to_int": lambda a: a and _span(*np.trunc([min(a[0], 0), max(a[1], 0)]).tolist()),  # NaN becomes 0
    "bool_to_int": lambda _: (0, 1),
    "with_logs": lambda *_: (0.0, 1.0),
    "with_partials": lambda value, *_: value,
}


def quotient(a: Scalar, b: Scalar) -> Scalar:
    """Integer division towards zero. Dividing by zero gives 0, since the processor's trap would end the process."""
    by_zero, by_minus_one = apply("eq", b, 0), apply("eq", b, -1)
    plain = apply("quotient", a, apply("select", apply("or", by_zero, by_minus_one), 1, b))
    return apply("select", by_zero, 0, apply("select", by_minus_one, -a, plain))


def _floor_divide(a: Scalar, b: Scalar) -> Scalar:
    if "float" in (type_of(a), type_of(b)):
        return apply("floor", apply("div", a, b))
    whole = quotient(a, b)
    if is_never_negative(a) and is_never_negative(b):
        return whole
    remainder = a - whole * b
    return whole - convert(apply("select", b < 0, remainder > 0, remainder < 0), "int")


def _is_inexact(value: Scalar, reach: int = 4) -> bool:
    """Plainly no whole number, so that nobody counts on its powers being exact."""
    if reach and is_op(value, "add", "sub", "mul", "div", "neg"):
        return any(_is_inexact(arg, reach - 1) for arg in value.args)
    return is_op(value, "exp", "with_logs")


def _power(base: Scalar, exponent: Scalar) -> Scalar:
    if not isinstance(exponent, Node) and abs(exponent) <= LARGEST_UNROLLED_POWER:
        if type_of(exponent) == "float" or exponent < 0:
            base = convert(base, "float")
        if exponent < 0 and (2 * exponent) % 1 == 0:
            return apply("div", 1.0, _power(base, -exponent))
        if exponent == 0.5:
            return apply("sqrt", base)
        if exponent % 1 == 0:
            return math.prod([base] * int(exponent), start=convert(1, widest("int", type_of(base))))
    base, exponent = convert(base, "float"), convert(exponent, "float")
    if is_never_negative(base) and (_is_inexact(base) or _is_inexact(exponent)):
        return apply("exp", apply("select", apply("eq", exponent, 0), 0.0, exponent * apply("log", base)))
    value = call_external(Symbol("libm", "pow"), base, exponent)
    at_zero = apply("eq", base, 0)
    slope_at_zero = apply("select", exponent < 1, math.inf, convert(apply("eq", exponent, 1), "float"))
    by_base = apply("select", at_zero, slope_at_zero, apply("div", exponent * value, base))
    by_base = apply("select", apply("eq", exponent, 0), 0.0, by_base)
    by_exponent = apply("select", at_zero, 0.0, value * apply("log", base))
    return apply("with_partials", value, base, by_base, exponent, by_exponent)


_DERIVED: dict[str, Callable[..., Scalar]] = {
    "floordiv": _floor_divide,
    "mod": lambda a, b: a - _floor_divide(a, b) * b,
    "pow": _power,
}


Node.apply = staticmethod(apply)

"""The value of a variable in a formula: a column, or one of the listed transforms of columns."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.common.wording import listing
from lacewing.models.columns import Columns, Factor, level_name, refuse_rows, verify_magnitude
from lacewing.models.syntax import (
    Binary,
    Brackets,
    Call,
    Line,
    Literal,
    Node,
    Unary,
    column_name,
    listed,
    split_call,
    text_of,
)

_FUNCTIONS: dict[str, Callable[[Floats], Floats]] = {
    "I": np.positive, "abs": np.abs, "cos": np.cos, "exp": np.exp, "log": np.log, "log10": np.log10, "log1p": np.log1p,
    "log2": np.log2, "sin": np.sin, "sqrt": np.sqrt,
}  # fmt: skip
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
    "^": operator.pow, "==": operator.eq, "!=": operator.ne, "<": operator.lt,
    "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_FACTORS = ("factor", "C", "ordered")
TRANSFORMS = (*_FUNCTIONS, "center", "scale", *_FACTORS)


def columns_in(node: Node) -> list[str]:
    """The names that an expression reads, in order."""
    match node:
        case Binary():
            return columns_in(node.left) + columns_in(node.right)
        case Unary():
            return columns_in(node.right)
        case Brackets():
            return columns_in(node.inner)
        case Call():
            _, args, named = split_call(node)
            return [name for arg in [*args, *([named["by"]] if "by" in named else [])] for name in columns_in(arg)]
    return [] if (name := column_name(node)) is None else [name]


class Evaluator:
    """Evaluates on a table. For new rows, `fitted` supplies the means and sds that `center` and `scale` used."""

    def __init__(self, table: Columns, fitted: "Evaluator | None" = None) -> None:
        self.table = table
        if fitted is not None and fitted.table is not table:
            table.fitted = fitted.table
        self._is_new = fitted is not None
        self._moments: dict[str, tuple[float, float]] = fitted._moments if fitted else {}

    def values(self, node: Node) -> Floats | Factor:
        if (name := column_name(node)) is not None and name in self.table:
            return self.table.values(name)
        return self.factor(node) if split_call(node)[0] in _FACTORS else self.numbers(node)

    def factor(self, node: Node) -> Factor:
        callee, args, named = split_call(node)
        if callee not in _FACTORS:
            name = column_name(node)
            return Factor.of(self.numbers(node)) if name is None else self.table.factor(name)
        if len(args) != 1 or named.keys() - {"ref", "levels"}:
            mend = 'Write factor(x), factor(x, ref="b") or factor(x, levels=c("b", "a")).'
            raise LacewingError(f"cannot read {text_of(node)}", mend=mend)
        factor = self.factor(args[0])
        if "levels" in named and not self._is_new:
            factor = _in_order(factor, list(map(_level_name, listed(named["levels"]))), text_of(args[0]))
        if "ref" not in named or self._is_new:
            return factor
        first = _level(named["ref"], factor, text_of(args[0]))
        return factor.recoded([first, *(level for level in factor.levels if level != first)])

    def numbers(self, node: Node) -> Floats:
        """NaN where an input is missing. A result that is undefined for any other reason is an error."""
        if (name := column_name(node)) is not None:
            is_pi = name == "pi" and name not in self.table
            return np.full(len(self.table), np.pi) if is_pi else self.table.numbers(name)
        if isinstance(node, Brackets):
            return self.numbers(node.inner)
        if isinstance(node, Literal) and not isinstance(node.value, str):
            verify_magnitude(text_of(node), values := np.full(len(self.table), node.value))
            return values
        if isinstance(node, Binary) and isinstance(getattr(node.right, "value", None), str):
            return self._compared_with_level(node)
        function, operands = self._operation(node)
        inputs = [self.numbers(operand) for operand in operands]
        missing = np.isnan(inputs).any(axis=0)
        with np.errstate(all="ignore"):
            result = np.where(missing, np.nan, function(*inputs))
        fault = f"{text_of(node)} has no finite value there"
        refuse_rows(~np.isfinite(result) & ~missing, text_of(operands[0]), fault, inputs[0])
        verify_magnitude(text_of(node), result)
        return result

    def _operation(self, node: Node) -> tuple[Callable[..., Any], list[Node]]:
        if isinstance(node, Unary):
            return np.negative if node.sign == "-" else np.positive, [node.right]
        if isinstance(node, Binary) and node.sign in _OPERATORS:
            return _OPERATORS[node.sign], [node.left, node.right]
        callee, args, named = split_call(node)
        if isinstance(node, Line):
            return lambda values: self._centred(node, values), args
        if callee is None or callee in _FACTORS:
            raise LacewingError(f"a number is needed in place of {text_of(node)}")
        if callee not in TRANSFORMS:
            mend = f"It can call {', '.join(TRANSFORMS)}, and as terms s, bs, ns and poly."
            raise LacewingError(f"a formula cannot call {callee} here", mend=mend)
        if len(args) != 1 or named:
            raise LacewingError(f"{callee} takes one argument, unlike {text_of(node)}")
        return _FUNCTIONS.get(callee) or (lambda values: self._centred(node, values)), args

    def _centred(self, node: Node, values: Floats) -> Floats:
        if text_of(node) not in self._moments:
            seen = values[~np.isnan(values)]
            self._moments[text_of(node)] = (seen.mean(), seen.std(ddof=1)) if len(seen) > 1 else (0, 1)
        mean, sd = self._moments[text_of(node)]
        return (values - mean) / (sd if split_call(node)[0] == "scale" else 1)

    def _compared_with_level(self, node: Node) -> Floats:
        if node.sign not in ("==", "!="):
            raise LacewingError(f"text can only be compared with == or !=, unlike {text_of(node)}")
        factor = self.factor(node.left)
        level = node.right.value if self._is_new else _level(node.right, factor, text_of(node.left))
        same = factor.codes == (factor.levels.index(level) + 1 if level in factor.levels else 0)
        return np.where(np.isnan(factor.codes), np.nan, same == (node.sign == "=="))


def _in_order(factor: Factor, levels: list[str], name: str) -> Factor:
    """A listed level that no row has is left out."""
    for level in (level for level in factor.levels if levels.count(level) != 1):
        mend = f"List each of {listing(factor.levels, 12)} once."
        raise LacewingError(f"{name} has the level {level}, which is listed {levels.count(level)} times", mend=mend)
    return factor.recoded([level for level in levels if level in factor.levels])


def _level_name(node: Node) -> str:
    return level_name(node.value) if isinstance(node, Literal) else text_of(node)


def _level(node: Node, factor: Factor, name: str) -> str:
    level = _level_name(node)
    if level not in factor.levels:
        raise LacewingError(f"{name} has no level {level}", mend=f"Its levels are {listing(factor.levels, 12)}.")
    return level

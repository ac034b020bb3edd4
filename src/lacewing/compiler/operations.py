"""The pure operations: what each computes, as NumPy does it, and how LLVM spells it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from lacewing.compiler.ir import Type

MOST_WITHOUT_SCIPY = 100_000


@dataclass(frozen=True)
class Operation:
    """`takes` is the type that arguments are converted to; "number" is int or float, and "any" includes bool."""

    compute: Callable[..., Any]
    takes: str
    gives: Type | None = None  # the arguments' type, unless given
    on_floats: str | None = None  # LLVM, with {0}, {1}... for the arguments
    on_ints: str | None = None
    costly: bool = False  # worth computing ahead where it depends on data alone


def special(name: str) -> Callable[..., Any]:
    return lambda *args: getattr(import_module("scipy.special"), name)(*args)


def log_gamma(x: Any) -> Any:
    """Python's own, unless the values are so many that they pay for importing SciPy."""
    if np.size(x) > MOST_WITHOUT_SCIPY:
        return special("gammaln")(x)
    values = map(_scalar_log_gamma, np.ravel(x).tolist())
    return np.fromiter(values, float, np.size(x)).reshape(np.shape(x))[()]


def _scalar_log_gamma(x: float) -> float:
    try:
        return math.lgamma(x)
    except (ValueError, OverflowError):  # at a pole, or beyond floating point
        return math.inf


def _intrinsic(name: str, arity: int = 1) -> str:
    return f"call double @llvm.{name}.f64({', '.join(f'double {{{k}}}' for k in range(arity))})"


def _to_int(x: Any) -> Any:
    return np.clip(np.nan_to_num(x), -(2.0**63), 2.0**63 - 1024).astype(np.int64)


def _round_half_away(x: Any) -> Any:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def _first(value: Any, *_: Any) -> Any:
    return value


OPERATIONS: dict[str, Operation] = {
    "add": Operation(np.add, "number", None, "fadd contract double {0}, {1}", "add i64 {0}, {1}"),
    "sub": Operation(np.subtract, "number", None, "fsub contract double {0}, {1}", "sub i64 {0}, {1}"),
    "mul": Operation(np.multiply, "number", None, "fmul contract double {0}, {1}", "mul i64 {0}, {1}"),
    "neg": Operation(np.negative, "number", None, "fneg double {0}", "sub i64 0, {0}"),
    "div": Operation(np.divide, "float", None, "fdiv double {0}, {1}", costly=True),
    # Rounds towards zero. The divisor is never 0 or -1, which trap: `algebra.quotient` sees to that.
    "quotient": Operation(lambda a, b: (a - np.fmod(a, b)) // b, "int", None, None, "sdiv i64 {0}, {1}", True),
    "abs": Operation(np.abs, "number", None, _intrinsic("fabs"), "call i64 @llvm.abs.i64(i64 {0}, i1 0)"),
    "lt": Operation(np.less, "number", "bool", "fcmp olt double {0}, {1}", "icmp slt i64 {0}, {1}"),
    "le": Operation(np.less_equal, "number", "bool", "fcmp ole double {0}, {1}", "icmp sle i64 {0}, {1}"),
    "eq": Operation(np.equal, "number", "bool", "fcmp oeq double {0}, {1}", "icmp eq i64 {0}, {1}"),
    "and": Operation(np.logical_and, "bool", None, None, "and i1 {0}, {1}"),
    "or": Operation(np.logical_or, "bool", None, None, "or i1 {0}, {1}"),
    "not": Operation(np.logical_not, "bool", None, None, "xor i1 {0}, true"),
    "select": Operation(np.where, "any"),
    "int_to_float": Operation(np.float64, "int", "float", None, "sitofp i64 {0} to double"),
    "float_to_int": Operation(_to_int, "float", "int", "call i64 @llvm.fptosi.sat.i64.f64(double {0})"),
    "bool_to_int": Operation(np.int64, "bool", "int", None, "zext i1 {0} to i64"),
    "sqrt": Operation(np.sqrt, "float", None, _intrinsic("sqrt"), costly=True),
    "floor": Operation(np.floor, "float", None, _intrinsic("floor")),
    "ceil": Operation(np.ceil, "float", None, _intrinsic("ceil")),
    "trunc": Operation(np.trunc, "float", None, _intrinsic("trunc")),
    "round": Operation(_round_half_away, "float", None, _intrinsic("round")),
    # These have bodies in `elementary.py`, so that loops over them vectorise.
    "exp": Operation(np.exp, "float", costly=True),
    "log": Operation(np.log, "float", costly=True),
    "log1p": Operation(np.log1p, "float", costly=True),
    "log1p_unit": Operation(np.log1p, "float", costly=True),  # for arguments from 0 to 1
    "lgamma": Operation(log_gamma, "float", costly=True),  # for arguments from 0 up
    "digamma": Operation(special("psi"), "float", costly=True),  # for arguments from 0 up
    "to_bits": Operation(lambda x: np.asarray(x).view(np.int64), "float", "int", "bitcast double {0} to i64"),
    "from_bits": Operation(lambda k: np.asarray(k).view(np.float64), "int", "float", None, "bitcast i64 {0} to double"),
    "shift_left": Operation(np.left_shift, "int", None, None, "shl i64 {0}, {1}"),
    "shift_right": Operation(
        lambda k, n: np.int64(np.uint64(k) >> np.uint64(n)), "int", None, None, "lshr i64 {0}, {1}"
    ),
    "bit_and": Operation(np.bitwise_and, "int", None, None, "and i64 {0}, {1}"),
    # These are their first argument. The rest guide the differentiator and the simplifier.
    "with_partials": Operation(_first, "float"),  # (value, x, d value / d x, y, d value / d y, ...)
    "with_logs": Operation(_first, "float"),  # (p, log p, log(1 - p))
}

IDENTITIES = ("with_partials", "with_logs")
ELEMENTARY = ("exp", "log", "log1p", "log1p_unit", "lgamma", "digamma")


@dataclass(frozen=True)
class Symbol:
    """A function outside the generated code, which `linking.py` finds by name."""

    library: str  # libm, special, blas, lapack, random, python or table
    name: str

    def __str__(self) -> str:
        return self.name if self.library == "libm" else f"{self.library}.{self.name}"

    def compute(self, *args: Any) -> Any:
        if self.library == "special":
            return special(self.name)(*args)
        numpy_name = {"pow": "power"}.get(self.name, self.name)
        if numpy_name[0] == "a":  # C's asin is NumPy's arcsin
            numpy_name = "arc" + numpy_name[1:]
        return getattr(np, numpy_name)(*args)

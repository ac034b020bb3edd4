"""What kernels can call. Each works on plain numbers and NumPy arrays too, so kernels run as ordinary Python."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from lacewing.compiler import linking
from lacewing.compiler.algebra import apply, call_external, convert
from lacewing.compiler.arrays import Array, Computed, for_each
from lacewing.compiler.builder import current, is_building
from lacewing.compiler.control import Variable
from lacewing.compiler.ir import KernelError, Node, Scalar, Type, is_scalar, type_of
from lacewing.compiler.operations import Symbol

# Names for annotations. An array is NumPy's in plain Python and a `View` when compiled.
Vector = Any
Matrix = Any
Rng = Any


def _operation(op: str) -> Callable[..., Scalar]:
    return lambda *args: apply(op, *args)


exp = _operation("exp")
log = _operation("log")
log1p = _operation("log1p")
log1p_unit = _operation("log1p_unit")  # cheaper than log1p, for arguments from 0 to 1
sqrt = _operation("sqrt")
lgamma = _operation("lgamma")  # NaN below 0 when compiled
digamma = _operation("digamma")  # NaN below 0 when compiled; has no derivative
floor = _operation("floor")
ceil = _operation("ceil")
trunc = _operation("trunc")
round_half_away = _operation("round")
power = _operation("pow")
equal = _operation("eq")
negation = _operation("not")
select = _operation("select")


def minimum(first: Scalar, *rest: Scalar) -> Scalar:
    for other in rest:
        first = select(other < first, other, first)
    return first


def maximum(first: Scalar, *rest: Scalar) -> Scalar:
    for other in rest:
        first = select(other > first, other, first)
    return first


def is_nan(x: Scalar) -> Scalar:
    return negation(equal(x, x))


def is_finite(x: Scalar) -> Scalar:
    return abs(x) < np.inf


def with_partials(value: Scalar, *partials: tuple[Scalar, Scalar]) -> Scalar:
    """The value, with its derivatives stated as (input, derivative) pairs. One that is not needed is not computed."""
    varying = [item for pair in partials if isinstance(pair[0], Node) for item in pair]
    return apply("with_partials", value, *varying) if varying or isinstance(value, Node) else value


def detach(value: Scalar) -> Scalar:
    """The value, as a constant to the differentiator."""
    return with_partials(value)


def with_logs(probability: Scalar, its_log: Scalar, log_of_complement: Scalar) -> Scalar:
    """A probability p for which log(p), log(1 - p) and log1p(-p) become the given, more exact, values."""
    return apply("with_logs", probability, its_log, log_of_complement)


def external(library: str, name: str) -> Callable[..., Scalar]:
    """A function of floats from "libm" or SciPy's "special". Give it derivatives with `with_partials`."""
    return lambda *args: call_external(Symbol(library, name), *args)


def zeros(shape: Any, dtype: type = float) -> Any:
    shape = shape if isinstance(shape, tuple) else (shape,)
    return Array.allocate(shape, "float" if dtype is float else "int") if is_building() else np.zeros(shape, dtype)


def copy(values: Any, dtype: type = float) -> Any:
    """A fresh, contiguous, row-major array with the same elements."""
    if not is_building():
        return np.array(values, dtype, order="C")
    result = Array.allocate(values.shape, "float" if dtype is float else "int", zeroed=False)
    for_each(values.shape, lambda *index: result.write(index, values.element(index)))
    return result


def computed(shape: Any, function: Callable[..., Scalar]) -> Any:
    """An array whose elements are a function of their index. Compiled code makes them only where they are read."""
    shape = shape if isinstance(shape, tuple) else (shape,)
    if is_building():
        return Computed(shape, function)
    return np.array([function(*index) for index in np.ndindex(shape)]).reshape(shape)


def backward(*arrays: Any) -> bool:
    """`if backward(a, b):` opens a block that runs only in the reverse sweep, to state an adjoint by hand.

    The arrays are the inputs and outputs of what precedes it, each made by `zeros` or `copy` and not written again.
    In the block, `adjoint(a)` is the array of derivatives of the result with respect to `a`.
    """
    return False


def adjoint(array: Array) -> Array:
    pointer = current().effect("adjoint", array.pointer, type="pointer")
    pointer.memory = type(array.pointer.memory)("float", array.pointer.memory.size)
    return Array(pointer, array.shape, array.offset, array.strides)


def fortran(library: str, name: str) -> Callable[..., None]:
    """A routine of SciPy's "blas" or "lapack". Scalars and one-letter strings are passed by address for you.

    Arrays are contiguous and row-major, so the routine sees their transposes. LAPACK's `info` goes into an integer
    array of zeros, where it reads as nonzero on failure.
    """

    def call(*args: Any) -> None:
        args = tuple(ord(arg) if isinstance(arg, str) else arg for arg in args)
        if is_building():
            # Integers are 64 bits wide here and 32 there, which agree on little-endian machines.
            arrays = [Array(Variable(arg).pointer, ()) if is_scalar(arg) else arg for arg in args]
            current().effect("call", *(array.address() for array in arrays), attr=Symbol(library, name))
        else:
            held = [np.array([arg]) if is_scalar(arg) else arg for arg in args]
            routine = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(args))(linking.find(Symbol(library, name)))
            routine(*(array.ctypes.data for array in held))

    return call


def call_function(function: Scalar, workspace: Scalar, first: Any, second: Any) -> Scalar:
    """Call a function of another module, given its address and that of a workspace for it."""
    if is_building():
        return current().effect("call", function, workspace, first.address(), second.address(), type="float")
    return np.float64(linking.Signature(function)(workspace, first.ctypes.data, second.ctypes.data))


def call_sibling(name: str, *arrays: Array) -> Scalar:
    """Call another function of the module being built, with up to two arrays. The differentiator sees a constant."""
    return current().effect("call", *(array.address() for array in arrays), attr=name, type="float")


class RandomSource:
    """The workspace's generator. It has those methods of NumPy's `Generator` that C offers, and gives the same draws.

    Nothing checks the arguments, and some methods never return when given NaN.
    """

    _METHODS: dict[str, tuple[str, tuple[Type, ...], Type]] = {  # noqa: RUF012
        "random": ("standard_uniform", (), "float"),
        "standard_normal": ("standard_normal", (), "float"),
        "standard_exponential": ("standard_exponential", (), "float"),
        "standard_gamma": ("standard_gamma", ("float",), "float"),
        "standard_t": ("standard_t", ("float",), "float"),
        "beta": ("beta", ("float", "float"), "float"),
        "vonmises": ("vonmises", ("float", "float"), "float"),
        "poisson": ("poisson", ("float",), "int"),
        "hypergeometric": ("hypergeometric", ("int", "int", "int"), "int"),
    }

    def __getattr__(self, method: str) -> Callable[..., Scalar]:
        if method not in self._METHODS:
            raise AttributeError(f"compiled code has no generator method {method}")
        name, takes, gives = self._METHODS[method]

        def draw(*args: Scalar) -> Scalar:
            if len(args) != len(takes):
                raise KernelError(f"{method} takes {len(takes)} arguments in compiled code")
            return self._call(name, gives, *(convert(arg, to) for arg, to in zip(args, takes, strict=True)))

        return draw

    def binomial(self, trials: Scalar, probability: Scalar) -> Scalar:
        if type_of(trials) == "float":
            raise KernelError("the number of trials must be an integer")
        setup = Array.allocate((24,), "int")  # room for NumPy's binomial_t
        return self._call("binomial", "int", convert(probability, "float"), trials, setup.address())

    @staticmethod
    def _call(name: str, gives: Type, *args: Scalar) -> Scalar:
        builder = current()
        generator = builder.pure("generator", (), "pointer")
        generator.static = None
        return builder.effect("call", generator, *args, attr=Symbol("random", f"random_{name}"), type=gives)

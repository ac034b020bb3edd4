"""Calling a kernel from Python as native code."""

import functools
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any

import numpy as np

from lacewing.compiler.algebra import convert
from lacewing.compiler.arrays import Array, Record
from lacewing.compiler.autodiff import differentiate
from lacewing.compiler.builder import Builder, Module
from lacewing.compiler.control import add_to_target
from lacewing.compiler.intrinsics import RandomSource
from lacewing.compiler.ir import Memory, is_scalar, type_of
from lacewing.compiler.jit import Compiled
from lacewing.compiler.keeping import Notes, kept
from lacewing.compiler.workspace import Workspace

Functions = tuple[tuple[str, Callable[..., Any]], ...]

_lock = threading.RLock()
_PYTHON_TYPES = {"float": float, "int": int, "bool": bool}


def _kind(value: Any) -> Hashable:
    """What of an argument the code depends on."""
    if isinstance(value, np.ndarray):
        return "array", value.dtype, value.ndim
    if isinstance(value, np.void):
        return "record", value.dtype
    if isinstance(value, tuple):
        return "tuple", type(value), tuple(map(_kind, value))
    if isinstance(value, np.random.Generator):
        return ("generator",)
    return ("scalar", type_of(value)) if is_scalar(value) else ("fixed", value)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


class _Arguments:
    """Where functions find one kind of arguments. Scalars, and the lengths of arrays, come in two lists."""

    def __init__(self, module: Module, kinds: Any) -> None:
        self.kinds = kinds
        self.lists = {"int": module.slot(np.dtype(np.int64)), "float": module.slot(np.dtype(np.float64))}
        self.slots: list[Memory] = []
        self.used: dict[str, int] = {}

    def stage(self, builder: Builder) -> Any:
        self.used = {"int": 0, "float": 0, "slot": 0}
        return self._stage(builder, self.kinds)

    def _scalar(self, builder: Builder, type: str) -> Any:
        self.used[type] += 1
        return builder.load(builder.pointer(self.lists[type]), self.used[type] - 1)

    def _memory(self, builder: Builder, dtype: np.dtype) -> Any:
        self.used["slot"] += 1
        if len(self.slots) < self.used["slot"]:
            self.slots.append(builder.module.slot(dtype))
        return builder.pointer(self.slots[self.used["slot"] - 1])

    def _stage(self, builder: Builder, kind: Any) -> Any:
        match kind:
            case ("array", dtype, ndim):
                return Array(self._memory(builder, dtype), tuple(self._scalar(builder, "int") for _ in range(ndim)))
            case ("record", dtype):
                return Record({name: Array(self._memory(builder, dtype[name]), ()) for name in dtype.names})
            case ("tuple", container, kinds):
                items = [self._stage(builder, inner) for inner in kinds]
                return tuple(items) if container is tuple else container(*items)
            case ("generator",):
                return RandomSource()
            case ("scalar", type):
                return convert(self._scalar(builder, "float" if type == "float" else "int"), type)
        return kind[1]


class _Specialisation:
    """Kernels compiled together for one kind of arguments, each under its own name."""

    def __init__(self, functions: Functions, kinds: Any, quick: bool) -> None:
        self.compiled, notes = kept((functions, kinds, quick), lambda: _compile(functions, kinds, quick))
        self.returns = {name: _PYTHON_TYPES.get(type) for name, type in notes["returns"].items()}
        self.ints, self.floats, *self.slots = (self.compiled.module.memories[k] for k in notes["arguments"])

    def workspace(self, args: tuple[Any, ...]) -> Workspace:
        workspace, slots = self.compiled.workspace(), iter(self.slots)
        ints: list[int] = []
        floats: list[float] = []
        for leaf in _leaves(args):
            if isinstance(leaf, np.ndarray):
                workspace.bind(next(slots), leaf)
                ints += leaf.shape
            elif isinstance(leaf, np.void):
                words = np.asarray(leaf)
                workspace.bind_words([next(slots) for _ in range(words.nbytes // 8)], words)
            elif isinstance(leaf, np.random.Generator):
                workspace.use_generator(leaf)
            elif is_scalar(leaf):
                (floats if isinstance(leaf, float) else ints).append(leaf)  # type: ignore[arg-type]
        workspace.bind(self.ints, np.array(ints, np.int64))
        workspace.bind(self.floats, np.array(floats, np.float64))
        return workspace


def _compile(functions: Functions, kinds: Any, quick: bool) -> tuple[Compiled, Notes]:
    module = Module(is_compact=len(functions) > 1)
    arguments, returns = _Arguments(module, kinds), {}
    for name, function in functions:
        with module.function(name) as builder:
            result = function(*arguments.stage(builder))
            returns[name] = None if result is None else type_of(result)
            add_to_target(0.0 if result is None else result)
    compiled = Compiled(module, quick)
    places = [module.memories.index(memory) for memory in (*arguments.lists.values(), *arguments.slots)]
    return compiled, {"returns": returns, "arguments": places}


_specialise = functools.cache(_Specialisation)


def native_group(
    functions: Mapping[str, Callable[..., Any]], *args: Any, quick: bool = False, brief: bool = False
) -> Callable[[str], Any]:
    """Kernels that all take these arguments, to be called by name as often as needed. See `native`.

    One kernel reaches another by `call_sibling`, so that its code is not repeated.
    """
    with _lock:
        made = _specialise(tuple(functions.items()), _kind(args), quick)
    workspace = made.workspace(args)

    def call(name: str) -> Any:
        result = made.compiled.call(name, workspace, is_brief=brief)
        workspace.raise_failure()
        return (kind := made.returns[name]) and kind(result)

    return call


def native(function: Callable[..., Any], quick: bool = False, brief: bool = False) -> Callable[..., Any]:
    """The kernel as native code, compiled on first use for each kind of arguments, and run without the GIL.

    Arguments are numbers, contiguous arrays that do not overlap, NumPy records, tuples of these, and one generator.
    Anything else, such as another kernel, is compiled in. The result is a number or None.
    `brief` promises that Ctrl-C can wait for a call, which then needs no thread of its own.
    """
    return lambda *args: native_group({"main": function}, *args, quick=quick, brief=brief)("main")


def value_and_gradient(function: Callable[[Any], Any], size: int) -> Callable[[Any], tuple[float, np.ndarray]]:
    """Compile a kernel that maps a vector of the given size to a number, with its gradient."""
    module = Module()
    with module.function("main") as builder:
        point = builder.parameter(0, size)
        add_to_target(function(Array(point, (size,))))
        differentiate(builder, point, builder.parameter(1, size, writable=True))
    compiled = Compiled(module)

    def call(point: Any) -> tuple[float, np.ndarray]:
        workspace, gradient = compiled.workspace(), np.zeros(size)
        value = compiled.call("main", workspace, np.array(point, np.float64).reshape(size), gradient)
        workspace.raise_failure()
        return value, gradient

    return call

"""Data and transformed data, as NumPy arrays. Code that needs nothing else is run here, once."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lacewing.common import limits
from lacewing.common.errors import LacewingError
from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Module, current
from lacewing.compiler.ir import Memory
from lacewing.compiler.jit import Compiled
from lacewing.languages.stan import syntax
from lacewing.languages.stan.builtins.operators import WIDEST_UNROLLED_ROW
from lacewing.languages.stan.lowering import declarations
from lacewing.languages.stan.lowering.declarations import Part
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.lowering.interpreter import Interpreter
from lacewing.languages.stan.lowering.usage import usage
from lacewing.languages.stan.runtime.context import Context
from lacewing.languages.stan.runtime.values import Value, copy_into, from_numpy, known_array, map_leaves, shape_of
from lacewing.languages.stan.types import INT


class Constants:
    def __init__(self, seed: int = 0) -> None:
        self.values: dict[str, Any] = {}  # arrays, and tuples of them
        self.generator = np.random.default_rng(seed)

    def keep(self, declaration: syntax.Declaration, value: Any) -> None:
        self.values[declaration.name] = map_leaves(
            _laid_out, declarations.parts(declaration.name, declaration.declared), value
        )

    def frame(self, context: Context, nodes: Iterable[syntax.Node]) -> Frame:
        """With the constants that the nodes need."""
        names = {name for node in nodes for name in usage(node).needed}
        return Interpreter(
            context, {name: map_leaves(from_numpy, value) for name, value in self.values.items() if name in names}
        )

    def compute(self, nodes: Iterable[syntax.Node], stage: Callable[[Frame], Value]) -> Any:
        """The value that `stage` builds, as arrays. Nothing is compiled where folding settles it all."""
        module, pending = Module(), dict[Memory, np.ndarray]()

        def output(value: Value) -> np.ndarray:
            known = known_array(value)
            if known is not None:
                return known
            result = np.zeros(shape_of(value))
            memory = module.slot(result.dtype, result.size)
            pending[memory] = result
            copy_into(Array(current().pointer(memory), result.shape), value)
            return result

        with module.function("once"):
            results = map_leaves(output, stage(self.frame(Context(scores=False, runs_once=True), nodes)))
        if pending or any(node.op in ("fail", "call") for node in module.functions["once"].walk()):
            compiled = Compiled(module, quick=True)
            workspace = compiled.workspace(self.generator)
            for memory, result in pending.items():
                workspace.bind(memory, result)
            compiled.call("once", workspace)
            workspace.raise_failure()
        return results

    def with_fixed_sizes(self, declaration: syntax.Declaration) -> syntax.Declaration:
        def literal(size: syntax.Expression) -> syntax.Expression:
            value = self.compute([size], lambda frame: declarations.checked_size(frame, declaration.name, size))
            return syntax.Literal(size.location, int(value), type=INT)

        def fixed(declared: syntax.DeclaredType) -> syntax.DeclaredType:
            sizes, array_sizes = [*map(literal, declared.sizes)], [*map(literal, declared.array_sizes)]
            return replace(declared, sizes=sizes, array_sizes=array_sizes, members=[*map(fixed, declared.members)])

        declaration = replace(declaration, declared=fixed(declaration.declared))
        for part in declarations.parts_of(declaration):
            if math.prod(max(size, 1) for size in part.fixed_shape) > limits.ARRAY_ELEMENTS:
                cause = f"{part.name} has more than the limit of {limits.ARRAY_ELEMENTS:,} elements."
                raise LacewingError(cause, declaration.location)
        return declaration

    def run_block(self, statements: Sequence[syntax.Statement]) -> None:
        """Run transformed data. It pauses before a declaration whose size needs what has been computed so far."""
        declared: list[syntax.Declaration] = []
        pending: list[syntax.Statement] = []
        for statement in statements:
            if isinstance(statement, syntax.Declaration):
                sizes = [size for part in declarations.parts_of(statement) for size in part.sizes]
                if not {name for size in sizes for name in usage(size).needed}.isdisjoint(_changed_by(pending)):
                    self._run(pending, declared, is_last=False)
                    pending = []
                statement = self.with_fixed_sizes(statement)
                declared.append(statement)
            pending.append(statement)
        self._run(pending, declared, is_last=True)

    def _run(self, statements: list[syntax.Statement], declared: list[syntax.Declaration], is_last: bool) -> None:
        names = _changed_by(statements)
        changed = [declaration for declaration in declared if declaration.name in names]
        resumed = [declaration for declaration in changed if declaration.name in self.values]
        checked = [
            declaration for declaration in declared if is_last and declarations.is_constrained(declaration.declared)
        ]

        def stage(frame: Frame) -> Value:
            bindings, prologue = frame.flow.bindings, []
            for declaration in resumed + checked:
                if declaration.name in self.values:
                    bindings[declaration.name] = map_leaves(from_numpy, self.values[declaration.name])
            for declaration in resumed:
                earlier = syntax.Variable(declaration.location, f"{declaration.name}$", type=declaration.declared.type)
                bindings[earlier.name] = bindings[declaration.name]
                prologue.append(replace(declaration, value=earlier))
            frame.run_block([*prologue, *statements])
            for declaration in checked:
                declarations.validate(frame, declaration)
            return tuple(frame.flow.bindings[declaration.name] for declaration in changed)

        results = self.compute([*statements, *(declaration.declared for declaration in checked)], stage)
        for declaration, value in zip(changed, results, strict=True):
            self.keep(declaration, value)


def _changed_by(statements: Sequence[syntax.Statement]) -> set[str]:
    declared = {statement.name for statement in statements if isinstance(statement, syntax.Declaration)}
    return declared.union(*(usage(statement).written for statement in statements))


def _laid_out(part: Part, values: np.ndarray) -> np.ndarray:
    """A narrow matrix is kept column by column, so that loops over its rows vectorise."""
    if part.declared.kind == "int":
        return np.asarray(values, np.int32 if np.abs(values).max(initial=0) < 2**31 else np.int64, order="C")
    is_narrow = part.declared.type.base == "matrix" and values.ndim == 2 and values.shape[1] <= WIDEST_UNROLLED_ROW
    return np.asarray(values, float, order="F" if is_narrow else "C")

"""BUGS expressions to graph expressions, for all passes of their loops at once."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from lacewing.common.arrays import Floats, Ints
from lacewing.common.errors import LacewingError, suggestion
from lacewing.graph.expression_builder import ExpressionBuilder, check_size, shared
from lacewing.graph.expressions import (
    Block,
    Column,
    Const,
    Expr,
    Length,
    Read,
    distinct_rows,
    fingerprints,
    is_constant,
    picked,
    spread,
    take,
    with_body,
)
from lacewing.graph.folding import constant_values
from lacewing.graph.functions import CHOOSE
from lacewing.graph.slots import Variable
from lacewing.languages.bugs import distributions, functions
from lacewing.languages.bugs.distributions import Law
from lacewing.languages.bugs.functions import Builtin, function_of_law, whole_numbers
from lacewing.languages.bugs.shapes import as_block, shape_of
from lacewing.languages.bugs.syntax import ELEMENT, WHOLE_AXIS, Apply, Loop, Name, Node, Number, names_in


@dataclass(frozen=True)
class Scope:
    """The passes of some loops, with each counter's value in each."""

    builder: ExpressionBuilder
    counters: Mapping[str, Floats]
    needs_values: bool = False  # within an index or a range, where data must be known already

    def at(self, node: Node) -> Scope:
        return replace(self, builder=replace(self.builder, location=node.location))

    def rows(self, rows: Ints) -> Scope:
        counters = {name: values[rows] for name, values in self.counters.items()}
        return replace(self, builder=self.builder.with_rows(len(rows)), counters=counters)

    def spelled(self, node: Node | None, row: int) -> str:
        """The text of an expression in one pass, as in group[3]."""
        match node:
            case Number(value):
                return f"{value:g}"
            case Name(name, ()):
                return f"{self.counters[name][row]:.15g}" if name in self.counters else name
            case Name(name, indices):
                return f"{name}[{','.join(self.spelled(index, row) for index in indices)}]"
            case Apply(name, args):
                parts = [self.spelled(arg, row) for arg in args]
                if name[0].isalpha():
                    return f"{name}({', '.join(parts)})"
                parts = [
                    f"({p})" if isinstance(a, Apply) and not a.name[0].isalpha() else p
                    for p, a in zip(parts, args, strict=True)
                ]
                return name.join(parts) if len(parts) == 2 else name + parts[0]
        return ""


class Lowering:
    """`variable(name, needs_values)` finds an array by its name."""

    def __init__(
        self, variable: Callable[[Name, bool], Variable], builtins: dict[str, Builtin], laws: dict[str, Law]
    ) -> None:
        self.variable = variable
        self.builtins = builtins
        self.laws = laws
        self.forms: dict[str, Callable[[Apply, Scope], Expr]] = {}  # calls that need more than their arguments' values

    def enter(self, loop: Loop, scope: Scope) -> Scope:
        values = self.value(loop.values, replace(scope, needs_values=True))
        vector = scope.builder.as_vector(values)
        check_size(vector.sizes.sum(dtype=float), loop.values.location)
        vector = vector.unshared()
        numbers = whole_numbers(scope.at(loop.values).builder.with_rows(vector.count), vector.body, "a loop's counter")
        inner = scope.rows(spread(vector.sizes)[0])
        return replace(inner, counters={**inner.counters, loop.counter: numbers.astype(float)})

    def value(self, node: Node, scope: Scope) -> Expr:
        if isinstance(node, Number):
            return Const(node.value)
        if isinstance(node, Name) and not node.indices and node.name in scope.counters:
            return Column(scope.counters[node.name])
        scope = scope.at(node)
        if isinstance(node, Apply) and node.name in self.forms and node.name not in self.builtins:
            return self.forms[node.name](node, scope)
        if scope.builder.count > 1 and self._involves_arrays(node, scope):
            used = {name.name for name in names_in(node) if not name.indices} & scope.counters.keys()
            if len(used) < len(scope.counters):
                return self._once_for_each(used, node, scope)
        if isinstance(node, Name):
            return self._read(node, scope)
        if node.name == ELEMENT:
            return self._element(node, scope)
        builtin = self._builtin(node)
        return builtin.make(scope.builder, *(self.value(arg, scope) for arg in node.args))

    def _involves_arrays(self, node: Node | None, scope: Scope) -> bool:
        if isinstance(node, Apply):
            return node.name in (":", "c", "rep") or any(self._involves_arrays(arg, scope) for arg in node.args)
        if isinstance(node, Name) and not node.indices:
            return node.name not in scope.counters and self.variable(node, scope.needs_values).size != 1
        return node is None or (isinstance(node, Name) and any(self._involves_arrays(i, scope) for i in node.indices))

    def _once_for_each(self, counters: set[str], node: Node, scope: Scope) -> Expr:
        """Work on arrays is not repeated for the loops that it does not vary with."""
        count, kept = scope.builder.count, {name: scope.counters[name] for name in sorted(counters)}
        if kept:
            first, inverse = distinct_rows(fingerprints(tuple(map(Column, kept.values())), count))
        else:
            first, inverse = np.zeros(1, int), np.zeros(count, int)
        fewer = replace(scope, counters=kept).rows(first)
        value = self.value(node, fewer)
        if isinstance(value, Block):
            return shared(with_body(value, fewer.builder.with_rows(value.count).stored(value.body)), inverse)
        return take(fewer.builder.stored(value), inverse)

    def _builtin(self, node: Apply) -> Builtin:
        name = node.name
        builtin = self.builtins.get(name) or function_of_law(name, self.laws)
        if builtin is None:
            if name in functions.LEFT_OUT or name in distributions.LEFT_OUT:
                raise LacewingError(f"lacewing does not have the function {name}", node.location)
            mend: str | None = suggestion(name, [*self.builtins, *self.forms]) or (
                "An element of an array is written with square brackets. A function of your own goes in extensions."
            )
            raise LacewingError(f"there is no function called {name}", node.location, mend)
        refuse_keywords(node)
        if len(node.args) not in builtin.counts:
            wanted = " or ".join(map(str, builtin.counts)) if len(builtin.counts) < 3 else "1 or more"
            mend = "To give a node this distribution, write ~ in place of <-." if name in self.laws else None
            raise LacewingError(f"{name} takes {wanted} arguments, not {len(node.args)}", node.location, mend)
        return builtin

    def index(self, node: Node, scope: Scope) -> Expr:
        value = self.value(node, replace(scope, needs_values=True))
        return as_block(scope.at(node).builder, value, 1, "an index") if isinstance(value, Block) else value

    def _axes(self, name: Name, sizes: tuple[int, ...], scope: Scope) -> tuple[list[Expr], Ints, tuple[Length, ...]]:
        """For every element that is named: its index on each axis, and its row. Then the shape in each row."""
        count = scope.builder.count
        given = [
            Block(Column(np.arange(1.0, size + 1)), size, np.zeros(count, int), (size,))
            if index is None
            else self.index(index, scope)
            for index, size in zip(name.indices or [None] * len(sizes), sizes, strict=True)
        ]
        shape = tuple(axis.shape[0] for axis in given if isinstance(axis, Block))
        if not shape:
            return given, np.arange(count), ()
        totals = np.broadcast_to(math.prod(np.asarray(n, float) for n in shape), count)
        check_size(totals.sum(), name.location)
        owners, offsets = spread(totals.astype(int))
        axes = []
        for axis in reversed(given):
            if isinstance(axis, Block):
                offsets, position = np.divmod(offsets, axis.sizes[owners])
                axes.append(take(axis.body, axis.starts[owners] + position))
            else:
                axes.append(take(axis, owners))
        return axes[::-1], owners, shape

    def _offsets(self, name: Name, k: int, axis: Expr, size: int, owners: Ints, scope: Scope) -> Ints:
        numbers = constant_values(axis, len(owners))
        whole = np.rint(numbers)
        with np.errstate(invalid="ignore"):
            is_bad = ~((whole >= 1) & (whole <= size) & (np.abs(numbers - whole) < 1e-8))
        if is_bad.any():
            first = int(np.argmax(is_bad))
            number, row = numbers[first], int(owners[first])
            place = f"index {k + 1}" if len(name.indices) > 1 else "the index"
            rule = f"it must be from 1 to {size}" if number == whole[first] else "it must be a whole number"
            mend = "Indices start at 1." if number == 0 else None
            mend = mend or (f"Check the size of {name.name} and the range of the loop." if number > size else None)
            raise LacewingError(
                f"in {scope.spelled(name, row)}, {place} is {number:g}, but {rule}", name.location, mend
            )
        return whole.astype(np.int32) - 1

    def _read(self, name: Name, scope: Scope) -> Expr:
        variable = self.variable(name, scope.needs_values)

        def read(places: Ints) -> Expr:
            return scope.builder.slots.read(places) if variable.data is None else Column(picked(variable.data, places))

        sizes = _sizes_for(name, variable)
        axes, owners, shape = self._axes(name, sizes, scope)
        strides = [math.prod(sizes[k + 1 :]) for k in range(len(sizes))]
        bases, computed = np.full(len(owners), variable.start, np.int32), []
        for k, axis in enumerate(axes):
            if is_constant(axis):
                bases += self._offsets(name, k, axis, sizes[k], owners, scope) * strides[k]
            else:
                computed.append(k)
        if computed:
            extents = tuple(sizes[k] for k in computed)
            steps = sum(index.ravel() * strides[k] for k, index in zip(computed, np.indices(extents), strict=True))
            distinct, inverse = np.unique(bases, return_inverse=True)
            check_size(len(distinct) * math.prod(extents), name.location)
            options = Block.packed(read(np.add.outer(distinct, steps).ravel()), len(distinct), extents)
            chooser = scope.builder.with_rows(len(owners))
            body = chooser.call(CHOOSE, shared(options, inverse), *(axes[k] for k in computed))
        else:
            body = read(bases)
        return Block.packed(body, scope.builder.count, shape) if shape else body

    def _element(self, node: Apply, scope: Scope) -> Expr:
        """As in (A %*% b)[1, 1]. A vector there is a column, unless it is indexed as a row."""
        value, at = self.value(node.args[0], scope), node.location
        indices = tuple(None if getattr(index, "name", "") == WHOLE_AXIS else index for index in node.args[1:])
        name, vector, shape = Name("(...)", indices, at), scope.builder.as_vector(value), shape_of(value)
        if not all(isinstance(size, int) for size in shape):
            raise LacewingError("a value that is indexed must have one size in all passes of its loops", at)
        is_row = len(shape) == 1 and len(indices) == 2 and indices[0] == Number(1, at) != indices[1]
        sizes = _sizes_for(name, Variable(name.name, 0, (*[1] * is_row, *map(int, shape))))
        axes, owners, shape = self._axes(name, sizes, scope)
        rows = vector.starts[owners].astype(np.int32)
        for k, axis in enumerate(axes):
            if not is_constant(axis):
                raise LacewingError("an unknown can index only a named array", at, "Give this value a name with <-.")
            rows += self._offsets(name, k, axis, sizes[k], owners, scope) * math.prod(sizes[k + 1 :])
        body = take(vector.body, rows)
        return Block.packed(body, scope.builder.count, shape) if shape else body

    def target(self, name: Name, variable: Variable, scope: Scope) -> Read | Block:
        sizes = _sizes_for(name, variable)
        axes, owners, shape = self._axes(name, sizes, scope.at(name))
        slots = np.full(len(owners), variable.start, np.int32)
        for k, axis in enumerate(axes):
            if not is_constant(axis):
                whole_numbers(scope.at(name).builder, axis, "an index on the left of a relation")
            slots += self._offsets(name, k, axis, sizes[k], owners, scope) * math.prod(sizes[k + 1 :])
        return Block.packed(Read(slots), scope.builder.count, shape) if shape else Read(slots)


def refuse_keywords(call: Apply) -> None:
    for word in filter(None, call.keywords):
        cause = f"{call.name} takes no argument by name, such as {word}"
        raise LacewingError(cause, call.location, "Give its arguments in order, without names.")


def _sizes_for(name: Name, variable: Variable) -> tuple[int, ...]:
    """The variable's shape, with axes of length 1 added or dropped to suit the number of indices."""
    sizes, wanted = list(variable.shape), len(name.indices)
    if not wanted:
        return variable.shape
    while len(sizes) > wanted and 1 in sizes:
        sizes.remove(1)
    if len(sizes) > wanted or (len(sizes) < wanted and variable.size > 1 and len(sizes) > 1):
        cause = f"{name.name} has {len(variable.shape)} dimensions, but is given {wanted} here"
        raise LacewingError(cause, name.location)
    return (*sizes, *[1] * (wanted - len(sizes)))

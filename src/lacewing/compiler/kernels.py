"""`@kernel`: a plain Python function that can also be lowered, from its syntax tree, into the function being built.

Lowering is partial evaluation. Whatever is known (constants, tuples, functions, shapes) is handled by Python,
and only arithmetic on run-time values leaves a trace. So calls are inlined, and kernels can take other kernels.
"""

import ast
import builtins
import functools
import inspect
import math
import operator
import sys
import textwrap
import types
from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

import numpy as np

from lacewing.common.errors import LacewingError
from lacewing.compiler import intrinsics
from lacewing.compiler.algebra import apply, convert
from lacewing.compiler.arrays import Array, View
from lacewing.compiler.builder import current, is_building
from lacewing.compiler.control import fail, require
from lacewing.compiler.flow import Ambiguous, Flow
from lacewing.compiler.ir import KernelError, Node, is_scalar

Function = TypeVar("Function", bound=Callable[..., Any])


class Kernel:
    def __init__(self, function: Callable[..., Any], checked: bool) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.checked = checked

    @functools.cached_property
    def tree(self) -> ast.FunctionDef:
        try:
            source = inspect.getsource(self.function)
        except OSError as error:
            raise KernelError(f"the source of {self.function.__name__} is not available; put it in a file") from error
        return cast(ast.FunctionDef, ast.parse(textwrap.dedent(source)).body[0])

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    def __reduce__(self) -> str | tuple[Any, ...]:
        """A user's kernel takes its syntax tree along, since a notebook's source is not to be found elsewhere."""
        module, name = self.function.__module__, self.function.__qualname__
        if module.startswith("lacewing.") and getattr(sys.modules[module], name, None) is self:
            return name
        state = {name: value for name, value in vars(self).items() if name != "signature"}
        return object.__new__, (Kernel,), state | {"tree": self.tree}

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        """In a class, a kernel is a method."""
        return self if instance is None else types.MethodType(self, instance)

    def __call__(self, *args: Any, **named: Any) -> Any:
        if not is_building():
            with np.errstate(all="ignore"):
                return self.function(*(np.float64(arg) if isinstance(arg, float) else arg for arg in args), **named)
        bound = self.signature.bind(*args, **named)
        bound.apply_defaults()
        builder = current()
        outer = builder.checks_indices, builder.context
        builder.checks_indices = self.checked
        try:
            return _Lowering(self.function, {k: _staged(v) for k, v in bound.arguments.items()}).body(self.tree)
        finally:
            builder.checks_indices, builder.context = outer


@overload
def kernel(function: Function) -> Function: ...
@overload
def kernel(*, checked: bool) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, *, checked: bool = True) -> Any:
    """Mark a function as a kernel. `checked=False` drops its index checks, for indices that are right by design."""
    return Kernel(function, checked) if function else lambda function: Kernel(function, checked)


def _staged(value: Any) -> Any:
    return Array.constant(value) if isinstance(value, np.ndarray) else value


class _Range:
    def __init__(self, *limits: Any) -> None:
        self.start, self.stop, self.step = (0, *limits, 1) if len(limits) == 1 else (*limits, 1)[:3]
        if isinstance(self.step, Node) or self.step == 0:
            raise KernelError("the step of a range must be a constant other than 0")


_REPLACEMENTS: dict[Any, Callable[..., Any]] = {
    range: _Range,
    len: lambda x: x.shape[0] if isinstance(x, View) else len(x),
    int: lambda x: convert(x, "int"),
    float: lambda x: convert(x, "float"),
    bool: lambda x: convert(x, "bool"),
    min: intrinsics.minimum,
    max: intrinsics.maximum,
    pow: intrinsics.power,
    math.isnan: intrinsics.is_nan,
    math.isfinite: intrinsics.is_finite,
    math.lgamma: intrinsics.lgamma,
    np.zeros: intrinsics.zeros,
    **{getattr(m, name): getattr(intrinsics, name) for m in (math, np) for name in ("exp", "log", "log1p", "sqrt")},
}

_ARITHMETIC: dict[type, tuple[str, Callable[[Any, Any], Any]]] = {
    ast.Add: ("add", operator.add),
    ast.Sub: ("sub", operator.sub),
    ast.Mult: ("mul", operator.mul),
    ast.Div: ("div", operator.truediv),
    ast.FloorDiv: ("floordiv", operator.floordiv),
    ast.Mod: ("mod", operator.mod),
    ast.Pow: ("pow", operator.pow),
}


def _equal(a: Any, b: Any) -> Any:
    return apply("eq", a, b) if is_scalar(a) and is_scalar(b) else a == b


_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Lt: lambda a, b: apply("lt", a, b),
    ast.LtE: lambda a, b: apply("le", a, b),
    ast.Gt: lambda a, b: apply("lt", b, a),
    ast.GtE: lambda a, b: apply("le", b, a),
    ast.Eq: _equal,
    ast.NotEq: lambda a, b: apply("not", _equal(a, b)),
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
}


@functools.cache
def _effects(loop: ast.For | ast.While) -> tuple[frozenset[str], frozenset[str], bool]:
    """The names that a loop assigns, those among them that it only adds to, and whether it can end early."""
    nodes = list(ast.walk(loop))
    added = {n.target for n in nodes if isinstance(n, ast.AugAssign) and isinstance(n.op, ast.Add | ast.Sub)}
    names = [n for n in nodes if isinstance(n, ast.Name)]
    assigned = frozenset(n.id for n in names if isinstance(n.ctx, ast.Store))

    def breaks(node: ast.AST) -> bool:
        inner = (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.For | ast.While))
        return isinstance(node, ast.Break) or any(map(breaks, inner))

    may_leave = breaks(loop) or any(isinstance(n, ast.Return) for n in nodes)
    return assigned, assigned - {n.id for n in names if n not in added}, may_leave


class _Lowering:
    """One call of a kernel."""

    def __init__(self, function: Callable[..., Any], arguments: dict[str, Any]) -> None:
        self.function = function
        self.flow = Flow(arguments)

    def body(self, tree: ast.FunctionDef) -> Any:
        self.run(tree.body)
        if isinstance(self.flow.result, Ambiguous):
            raise KernelError(f"{tree.name} returns different arrays on different paths; fill one array instead")
        return self.flow.result

    def run(self, statements: list[ast.stmt]) -> None:
        self.flow.run(statements, self.execute_in_context)

    def execute_in_context(self, statement: ast.stmt) -> None:
        code = self.function.__code__
        place = current().context = f"{code.co_name}, line {code.co_firstlineno + statement.lineno - 1}"
        try:
            self.execute(statement)
        except KernelError as error:
            raise KernelError(f"{error}\n  in {place}") from error.__cause__

    def execute(self, statement: ast.stmt) -> None:
        flow = self.flow
        match statement:
            case ast.Expr(value):
                self.value(value)
            case ast.Assign(targets, value):
                result = self.value(value)
                for target in targets:
                    self.assign(target, result)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self.assign(target, self.value(value))
            case ast.AugAssign(target, op, value):
                self.update(target, op, self.value(value))
            case ast.If(ast.Call(callee, arguments), body, []) if self.value(callee) is intrinsics.backward:
                self.backward([self.value(argument) for argument in arguments], body)
            case ast.If(test, body, otherwise):
                flow.branch(self.truth(test), lambda: self.run(body), lambda: self.run(otherwise))
            case ast.For(orelse=[]):
                self.for_loop(statement)
            case ast.While(test, body, []):
                flow.while_true(lambda: self.truth(test), lambda: self.run(body), *_effects(statement)[:2])
            case ast.Return(value):
                flow.leave_function(self.value(value) if value else None)
            case ast.Break():
                flow.leave_loop()
            case ast.Continue():
                flow.skip_iteration()
            case ast.Raise(ast.expr() as exception):
                error = self.value(exception)
                fail(lambda: error)
            case ast.Assert(test, message):
                text = f"{current().context}: {self.value(message) if message else ast.unparse(test) + ' is false'}"
                require(self.truth(test), lambda: LacewingError(text))
            case ast.Pass():
                pass
            case _:
                raise KernelError(f"kernels cannot contain `{ast.unparse(statement).splitlines()[0]}`")

    def backward(self, arrays: list[Array], body: list[ast.stmt]) -> None:
        builder, before = current(), dict(self.flow.bindings)
        node = Node("backward", tuple(array.pointer for array in arrays))
        with builder.inside(builder.new_block(node)):
            self.run(body)
        builder.append(node)
        self.flow.bindings = before

    def for_loop(self, loop: ast.For) -> None:
        items = self.value(loop.iter)

        def visit(item: Any) -> None:
            self.assign(loop.target, item)
            self.run(loop.body)

        if isinstance(items, View):
            self.flow.for_range(0, items.shape[0], lambda k: visit(items[k]), *_effects(loop))
        elif not isinstance(items, _Range):
            self.flow.unroll(items, visit)
        elif items.step == 1:
            self.flow.for_range(items.start, items.stop, visit, *_effects(loop))
        else:
            count = -((items.start - items.stop) // items.step)
            self.flow.for_range(0, count, lambda k: visit(items.start + k * items.step), *_effects(loop))

    def assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                self.flow.bindings[name] = value
            case ast.Tuple(parts):
                for part, item in zip(parts, value, strict=True):
                    self.assign(part, item)
            case ast.Subscript(array, key):
                self.writable(array)[self.value(key)] = value
            case ast.Attribute(record, field):
                setattr(self.value(record), field, value)
            case _:
                raise KernelError(f"cannot assign to `{ast.unparse(target)}`")

    def writable(self, expression: ast.expr) -> Array:
        array = self.value(expression)
        if not isinstance(array, Array):
            raise KernelError(f"`{ast.unparse(expression)}` cannot be written to; copy it first")
        return array

    def update(self, target: ast.expr, op: ast.operator, amount: Any) -> None:
        is_sum = isinstance(op, ast.Add | ast.Sub)
        if is_sum and isinstance(target, ast.Name) and target.id in self.flow.bindings:
            self.flow.add(target.id, amount if isinstance(op, ast.Add) else -amount)
        elif is_sum and isinstance(target, ast.Subscript):
            signed = amount if isinstance(op, ast.Add) else -amount
            self.writable(target.value).update(self.value(target.slice), signed, "accumulate")
        else:
            self.assign(target, self.arithmetic(op, self.value(target), amount))

    @staticmethod
    def arithmetic(op: ast.operator, left: Any, right: Any) -> Any:
        if type(op) not in _ARITHMETIC or isinstance(left, View) or isinstance(right, View):
            raise KernelError("kernels have + - * / // % and **, for numbers only; loop over an array's elements")
        name, in_python = _ARITHMETIC[type(op)]
        return apply(name, left, right) if is_scalar(left) and is_scalar(right) else in_python(left, right)

    def truth(self, expression: ast.expr) -> Any:
        value = self.value(expression)
        return convert(value, "bool") if is_scalar(value) else bool(value)

    def lookup(self, name: str) -> Any:
        code, cells = self.function.__code__, self.function.__closure__ or ()
        if name in self.flow.bindings:
            if isinstance(self.flow.bindings[name], Ambiguous):
                raise KernelError(f"{name} is a different array on different paths")
            return self.flow.bindings[name]
        if name in code.co_freevars:
            return _staged(cells[code.co_freevars.index(name)].cell_contents)
        for scope in (self.function.__globals__, vars(builtins)):
            if name in scope and name not in code.co_varnames:
                return _staged(scope[name])
        raise KernelError(f"{name} has no value here; a name first set in a loop is not seen after it")

    def values(self, expressions: list[ast.expr]) -> list[Any]:
        groups = [self.value(e.value) if isinstance(e, ast.Starred) else [self.value(e)] for e in expressions]
        return [item for group in groups for item in group]

    def value(self, expression: ast.expr) -> Any:
        match expression:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self.lookup(name)
            case ast.Attribute(owner, name):
                return _staged(getattr(self.value(owner), name))
            case ast.Subscript(owner, key):
                return self.value(owner)[self.value(key)]
            case ast.Slice(lower, upper, step):
                return slice(*(self.value(part) if part else None for part in (lower, upper, step)))
            case ast.Tuple(items) | ast.List(items):
                return tuple(self.values(items))
            case ast.BinOp(left, op, right):
                return self.arithmetic(op, self.value(left), self.value(right))
            case ast.UnaryOp(ast.Not(), operand):
                return apply("not", self.truth(operand))
            case ast.UnaryOp(ast.USub(), operand):
                return apply("neg", self.value(operand))
            case ast.BoolOp(op, [first, *rest]):
                others = rest[0] if len(rest) == 1 else ast.BoolOp(op, rest)
                if isinstance(op, ast.And):
                    return self.flow.branch(self.truth(first), lambda: self.truth(others), lambda: False)
                return self.flow.branch(self.truth(first), lambda: True, lambda: self.truth(others))
            case ast.Compare(left, ops, rights) if all(type(op) in _COMPARISONS for op in ops):
                sides = self.values([left, *rights])
                tests = [_COMPARISONS[type(op)](a, b) for op, a, b in zip(ops, sides, sides[1:], strict=False)]
                return functools.reduce(lambda a, b: apply("and", a, b), tests)
            case ast.IfExp(test, then, otherwise):
                return self.flow.branch(self.truth(test), lambda: self.value(then), lambda: self.value(otherwise))
            case ast.Call(callee, arguments, keywords):
                function = self.value(callee)
                named = {keyword.arg or "": self.value(keyword.value) for keyword in keywords}
                return _REPLACEMENTS.get(function, function)(*self.values(arguments), **named)
            case ast.Lambda(parameters, body):
                names, captured = [parameter.arg for parameter in parameters.args], dict(self.flow.bindings)
                return lambda *args: _Lowering(self.function, captured | dict(zip(names, args, strict=True))).value(
                    body
                )
        raise KernelError(f"kernels cannot contain `{ast.unparse(expression)}`")

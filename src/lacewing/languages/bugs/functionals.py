"""OpenBUGS's solvers, such as `ode` and `integral`, whose functions are relations: `D(C[1], t) <- -k * C[1]`.

The variables C and t are lowered as nodes that never get a value. What is defined from them then leaves the graph, and
becomes the kernel that the solver calls.
"""

import functools
import math
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np

from lacewing.common.errors import LacewingError
from lacewing.compiler.intrinsics import Vector, maximum, minimum, select
from lacewing.compiler.kernels import kernel
from lacewing.graph.dependencies import defined_from
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import Block, Call, Const, Expr, Function, Read, take
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, Statement, only
from lacewing.languages.bugs.functions import ANY_COUNT, Builtin
from lacewing.languages.bugs.parser import FUNCTIONALS, of_functional
from lacewing.languages.bugs.shapes import as_block, conform, require_same, shape_of
from lacewing.languages.bugs.syntax import PLACEHOLDER, Apply, Name, Node, Relation, with_calls
from lacewing.languages.bugs.tape import Recorder, Tape, played
from lacewing.library import odes, quadrature
from lacewing.library.roots import root_between
from lacewing.library.staging import stored

LOOSEST_TOLERANCE = 1e-6  # beyond it, the solver's error would make the density too rough for gradients
MOST_STEPS = 10_000  # from one time to the next
_FORMS = {
    "ode": (2, "ode(initial[], times[], D(C[], t), start, tolerance)"),
    "ode.block": (2, "ode.block(jumps[,], times[], D(C[], t), origins[], tolerance)"),
    "integral": (0, "integral(F(x), lower, upper, tolerance)"),
    "solution": (0, "solution(F(x), lower, upper, tolerance)"),
}
_BLOCK = "the block of ode.block"  # a variable, like C and t, which `piecewise` reads


def _of_state(function: Callable[..., Any], size: int, *others: Any) -> Callable[..., Any]:
    return lambda t, state: function([*(state.element([k]) for k in range(size)), t, *others])


def _ode(slopes: Callable[..., Any], initial: Any, times: Any, start: Any, tolerance: Any) -> Any:
    derivative, tight = _of_state(slopes, initial.shape[0]), minimum(tolerance, LOOSEST_TOLERANCE)
    return odes.solve_nonstiff(derivative, stored(initial), start, stored(times), tight, tight, MOST_STEPS)


def _ode_block(
    slopes: Callable[..., Any], jumps: Callable[..., Any], times: Any, origins: Any, tolerance: Any, size: Any
) -> Any:
    n = int(size)
    return odes.solve_in_blocks(
        lambda block: _of_state(slopes, n, block),
        lambda block, t, state: _of_state(jumps, n, block)(t, state),
        n, stored(origins), stored(times), minimum(tolerance, LOOSEST_TOLERANCE), MOST_STEPS,
    )  # fmt: skip


@kernel(checked=False)
def _piece(values: Vector, block: float) -> float:
    value = math.nan
    if block < len(values):
        value = values[int(block)]
    return value


def _integral(function: Callable[..., Any], lower: Any, upper: Any, tolerance: Any) -> Any:
    ends, tight = (minimum(lower, upper), maximum(lower, upper)), minimum(tolerance, LOOSEST_TOLERANCE)
    return select(lower <= upper, 1.0, -1.0) * quadrature.integrate(lambda x, _: function([x]), *ends, tight)


def _solution(function: Callable[..., Any], lower: Any, upper: Any, tolerance: Any) -> Any:
    return root_between(lambda x: function([x]), lower, upper)


_ODE, _ODE_BLOCK, _INTEGRAL, _SOLUTION = _SOLVERS = (
    Function("ode", _ode),
    Function("ode.block", _ode_block, steps_in=slice(2, 4)),
    Function("integral", _integral),
    Function("solution", _solution),
)
# Until they are bound, their arguments are: so many plain ones, the values of so many functions, and the variables.
_COUNTS = {"ode": (4, 1), "ode.block": (4, 2), "integral": (3, 1), "solution": (3, 1)}
_PIECEWISE = Function("piecewise", lambda values, block: _piece(stored(values), block))
_VARIABLE = Function(PLACEHOLDER, lambda x: x)


def with_variables(relations: list[Relation], own: Collection[str]) -> list[Relation]:
    """With F(x) and D(C, t) as arguments like any other, and a relation for each of their variables."""
    variables: dict[object, Relation] = {}

    def declare(name: Name, relation: Relation) -> None:
        loops = relation.loops if name.indices else ()
        variables.setdefault((name, loops), Relation(name, Apply(PLACEHOLDER, (), name.location), loops))

    def rewritten(relation: Relation, call: Apply) -> Node:
        name = call.name.removesuffix(".solution")
        if name not in (*_FORMS, "piecewise") or call.name in own:
            return call
        block = [Name(_BLOCK, (), call.location)] if name in ("piecewise", "ode.block") else []
        if name == "piecewise":
            if len(call.args) != 1:
                raise LacewingError("piecewise takes one vector, with a value for each block", call.location)
            declare(block[0], relation)
            return replace(call, args=(*call.args, *block))
        is_ode = name.startswith("ode")
        position, form = _FORMS[name]
        inner = call.args[position] if len(call.args) == 4 + is_ode else None
        names = [arg for arg in inner.args if isinstance(arg, Name)] if isinstance(inner, Apply) else []
        letter = "D" if is_ode else "F"
        if not (
            isinstance(inner, Apply) and inner.name == letter and FUNCTIONALS[letter] == len(inner.args) == len(names)
        ):
            raise LacewingError(f"{name} is written as {form}", call.location)
        for variable in (*names[1:], *block):
            declare(variable, relation)
        others = (*call.args[:position], *call.args[position + 1 :])
        return Apply(name, (*others, of_functional(inner), *names, *block), call.location)

    for relation in relations:
        if "(" in (name := relation.target.name):
            declare(replace(relation.target, name=name[2:-1].split(",")[0]), relation)
    return [
        *(with_calls(relation, functools.partial(rewritten, relation)) for relation in relations),
        *variables.values(),
    ]


def _unbound_ode(builder: ExpressionBuilder, *args: Expr) -> Expr:
    roles = "the initial state", "the times", "the start", "the tolerance", "D(C, t)", "the state", "the time"
    given = [conform(builder, *entry) for entry in zip(args, (1, 1, 0, 0, 1, 1, 0), roles, strict=True)]
    initial, times, slopes, state = (as_block(builder, given[k], 1, "") for k in (0, 1, 4, 5))
    require_same(builder, initial.shape, slopes.shape, "the initial state and the derivatives of ode")
    if not isinstance(initial.shape[0], int):
        raise LacewingError("the state of ode must have one size in all passes of its loops", builder.location)
    shape = (*times.shape, *initial.shape)
    return builder.array_call(_ODE, [*given[:5], state, given[6]], shape)


def _unbound_blocks(builder: ExpressionBuilder, *args: Expr) -> Expr:
    roles = "the jumps", "the times", "the origins", "the tolerance", "D(C, t)", "the state", "the time", "the block"
    given = [conform(builder, *entry) for entry in zip(args[1:], (1, 1, 0, 1, 1, 0, 0), roles[1:], strict=True)]
    times, origins, slopes, state = (as_block(builder, given[k], 1, "") for k in (0, 1, 3, 4))
    require_same(
        builder,
        shape_of(args[0]),
        shape := (*origins.shape, *slopes.shape),
        "the jumps of ode.block and its origins by states",
    )
    if not all(isinstance(n, int) for n in shape):
        raise LacewingError("ode.block must have one size in all passes of its loops", builder.location)
    if not (shape[0] and np.all(times.shape[0])):
        raise LacewingError("ode.block needs at least one origin and one time", builder.location)
    jumps = replace(as_block(builder, args[0], max(len(shape_of(args[0])), 1), ""), shape=shape)
    return builder.array_call(
        _ODE_BLOCK,
        [times, origins, given[2], Const(float(shape[1])), slopes, jumps, state, *given[5:]],
        (*times.shape, *slopes.shape),
    )


def _unbound_piecewise(builder: ExpressionBuilder, values: Expr, block: Expr) -> Expr:
    return builder.call(_PIECEWISE, as_block(builder, values, 1, "the argument of piecewise"), block)


def _unbound(solver: Function) -> Builtin:
    def make(builder: ExpressionBuilder, *args: Expr) -> Expr:
        scalars = (conform(builder, arg, 0, f"an argument of {solver.name}") for arg in args)
        return builder.stored(builder.call(solver, *scalars))

    return Builtin(make, ANY_COUNT)


BUILTINS = {
    PLACEHOLDER: Builtin(lambda builder: Call(_VARIABLE, (Read(builder.slots.allocate(builder.count)),)), [0]),
    "ode": Builtin(_unbound_ode, ANY_COUNT),
    "ode.block": Builtin(_unbound_blocks, ANY_COUNT),
    "piecewise": Builtin(_unbound_piecewise, ANY_COUNT),
    "integral": _unbound(_INTEGRAL),
    "solution": _unbound(_SOLUTION),
}


def _calls(statement: Statement, *functions: Function) -> bool:
    return isinstance(statement, Definition) and getattr(statement.value, "function", None) in functions


def bound(statements: list[Statement], slots: Slots) -> list[Statement]:
    """With each solver given its function, and without what only those functions needed."""
    variables = slots.written_by(s for s in statements if _calls(s, _VARIABLE))
    if not variables.any():
        return statements
    others = [s for s in statements if not _calls(s, _VARIABLE, *_SOLVERS)]
    varying = defined_from(others, variables)
    recorder = Recorder(only(Definition, others), varying, slots)
    kept = [part for s in others for part in (s.where(~s.writing(varying)) if isinstance(s, Definition) else [s])]
    solvers = [s for s in only(Definition, statements) if _calls(s, *_SOLVERS)]
    return [*kept, *(part for solver in solvers for part in _with_functions(solver, recorder, slots))]


def _with_functions(solver: Definition, recorder: Recorder, slots: Slots) -> list[Definition]:
    """Rows whose functions differ only in their inputs share their code."""
    assert isinstance(solver.value, Call)
    plain, functions = _COUNTS[solver.value.function.name]
    args, rest = solver.value.args[:plain], solver.value.args[plain:]
    groups: dict[tuple[Tape, ...], list[tuple[Any, ...]]] = {}
    for row in range(solver.count):
        found = [recorder.record(values, rest[functions:], row, solver.location) for values in rest[:functions]]
        tapes, inputs = zip(*found, strict=True)
        groups.setdefault(tapes, []).append((row, *inputs))
    parts = []
    for tapes, members in groups.items():
        rows, *tables = (np.array(part, np.int32) for part in zip(*members, strict=True))
        given = [Block.packed(slots.read(table.ravel()), len(rows), table.shape[1:]) for table in tables]
        call = Call(_function(solver.value.function, tapes), (*given, *(take(arg, rows) for arg in args)))
        parts.append(replace(solver.take(rows), value=call))
    return parts


def _function(solver: Function, tapes: tuple[Tape, ...]) -> Function:
    def solve(*args: Any) -> Any:
        functions = [functools.partial(played, tape, stored(given)) for tape, given in zip(tapes, args, strict=False)]
        return solver.kernel(*functions, *args[len(tapes) :])

    return replace(solver, kernel=solve)

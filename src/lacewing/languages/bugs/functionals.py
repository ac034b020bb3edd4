"""OpenBUGS's `ode`, `integral` and `solution`, whose functions are written as relations: `D(C[1], t) <- -k * C[1]`.

The variables C and t are lowered as nodes that never get a value. What is defined from them then leaves the graph, and
becomes the kernel that the solver calls.
"""

import functools
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np

from lacewing.common.errors import LacewingError
from lacewing.compiler.intrinsics import maximum, minimum, select
from lacewing.graph.dependencies import defined_from
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import Block, Call, Expr, Function, Read, take
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, Statement, only
from lacewing.languages.bugs.functions import ANY_COUNT, Builtin
from lacewing.languages.bugs.parser import FUNCTIONALS, of_functional
from lacewing.languages.bugs.shapes import as_block, conform, require_same
from lacewing.languages.bugs.syntax import PLACEHOLDER, Apply, Name, Node, Relation, with_calls
from lacewing.languages.bugs.tape import Recorder, Tape, played, stored_array
from lacewing.library import odes, quadrature
from lacewing.library.roots import root_between
from lacewing.library.staging import stored

LOOSEST_TOLERANCE = 1e-6  # beyond it, the solver's error would make the density too rough for gradients
MOST_STEPS = 10_000  # from one time to the next
_FORMS = {
    "ode": (2, "ode(initial[], times[], D(C[], t), start, tolerance)"),
    "integral": (0, "integral(F(x), lower, upper, tolerance)"),
    "solution": (0, "solution(F(x), lower, upper, tolerance)"),
}


def _ode(function: Callable[..., Any], initial: Any, times: Any, start: Any, tolerance: Any) -> Any:
    def derivative(t: Any, state: Any) -> Any:
        return stored_array(function([*(state.element([k]) for k in range(initial.shape[0])), t]))

    tight = minimum(tolerance, LOOSEST_TOLERANCE)
    return odes.solve_nonstiff(derivative, stored(initial), start, stored(times), tight, tight, MOST_STEPS)


def _integral(function: Callable[..., Any], lower: Any, upper: Any, tolerance: Any) -> Any:
    ends, tight = (minimum(lower, upper), maximum(lower, upper)), minimum(tolerance, LOOSEST_TOLERANCE)
    return select(lower <= upper, 1.0, -1.0) * quadrature.integrate(lambda x, _: function([x])[0], *ends, tight)


def _solution(function: Callable[..., Any], lower: Any, upper: Any, tolerance: Any) -> Any:
    return root_between(lambda x: function([x])[0], lower, upper)


# Until they are bound, their last two arguments are the function's values and its variables.
_ODE, _INTEGRAL, _SOLUTION = _SOLVERS = (
    Function("ode", _ode),
    Function("integral", _integral),
    Function("solution", _solution),
)
_VARIABLE = Function(PLACEHOLDER, lambda x: x)


def with_variables(relations: list[Relation], own: Collection[str]) -> list[Relation]:
    """With F(x) and D(C, t) as arguments like any other, and a relation for each of their variables."""
    variables: dict[object, Relation] = {}

    def declare(name: Name, relation: Relation) -> None:
        loops = relation.loops if name.indices else ()
        variables.setdefault((name, loops), Relation(name, Apply(PLACEHOLDER, (), name.location), loops))

    def rewritten(relation: Relation, call: Apply) -> Node:
        name = call.name.removesuffix(".solution")
        if name not in _FORMS or call.name in own:
            return call
        position, form = _FORMS[name]
        inner = call.args[position] if len(call.args) == 4 + (name == "ode") else None
        names = [arg for arg in inner.args if isinstance(arg, Name)] if isinstance(inner, Apply) else []
        letter = "D" if name == "ode" else "F"
        if not (
            isinstance(inner, Apply) and inner.name == letter and FUNCTIONALS[letter] == len(inner.args) == len(names)
        ):
            raise LacewingError(f"{name} is written as {form}", call.location)
        for time in names[1:]:
            declare(time, relation)
        others = (*call.args[:position], *call.args[position + 1 :])
        return Apply(name, (*others, of_functional(inner), *names), call.location)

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


def _unbound(solver: Function) -> Builtin:
    def make(builder: ExpressionBuilder, *args: Expr) -> Expr:
        scalars = (conform(builder, arg, 0, f"an argument of {solver.name}") for arg in args)
        return builder.stored(builder.call(solver, *scalars))

    return Builtin(make, ANY_COUNT)


BUILTINS = {
    PLACEHOLDER: Builtin(lambda builder: Call(_VARIABLE, (Read(builder.slots.allocate(builder.count)),)), [0]),
    "ode": Builtin(_unbound_ode, ANY_COUNT),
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
    count = 4 if solver.value.function is _ODE else 3
    args, (values, *variables) = solver.value.args[:count], solver.value.args[count:]
    groups: dict[Tape, list[tuple[int, list[int]]]] = {}
    for row in range(solver.count):
        tape, inputs = recorder.record(values, variables, row, solver.location)
        groups.setdefault(tape, []).append((row, inputs))
    parts = []
    for tape, members in groups.items():
        rows, table = (np.array(part, np.int32) for part in zip(*members, strict=True))
        given = Block.packed(slots.read(table.ravel()), len(rows), table.shape[1:])
        call = Call(_function(solver.value.function, tape), (given, *(take(arg, rows) for arg in args)))
        parts.append(replace(solver.take(rows), value=call))
    return parts


def _function(solver: Function, tape: Tape) -> Function:
    return Function(
        solver.name, lambda given, *args: solver.kernel(functools.partial(played, tape, stored(given)), *args)
    )

"""Built-in functions that take a user's function: reduce_sum, map_rect, integrate_1d and the solvers."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from lacewing.common.errors import LacewingError, suggestion
from lacewing.languages.stan import syntax
from lacewing.languages.stan.checker.overloads import argument_types, best_function, pass_arguments, user_overloads
from lacewing.languages.stan.checker.placement import changes_jacobian, require_permitted
from lacewing.languages.stan.checker.promotion import convert, listed, types_of
from lacewing.languages.stan.checker.scope import Scope
from lacewing.languages.stan.types import FUNCTION, INT, REAL, VECTOR, Type

Parameters = Sequence[tuple[str, Type]]

REALS, INTS = REAL.array(), INT.array()
TIMES = (("initial_time", REAL), ("times", REALS))
TOLERANCES = (("relative_tolerance", REAL), ("absolute_tolerance", REAL), ("max_steps", INT))
PACKED = (("theta", REALS), ("x_r", REALS), ("x_i", INTS))
ROOT_TOLERANCES = (("step_tolerance", REAL), ("function_tolerance", REAL), ("max_steps", INT))
DATA_ONLY = ("x_r", *dict(TOLERANCES + ROOT_TOLERANCES))


def _split(
    call: syntax.Call, parameters: Parameters, scope: Scope, variadic: bool = False
) -> tuple[list[syntax.Expression], list[syntax.Expression]]:
    """The arguments after the function: those that `parameters` names, and the rest."""
    given = call.arguments[1:]
    counted = len(given) >= len(parameters) if variadic else len(given) == len(parameters)
    if not call.arguments or call.arguments[0].type != FUNCTION or not counted:
        usage = ", ".join(["function", *(name for name, _ in parameters), *(["..."] if variadic else [])])
        raise LacewingError(
            f"{call.name} is not given the arguments that it takes.", call.location, f"Write {call.name}({usage})."
        )
    fixed = []
    for expression, (name, wanted) in zip(given, parameters, strict=False):
        what = f"The argument {name} of {call.name}"
        fixed.append(convert(expression, wanted, what))
        if name in DATA_ONLY:
            scope.require_data(expression, what)
    return fixed, given[len(parameters) :]


def _callback(
    call: syntax.Call, leading: tuple[Type, ...], passed: list[syntax.Expression], returns: Type, scope: Scope
) -> tuple[syntax.FunctionReference, list[syntax.Expression]]:
    """The overload that takes exactly `leading` and then `passed`, and those arguments promoted."""
    reference = call.arguments[0]
    assert isinstance(reference, syntax.FunctionReference)
    name, location = reference.name, reference.location
    overloads = user_overloads(name, scope)
    if not overloads:
        mend = suggestion(name, scope.functions)
        raise LacewingError(
            f"{call.name} needs a function from the functions block, and {name} is not one.", location, mend
        )
    is_density = name.endswith(("_lpdf", "_lpmf", "_lupdf", "_lupmf"))
    has_effects = name.endswith(("_rng", "_lp")) or changes_jacobian(name, scope)
    if has_effects or (is_density and not call.name.startswith("reduce_sum")):
        raise LacewingError(f"{call.name} cannot take a function that ends in _{name.rpartition('_')[2]}.", location)
    require_permitted(name, location, scope)
    wanted = leading + types_of(passed)
    candidates = [f for f in overloads if f.returns == returns and argument_types(f)[: len(leading)] == leading]
    best = best_function(candidates, wanted, location)
    if best is None:
        declared = " and ".join(f"{f.returns} {f.name}{listed(argument_types(f))}" for f in overloads)
        cause = f"With these arguments, {call.name} needs {returns} {name}{listed(wanted)}."
        raise LacewingError(cause, location, f"The program defines {declared}.")
    function = best[1]
    return replace(reference, function=function), pass_arguments(
        passed, function.arguments[len(leading) :], name, scope
    )


def _reduce_sum(call: syntax.Call, scope: Scope) -> syntax.Call:
    sliced = call.arguments[1].type if len(call.arguments) > 1 else REALS
    if not sliced.array_dimensions:
        cause = f"{call.name} slices an array, but is given the type {sliced}."
        raise LacewingError(cause, call.arguments[1].location, "Convert it with to_array_1d().")
    fixed, shared = _split(call, [("sliced", sliced), ("grainsize", INT)], scope, variadic=True)
    function, shared = _callback(call, (sliced, INT, INT), shared, REAL, scope)
    return syntax.Call(call.location, "reduce_sum", [function, *fixed, *shared], type=REAL)


def _map_rect(call: syntax.Call, scope: Scope) -> syntax.Call:
    parameters = [("phi", VECTOR), ("theta", VECTOR.array()), ("x_r", REALS.array()), ("x_i", INTS.array())]
    fixed, _ = _split(call, parameters, scope)
    function, _ = _callback(call, (VECTOR, VECTOR, REALS, INTS), [], VECTOR, scope)
    return replace(call, arguments=[function, *fixed], type=VECTOR)


def _integrate_1d(call: syntax.Call, scope: Scope) -> syntax.Call:
    tolerance = TOLERANCES[:1] if len(call.arguments) > 6 else ()
    fixed, _ = _split(call, [("lower", REAL), ("upper", REAL), *PACKED, *tolerance], scope)
    function, _ = _callback(call, (REAL, REAL, REALS, REALS, INTS), [], REAL, scope)
    return replace(call, arguments=[function, *fixed], type=REAL)


def _ode(call: syntax.Call, scope: Scope) -> syntax.Call:
    tolerances = TOLERANCES if call.name.endswith("_tol") else ()
    fixed, shared = _split(call, [("initial_state", VECTOR), *TIMES, *tolerances], scope, variadic=True)
    function, shared = _callback(call, (REAL, VECTOR), shared, VECTOR, scope)
    return replace(call, arguments=[function, *fixed, *shared], type=VECTOR.array())


def _old_ode(call: syntax.Call, scope: Scope) -> syntax.Call:
    """integrate_ode_x, as ode_x of a wrapper that takes and gives a vector."""
    location = call.location
    tolerances = (*TOLERANCES[:2], ("max_steps", REAL)) if len(call.arguments) > 7 else ()
    fixed, _ = _split(call, [("initial_state", REALS), *TIMES, *PACKED, *tolerances], scope)
    system, _ = _callback(call, (REAL, REALS, REALS, REALS, INTS), [], REALS, scope)
    state, times, packed, controls = fixed[0], fixed[1:3], fixed[3:6], fixed[6:]
    if controls:
        controls[2] = syntax.Call(location, "to_int", [controls[2]], type=INT)
    solver = f"ode_{call.name.removeprefix('integrate_ode').lstrip('_') or 'rk45'}{'_tol' if controls else ''}"
    arguments = [_vector_system(system, scope), syntax.Call(location, "to_vector", [state], type=VECTOR)]
    solution = syntax.Call(location, solver, [*arguments, *times, *controls, *packed], type=VECTOR.array())
    return syntax.Call(location, "to_array_2d", [solution], type=REAL.array(2))


def _vector_system(system: syntax.FunctionReference, scope: Scope) -> syntax.FunctionReference:
    location, name = system.location, f"{system.name}_of_vector__"
    if name not in scope.functions:
        arguments = [syntax.Argument(location, *pair) for pair in (("t", REAL), ("y", VECTOR), *PACKED)]
        passed: list[syntax.Expression] = [syntax.Variable(location, a.name, type=a.type) for a in arguments]
        passed[1] = syntax.Call(location, "to_array_1d", [passed[1]], type=REALS)
        slopes = syntax.Call(location, system.name, passed, system.function, type=REALS)
        result = syntax.Return(location, syntax.Call(location, "to_vector", [slopes], type=VECTOR))
        scope.functions[name] = [syntax.Function(location, name, arguments, VECTOR, [result])]
    return syntax.FunctionReference(location, name, scope.functions[name][0], type=FUNCTION)


def _root(call: syntax.Call, scope: Scope) -> syntax.Call:
    tolerances = ROOT_TOLERANCES if call.name.endswith("_tol") else ()
    fixed, shared = _split(call, [("guess", VECTOR), *tolerances], scope, variadic=True)
    function, shared = _callback(call, (VECTOR,), shared, VECTOR, scope)
    return replace(call, arguments=[function, *fixed, *shared], type=VECTOR)


def _old_root(call: syntax.Call, scope: Scope) -> syntax.Call:
    """algebra_solver, as solve_powell with its three packed arguments."""
    tolerances = (*ROOT_TOLERANCES[:2], ("max_steps", REAL)) if len(call.arguments) > 5 else ()
    fixed, _ = _split(call, [("guess", VECTOR), ("theta", VECTOR), *PACKED[1:], *tolerances], scope)
    function, _ = _callback(call, (VECTOR, VECTOR, REALS, INTS), [], VECTOR, scope)
    packed, controls = fixed[1:4], fixed[4:]
    if controls:
        controls[2] = syntax.Call(call.location, "to_int", [controls[2]], type=INT)
    solver = f"solve_{'newton' if call.name.endswith('newton') else 'powell'}{'_tol' if controls else ''}"
    return syntax.Call(call.location, solver, [function, fixed[0], *controls, *packed], type=VECTOR)


HIGHER_ORDER: dict[str, Callable[[syntax.Call, Scope], syntax.Call]] = {
    "reduce_sum": _reduce_sum,
    "reduce_sum_static": _reduce_sum,
    "map_rect": _map_rect,
    "integrate_1d": _integrate_1d,
    **{f"ode_{method}{tol}": _ode for method in ("rk45", "ckrk", "adams", "bdf") for tol in ("", "_tol")},
    **{f"integrate_ode{method}": _old_ode for method in ("", "_rk45", "_adams", "_bdf")},
    **{f"solve_{method}{tol}": _root for method in ("newton", "powell") for tol in ("", "_tol")},
    **dict.fromkeys(("algebra_solver", "algebra_solver_newton"), _old_root),
}

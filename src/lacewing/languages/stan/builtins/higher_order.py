"""Functions that take a user's function, which arrives as a Python callable of values."""

from collections.abc import Callable

from lacewing.compiler.algebra import apply
from lacewing.compiler.arrays import Array, Computed, View
from lacewing.compiler.control import Variable, loop
from lacewing.compiler.intrinsics import is_nan
from lacewing.compiler.ir import Scalar
from lacewing.languages.stan.runtime.context import Site
from lacewing.languages.stan.runtime.outlet import LARGEST_OF_UNKNOWN_SIZE
from lacewing.languages.stan.runtime.values import Value, copy_into, either, item, leaves, stored
from lacewing.library import odes, quadrature, roots

Function = Callable[..., Value]

# The solver, and Stan's default tolerances and limit of steps.
_SOLVERS = {
    "rk45": (odes.solve_nonstiff, (1e-6, 1e-6, 10**6)),
    "ckrk": (odes.solve_nonstiff, (1e-6, 1e-6, 10**6)),
    "adams": (odes.solve_nonstiff, (1e-10, 1e-10, 10**8)),
    "bdf": (odes.solve_stiff, (1e-10, 1e-10, 10**8)),
}
DEFAULT_QUADRATURE_TOLERANCE = 2**-26
DEFAULT_ROOT_CONTROLS = (1e-6, 200)  # the tolerance of the residuals, and the limit of steps


def whole_slice(sliced: Value, grainsize: Scalar, *shared: Value) -> tuple[Value, ...]:
    """The arguments with which one call of reduce_sum's function covers everything."""
    return sliced, 1, leaves(sliced)[0].shape[0], *shared


def _ode(site: Site, system: Function, initial: View, start: Scalar, times: View, *rest: Value) -> View:
    solve, controls = _SOLVERS[site.name.split("_")[1]]
    if site.name.endswith("_tol"):
        controls, rest = rest[:3], rest[3:]  # type: ignore[assignment]
    shared = stored(rest)

    def derivative(t: Scalar, state: View) -> View:
        slopes = system(t, state, *shared)
        describe = "The state of the system has size {}, but its derivative has size {}.".format
        site.require_same_shape(state.shape, slopes.shape, describe)
        return slopes

    states = solve(derivative, stored(initial), start, stored(times), *controls)
    failed = either(states.size > 0, lambda: is_nan(states.element([0, 0])), lambda: False)
    cause = (
        f"{site.name} failed: the times must ascend from the initial time, and the steps must stay within the limit."
    )
    site.reject_unless(apply("not", failed), lambda: cause)
    return states


def _root(site: Site, system: Function, guess: View, *rest: Value) -> View:
    """The search goes on until only rounding moves it, so it needs no tolerance of its steps."""
    controls, rest = (rest[1:3], rest[3:]) if site.name.endswith("_tol") else (DEFAULT_ROOT_CONTROLS, rest)
    shared = stored(rest)

    def residuals(x: View) -> View:
        values = system(x, *shared)
        site.require_same_shape(x.shape, values.shape, "The guess has size {}, but the system has size {}.".format)
        return Computed(x.shape, lambda k: values.element([k]))

    root = roots.find_root(residuals, stored(guess), *controls)
    failed = either(root.size > 0, lambda: is_nan(root.element([0])), lambda: False)
    site.reject_unless(apply("not", failed), lambda: f"{site.name} found no root within its tolerance and its steps.")
    return root


def _map_rect(site: Site, job: Function, shared: View, *by_job: View) -> View:
    shared, by_job = stored(shared), stored(by_job)
    for other in by_job[1:]:
        site.require_same_shape(by_job[0].shape[:1], other.shape[:1])
    results, filled = Array.allocate((LARGEST_OF_UNKNOWN_SIZE,), zeroed=False), Variable(0)
    with loop(0, by_job[0].shape[0]) as k:
        part, start = job(shared, *(item(values, k) for values in by_job)), filled.get()
        cause = f"map_rect can give at most {LARGEST_OF_UNKNOWN_SIZE:,} elements."
        site.require(start + part.size <= LARGEST_OF_UNKNOWN_SIZE, lambda: cause)
        copy_into(results.part([start], part.shape), part)
        filled.set(start + part.size)
    return results.part([0], [filled.get()])


def _integrate_1d(site: Site, integrand: Function, lower: Scalar, upper: Scalar, *rest: Value) -> Scalar:
    shared, tolerance = stored(rest[:3]), (*rest, DEFAULT_QUADRATURE_TOLERANCE)[3]
    area = quadrature.integrate(lambda x, gap: integrand(x, gap, *shared), lower, upper, tolerance)
    site.reject_unless(apply("not", is_nan(area)), lambda: "integrate_1d did not reach its tolerance.")
    return area


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "reduce_sum": lambda site, function, *values: function(*whole_slice(*values)),
    "map_rect": _map_rect,
    "integrate_1d": _integrate_1d,
    **{f"ode_{method}{suffix}": _ode for method in _SOLVERS for suffix in ("", "_tol")},
    **{f"solve_{method}{suffix}": _root for method in ("newton", "powell") for suffix in ("", "_tol")},
}

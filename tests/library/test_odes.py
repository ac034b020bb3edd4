"""Solutions and their gradients against closed forms, and against SciPy's solution of the sensitivity equations."""

import functools

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import solve_ivp

from lacewing.compiler.intrinsics import computed, exp, sqrt, zeros
from lacewing.compiler.kernels import kernel
from lacewing.compiler.native import value_and_gradient
from lacewing.library.odes import solve_nonstiff, solve_stiff

both_solvers = pytest.mark.parametrize("solver", [solve_nonstiff, solve_stiff])


def vector(values):
    result = zeros(len(values))
    for k, value in enumerate(values):
        result[k] = value
    return result


def lotka_volterra(t, y, p, exp):
    return (p[0] - p[1] * y[1]) * y[0], (p[3] * y[0] - p[2]) * y[1]


def michaelis_menten(t, y, p, exp):
    return (15 * p[0] * exp(-p[0] * t) - p[2] * y[0] / (p[1] + y[0]),)


def robertson(t, y, p, exp):
    forward, back, onward = p[0] * y[0], p[1] * y[1] * y[2], p[2] * y[1] ** 2
    return back - forward, forward - back - onward, onward


def relaxation(t, y, p, exp):
    return (p[0] * (p[1] - y[0]),)


# The equation, its parameters, the initial state and the times.
PROBLEMS = {
    "predators": (lotka_volterra, [0.55, 0.028, 0.8, 0.024], [33.0, 6.0], np.arange(1.0, 21)),
    "drug": (michaelis_menten, [0.75, 0.25, 0.5], [0.0], np.arange(1, 21) / 2),
    "at rest": (relaxation, [3.0, 2.0], [2.0], np.array([0.3, 2.0, 50.0, 400.0])),
    "robertson": (robertson, [0.04, 1e4, 3e7], [1.0, 0.0, 0.0], 0.4 * 10.0 ** np.arange(9)),
}


@functools.cache
def reference(name):
    """The sum of the first element over the times, and its gradient by the parameters and the initial state."""
    equation, parameters, initial, times = PROBLEMS[name]
    n, directions = len(initial), np.eye(len(parameters) + len(initial))

    def augmented(t, z):
        moved = z[:n, None] + 1e-40j * z[n:].reshape(n, -1), np.c_[parameters] + 1e-40j * directions[:-n]
        slopes = np.array(equation(t, *moved, np.exp))
        return np.r_[slopes.real[:, 0], 1e40 * slopes.imag.ravel()]

    start = np.r_[initial, directions[-n:].ravel()]
    sums = solve_ivp(augmented, (0, times[-1]), start, "LSODA", times, rtol=1e-12, atol=1e-16).y.sum(axis=1)
    return sums[0], sums[n : n + len(directions)]


@pytest.mark.parametrize(
    ("solver", "name"),
    [(solve_stiff, name) for name in PROBLEMS] + [(solve_nonstiff, name) for name in PROBLEMS if name != "robertson"],
)
def test_gradients_are_about_as_good_as_the_tolerance(solver, name):
    equation, parameters, initial, times = PROBLEMS[name]

    @kernel
    def first_elements(x):
        state, tolerance = x[len(parameters) : -1], x[-1]
        solution = solver(lambda t, y: vector(equation(t, y, x, exp)), state, 0.0, times, tolerance, tolerance, 10_000)
        result = 0.0
        for k in range(len(times)):
            result += solution[k, 0]
        return result

    compiled, point = value_and_gradient(first_elements, len(parameters) + len(initial) + 1), parameters + initial
    value, gradient = reference(name)
    scales = np.abs(point) + (np.array(point) == 0) * 1e-5
    for tolerance in (1e-6, 1e-10):
        found, slopes = compiled([*point, tolerance])
        assert found == pytest.approx(value, rel=20 * tolerance)
        assert slopes[:-1] * scales == pytest.approx(
            gradient * scales, abs=50 * tolerance * max(abs(gradient * scales))
        )


@both_solvers
def test_gradients_by_the_times(solver):
    @kernel
    def bell(x):
        solution = solver(lambda t, y: computed(1, lambda _: -t * y[0]), x[:1], x[1], x[2:], 1e-10, 1e-10, 1000)
        return solution[0, 0] + solution[1, 0] + solution[2, 0] + solution[3, 0]

    height, start, times = 2.0, 0.5, np.array([0.5, 1.0, 1.0, 2.0])
    exact = height * np.exp((start**2 - times**2) / 2)
    value, gradient = value_and_gradient(bell, 6)([height, start, *times])
    assert value == pytest.approx(exact.sum(), rel=1e-9)
    assert gradient == pytest.approx([exact.sum() / height, start * exact.sum(), *(-times * exact)], rel=1e-7)


@both_solvers
def test_a_step_out_of_the_domain_is_retried_and_leaves_no_trace(solver):
    times = np.array([1e4])

    @kernel
    def decay(x):
        return solver(lambda t, y: vector((-(sqrt(y[0]) ** 4) * x[0],)), x[1:], 0.0, times, 1e-9, 1e-14, 10_000)[0, 0]

    value, gradient = value_and_gradient(decay, 2)([1.0, 1.0])
    assert [value, *gradient] == pytest.approx([1 / 10_001, -1e4 / 10_001**2, 1 / 10_001**2], rel=1e-5)


@both_solvers
def test_a_larger_system_with_a_switch(solver):
    n, times = 12, np.array([0.5, 3.0])

    @kernel
    def flows(t, y, rate):
        return computed(n, lambda k: rate * ((float(t > 1) if k == 0 else y[k - 1]) - y[k]))

    def chain(x):
        return solver(lambda t, y: flows(t, y, x[0]), zeros(n), 0.0, times, 1e-9, 1e-9, 10_000)[1, n - 1]

    value, gradient = value_and_gradient(chain, 1)([5.0])
    assert [value, *gradient] == pytest.approx([stats.gamma.cdf(10, n), 2 * stats.gamma.pdf(10, n)], rel=1e-6)


@both_solvers
def test_failures_are_nan(solver):
    def solve(derivative, times=(1.0, 2.0), most_steps=2000):
        return solver(derivative, np.ones(1), 0.0, np.array(times), 1e-4, 1e-4, most_steps)

    assert solve(lambda t, y: -y)[:, 0] == pytest.approx(np.exp([-1, -2]), rel=1e-3)
    assert solve(lambda t, y: -y, times=()).shape == (0, 1)
    assert solve(lambda t, y: -y, times=(0.0,)).tolist() == [[1.0]]
    assert np.isnan(solve(lambda t, y: y * np.nan)).all()
    assert np.isnan(solve(lambda t, y: -y, times=(2.0, 1.0))).all()
    assert np.isnan(solve(lambda t, y: -y, most_steps=2)).all()
    assert np.isnan(solve(lambda t, y: y**2, times=(0.5, 2.0), most_steps=30)).all()

"""Roots of systems of equations, by Newton's method, with Levenberg and Marquardt's steps where that stalls."""

from collections.abc import Callable
from math import nan

from lacewing.compiler.intrinsics import Matrix, Vector, computed, copy, detach, is_finite, sqrt, with_partials, zeros
from lacewing.compiler.kernels import kernel
from lacewing.library.matrices import solve
from lacewing.library.matrices.forms import spoil_unless
from lacewing.library.vectors import dot

System = Callable[[Vector], Vector]

HALVINGS, DAMPINGS = 12, 16
BISECTIONS = 100
SETTLED = 1e-10  # a step, relative to the size of each unknown
DIFFERENCE_STEP, LEAST_SIZE = 6e-6, 1e-2
MOST_BEND = 1e-4  # over a difference, beside its rise


@kernel(checked=False)
def find_root(system: System, guess: Vector, tolerance: float, most_steps: int) -> Vector:
    """All NaN unless the norm of the residuals comes within the tolerance.

    The search is a constant to the gradient, which follows from the implicit function theorem: it is that of one more
    Newton step from the root.
    """
    n = len(guess)
    x, jacobian, residuals = copy(computed(n, lambda i: detach(guess[i]))), zeros((n, n)), zeros(n)
    steps, is_moving, is_done = 0, True, False
    while not is_done:
        _linearise(system, x, residuals, jacobian)
        is_done = not is_moving or steps >= most_steps
        if not is_done:
            is_moving = _step(system, x, residuals, jacobian)
            steps += 1
    root = copy(x)
    correction = solve(copy(jacobian), copy(system(root)))
    moved = computed(n, lambda i: root[i] - (correction[i] - detach(correction[i])))
    result = copy(computed(n, lambda i: moved[i] if is_finite(correction[i]) else root[i]))
    return spoil_unless(sqrt(dot(residuals, residuals)) <= tolerance, result)


@kernel(checked=False)
def _residuals(system: System, x: Vector) -> Vector:
    values = copy(system(copy(x)))
    return copy(computed(len(x), lambda i: detach(values[i])))


@kernel(checked=False)
def _linearise(system: System, x: Vector, residuals: Vector, jacobian: Matrix) -> None:
    """By central differences. An unknown near 0 gets a wide one, unless the system bends over that."""
    n = len(x)
    residuals[:] = _residuals(system, x)
    for j in range(n):
        size, is_bent = max(abs(x[j]), LEAST_SIZE), True
        while is_bent:
            sides = zeros((2, n))
            for side in range(2):
                moved = copy(x)
                moved[j] += (2 * side - 1) * DIFFERENCE_STEP * size
                sides[side] = _residuals(system, moved)
            rise, bend = 0.0, 0.0
            for i in range(n):
                jacobian[i, j] = (sides[1, i] - sides[0, i]) / (2 * DIFFERENCE_STEP * size)
                rise += abs(sides[1, i] - sides[0, i])
                bend += abs(sides[1, i] + sides[0, i] - 2 * residuals[i])
            is_bent = not bend <= MOST_BEND * rise and size > abs(x[j]) > 0
            size = max(size / 100, abs(x[j]))


@kernel(checked=False)
def _step(system: System, x: Vector, residuals: Vector, jacobian: Matrix) -> bool:
    """Move x to smaller residuals, and say whether it went far enough to go on."""
    n, before = len(x), dot(residuals, residuals)
    step, trial, damping = copy(solve(jacobian, residuals)), 0, 1e-8
    is_better, is_far = False, False
    while not is_better and before > 0 and trial < HALVINGS + DAMPINGS:
        if trial >= HALVINGS:
            step[:] = _damped(jacobian, residuals, damping)
            damping *= 10.0
        moved = copy(computed(n, lambda i: x[i] - step[i]))
        after = _residuals(system, moved)
        is_better = dot(after, after) < before
        is_far = False
        for i in range(n):
            is_far = is_far or not abs(step[i]) <= SETTLED * abs(x[i])
            step[i] *= 0.5
        if is_better:
            x[:] = moved
        trial = trial + 1 if is_far else HALVINGS + DAMPINGS
    return is_better and is_far


@kernel(checked=False)
def _damped(jacobian: Matrix, residuals: Vector, damping: float) -> Vector:
    n = len(residuals)
    normal, trace = copy(computed((n, n), lambda i, j: dot(jacobian[:, i], jacobian[:, j]))), 0.0
    for i in range(n):
        trace += normal[i, i]
    for i in range(n):
        normal[i, i] += damping * trace
    return solve(normal, copy(computed(n, lambda i: dot(jacobian[:, i], residuals))))


@kernel
def root_between(function: Callable[[float], float], lower: float, upper: float) -> float:
    """Of one equation, by bisection. NaN where the function has one sign at both ends."""
    low, high = detach(1.0 * lower), detach(1.0 * upper)
    at_low, at_high = detach(function(low)), detach(function(high))
    for _ in range(BISECTIONS):
        middle = 0.5 * (low + high)
        low, high = (middle, high) if detach(function(middle)) * at_low > 0 else (low, middle)
    x = detach(high if at_low * at_high <= 0 else nan)
    # The function stays 0 at the root whatever it depends on, which gives the root's derivatives.
    step = detach(DIFFERENCE_STEP * max(abs(x), DIFFERENCE_STEP * abs(upper - lower)))
    slope = detach((function(x + step) - function(x - step)) / (2.0 * step))
    return with_partials(x, (function(x), -1.0 / slope))

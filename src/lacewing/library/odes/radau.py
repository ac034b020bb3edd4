"""The implicit Radau IIA method, for stiff equations, after Hairer and Wanner (1996), section IV.8.

The Jacobian is a finite difference that the gradient takes as constant. That is harmless, since it only steers
Newton's iteration, and the iteration's derivatives converge along with its values.
"""

import math

from lacewing.compiler.intrinsics import Matrix, Vector, adjoint, backward, computed, copy, detach, zeros
from lacewing.compiler.kernels import kernel
from lacewing.library.matrices import inverse
from lacewing.library.matrices.forms import spoil_unless
from lacewing.library.odes.collocation import (
    EIGENVALUES,
    FROM_MODES,
    MODES,
    NODES,
    STAGES,
    TABLEAU,
    TO_MODES,
    TO_POLYNOMIAL,
)
from lacewing.library.odes.stepping import (
    FIRST_SHARE,
    MOST_GROWTH,
    Derivative,
    can_advance,
    combine,
    growth,
    is_well_posed,
    span_of,
    worse,
)
from lacewing.library.vectors import dot

MOST_ITERATIONS = 10
NEWTON_SHARE = 0.03  # of the tolerance, for the error that the iteration may leave
FINEST_TOLERANCE = 1e-13
DIFFERENCE_STEP = 1e-8
MOST_STEPS_IN_ALL = 10_000  # each stays in memory until the reverse sweep
# A system at rest shows no error, though its gradient has transients. Slow growth of the steps resolves them.
RESTING_ERROR, RESTING_GROWTH = 1e-9, 1.5


@kernel(checked=False)
def solve_stiff(
    derivative: Derivative,
    initial: Vector,
    start: float,
    times: Vector,
    relative: float,
    absolute: float,
    most_steps: int,
) -> Matrix:
    """`most_steps` limits the steps from one of the times to the next. A step ends at each of them."""
    n, count = len(initial), len(times)
    solution, state = zeros((count, n)), copy(initial)
    polynomial, last_h = zeros((STAGES, n)), 0.0  # of the last step taken
    t, span = float(start), detach(span_of(start, times))
    step = FIRST_SHARE * span
    done, attempts, recent_attempts = 0, 0, 0
    healthy = is_well_posed(start, times, relative, absolute)
    tolerance = max(relative, FINEST_TOLERANCE)
    slack = min(tolerance, 1.0) ** -0.25  # the estimate is of order 6, so it overstates an error of order 10
    while healthy and done < count:
        allowed = copy(computed(n, lambda i: detach(absolute + tolerance * abs(state[i]))))
        # Just after t, since an input such as a dose is often switched on by `t > 0`.
        slope, jacobian = _linearise(derivative, t + 1e-14 * step, state, absolute)
        arrives = times[done] - t <= 1.05 * step
        h = times[done] - t if arrives else step
        inverses = _invert_modes(jacobian, detach(h))
        changes = _extrapolate(polynomial, h / last_h)
        converged = _iterate(derivative, t, h, state, changes, inverses, allowed)
        error = detach(_estimate_error(h, slope, changes, inverses[0], allowed) / slack) if converged else math.inf
        attempts += 1
        recent_attempts += 1
        factor = RESTING_GROWTH if error < RESTING_ERROR else growth(error, STAGES + 1)
        if error <= 1:
            state[:] += changes[STAGES - 1]
            _fit(polynomial, changes)
            t, last_h = t + h, h
            if arrives:
                solution[done] = state
                done += 1
                recent_attempts = 0
        # A step that was cut short to arrive says little about the next.
        step = detach(max(step, h * factor) if arrives and factor >= 1 else h * factor)
        is_in_budget = recent_attempts < most_steps and attempts < MOST_STEPS_IN_ALL + count
        healthy = is_in_budget and can_advance(step, t, span)
    return spoil_unless(done == count, solution)


@kernel(checked=False)
def _linearise(derivative: Derivative, t: float, state: Vector, least_size: float) -> tuple[Vector, Matrix]:
    """The slope and its Jacobian."""
    n = len(state)
    slope, jacobian = zeros(n), zeros((n, n))
    for j in range(-1, n):
        moved, nudge = copy(state), 1.0
        if j >= 0:
            nudge = DIFFERENCE_STEP * max(abs(state[j]), least_size)
            moved[j] += nudge
        values = zeros(n)
        values[:] = derivative(t, moved)
        for i in range(n):
            if j < 0:
                slope[i] = detach(values[i])
            else:
                jacobian[i, j] = detach((values[i] - slope[i]) / nudge)
    return slope, jacobian


@kernel(checked=False)
def _invert_modes(jacobian: Matrix, h: float) -> Matrix:
    """For each eigenvalue λ of the tableau, (1 - h λ J)⁻¹ as a real matrix of twice the size."""
    n = len(jacobian)
    inverses = zeros((MODES, 2 * n, 2 * n))
    for mode in range(MODES):
        system = zeros((2 * n, 2 * n))
        for i in range(n):
            for j in range(n):
                system[i, j] = system[n + i, n + j] = float(i == j) - h * EIGENVALUES[mode, 0] * jacobian[i, j]
                system[i, n + j] = h * EIGENVALUES[mode, 1] * jacobian[i, j]
                system[n + i, j] = -system[i, n + j]
        inverted = inverse(system)
        inverses[mode] = computed(inverted.shape, lambda i, j: detach(inverted[i, j]))  # noqa: B023
    return inverses


@kernel(checked=False)
def _fit(polynomial: Matrix, changes: Matrix) -> None:
    for power in range(STAGES):
        for i in range(changes.shape[1]):
            polynomial[power, i] = combine(TO_POLYNOMIAL[power], changes, i)


@kernel(checked=False)
def _extrapolate(polynomial: Matrix, ratio: float) -> Matrix:
    """A first guess at the changes in a step `ratio` times as long as the last. None, where that is too far."""
    changes = zeros(polynomial.shape)
    if ratio <= 1.1 * MOST_GROWTH:
        for stage in range(STAGES):
            power = 1.0
            for k in range(STAGES):
                power *= 1 + ratio * NODES[stage]
                for i in range(polynomial.shape[1]):
                    changes[stage, i] += (power - 1) * polynomial[k, i]
    return changes


@kernel(checked=False)
def _iterate(
    derivative: Derivative, t: float, h: float, state: Vector, changes: Matrix, inverses: Matrix, allowed: Vector
) -> bool:
    """Solve for the changes at the nodes in place, and say whether that succeeded."""
    n = len(state)
    iterations, last_size = 0, math.inf
    converged, is_hopeful = False, True
    while is_hopeful and not converged:
        slopes, residuals = zeros((STAGES, n)), zeros((STAGES, n))
        for stage in range(STAGES):
            reached = copy(computed(n, lambda i: state[i] + changes[stage, i]))  # noqa: B023
            slopes[stage] = derivative(t + NODES[stage] * h, reached)
        for stage in range(STAGES):
            for i in range(n):
                residuals[stage, i] = h * combine(TABLEAU[stage], slopes, i) - changes[stage, i]
        corrections = _correct(inverses, residuals)
        size = 0.0
        for stage in range(STAGES):
            for i in range(n):
                changes[stage, i] += corrections[stage, i]
                size = worse(size, abs(corrections[stage, i]) / allowed[i])
        iterations += 1
        converged = iterations > 1 and size <= NEWTON_SHARE
        is_hopeful = iterations < MOST_ITERATIONS and size < math.inf and size <= max(last_size, 1.0)
        last_size = size
    return converged


@kernel(checked=False)
def _correct(inverses: Matrix, residuals: Matrix) -> Matrix:
    """Newton's correction. It is linear, so stating its adjoint saves taping the inverses at every iteration."""
    corrections = zeros(residuals.shape)
    _add_through_modes(corrections, residuals, TO_MODES, inverses, FROM_MODES, False)
    if backward(residuals, corrections):
        _add_through_modes(adjoint(residuals), adjoint(corrections), FROM_MODES, inverses, TO_MODES, True)
    return corrections


@kernel(checked=False)
def _add_through_modes(
    result: Matrix, source: Matrix, inward: Matrix, inverses: Matrix, outward: Matrix, transposed: bool
) -> None:
    n = source.shape[1]
    for mode in range(MODES):
        matrix = inverses[mode].T if transposed else inverses[mode]
        coordinates = zeros(2 * n)
        for i in range(n):
            coordinates[i] = detach(combine(inward[mode, 0], source, i))
            coordinates[n + i] = detach(combine(inward[mode, 1], source, i))
        for i in range(n):
            real, imaginary = 0.0, 0.0
            for j in range(2 * n):
                real += matrix[i, j] * coordinates[j]
                imaginary += matrix[n + i, j] * coordinates[j]
            for stage in range(STAGES):
                result[stage, i] += outward[mode, 0, stage] * real + outward[mode, 1, stage] * imaginary


@kernel(checked=False)
def _estimate_error(h: float, slope: Vector, changes: Matrix, damping: Matrix, allowed: Vector) -> float:
    """How far the polynomial misses the slope at the start, where it was not fitted, with stiff parts damped."""
    n = len(slope)
    misses = copy(computed(n, lambda i: EIGENVALUES[0, 0] * (h * slope[i] - combine(TO_POLYNOMIAL[0], changes, i))))
    error = 0.0
    for i in range(n):
        error = worse(error, abs(dot(damping[i, :n], misses)) / allowed[i])
    return error

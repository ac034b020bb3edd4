"""Quasi-Newton and Newton ascent, one iterate at a time.

Pathfinder needs every iterate with its gradient, and CmdStan's clients set Stan's rules for stopping, which need the
inverse Hessian. SciPy's L-BFGS-B gives neither, and gives up where the density is 0.
"""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.compiler.batches import call_rows
from lacewing.target.target import Target

EPSILON = float(np.finfo(float).eps)
SUFFICIENT_RISE, FLATTENING = 1e-4, 0.9  # Wolfe's conditions
MOST_TRIALS = 60
NEWTON_TOLERANCE = 1e-8
DIFFERENCE_STEP = 1e-3  # in conditional standard deviations
MOST_BATCHED = 2**22  # numbers


class Point(NamedTuple):
    position: Floats
    value: float  # -inf unless it and the gradient are finite
    gradient: Floats


class Status(IntEnum):
    """With Stan's codes."""

    LINE_SEARCH_FAILED = -1
    CLIMBING = 0
    SMALL_STEP = 10
    SMALL_RISE = 20
    SMALL_RELATIVE_RISE = 21
    SMALL_GRADIENT = 30
    SMALL_RELATIVE_GRADIENT = 31
    OUT_OF_ITERATIONS = 40


@dataclass(frozen=True)
class Rules:
    """With Stan's names and defaults. The relative tolerances are multiples of the rounding error."""

    iter: int = 2000
    init_alpha: float = 1e-3
    tol_obj: float = 1e-12
    tol_rel_obj: float = 1e4
    tol_grad: float = 1e-8
    tol_rel_grad: float = 1e7
    tol_param: float = 1e-8
    history_size: int | None = 5  # None keeps the whole matrix, as BFGS does


class LogDensity:
    def __init__(self, target: Target, generator: np.random.Generator) -> None:
        self.compiled, self.workspace = target.compiled, target.compiled.workspace(generator)

    def at(self, position: Floats) -> Point:
        gradient = np.zeros(len(position))
        value = self.compiled.call("density", self.workspace, position, gradient)
        self.workspace.raise_failure(fatal_only=True)
        return Point(position, value if math.isfinite(value + gradient.sum()) else -math.inf, gradient)

    def values(self, positions: Floats) -> Floats:
        batches = np.array_split(positions, 1 + positions.size // MOST_BATCHED)
        values = np.concatenate([self._call(batch)[0] for batch in batches])
        return np.where(np.isfinite(values), values, -np.inf)

    def _call(self, positions: Floats) -> tuple[Floats, Floats]:
        return call_rows(self.compiled, "density", self.workspace, positions, positions.shape[1])

    @np.errstate(all="ignore")
    def curvature(self, position: Floats) -> Floats:
        """The negative Hessian, by differences of gradients over steps that are found to suit each coordinate."""
        least = 1e-9 * np.abs(position)
        steps = 1e-6 * np.maximum(np.abs(position), 1)
        for _ in range(3):
            (_, up), (_, down) = (self._call(position + sign * np.diag(steps)) for sign in (1, -1))
            change = np.nan_to_num((down - up) / (2 * steps[:, None]), posinf=0, neginf=0)
            suited = np.clip(DIFFERENCE_STEP / np.sqrt(np.abs(np.diag(change))), least, 1e4 * steps)
            if (np.abs(np.log10(suited / steps)) < 2).all():
                break
            steps = np.where(np.diag(change) == 0, steps, suited)
        return (change + change.T) / 2


def bfgs_update(inverse: Floats, step: Floats, fall: Floats) -> Floats:
    """The inverse of the negative Hessian, after a step over which the gradient fell by so much."""
    weight, pulled = 1 / (step @ fall), inverse @ fall
    crossed = weight * np.outer(step, pulled)
    return inverse - crossed - crossed.T + weight * (1 + weight * (fall @ pulled)) * np.outer(step, step)


class _Memory:
    """An estimate of the inverse of the negative Hessian, from the latest few steps or from all."""

    def __init__(self, size: int | None) -> None:
        self.is_dense = size is None
        self.pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=size or 1)
        self.scale, self.matrix = 1.0, np.zeros((0, 0))

    def add(self, step: Floats, fall: Floats) -> None:
        if (bend := float(step @ fall)) > 0:
            self.scale = bend / float(fall @ fall)
            if self.is_dense:
                self.matrix = bfgs_update(self.matrix if self.pairs else self.scale * np.eye(len(step)), step, fall)
            self.pairs.append((step, fall, 1 / bend))

    def times(self, gradient: Floats) -> Floats:
        if self.is_dense and self.pairs:
            return self.matrix @ gradient
        result, shares = gradient.copy(), []
        for step, fall, weight in reversed(self.pairs):
            shares.append(weight * step.dot(result))
            result -= shares[-1] * fall
        result *= self.scale
        for step, fall, weight in self.pairs:
            result += (shares.pop() - weight * fall.dot(result)) * step
        return result


def _search(density: LogDensity, start: Point, direction: Floats, length: float) -> tuple[Point, bool]:
    """A point that meets the weak Wolfe conditions, which a kink allows too. Else the best one found, and False."""
    slope, best, low, high = float(start.gradient.dot(direction)), start, 0.0, math.inf
    for _ in range(MOST_TRIALS if slope > 0 else 0):
        point = density.at(start.position + length * direction)
        if not point.value >= start.value + SUFFICIENT_RISE * length * slope:
            high, rise = length, float(best.gradient.dot(direction)) * (length - low)
            shortfall = best.value + rise - point.value
            length = low + (high - low) * (min(max(rise / (2 * shortfall), 0.1), 0.5) if shortfall > 0 else 0.5)
        elif point.gradient.dot(direction) > FLATTENING * slope:
            best, low, length = point, length, min(4 * length, (length + high) / 2)
        else:
            return point, True
    return best, False


def quasi_newton(density: LogDensity, point: Point, rules: Rules) -> Iterator[tuple[Point, Status]]:
    """The iterates after the start. The last says why it is the last."""
    memory, direction = _Memory(rules.history_size), point.gradient
    for iteration in range(1, rules.iter + 1):
        before = point
        with np.errstate(all="ignore"):
            point, is_level = _search(density, before, direction, 1.0 if memory.pairs else rules.init_alpha)
            step, rise = point.position - before.position, point.value - before.value
            size = max(abs(point.value), 1.0) * EPSILON
            is_blocked = not is_level and rise <= rules.tol_rel_obj * size
            is_lost = is_blocked and not memory.pairs
            if is_blocked:
                memory = _Memory(rules.history_size)
            else:
                memory.add(step, before.gradient - point.gradient)
            direction = memory.times(point.gradient)
            # A step that was cut short, as by a wall of the support, is no sign of a peak.
            tests = {
                Status.SMALL_GRADIENT: math.sqrt(point.gradient.dot(point.gradient)) < rules.tol_grad,
                Status.SMALL_RISE: is_level and rise < rules.tol_obj,
                Status.SMALL_RELATIVE_RISE: is_level and rise < rules.tol_rel_obj * size,
                Status.SMALL_RELATIVE_GRADIENT: is_level and point.gradient.dot(direction) < rules.tol_rel_grad * size,
                Status.SMALL_STEP: is_level and math.sqrt(step.dot(step)) < rules.tol_param,
                Status.LINE_SEARCH_FAILED: is_lost,
                Status.OUT_OF_ITERATIONS: iteration == rules.iter,
            }
        status = next((status for status, holds in tests.items() if holds), Status.CLIMBING)
        yield point, status
        if status:
            return


def newton(density: LogDensity, point: Point, most: int) -> Iterator[tuple[Point, Status]]:
    """As `quasi_newton`. Where the density curves upwards, it is taken to curve down as much."""
    for iteration in range(1, most + 1):
        before = point
        with np.errstate(all="ignore"):
            scales, sizes, directions = scaled_eigenvalues(density.curvature(point.position))
            pull = (scales * point.gradient) @ directions / np.maximum(np.abs(sizes), 1e-12)
            direction = scales * (directions @ pull)
            point, is_level = _search(density, before, direction, 1.0)
            status = Status.OUT_OF_ITERATIONS if iteration == most else Status.CLIMBING
            if point.value - before.value < NEWTON_TOLERANCE:
                is_peak = is_level or density.at(point.position + 1e-6 * direction).value > -math.inf
                status = Status.SMALL_RISE if is_peak else Status.LINE_SEARCH_FAILED
        yield point, status
        if status:
            return


def scaled_eigenvalues(curvature: Floats) -> tuple[Floats, Floats, Floats]:
    """Scales that give a curvature a unit diagonal, and its eigenvalues and eigenvectors on those scales."""
    diagonal = np.abs(np.diag(curvature))
    scales = 1 / np.sqrt(np.where(diagonal > 1e-300, diagonal, 1.0))
    return scales, *np.linalg.eigh(curvature * scales * scales[:, None])

"""Moves along funnels, in which one slow coordinate carries the others with it.

A *flow* shifts one coordinate, and scales and shifts each of the rest: dx/dt = rates x + drifts. So it can raise an sd
while it shrinks the standard scores that the sd multiplies, which interweaves a centred form with a non-centred one
(Yu and Meng 2011). Any flow is a group, so a Metropolis move along it is exact (Liu and Sabatti 2000).

The log density's slope along a flow is linear in the rates and drifts. The flattest flow is thus a regression on a
window of draws and gradients, and needs nothing of the model's text.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lacewing.common.arrays import Floats, Ints
from lacewing.compiler.intrinsics import Rng, Vector, exp, is_finite
from lacewing.compiler.kernels import kernel

MOST_COORDINATES = 128
FEWEST_DRAWS, DRAWS_PER_COORDINATE = 320, 8
MOST_TRIED, MOST_KEPT = 8, 4
LEAST_GAIN = 1.15  # in the length of a move, over a straight one, which the metric has already
RIDGE = 1e-6
STEEPEST = 2.5  # of the slopes that a proposal follows
OVERSHOOT = 0.5  # past the peak, which carries a slow coordinate further than an independent draw would
SPREAD = (1 - OVERSHOOT**2) ** 0.5


class Flows(NamedTuple):
    """Rows are padded as the metric's are. Time is scaled so that a typical move takes 1."""

    rates: Floats
    drifts: Floats

    @staticmethod
    def none(width: int) -> "Flows":
        return Flows(*np.zeros((2, 0, width)))


@np.errstate(all="ignore")
def fit_flows(draws: Floats, gradients: Floats, slowest: Ints, width: int) -> Flows:
    """For those of the slowest coordinates that gain. A flow is fitted to some draws and timed on the others."""
    size, centre = draws.shape[1], draws.mean(axis=0)
    slopes = np.hstack([gradients * (draws - centre) + 1, gradients])  # along each scaling and each shift
    norms = np.sqrt(np.mean(slopes**2, axis=0))
    if not (np.isfinite(norms) & (norms > 0)).all():
        return Flows.none(width)
    slopes, is_held = slopes / norms, np.arange(len(draws)) // 4 % 4 == 0
    gram, found = slopes[~is_held].T @ slopes[~is_held] / np.count_nonzero(~is_held), []

    def flattest(lead: int, free: Ints) -> tuple[Floats, float]:
        weights = np.eye(1, 2 * size, size + lead)[0]
        weights[free] = -np.linalg.solve(gram[np.ix_(free, free)] + RIDGE * np.eye(len(free)), gram[free, size + lead])
        return weights / norms, float(np.sqrt(np.mean((slopes[is_held] @ weights) ** 2)))

    for lead in slowest[:MOST_TRIED]:
        others = np.delete(np.arange(size), lead)
        weights, steepness = flattest(lead, np.append(others, size + others))
        if (gain := flattest(lead, size + others)[1] / steepness) > LEAST_GAIN:
            found.append((gain, weights / steepness))
    rows = np.zeros((2, min(len(found), MOST_KEPT), width))
    for k, (_, weights) in enumerate(sorted(found, key=lambda own: -own[0])[:MOST_KEPT]):
        rows[:, k, :size] = weights[:size], weights[size:] - weights[:size] * centre
    return Flows(*rows) if np.isfinite(rows).all() else Flows.none(width)


@kernel(checked=False)
def _drift(flows: Flows, k: int, position: Vector, gradient: Vector) -> float:
    """The mean of a proposal. If the density is normal along the flow, it is then always accepted."""
    slope = 0.0
    for i in range(len(position)):
        slope += gradient[i] * (flows.rates[k, i] * position[i] + flows.drifts[k, i]) + flows.rates[k, i]
    return (1 + OVERSHOOT) * min(max(slope, -STEEPEST), STEEPEST)


@kernel(checked=False)
def follow(
    flows: Flows, density: Callable[..., float], rng: Rng, here: tuple[Vector, Vector], there: tuple[Vector, Vector]
) -> float:
    """Move along each flow. `here` is the position and room for its gradient. Gives the log density at the end."""
    (position, gradient), (proposed, its_gradient), log_density = here, there, 0.0
    for k in range(-1, len(flows.rates)):  # the first pass stays put, and measures
        own, noise = max(k, 0), rng.standard_normal()
        time = 0.0 if k < 0 else _drift(flows, own, position, gradient) + SPREAD * noise
        log_jacobian = 0.0
        for i in range(len(position)):
            growth = flows.rates[own, i] * time
            stretch = 1.0 + 0.5 * growth if abs(growth) < 1e-5 else (exp(growth) - 1.0) / growth
            proposed[i] = position[i] + (flows.rates[own, i] * position[i] + flows.drifts[own, i]) * time * stretch
            its_gradient[i] = 0.0
            log_jacobian += growth
        height = density(proposed, its_gradient)
        back = (time + _drift(flows, own, proposed, its_gradient)) / SPREAD
        gain = height - log_density + log_jacobian + 0.5 * (noise * noise - back * back)
        if k < 0 or (is_finite(gain) and gain > -rng.standard_exponential()):
            log_density = height
            for i in range(len(position)):
                position[i], gradient[i] = proposed[i], its_gradient[i]
    return log_density

"""A new metric and new transitions need no change in the sampler."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from posteriors import assert_follows, assert_mean
from scipy import stats

import lacewing as lw
from lacewing.common.packing import pack, unpack
from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Module
from lacewing.compiler.control import add_to_target
from lacewing.compiler.intrinsics import RandomSource
from lacewing.compiler.jit import Compiled
from lacewing.compiler.kernels import kernel
from lacewing.inference.run import Run
from lacewing.inference.settings import Settings
from lacewing.target.quantities import Quantity
from lacewing.target.target import Target, Transition

# x is normal. Beside it, w has two modes that NUTS cannot cross, at -30 and 30, with weights 1 : 3.
FACTOR = np.array([[1.0, 0, 0, 0], [20, 1, 0, 0], [-3, 5, 0.1, 0], [0, 0, 0, 1]])
PRECISION = np.linalg.inv(FACTOR @ FACTOR.T)[:3, :3].copy()
RECORDED = [Quantity("x", (4,), np.arange(4), np.zeros(4, bool), np.ones(4, bool))]


class Triangular(NamedTuple):
    lower: np.ndarray

    @property
    def scales(self):
        return np.linalg.norm(self.lower, axis=1)

    @kernel
    def apply(self, vector, step, position):
        for i in range(len(self.lower)):
            for j in range(i + 1):
                position[i] += step * self.lower[i, j] * vector[j]

    @kernel
    def apply_transpose(self, gradient, force):
        for j in range(len(self.lower)):
            force[j] = 0.0
            for i in range(j, len(self.lower)):
                force[j] += self.lower[i, j] * gradient[i]

    def log_volume(self):
        return np.log(np.diag(self.lower)).sum()

    def misfit(self, draws, gradients):
        return np.mean((np.linalg.solve(self.lower, draws.T).T + gradients @ self.lower) ** 2)

    def refit(self, draws, gradients, density_cost):
        """A normal's gradients have its precision as their covariance."""
        return Triangular(np.linalg.cholesky(np.linalg.inv(np.cov(gradients.T))))

    def save(self):
        return {"lower": self.lower}

    def restore(self, saved):
        return Triangular(saved["lower"]) if saved["lower"].shape == self.lower.shape else None


@kernel
def density(x, gradient):
    off = x[3] - (30.0 if x[3] > 0 else -30.0)
    total = -0.5 * off * off + (np.log(3.0) if x[3] > 0 else 0.0)
    gradient[3] -= off
    for i in range(3):
        for j in range(3):
            total -= 0.5 * x[i] * PRECISION[i, j] * x[j]
            gradient[i] -= PRECISION[i, j] * x[j]
    return total


@kernel
def record(x, row):
    for i in range(4):
        row[i] = x[i]


@kernel
def jump(x, rng):
    if x[3] < 0 or rng.random() < 1 / 3:
        x[3] = -x[3]


@kernel
def reflect_now_and_then(x, adapting, counts):
    """It counts its calls in and after warm-up, and follows the count, so a run that lost it would differ."""
    counts[0 if adapting[0] > 0 else 1] += 1
    if counts[1] % 3 == 0:
        for i in range(3):
            x[i] = -x[i]


@cache
def target():
    module = Module()
    counts = module.state(np.zeros(2, np.int64))

    def vector(builder, k, size=4):
        return Array(builder.parameter(k, size, writable=True), (size,))

    with module.function("density") as builder:
        add_to_target(density(vector(builder, 0), vector(builder, 1)))
    with module.function("record") as builder:
        record(vector(builder, 0), vector(builder, 1))
    with module.function("jump") as builder:
        jump(vector(builder, 0), RandomSource())
    with module.function("reflect") as builder:
        reflect_now_and_then(vector(builder, 0), vector(builder, 1, 1), Array(builder.pointer(counts), (2,)))
    transitions = [Transition("jump"), Transition("reflect")]
    return Target(
        Compiled(module), 4, str, lambda *start: None, None, transitions=transitions, metric=Triangular(np.eye(4))
    )


def run_of(target, draws, earlier=None):
    run = Run(target, RECORDED, Settings(seed=1, draws=draws, progress=False), [{}] * 4)
    if earlier:
        run.go_on_from(earlier.latest._replace(state=unpack(pack(earlier.latest.state))))
    run.execute()
    return run


def test_a_triangular_metric_and_further_transitions_sample_the_posterior():
    run = run_of(target(), 3000)
    assert all(isinstance(chain.metric, Triangular) for chain in run.chains)
    x, w = run.draws.values[..., :3], run.draws.values[..., 3]
    scores = x @ np.linalg.inv(FACTOR[:3, :3]).T
    for k in range(3):
        assert_follows(scores[..., k], stats.norm())
    assert_follows((scores**2).sum(axis=2), stats.chi2(3))
    assert_mean(w > 0, 0.75)
    assert_follows(np.abs(w), stats.norm(30))
    # A wrong transpose would still be exact, but would need far more steps.
    assert run.draws.stats["n_steps"].mean() < 8
    assert [chain.states[0][1] for chain in run.chains] == [3000] * 4


def test_their_state_is_saved_with_the_chain():
    short = run_of(target(), 100)
    np.testing.assert_array_equal(run_of(target(), 200, short).draws.values, run_of(target(), 200).draws.values)
    for other in (None, Triangular(np.eye(5))):
        with pytest.raises(lw.LacewingError, match="does not fit"):
            run_of(replace(target(), metric=other), 200, short)

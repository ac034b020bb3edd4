"""Long sums in shares: the same value and gradient, with or without helping threads."""

import numpy as np
import pytest
from scipy import special

import lacewing as lw
from lacewing.compiler.ir import HELPER

ROWS, GROUPS = 100_003, 30
PROGRAM = """
data { int n; vector[n] x; array[n] int group; array[n] int y; }
parameters { real slope; vector[30] effect; }
model {
  target += -0.5 * dot_self(effect) + 3;
  for (i in 1:n) {
    y[i] ~ bernoulli_logit(slope * x[i] + effect[group[i]]);
    if (slope * x[i] > 1e6) fatal_error("row ", i);
  }
}
"""


def grouped_model(in_runs):
    rng = np.random.default_rng(1)
    x, group, y = rng.normal(size=ROWS), rng.integers(GROUPS, size=ROWS), rng.integers(2, size=ROWS)
    group = np.sort(group) if in_runs else group
    model = lw.Model(PROGRAM, {"n": ROWS, "x": x, "group": group + 1, "y": y})
    assert "density" + HELPER in model.program.as_written([]).compiled.addresses
    return model, x, group, y


@pytest.mark.parametrize("in_runs", [False, True])
def test_shares_add_up_to_the_whole(in_runs):
    model, x, group, y = grouped_model(in_runs)
    point = np.linspace(-1, 1, 1 + GROUPS)
    effect, logits = point[1:], point[0] * x + point[1:][group]
    residuals = y - special.expit(logits)
    value, gradient = model.log_density(point)
    assert value == pytest.approx(np.sum(y * logits - np.logaddexp(0, logits)) - effect @ effect / 2 + 3, rel=1e-12)
    assert gradient == pytest.approx(np.append(residuals @ x, np.bincount(group, residuals) - effect), rel=1e-10)


def test_a_failure_in_one_share_is_reported():
    model, x, *_ = grouped_model(in_runs=False)
    second, first = np.sort(x)[-2:]
    with pytest.raises(lw.LacewingError, match=f"row {x.argmax() + 1}"):
        model.log_density(np.full(1 + GROUPS, 2e6 / (first + second)))


def test_helping_threads_leave_the_draws_as_they_are():
    model = grouped_model(in_runs=False)[0]
    alone, helped = (model.sample(seed=1, chains=1, cores=n, warmup=10, draws=10, max_depth=3) for n in (1, 3))
    assert np.ptp(alone["slope"].values) > 0
    np.testing.assert_array_equal(alone.draws.values, helped.draws.values)

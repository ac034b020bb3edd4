import json

import numpy as np
import pytest
from analysis.cases import pooled
from click.testing import CliRunner
from scipy import stats

import lacewing as lw
from lacewing.cli import app

COUNTS = np.array([0, 0, 0, 1, 4, 0, 2, 0, 3, 0])


def assert_deviance(fit, terms):
    np.testing.assert_allclose(pooled(fit["deviance"]), -2 * terms.sum(axis=-1), rtol=1e-9)


def test_only_observed_distributions_count_as_in_jags():
    text = """model { for (i in 1:3) { t[i] ~ dexp(m);  over[i] ~ dinterval(t[i], 3) }
                      u ~ dnorm(m, 1) T(0,)  k ~ dnorm(0, 1)  gap ~ dnorm(m, 1)  r ~ dround(w, 0)  w ~ dnorm(m, 1)
                      s ~ dsum(a, b)  a ~ dpois(m)  b ~ dpois(m)  m ~ dexp(1) }"""
    data = {"t": [1, None, 2], "over": [0, 1, 0], "u": 0.5, "k": 1, "r": 2, "s": 4, "gap": np.nan}

    def terms(m):
        truncated = stats.truncnorm.logpdf(0.5, -m, np.inf, m)
        return np.stack([2 * np.log(m) - 3 * m, truncated, 0 * m + stats.norm.logpdf(1)], axis=-1)

    assert -2 * terms(np.array(0.489831922762)).sum() == pytest.approx(9.72132049024)  # a draw of JAGS 4.3.1
    fit = lw.fit(text, data, monitor="m,deviance", seed=1, draws=50)
    assert_deviance(fit, terms(pooled(fit["m"])))


@pytest.mark.parametrize(
    "text",
    [
        "model { for (i in 1:10) { z[i] ~ dbern(w);  y[i] ~ dpois(z[i] * m + 0.1) }  w ~ dunif(0, 1)  m ~ dexp(1) }",
        """data { array[10] int y; }
           parameters { real<lower=0, upper=1> w; real<lower=0> m; array[10] int<lower=0, upper=1> z; }
           model { m ~ exponential(1); z ~ bernoulli(w); for (i in 1:10) y[i] ~ poisson(z[i] * m + 0.1); }""",
    ],
)
def test_summed_unknowns_count_at_their_draws(text):
    fit = lw.fit(text, {"y": COUNTS}, monitor="m,z,deviance", seed=1, draws=50)
    assert_deviance(fit, stats.poisson.logpmf(COUNTS, pooled(fit["z"]) * pooled(fit["m"])[:, None] + 0.1))


@pytest.mark.parametrize(
    "text",
    [
        "model { for (i in 1:10) { r[i] ~ dnorm(m, 1);  y[i] ~ dnorm(r[i], 4) }  m ~ dnorm(0, 1) }",
        """data { vector[10] y; } parameters { real m; vector[10] z; } transformed parameters { vector[10] r = m + z; }
           model { m ~ std_normal(); z ~ std_normal(); y ~ normal(r, 0.5); }""",
    ],
)
def test_integrated_effects_count_and_missing_outcomes_do_not(text, tmp_path):
    lw.fit(text, {"y": [*COUNTS[:9], None]}, monitor="r,deviance", seed=1, draws=50, output=tmp_path / "fit.nc")
    fit = lw.load(tmp_path / "fit.nc").extend(10)
    assert_deviance(fit, stats.norm.logpdf(COUNTS, pooled(fit["r"]), 0.5)[:, :9])


def test_a_variable_called_deviance_is_the_models_own():
    fit = lw.fit(
        "model { p ~ dbeta(1, 1)  y ~ dbin(p, 9)  deviance <- 2 * p }", {"y": 3}, monitor="p,deviance", draws=9
    )
    np.testing.assert_allclose(fit["deviance"], 2 * fit["p"])


def test_the_command_line_records_it_and_passes_over_a_stale_name(tmp_path):
    (tmp_path / "m.bug").write_text("model { rate ~ dgamma(1, 1)  y ~ dpois(rate) }")
    (tmp_path / "d.json").write_text('{"y": 3}')
    words = ["fit", str(tmp_path / "m.bug"), "--data", str(tmp_path / "d.json"), "--seed", "1", "--json", "--monitor"]
    result = json.loads(CliRunner().invoke(app, [*words, "deviance,rates[1:2]"]).stdout)
    exact = stats.gamma(4, scale=0.5).expect(lambda rate: -2 * stats.poisson.logpmf(3, rate))
    assert list(result["summary"]) == ["deviance"]
    assert result["summary"]["deviance"]["mean"] == pytest.approx(exact, abs=0.15)
    assert any(notice.startswith("rates is not recorded") for notice in result["notices"])
    assert CliRunner().invoke(app, [*words, "rates"]).exit_code == 1

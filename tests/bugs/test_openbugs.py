"""What WinBUGS, OpenBUGS and JAGS's modules add to the language."""

import numpy as np
import pytest
from bugs.other_laws import OF_MODULES, OF_OPENBUGS, RATES, wiener_density
from bugs.posteriors import assert_moments, fit, moments
from bugs.test_nimble import known
from library.laws import NativeLaw, dkw_bound
from scipy import integrate, linalg, special, stats

import lacewing as lw
from lacewing.library.wiener import signed_wiener


def test_densities_are_those_of_other_implementations():
    laws = OF_OPENBUGS | OF_MODULES
    lines = [
        f"d{k} <- logdensity.{law[1:].replace('(', f'(x{k}, ', 1)}"
        if law.startswith("dscaled.wishart")
        else f"y{k} ~ {law}; d{k} <- log(density(y{k}, x{k}))"
        for k, law in enumerate(laws)
    ]
    data = {"rates": RATES} | {f"x{k}": x for k, (x, _) in enumerate(laws.values())}
    values = known(f"model {{ {'; '.join(lines)} }}", data)
    assert {law: np.exp(values[f"d{k}"]) for k, law in enumerate(laws)} == pytest.approx(
        {law: density for law, (_, density) in laws.items()}, rel=2e-6
    )


def test_the_wiener_law_has_the_tails_and_draws_of_its_density():
    native = NativeLaw(signed_wiener, (1.0,) * 4)
    for parameters in [(1.4, 0.2, 0.4, 0.8), (0.9, 0.1, 0.7, 0.0)]:
        draws = native.draws(*parameters)

        def mass(low, high, parameters=parameters):
            return integrate.quad(wiener_density, low, high, parameters)[0] if low < high else 0

        for x in (-2.5, -0.4, 0.0, 0.3, 1.0, 3.0):
            below = mass(-60, min(x, -parameters[1] - 1e-3)) + mass(parameters[1] + 1e-3, x)
            tails = [np.exp(native.value(name, x, *parameters)) for name in ("log_cdf", "log_ccdf")]
            assert tails == pytest.approx([below, 1 - below], abs=1e-8)
            assert abs((draws <= x).mean() - below) < dkw_bound(len(draws))


def test_the_scaled_wishart_is_that_of_jags_and_has_half_t_sds():
    text = "model { for (k in 1:2) { d[k] <- logdensity.scaled.wishart(k * M, c(1, 5), 3) } }"
    assert np.diff(known(text, {"M": [[2, 0.3], [0.3, 1]]})["d"]) == pytest.approx(-7.2304548 + 4.6596377)
    text = "model { W ~ dscaled.wishart(c(1, 5), 3); S <- inverse(W); sd <- sqrt(S[2, 2]) }"
    sds = lw.Model(text).sample_prior(4000, names="sd", seed=1)["sd"].values.ravel()
    assert stats.kstest(sds, lambda x: 2 * stats.t.cdf(x, 3, 0, 5) - 1).statistic < dkw_bound(4000)


def test_functions_of_a_node():
    text = """model {
      for (i in 1:2) { y[i] ~ dnorm(i, 4) C(0, ) }
      y[3] ~ dexp(2)
      for (k in 1:3) { F[k] <- cumulative(y[4 - k], 1.5) }
      S <- R(y[3], 1); h <- hrf(y[3], 1); D <- deviance(y[3], y[3])
      w ~ dnorm(0, 1) T(0, ); f <- density(w, 1)
    }"""
    values = known(text, {"y": [None, None, 0.5]})
    assert values["F"] == pytest.approx([1 - np.exp(-3), special.ndtr(-1), special.ndtr(1)])
    assert [values[name] for name in "ShDf"] == pytest.approx([np.exp(-2), 2, 2 - 2 * np.log(2), 2 * stats.norm.pdf(1)])


def test_replicates_and_bounded_vectors():
    text = """model {
      m ~ dnorm(0, 1); y ~ dnorm(m, 1); again <- replicate.post(y); p <- post.p.value(y)
      a ~ dnorm(0, 1); for (j in 1:2) { mu[j] <- a }
      z[1:2] ~ dmnorm(mu[], P[,]) I(low[], )
    }"""
    result = fit(text, {"y": 2, "P": np.eye(2), "low": [0, 1]}, draws=1000)
    assert_moments(result, "again", 1, 1.5**0.5)
    assert_moments(result, "p", p := special.ndtr(1.5**-0.5), np.sqrt(p * (1 - p)))
    assert_moments(result, "a", *moments(lambda a: stats.norm.pdf(a) * special.ndtr(a) * special.ndtr(a - 1), -6, 7))


def test_fractional_counts_need_openbugs():
    text, data = "model { p ~ dunif(0, 1); r ~ dbin(p, 4.5); z ~ dpois(p) %s }", {"r": 1.5, "z": 2.5}
    ways = special.gammaln(5.5) - special.gammaln([2.5, 4, 3.5]).sum()
    for model in (lw.Model(text % "", data, language="openbugs"), lw.Model(text % "" + "Data\nlist(r = 1.5, z = 2.5)")):
        assert model.log_density([0.0])[0] == pytest.approx(ways + 9 * np.log(0.5) - 0.5)
    with pytest.raises(lw.LacewingError, match=r"(?s)whole number.*set language to openbugs"):
        lw.Model(text % "", data)


def test_ode_with_subjects_and_named_parts():
    text = """model {
      k ~ dflat()
      for (i in 1:2) {
        x[i, 1:3, 1:2] <- ode(start[i, ], times[], D(C[i, 1:2], t), 0, 1.0E-9)
        flow[i] <- k * speed[i] * C[i, 1]
        D(C[i, 1], t) <- -flow[i]
        D(C[i, 2], t) <- flow[i] - inprod(C[i, ], w[]) + interp.lin(t, times[], times[]) - t
      }
      one ~ dloglik(sum(x[, 2:3, 2]))
    }"""
    start, speed, times = np.array([[1.0, 0], [2, 1]]), [1, 0.5], [0, 1, 2.5]
    model = lw.Model(text, {"start": start, "speed": speed, "times": times, "w": [0.1, 0.3], "one": 1})

    def total(k):
        rates = [np.array([[-k * s, 0], [k * s - 0.1, -0.3]]) for s in speed]
        return sum((linalg.expm(a * t) @ x)[1] for a, x in zip(rates, start, strict=True) for t in times[1:])

    value, gradient = model.log_density([0.8])
    assert [value, *gradient] == pytest.approx([total(0.8), (total(0.80001) - total(0.79999)) / 2e-5], rel=1e-6)


def test_ode_in_blocks_with_a_bolus_a_halving_and_an_infusion():
    text = """model {
      k ~ dflat(); stop ~ dflat()
      x[1:5, 1:1] <- ode.block(jumps[1:3, 1:1], times[], D(C[1:1], t), origins[], 1.0E-9)
      D(C[1], t) <- piecewise(infusion[]) - k * C[1]
      jumps[1, 1] <- 10; jumps[2, 1] <- -C[1] / 2; jumps[3, 1] <- t
      origins[1] <- 0; origins[2] <- 1; origins[3] <- stop
      one ~ dloglik(inprod(x[, 1], times[]))
    }"""
    times = [0.5, 1, 1.5, 3, 4]
    model = lw.Model(text, {"times": times, "infusion": [0, 3, 0], "one": 1})

    def total(k, stop):
        def infused(t):
            return 3 / k + (5 * np.exp(-k) - 3 / k) * np.exp(-k * (t - 1))

        later = [(infused(stop) + stop) * np.exp(-k * (t - stop)) for t in times[3:]]
        return np.dot([10 * np.exp(-k / 2), infused(1), infused(1.5), *later], times)

    value, gradient = model.log_density([0.8, 2.0])
    slopes = [(total(0.8 + a, 2 + b) - total(0.8 - a, 2 - b)) / 2e-5 for a, b in 1e-5 * np.eye(2)]
    assert [value, *gradient] == pytest.approx([total(0.8, 2), *slopes], rel=1e-6)
    assert not np.isfinite(model.log_density([0.8, 0.5])[0])


def test_integral_and_solution():
    text = """model {
      a ~ dflat()
      F(x[1]) <- cos(a * x[1]); area <- integral(F(x[1]), 0, a, 1.0E-8)
      F(x[2]) <- pow(x[2], 3) - a; root <- solution(F(x[2]), 0, 5, 1.0E-8)
      one ~ dloglik(area + root)
    }"""
    value, (slope,) = lw.Model(text, {"one": 1}).log_density([2.0])
    assert value == pytest.approx(np.sin(4) / 2 + 2 ** (1 / 3))
    assert slope == pytest.approx(2 * np.cos(4) - np.sin(4) / 4 + 2 ** (-2 / 3) / 3)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("x <- 1; p <- cumulative(x, 1)", "x must be a node that has a distribution"),
        ("x ~ dnorm(0, 1) T(0, ); p <- cumulative(x, 1)", "does not have cumulative for the distribution of x"),
        ("x ~ dnorm(density(x, 1), 1)", "Give it a name"),
        ("x ~ dnorm(0, 1); p <- prior.p.value(x)", "does not have the function prior.p.value"),
        ("m ~ dnorm(0, 1); z[1:2] ~ dmnorm(c(m, m), diag(2)) T(0, )", "can be truncated only where"),
        ("s <- integral(x, 0, 1, 0.1)", r"integral is written as integral\(F\(x\)"),
        ("F(x) <- a; a <- a + x; s <- integral(F(x), 0, 1, 0.1)", "depends on itself"),
        ("F(x) <- x * z; F(z) <- z; s <- integral(F(x), 0, 1, 0.1)", "reads z, which is not one of its variables"),
        ("F(x) <- x; y ~ dnorm(x, 1)", "x is used here, but is never defined"),
    ],
)
def test_faults(body, message):
    with pytest.raises(lw.LacewingError, match=f"(?s)^<model>:1:.*{message}"):
        lw.Model(f"model {{ {body} }}")

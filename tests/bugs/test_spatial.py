"""GeoBUGS's distributions, against the dense normal laws that they stand for."""

import numpy as np
import pytest
from bugs.posteriors import assert_moments, fit, moments, weighted_moments
from bugs.test_nimble import known
from scipy import spatial, stats

import lacewing as lw

# A path of three areas, a pair, and an island.
ADJACENT, COUNTS = np.array([2, 1, 3, 2, 5, 4]), np.array([1, 2, 1, 1, 1, 0])
MAP = {"adj": ADJACENT, "num": COUNTS, "w": np.ones(6)}
W = np.zeros((6, 6))
W[np.repeat(np.arange(6), COUNTS), ADJACENT - 1] = 1
Y = np.array([-1.5, 0.5, 1.0, -0.75, 0.75, 0.0])
DISTANCES = np.abs(np.subtract.outer(Y, Y))[W > 0].sum() / 2


def test_the_proper_car_is_its_normal_law():
    variances = np.array([1, 0.5, 1, 2, 3, 4])
    weights = variances[:, None] * W
    data = MAP | {"C": weights[W > 0], "M": variances, "S": Y, "mu": np.arange(6) / 5}
    bounds = "low <- min.bound(C[], adj[], num[], M[]); high <- max.bound(C[], adj[], num[], M[])"
    text = f"model {{ g ~ dflat(); S[1:6] ~ car.proper(mu[], C[], adj[], num[], M[], 2, g); {bounds} }}"
    model, covariance = lw.Model(text, data), np.linalg.inv(np.eye(6) - 0.3 * weights) * variances / 2
    assert model.log_density([0.3])[0] == pytest.approx(stats.multivariate_normal(data["mu"], covariance).logpdf(Y))
    assert model.log_density([0.5])[0] == -np.inf
    assert [known(text, data)[name] for name in ("low", "high")] == pytest.approx([-(6**-0.5), 6**-0.5])


def test_nimbles_proper_car_has_unit_weights_by_default():
    text = "nimbleCode({ S[1:5] ~ dcar_proper(mu[], adj = adj[], num = num[1:5], tau = 2, gamma = 0.6) })"
    covariance = np.linalg.inv(2 * (np.diag(COUNTS) - 0.6 * W)[:5, :5])
    value = lw.Model(text, MAP | {"mu": np.ones(5)}).log_density(Y[:5])[0]
    assert value == pytest.approx(stats.multivariate_normal(np.ones(5), covariance).logpdf(Y[:5]))


def test_the_precisions_of_intrinsic_fields():
    """The effects are all but seen, so that the precision of car.l1 has nearly a gamma posterior."""
    laws = ["car.l1(adj[], w[], num[], t[1])", "dcar_normal(adj[], w[], num[], t[2], zero_mean = 1)"]
    laws += ["dcar_normal(adj[], num = num[], tau = t[3])", "dcar_normal(adj[], w[], num[], t[4], c = 1)"]
    text = f"""model {{
      {"; ".join(f"S[{k + 1}, 1:6] ~ {law}" for k, law in enumerate(laws))}
      S[5:6, 1:6] ~ mv.car(adj[], w[], num[], omega[,]); omega[1:2, 1:2] ~ dwish(R[,], 4)
      for (k in 1:4) {{ t[k] ~ dgamma(8, 1) }}
      for (k in 1:6) {{ for (i in 1:6) {{ y[k, i] ~ dnorm(S[k, i], 200) }} }}
    }}"""
    other = np.array([0.5, 0.5, -1, 1, -1, 0])
    y = np.array([Y, Y, Y + 3, Y + 3, Y, other])
    result = fit(text, MAP | {"y": y, "R": np.eye(2)}, draws=1000, monitor="t,omega,S")
    assert_moments(result, "t[1]", 11 / (DISTANCES + 1), 11**0.5 / (DISTANCES + 1))
    values, vectors = np.linalg.eigh(np.diag(COUNTS) - W)

    def posterior(tau):  # the map's three parts leave three contrasts, each seen with noise
        sds = np.sqrt(1 / (tau * values[3:]) + 1 / 200)
        return stats.gamma.pdf(tau, 8) * stats.norm.pdf(Y @ vectors[:, 3:], 0, sds).prod()

    for k, further in ((2, 0), (3, 0), (4, 1)):
        assert_moments(result, f"t[{k}]", *moments(lambda tau, power=further: posterior(tau) * tau**power, 0.01, 15))
    omegas, weights = stats.wishart(4, np.eye(2)).rvs(100_000, 1), 1.0
    for value, contrast in zip(values[3:], (y[4:] @ vectors[:, 3:]).T, strict=True):
        seen = np.linalg.inv(np.linalg.inv(value * omegas) + np.eye(2) / 200)
        weights *= np.sqrt(np.linalg.det(seen)) * np.exp(-0.5 * contrast @ seen @ contrast)
    assert_moments(result, "omega[1,2]", *weighted_moments(omegas[:, 0, 1], weights))
    assert_moments(result, "S[3,6]", 3, 200**-0.5)
    assert not result["S"][..., [0, 4, 5], 5].any()


def disc(distances):
    r = np.minimum(distances / 2.5, 1)
    return 2 / np.pi * (np.arccos(r) - r * np.sqrt(1 - r * r))


@pytest.mark.parametrize(
    ("law", "correlation"),
    [
        ("exp(mu[], x[], y[], 2, 0.7, 1.5)", lambda d: np.exp(-((0.7 * d) ** 1.5))),
        ("disc(mu[], x[], y[], 2, 2.5)", disc),
    ],
)
def test_kriging(law, correlation):
    points, seen = np.array([[0, 0], [1, 0], [0, 2], [3, 1], [0.5, 1], [1, 1.5]]), Y[:4]
    data = {"x": points[:4, 0], "y": points[:4, 1], "u": points[4:, 0], "v": points[4:, 1], "mu": np.ones(4), "S": seen}
    text = f"""model {{
      S[1:4] ~ spatial.{law}
      A[1:2] ~ spatial.pred(mu[1:2], u[], v[], S[])
      for (j in 1:2) {{ B[j] ~ spatial.unipred(1, u[j], v[j], S[]) }}
    }}"""
    covariance = correlation(spatial.distance.cdist(points, points)) / 2
    shares = covariance[4:, :4] @ np.linalg.inv(covariance[:4, :4])
    sds = np.sqrt(np.diag(covariance[4:, 4:] - shares @ covariance[:4, 4:]))
    singly = stats.norm.logpdf(Y[4:], 1 + shares @ (seen - 1), sds).sum()
    value = lw.Model(text, data | {"A": Y[4:], "B": Y[4:]}).log_density([])[0]
    assert value == pytest.approx(stats.multivariate_normal(np.ones(6), covariance).logpdf(Y) + singly)


@pytest.mark.parametrize(
    ("law", "message"),
    [
        ("car.normal(adj[], c(1, 2, 1, 1, 1, 1), num[], 1)", "areas 1 and 2 do not give each other the same weight"),
        ("car.l1(adj[1:5], w[], num[], 1)", "sizes of the parameters of car.l1 do not match"),
        ("car.normal(c(1, 1, 3, 2, 5, 4), w[], num[], 1)", "area 1 is given as its own neighbour"),
        ("car.proper(w[], w[], adj[], num[], 1:6, 1, 0)", r"C\[i,j\] M\[j\] must equal"),
        ("dcar_proper(w[], adj = adj[], num = num[], tau = 1, gamma = 0)", "area 6 has no neighbours"),
        ("spatial.pred(w[], w[], w[], w[])", r"w\[\] must be a node that has a distribution"),
    ],
)
def test_faults(law, message):
    with pytest.raises(lw.LacewingError, match=f"(?s){message}"):
        lw.Model(f"model {{ S[1:6] ~ {law} }}", MAP)

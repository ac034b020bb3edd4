import numpy as np
import pytest
from arviz_stats.base import array_stats
from results.synthetic import autoregressive, draws_of, normal

from lacewing.inference.mixing import measure
from lacewing.results.summary import summarise


def assorted(chains, length):
    size = {"chains": chains, "length": length}
    x = normal(**size)
    return np.stack(
        [
            *(autoregressive(rho, seed=seed, **size) for seed, rho in enumerate([-0.9, -0.3, 0, 0.5, 0.9, 0.999])),
            x + np.arange(chains)[:, None],
            x * (1 + np.arange(chains)[:, None]),
            x / normal(seed=1, **size),
            np.round(2 * autoregressive(0.7, **size)),
            x > np.quantile(x, 0.7),
            np.repeat(x, 2, axis=1)[:, :length],
        ],
        axis=2,
    )


@pytest.mark.parametrize(("chains", "length"), [(4, 1000), (3, 333), (2, 101), (4, 26), (2, 11), (3, 6), (2, 4)])
def test_statistics_equal_arviz(chains, length):
    values = assorted(chains, length)
    got = summarise(draws_of({"x": values}), classic=True)
    series = values.transpose(2, 0, 1)
    with np.errstate(all="ignore"):
        expected = {
            "r_hat": array_stats.rhat(series),
            "r_hat_classic": array_stats.rhat(series, method="identity"),
            "ess_bulk": array_stats.ess(series),
            "ess_tail": array_stats.ess(series, method="tail", prob=(0.05, 0.95)),
            "mcse_mean": array_stats.mcse(series),
        }
    for name, want in expected.items():
        np.testing.assert_allclose(got[name], want, rtol=1e-8, err_msg=name)


def test_values_that_differ_only_in_their_last_bits_are_ranked_exactly():
    steps = np.random.default_rng(1).integers(-300, 300, (4, 500, 1)).astype(float)
    near, far = (measure(values, np.ones(1, bool)) for values in (-1.5 + steps * 2.0**-51, steps))
    np.testing.assert_allclose([near.r_hat, near.ess_bulk], [far.r_hat, far.ess_bulk], rtol=1e-12)


def test_one_chain_has_arviz_ess_and_a_split_r_hat():
    steady = normal(chains=1)
    values = np.stack([steady, steady + np.linspace(0, 2, 1000)], axis=2)
    mixing = measure(values, np.ones(2, bool))
    np.testing.assert_allclose(mixing.ess_bulk, array_stats.ess(values.transpose(2, 0, 1)))
    assert mixing.r_hat[0] < 1.01 < 1.1 < mixing.r_hat[1]


def test_ess_of_an_autoregression_has_its_closed_form():
    mixing = measure(autoregressive(0.6, 40), np.ones(40, bool))
    assert mixing.ess_bulk.mean() == pytest.approx(4000 * 0.4 / 1.6, rel=0.05)


def test_tail_ess_is_undefined_where_both_tails_hold_every_draw():
    mixing = measure((normal(1) > -2).astype(float), np.ones(1, bool))
    assert np.isnan(mixing.ess_tail[0])
    assert mixing.ess_bulk[0] > 3000

"""No option is ignored in a Stan program."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from posteriors import assert_mean
from scipy import stats
from stan.running import model

import lacewing as lw

RANDOM_DATA = """
    functions { real far_rng() { return normal_rng(0, 100); } }
    data { real y; } transformed data { real shift = far_rng(); }
    parameters { real a; } model { y ~ normal(a + shift, 1); } generated quantities { real shown = shift; }"""
BRIEF = {"chains": 1, "draws": 50, "warmup": 100}


def shift_of(fit):
    (shift,) = np.unique(fit["shown"])
    return shift


def test_extensions_are_refused():
    with pytest.raises(lw.LacewingError, match="extensions are for BUGS"):
        lw.Model("parameters { real a; } model { a ~ normal(0, 1); }", extensions={"half": lambda x: x / 2})


@pytest.mark.parametrize("method", ["metropolis", "metropolis:3", "slice"])
def test_integers_take_the_sampler_asked_for(method):
    counts = model("""parameters { int<lower=0, upper=1> z; array[2] int<lower=0, upper=30> k; }
        model { z ~ bernoulli(0.3); k ~ binomial(30, 0.2 + 0.1 * z); }""")
    sampler = {"z": "gibbs", "k": method}
    assert [name.lower() for name in counts.plan(sampler).methods("k")] == [method.partition(":")[0]]
    fit = counts.sample(sampler=sampler, seed=1, draws=2000)
    assert set(fit.run.acceptance) == (set() if method == "slice" else {"k"})
    assert_mean(fit["z"], 0.3)
    assert_mean(fit["k[2]"] <= 5, stats.binom.cdf(5, 30, [0.2, 0.3]) @ [0.7, 0.3])


def test_transformed_data_follow_the_seed():
    random = model(RANDOM_DATA, y=0)
    first, other, again = (shift_of(random.sample(seed=seed, **BRIEF)) for seed in (1, 2, 1))
    assert first == again != other
    fits = lw.fit_many(random, [{"y": 0}] * 2, seed=1, **BRIEF)
    assert shift_of(fits[0]) != shift_of(fits[1])
    assert shift_of(fits[0].extend(10)) == shift_of(fits[0]) == shift_of(random.sample(seed=fits[0].run.seed, **BRIEF))


def test_a_run_keeps_its_transformed_data(tmp_path):
    random, path = model(RANDOM_DATA, y=0), tmp_path / "fit.nc"
    fit = random.sample(seed=3, output=path, **BRIEF)
    with ThreadPoolExecutor(1) as workers:
        remote = random.sample(seed=3, executor=workers, **BRIEF)
    later = [remote, pickle.loads(pickle.dumps(fit)).extend(10), lw.resume(path, 10), lw.resume(path, 10, model=random)]
    assert {shift_of(each) for each in later} == {shift_of(fit)}
    assert abs(shift_of(fit)) > 10
    for data in (None, {"y": np.nan}):
        assert abs(lw.load(path).predict(data)["y"].mean()) < 2


def test_a_record_without_a_seed_for_the_data_has_seed_zero():
    fit = model(RANDOM_DATA, y=0).sample(seed=0, **BRIEF)
    saved = {name: value for name, value in vars(fit.run).items() if name != "data_seed"} | {"seed": 5}
    assert shift_of(lw.Fit(fit.draws, type(fit.run)(**saved), None).extend(10)) == shift_of(fit)

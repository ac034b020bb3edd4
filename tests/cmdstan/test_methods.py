"""A built program, against closed forms and against what CmdStan 2.39 wrote for the same arguments."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from lacewing.cli.cmdstan.tools import run_tool
from lacewing.results import stan_csv

MIXED = """
data { int<lower=0> N; array[N] int<lower=0, upper=1> y; }
parameters { real<lower=0, upper=1> theta; matrix[2, 2] m; array[2] tuple(real, vector[2]) t; }
transformed parameters { real odds = theta / (1 - theta); }
model {
  theta ~ beta(2, 2);
  y ~ bernoulli(theta);
  to_vector(m) ~ normal([1, 2, 3, 4]', 1);
  for (i in 1:2) { t[i].1 ~ normal(i, 1); t[i].2 ~ normal(10 * i, 2); }
}
generated quantities { int r = bernoulli_rng(theta); array[2] matrix[1, 2] q = {[[1, 2]], [[3, 4]]}; }
"""
FLIPS = '{"N": 10, "y": [0, 1, 0, 0, 0, 0, 0, 0, 0, 1]}'
POINT = '{"theta": 0.3, "m": [[1, 2], [3, 4]], "t": [{"1": 1, "2": [1, 2]}, {"1": 1, "2": [3, 4]}]}'
PARAMETERS = "theta,m.1.1,m.2.1,m.1.2,m.2.2,t.1:1,t.1:2.1,t.1:2.2,t.2:1,t.2:2.1,t.2:2.2"
GENERATED = "r,q.1.1.1,q.2.1.1,q.1.1.2,q.2.1.2"
SCALE = "parameters { real<lower=0> s; vector[2] x; } model { s ~ gamma(3, 2); x ~ normal([1, -1]', [1, 3]'); }"


def column(contents, name):
    return contents.values[:, contents.headings.index(name)]


def test_columns_and_constants_are_those_of_cmdstan(run):
    mode = run(MIXED, "data file=d.json optimize jacobian=1", d=FLIPS)
    assert ",".join(mode.headings) == f"lp__,converged__,{PARAMETERS},odds,{GENERATED}"
    expected = [-8.3757743, 31, 2 / 7, 1, 2, 3, 4, 1, 10, 10, 2, 20, 20, 0.4]
    np.testing.assert_allclose(mode.values[0, :14], expected, atol=1e-3)
    assert mode.values[0, -4:].tolist() == [1, 3, 2, 4]
    at = run(MIXED, "log_prob constrained_params=p.json data file=d.json", p=POINT)
    assert at.headings[1:] == [f"g_{name}" for name in PARAMETERS.split(",")]
    np.testing.assert_allclose(at.values[0], [-96.132641, -0.2, 0, -1, 1, 0, 0, 2.25, 2, 1, 4.25, 4], atol=1e-6)


def test_lp_is_stans_density_whatever_the_plan(run):
    """The effects are centred by the sampler, and the share is drawn exactly."""
    text = """
    parameters { real<lower=0> tau; vector[3] a; real<lower=0, upper=1> p; }
    model { tau ~ exponential(1); a ~ normal(0, tau); [1, 2, 4]' ~ normal(a, 1); 2 ~ binomial(9, p); }
    """
    draws = run(text, "sample num_samples=50 num_warmup=100 output sig_figs=17")
    tau, a, p = draws.values[:, 7], draws.values[:, 8:11], draws.values[:, 11]
    squares = np.sum((a / tau[:, None]) ** 2 + (a - [1, 2, 4]) ** 2, axis=1)
    np.testing.assert_allclose(
        column(draws, "lp__"), -tau - 2 * np.log(tau) - squares / 2 + np.log(p**3 * (1 - p) ** 8)
    )


def test_counts_thinning_warmup_and_several_chains(run):
    arguments = "id=3 sample num_samples=10 num_warmup=20 thin=3 {} num_chains=2 data file=d.json"
    plain = run(MIXED, arguments.format(""), d=FLIPS)
    whole = run(MIXED, arguments.format("save_warmup=1"))
    np.testing.assert_array_equal(whole.values[7:, 1:6], plain.values[:, 1:6])
    other = stan_csv.read("output_4.csv")
    assert (len(plain.values), len(other.values), other.setting("id")) == (4, 11, "4")
    assert not np.array_equal(column(other, "m.1.1"), column(whole, "m.1.1"))
    assert run.printed.count("[100%]") == 2


@pytest.mark.parametrize("metric", ["diag_e", "dense_e"])
def test_the_metric_can_be_given_back(run, metric):
    first = run(SCALE, f"sample num_samples=2000 algorithm=hmc metric={metric} adapt save_metric=1")
    saved = json.loads(Path("output_metric.json").read_text())
    variances = np.diag(saved["inv_metric"]) if metric == "dense_e" else saved["inv_metric"]
    np.testing.assert_allclose(variances, [0.395, 1, 9], rtol=0.2)
    given = f"algorithm=hmc metric={metric} metric_file=output_metric.json stepsize=0.5 adapt engaged=0"
    second = run(SCALE, f"sample num_samples=2000 num_warmup=0 {given}")
    assert second.setting("Step size") == "0.5"
    assert column(second, "n_leapfrog__").mean() < 10
    for draws in (first, second):
        assert stats.kstest(column(draws, "s")[::4], stats.gamma(3, scale=0.5).cdf).pvalue > 0.001


def test_without_a_sampler_its_columns_are_nan(run):
    draws = run("generated quantities { real z = normal_rng(0, 1); }", "sample num_samples=5")
    np.testing.assert_array_equal(draws.values[:, :7], [[0, np.nan, np.nan, 0, 0, 0, np.nan]] * 5)
    assert len(set(column(draws, "z"))) == 5


def test_fixed_param_holds_partial_inits(run):
    draws = run(SCALE, "init=i.json sample num_samples=3 algorithm=fixed_param", i='{"s": 0.25, "other": 1}')
    assert draws.headings == ["lp__", "accept_stat__", "s", "x.1", "x.2"]
    assert column(draws, "s").tolist() == [0.25] * 3
    assert len(set(column(draws, "x.1"))) == 1
    assert run(SCALE, "init=0 sample num_samples=1 algorithm=fixed_param").values[0, 2:].tolist() == [1, 0, 0]


def test_transformed_data_are_drawn_alike_in_every_chain(run):
    text = """
    transformed data { real d = normal_rng(0, 1); }
    generated quantities { real x = d; real z = normal_rng(0, 1); }
    """
    (x, z), (other_x, other_z) = (run(text, f"id={k} sample num_samples=1").values[0, -2:] for k in (1, 2))
    assert x == other_x
    assert z != other_z


def test_missing_data_and_integer_parameters_are_sampled(run):
    text = """
    data { vector[2] y; } parameters { int<lower=0, upper=1> k; }
    model { y ~ normal(3 * k, 1); } generated quantities { real total = sum(y); }
    """
    draws = run(text, "sample num_samples=200 num_warmup=50 data file=d.json", d='{"y": [2.5, null]}')
    assert draws.headings[7:] == ["k", "y.1", "y.2", "total"]
    assert column(draws, "k").mean() == pytest.approx(0.953, abs=0.05)
    np.testing.assert_allclose(column(draws, "total"), 2.5 + column(draws, "y.2"), atol=1e-6)
    assert "k is an integer parameter" in run(text, "optimize data file=d.json")


@pytest.mark.parametrize("algorithm", ["lbfgs", "bfgs", "newton"])
def test_the_jacobian_moves_the_mode(run, algorithm):
    text = """
    parameters { real<lower=0> s; real u; real v; }
    transformed parameters { real e = exp(u); jacobian += u; real f = lower_bound_jacobian(v, 0); }
    model { [s, e, f] ~ gamma(3, 2); }
    """
    for jacobian, expected in enumerate([1, 1.5]):
        mode = run(text, f"optimize algorithm={algorithm} jacobian={jacobian} save_iterations=1")
        assert [column(mode, name)[-1] for name in "sef"] == pytest.approx([expected] * 3, abs=1e-3)
        assert (np.diff(column(mode, "lp__")) >= 0).all()
        assert "Optimization terminated normally" in run.printed


def test_laplace_and_pathfinder(run):
    draws = run(SCALE, "laplace mode=p.json draws=4000 output diagnostic_file=h.json", p='{"s": 1.5, "x": [1, -1]}')
    np.testing.assert_allclose(json.loads(Path("h.json").read_text())["Hessian"], -np.diag([3, 1, 1 / 9]), atol=1e-5)
    scores = np.column_stack([np.log(draws.values[:, 2] / 1.5) * 3**0.5, (draws.values[:, 3:] - [1, -1]) / [1, 3]])
    np.testing.assert_allclose(np.cov(scores.T), np.eye(3), atol=0.08)
    np.testing.assert_allclose(column(draws, "log_q__"), -np.sum(scores**2, axis=1) / 2, atol=1e-4)
    draws = run(SCALE, "pathfinder num_psis_draws=777")
    assert (draws.headings[:3], len(draws.values)) == (["lp_approx__", "lp__", "path__"], 777)
    assert stats.kstest(column(draws, "s"), stats.gamma(3, scale=0.5).cdf).statistic < 0.07
    assert len(run(SCALE, "pathfinder num_paths=3 num_draws=5 psis_resample=0").values) == 15


def test_generated_quantities_follow_the_columns_by_name(run):
    text = """
    parameters { simplex[2] p; matrix[2, 2] m; } transformed parameters { real corner = m[1, 2]; }
    generated quantities { real<lower=0> g = p[2] * corner; }
    """
    Path("fit.csv").write_text(
        "# a comment\nm.2.2,m.1.2,lp__,m.2.1,m.1.1,p.1,p.2\n4,2,0,3,1,0.25,0.75\n4,-2,0,3,1,0,1\n"
    )
    made = run(text, "generate_quantities fitted_params=fit.csv")
    np.testing.assert_array_equal(made.values, [[1.5], [np.nan]])
    assert re.search(r"^Exception: g is -2, but", run.printed, re.MULTILINE)
    assert "no column for s" in run(
        SCALE + "generated quantities { real z; }", "generate_quantities fitted_params=fit.csv"
    )
    assert "would replace the input" in run(text, "generate_quantities fitted_params=fit.csv output file=fit.csv")


@pytest.mark.parametrize(
    ("arguments", "content", "message"),
    [
        ("sample data file=f.json", '{"N": 1, "y": [2]}', r"y\[1\] is 2, but .* \(in 'm.stan', line 2"),
        ("sample data file=f.json", '{"N": 1}', "The data has no y"),
        ("sample data file=d.json init=f.json", '{"theta": 1.5}', "theta is 1.5, which is not inside its bounds"),
        ("optimize data file=d.json init=f.json", '{"theta": 1}', "theta is 1, which is not inside its bounds"),
        ("sample data file=d.json init=f.json", '{"m": [1, 2]}', r"m is declared with size \[2, 2\]"),
        ("log_prob constrained_params=f.json data file=d.json", '{"theta": 0.5}', r"no value for m\[1,1\]"),
        ("sample data file=d.json init=nowhere.json", "", "no file nowhere.json"),
        ("sample output file=nowhere/o.csv", "", "the folder .*nowhere does not exist"),
        ("method=variational", "", "does not offer method=variational"),
        ("sample algorithm=hmc engine=static", "", "does not offer engine=static"),
        ("sample adapt window=9", "", "does not offer window=9"),
        ("sample output diagnostic_file=x.csv", "", "does not offer diagnostic_file"),
        ("sample opencl device=0", "", "does not offer opencl"),
        ("sample thin=0", "", '"0" is not a valid value for thin'),
        ("sample num_samples=1.5", "", '"1.5" is not a valid value for num_samples'),
        ("sample adapt delta=nan", "", '"nan" is not a valid value for delta'),
        ("sample data file=d.json init=-1", "", '"-1" is not a valid value for init'),
        ("sample data file=d.json thin=2", "", "thin=2 is either mistyped or misplaced"),
        ("data file=d.json", "", "A method must be specified"),
        ("log_prob constrained_params=f.json sample", "", "method is given as both log_prob and sample"),
    ],
)
def test_faults_are_named(run, arguments, content, message):
    assert re.match(f"Exception: .*{message}", run(MIXED, arguments, d=FLIPS, f=content))
    assert "[100%]" not in run.printed
    assert not Path("output.csv").exists()


def test_inits_must_have_their_declared_form(run):
    text = "parameters { simplex[3] p; real<lower=p[1]> x; } model { x ~ std_normal(); }"
    assert "p is not a valid simplex" in run(text, "init=i.json optimize", i='{"p": [0.5, 0.5, 0.5]}')
    held = run(text, "init=i.json sample num_samples=1 algorithm=fixed_param", i='{"x": 0.2}')
    assert column(held, "p.1") < column(held, "x") == 0.2


def test_summary_and_diagnosis(tmp_path, capsys):
    values = np.random.default_rng(1).normal(size=(2, 500, 4))
    values[:, :, 1], values[1, :, 2], values[:, :100] = 0, values[1, :, 2] + 3, 1e6
    paths = [str(tmp_path / f"{k}.csv") for k in range(2)]
    for path, own in zip(paths, values, strict=True):
        header = "# save_warmup = true\n# num_warmup = 200\n# thin = 2 (Default)\nlp__,divergent__,m.2.1,m.1.2"
        np.savetxt(path, own, delimiter=",", header=header, comments="")
    assert run_tool("stansummary", ["--percentiles= 10,50", f"--csv_filename={tmp_path / 's.csv'}", *paths]) == 0
    header, *_, first, last = (tmp_path / "s.csv").read_text().splitlines()
    assert header == "name,Mean,MCSE,StdDev,MAD,10%,50%,ESS_bulk,ESS_tail,ESS_bulk/s,R_hat"
    assert [first[:8], last[:8]] == ['"m[1,2]"', '"m[2,1]"']
    kept, shown = values[:, 100:, 3].ravel(), np.array(first[9:].split(","), float)
    expected = [kept.mean(), kept.std(ddof=1), stats.median_abs_deviation(kept, scale="normal"), np.quantile(kept, 0.1)]
    np.testing.assert_allclose(shown[[0, 2, 3, 4]], expected, rtol=1e-5)
    capsys.readouterr()
    assert run_tool("diagnose", paths) == 0
    printed = capsys.readouterr().out
    assert ("m[2,1]" in printed, "m[1,2]" in printed, "no problems" in printed) == (True, False, False)

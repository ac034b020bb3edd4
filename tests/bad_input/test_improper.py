"""Where there is no posterior, the run ends by itself, with exit 3 and a reason."""

import json
import re

import pytest
from click.testing import CliRunner

from lacewing.cli import app
from lacewing.cli.commands import NOT_CONVERGED

DATA = {"x": [-2, -1, -0.5, 0.5, 1, 2], "y": [0, 0, 0, 1, 1, 1]}
STAN_DATA = "data { vector[6] x; array[6] int y; }"
MODELS = {
    "improper.bug": "model { a ~ dflat()  b ~ dnorm(0, 1)  for (i in 1:6) { x[i] ~ dnorm(b, 1) } }",
    "improper.stan": f"{STAN_DATA} parameters {{ real a; real b; }} model {{ x ~ normal(b, 1); }}",
    "scale.stan": f"{STAN_DATA} parameters {{ real<lower=0> a; }} model {{ x[1] ~ normal(0, a); }}",
    "pair.bug": "model { a ~ dflat()  b ~ dflat()  for (i in 1:6) { x[i] ~ dnorm(a + b, 1) } }",
    "pair.stan": f"{STAN_DATA} parameters {{ real a; real b; }} model {{ x ~ normal(a + b, 1); }}",
    "separated.bug": "model { a ~ dflat()  b ~ dflat()  for (i in 1:6) { y[i] ~ dbern(ilogit(b + a * x[i])) } }",
    "separated.stan": f"{STAN_DATA} parameters {{ real a; real b; }} model {{ y ~ bernoulli_logit(b + a * x); }}",
}


@pytest.mark.parametrize("name", MODELS)
def test_it_ends_with_a_reason(tmp_path, name):
    (tmp_path / name).write_text(MODELS[name])
    (tmp_path / "data.json").write_text(json.dumps(DATA))
    arguments = ["fit", str(tmp_path / name), "--data", str(tmp_path / "data.json"), "--seed", "1"]
    result = CliRunner().invoke(app, [*arguments, "--max-depth", "5"])  # paths never turn, so depth is only time
    assert result.exit_code == NOT_CONVERGED, result.output
    assert re.search(r"(?m)^(The draws of )?[ab] .*the posterior may be improper", result.stdout), result.stdout
    assert "a ridge" in result.stdout or not name.startswith("pair")

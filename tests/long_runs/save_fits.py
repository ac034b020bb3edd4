"""Writes the files in a release's folder, such as saved_by_0_1_0. Run it there, with that release."""

import gzip
import shutil
from pathlib import Path

import lacewing as lw

OPTIONS = {"seed": 1, "chains": 2, "draws": 150, "progress": False}

BUGS = """model {
  p ~ dbeta(1, 1); mu ~ dnorm(0, 1)
  for (i in 1:4) { k[i] ~ dbin(p, 10); y[i] ~ dnorm(mu, 1) }
}"""
STAN = """data { vector[4] y; array[3] int k; }
parameters { real mu; simplex[3] share; }
model { mu ~ normal(0, 1); y ~ normal(mu, 1); k ~ categorical(share); }"""
MODES = "parameters { real x; } model { target += log_sum_exp(normal_lpdf(x | 0, 1) - 30, normal_lpdf(x | 60, 1)); }"
Y = [0.5, 1.5, 2.0, 1.0]
TABLE = {"y": [1.0, 2.1, 1.4, 0.8, 1.9, 3.2, 4.1, 3.5, 2.9, 3.8], "g": list("aaaaabbbbb")}

bugs = lw.Model(BUGS, {"k": [3, 5, 2, 4], "y": Y})
bugs.sample(sampler={"p": "slice"}, **OPTIONS).save("bugs.nc", force=True)
lw.fit(STAN, {"y": Y, "k": [1, 1, 3]}, **OPTIONS).save("stan.nc", force=True)
lw.models.regression("y ~ g", TABLE).sample(**OPTIONS).save("regression.nc", force=True)
lw.fit(MODES, **OPTIONS).save("missed_mode.nc", force=True)
for file in Path().glob("*.nc"):
    Path(f"{file}.gz").write_bytes(gzip.compress(file.read_bytes(), mtime=0))
    file.unlink()


def crash(*arguments, **options):
    raise SystemExit


lw.Fit.save = crash
shutil.rmtree("unfinished.nc.checkpoint", ignore_errors=True)
try:
    bugs.sample(output="unfinished.nc", **OPTIONS | {"draws": 10})
finally:
    Path("unfinished.nc.checkpoint/lock").unlink(missing_ok=True)

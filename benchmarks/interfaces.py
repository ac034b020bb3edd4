"""CPU seconds of each feature through Python, the command line, R and CmdStanPy, on a small and a large table.

python benchmarks/interfaces.py [INTERFACE...] [--rows N...]

The model is a Poisson regression with groups of 100 rows or fewer. Each interface starts with an empty code cache. A
command counts its whole process. A call from Python or R counts what it imports and compiles.
"""

import argparse
import contextlib
import logging
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

from processes import afresh, cpu_seconds

BUGS = """model {
  for (i in 1:N) {
    log(mu[i]) <- a + b * x[i] + u[g[i]]
    y[i] ~ dpois(mu[i])
  }
  for (j in 1:G) { u[j] ~ dnorm(0, 1 / s^2) }
  a ~ dnorm(0, 0.1)
  b ~ dnorm(0, 0.1)
  s ~ dexp(1)
}"""
STAN = """data { int N; int G; array[N] int y; vector[N] x; array[N] int g; }
parameters { real a; real b; real<lower=0> s; vector[G] z; }
model {
  y ~ poisson_log(a + b * x + s * z[g]);
  z ~ std_normal();
  a ~ normal(0, 3);
  b ~ normal(0, 3);
  s ~ exponential(1);
}
generated quantities { real ratio = exp(b); }"""
FORMULA = "y ~ x + (1|g)"
COMMANDS = {
    "check": "check model.bug --data data.json",
    "fit, BUGS": "fit model.bug --data data.json --monitor a,b,s,u --seed 1 --output fit.nc",
    "fit, Stan": "fit model.stan --data data.json --seed 1 --output stan.nc",
    "fit, formula": f"model regression '{FORMULA}' --data table.csv --family poisson --seed 1 --output formula.nc",
    "summary": "summary fit.nc",
    "report": "report fit.nc --output fit.html",
    "more draws": "resume fit.nc --more 1000",
    "predict": "predict formula.nc --data table.csv --output predicted.csv",
    "effects": "effects formula.nc x",
    "compare by LOO": "compare fit.nc formula.nc",
    "mode": "optimize model.stan --data data.json --method map",
    "maximum likelihood": "optimize model.bug --data data.json --method mle",
    "Laplace": "approximate model.stan --data data.json --method laplace",
    "Pathfinder": "approximate model.stan --data data.json --method pathfinder",
}

Times = dict[str, float]


def write_inputs(rows: int) -> None:
    import json

    import numpy as np
    import pandas as pd

    rng, groups = np.random.default_rng(rows), max(10, rows // 100)
    x, g = rng.normal(size=rows).round(3), np.arange(rows) % groups + 1
    table = pd.DataFrame({"y": rng.poisson(np.exp(0.5 + 0.3 * x + rng.normal(0, 0.5, groups)[g - 1])), "x": x, "g": g})
    table.to_csv("table.csv", index=False)
    Path("data.json").write_text(json.dumps({"N": rows, "G": groups, **table.to_dict("list")}))
    Path("model.bug").write_text(BUGS)
    Path("model.stan").write_text(STAN)


class Clock:
    def __init__(self) -> None:
        self.times: Times = {}

    def __call__(self, feature: str, call: Callable, *args, **options):
        began = cpu_seconds()
        result = call(*args, **options)
        self.times[feature] = cpu_seconds() - began
        return result


def python() -> Times:
    import lacewing as lw

    warnings.simplefilter("ignore")
    timed, saved = Clock(), ["a", "b", "s", "u"]
    bugs, stan = lw.Model("model.bug", "data.json"), lw.Model("model.stan", "data.json")
    timed("check", lambda: lw.Model("model.bug", "data.json").check())
    fit = timed("fit, BUGS", bugs.sample, monitor=saved, seed=1)
    timed("fit, Stan", stan.sample, seed=1)
    ready = timed("fit, formula", lambda: lw.models.regression(FORMULA, "table.csv", family="poisson").sample(seed=1))
    timed("summary", fit.summary)
    timed("report", fit.report, "fit.html")
    timed("more draws", fit.extend, more=1000)
    timed("predict", ready.predict, "table.csv")
    timed("effects", ready.effects, "x")
    timed("compare by LOO", lw.compare, {"BUGS": fit, "formula": ready})
    timed("mode", stan.optimize, "map")
    timed("maximum likelihood", bugs.optimize, "mle")
    timed("Laplace", stan.approximate, "laplace")
    timed("Pathfinder", stan.approximate, "pathfinder")
    timed("DIC", fit.dic)
    timed("predictive check", fit.predictive_check)
    timed("plot of replications", lambda: fit.plot.check().savefig("check.png"))
    timed("trace plot", lambda: fit.plot.trace().savefig("trace.png"))
    timed("plot of the answer", lambda: ready.model.plot(ready).savefig("answer.png"))
    timed("R²", fit.r2)
    timed("prior sensitivity", fit.sensitivity)
    timed("10-fold cross-validation", fit.kfold, 10, seed=1)
    timed("prior draws", bugs.sample_prior, 1000, seed=1)
    timed("save and load", lambda: (fit.save("fit.nc"), lw.load("fit.nc")))
    timed("export to ArviZ", fit.to_arviz)
    timed("export to CSV", fit.to_csv, "draws.csv")
    return timed.times


def command_line() -> Times:
    timed = Clock()
    for feature, words in COMMANDS.items():
        done = timed(
            feature, subprocess.run, [sys.executable, "-m", "lacewing", *shlex.split(words)], capture_output=True
        )
        if done.returncode not in (0, 3):  # an approximation may fail its verdict
            raise RuntimeError(done.stderr.decode())
    return timed.times


def r() -> Times:
    script, environment = Path(__file__).with_suffix(".R"), {"LACEWING_PYTHON": sys.executable, **os.environ}
    lines = subprocess.check_output(["Rscript", script], env=environment, text=True).splitlines()
    return {feature: float(seconds) for feature, seconds in (line.split("\t") for line in lines)}


def cmdstanpy() -> Times:
    import cmdstanpy

    logging.getLogger("cmdstanpy").disabled = True
    subprocess.run([sys.executable, "-m", "lacewing", "cmdstan", "stand-in"], check=True, capture_output=True)
    cmdstanpy.set_cmdstan_path(os.path.abspath("stand-in"))
    timed, data = Clock(), "data.json"
    model = timed("check", cmdstanpy.CmdStanModel, stan_file="model.stan")
    fit = timed("fit, Stan", model.sample, data, seed=1, show_progress=False)
    timed("summary", fit.summary)
    timed("diagnose", fit.diagnose)
    timed("generated quantities", model.generate_quantities, data, fit)
    timed("mode", model.optimize, data, seed=1, jacobian=True)
    timed("Laplace", model.laplace_sample, data, seed=1)
    timed("Pathfinder", model.pathfinder, data, seed=1)
    return timed.times


INTERFACES = {"python": python, "command": command_line, "r": r, "cmdstanpy": cmdstanpy}


def main(interfaces: list[str] | None = None, sizes: tuple[int, ...] = (200, 20_000)) -> None:
    columns: dict[str, Times] = {}
    for name in interfaces or INTERFACES:
        if name == "r" and not shutil.which("Rscript"):
            print("R is skipped, as it needs Rscript and the package in r/")
            continue
        for rows in sizes:
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                write_inputs(rows)
                columns[f"{name}, {rows:,}"] = afresh(INTERFACES[name])
    print("| Feature | " + " | ".join(columns) + " |\n|---|" + "--:|" * len(columns))
    for feature in dict.fromkeys(feature for times in columns.values() for feature in times):
        cells = (f"{times[feature]:.1f}" if feature in times else "" for times in columns.values())
        print(f"| {feature} | " + " | ".join(cells) + " |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("interfaces", nargs="*", help=f"of {', '.join(INTERFACES)}")
    parser.add_argument("--rows", nargs="+", type=int, default=[200, 20_000])
    options = parser.parse_args()
    main(options.interfaces, tuple(options.rows))

"""From the call to a converged regression, against brms on CmdStan and Bambi on nutpie, all with default settings.

    python benchmarks/regressions.py [ROWS ...] [CASE ...]

A peer runs only where its variable is set: BRMS_RSCRIPT to an Rscript that has brms and cmdstanr, and BAMBI_PYTHON to a
Python that has bambi and nutpie. Each fit is in a fresh process, on one core, and its CPU seconds count the compiler's.
A peer that is well behind is stopped, and its ratio is then a lower bound. That needs psutil.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from processes import cpu_seconds


class Case(NamedTuple):
    formula: str
    family: str
    in_brms: str
    in_bambi: str | None


TERMS, ZIP = "x + z + arm", "zero_inflated_poisson"
CASES = {
    "gaussian": Case(f"y ~ {TERMS} + (1|site)", "gaussian", "gaussian()", "gaussian"),
    "bernoulli": Case(f"found ~ {TERMS}", "bernoulli", "bernoulli()", "bernoulli"),
    "negative_binomial": Case(f"count ~ {TERMS} + (1|site)", "negative_binomial", "negbinomial()", "negativebinomial"),
    "gamma": Case(f"amount ~ {TERMS}", "gamma", 'Gamma("log")', "gamma"),
    "beta": Case(f"share ~ {TERMS}", "beta", "Beta()", "beta"),
    "ordinal": Case(f"grade ~ {TERMS}", "ordinal", "cumulative()", "cumulative"),
    "categorical": Case(f"choice ~ {TERMS}", "categorical", "categorical()", "categorical"),
    "zero_inflated": Case(f"catch ~ {TERMS}", ZIP, f"{ZIP}()", ZIP),
    "hurdle": Case(f"cost ~ {TERMS}", "hurdle_lognormal", "hurdle_lognormal()", "hurdle_lognormal"),
    "smooth": Case("wavy ~ s(z) + x + arm", "gaussian", "gaussian()", None),
    "cox": Case(f"Surv(days, died) ~ {TERMS}", "cox", "cox()", None),
}  # fmt: skip
PATIENCE = {"brms": (10, 50), "bambi": (3, 25)}  # a peer has so many times lacewing's seconds, and at least so many
BEGUN = "begun"

IN_R = """
suppressMessages(library(brms)); a <- commandArgs(TRUE); table <- read.csv(a[1], stringsAsFactors = TRUE)
formula <- as.formula(sub("Surv(days, died)", "days | cens(1 - died)", a[2], fixed = TRUE))
seconds <- function() sum(proc.time()[-3]); began <- seconds(); cat("begun\\n"); flush(stdout())
fit <- brm(formula, table, eval(str2lang(a[3])), backend = "cmdstanr", seed = 1, cores = 1, refresh = 0, silent = 2)
spent <- seconds() - began
found <- posterior::summarise_draws(posterior::as_draws_array(fit), "rhat", "ess_bulk")
cat("\\n", spent, as.integer(max(found$rhat, na.rm = TRUE) < 1.01 && min(found$ess_bulk, na.rm = TRUE) >= 400), "\\n")
"""


def simulated(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    x, z, arm, site = (
        rng.normal(size=rows),
        rng.uniform(0, 6, rows),
        rng.integers(3, size=rows),
        rng.integers(25, size=rows),
    )
    eta, by_site = 0.5 * x + 0.1 * (z - 3) + 0.4 * (arm == 1), rng.normal(0, 0.5, 25)[site]
    mean, share, is_active = np.exp(1 + eta), 1 / (1 + np.exp(-eta)), rng.random(rows) < 0.7
    lifetime, followed = rng.weibull(1.5, rows) * np.exp(-eta / 1.5), rng.exponential(2, rows)
    return pd.DataFrame({
        "x": x, "z": z, "arm": np.array(list("abc"))[arm], "site": [f"s{k}" for k in site],
        "y": eta + by_site + rng.normal(size=rows), "wavy": eta + np.sin(z) + rng.normal(size=rows),
        "found": 1 * (rng.random(rows) < share), "count": rng.negative_binomial(2, 2 / (2 + mean * np.exp(by_site))),
        "amount": rng.gamma(3, mean / 3), "share": rng.beta(8 * share, 8 - 8 * share).clip(1e-6, 1 - 1e-6),
        "grade": 1 + np.digitize(eta + rng.logistic(size=rows), [-1, 0, 1, 2]),
        "choice": np.array(list("abc"))[(np.outer(eta, [0, 1, -1]) + rng.gumbel(size=(rows, 3))).argmax(axis=1)],
        "catch": is_active * rng.poisson(mean), "cost": is_active * rng.lognormal(eta, 0.7),
        "days": np.minimum(lifetime, followed), "died": 1 * (lifetime < followed),
    })  # fmt: skip


def with_lacewing(table: pd.DataFrame, case: Case) -> list[float]:
    """The fit, whether it converged, and a slope's average and predictions over all rows."""
    from lacewing import models

    print(BEGUN, flush=True)
    make, marks = models.survival if case.family == "cox" else models.regression, [cpu_seconds()]
    fit = make(case.formula, table, family=case.family).sample(seed=1, cores=1)
    marks.append(cpu_seconds())
    for answer in (lambda: fit.effects("x"), lambda: fit.predict(table)):
        answer()
        marks.append(cpu_seconds())
    seconds, *answers = np.diff(marks)
    return [seconds, int(fit.converged), *answers]


def with_bambi(table: pd.DataFrame, case: Case) -> list[float]:
    import arviz
    import bambi
    import nutpie  # noqa: F401, so that its import is not timed

    table["grade"] = pd.Categorical(table["grade"], ordered=True)
    print(BEGUN, flush=True)
    began = cpu_seconds()
    model = bambi.Model(case.formula, table, family=case.in_bambi, link="log" if case.family == "gamma" else None)
    fit = model.fit(inference_method="nutpie", chains=4, cores=1, random_seed=1, progressbar=False)
    spent, found = cpu_seconds() - began, arviz.summary(fit, kind="diagnostics", round_to=4)
    return [spent, int(found["r_hat"].max() < 1.01 and found["ess_bulk"].min() >= 400)]


def is_stopped(run: subprocess.Popen, limit: float) -> bool:
    """Waits for the end, or for so many more CPU seconds. CmdStan leaves its process group, hence the tree."""
    import psutil

    root, first = psutil.Process(run.pid), None
    while run.poll() is None:
        with suppress(psutil.NoSuchProcess):
            tree = [root, *root.children(recursive=True)]
            spent = sum(sum(process.cpu_times()[:4]) for process in tree)
            first = first or spent
            if spent - first > limit:
                for process in reversed(tree):
                    process.kill()
                run.wait()
                return True
        time.sleep(0.25)
    return False


def measured(engine: str, path: Path, name: str, limit: float | None = None) -> list[float] | None:
    """What the engine's function gives, or the limit alone where it ran past that."""
    case, program = CASES[name], {"brms": "BRMS_RSCRIPT", "bambi": "BAMBI_PYTHON"}.get(engine)
    if (program and program not in os.environ) or (engine == "bambi" and not case.in_bambi):
        return None
    if engine == "brms":
        (script := path.with_name("brms.R")).write_text(IN_R)
        command = [os.environ["BRMS_RSCRIPT"], str(script), str(path), case.formula, case.in_brms]
    else:
        command = [os.environ[program] if program else sys.executable, __file__, "--one", engine, str(path), name]
    with tempfile.TemporaryDirectory() as cache:  # the peers keep their caches, and lacewing starts without
        environment = os.environ | {"LACEWING_CACHE_DIR": cache}
        run = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)
        next((line for line in run.stdout if line.strip() == BEGUN), None)  # imports do not count
        if limit and is_stopped(run, limit):
            return [limit]
        printed, _ = run.communicate()
    if run.returncode:
        print(f"{engine} failed on {name}", file=sys.stderr)
        return None
    return list(map(float, printed.splitlines()[-1].split()))


def peer_cells(found: list[float] | None, seconds: float) -> list[str]:
    match found:
        case [limit]:
            return [f"> {limit:.0f}", f"> {limit / seconds:.1f}"]
        case [spent, converged]:
            return [f"{spent:.1f}{'' if converged else '*'}", f"{spent / seconds:.1f}"]
    return ["", ""]


def main(words: tuple[str, ...] = ()) -> None:
    print(
        "| Model | Rows | Fit | `effects` | `predict` | brms | Ratio | Bambi | Ratio |",
        "|---" + "|--:" * 8 + "|",
        sep="\n",
    )
    ratios: dict[str, list[float]] = {"brms": [], "bambi": []}
    with tempfile.TemporaryDirectory() as folder:
        for rows in [int(word) for word in words if word.isdecimal()] or [500, 50_000]:
            simulated(rows).to_csv(path := Path(folder, "table.csv"), index=False)
            for name in [word for word in words if not word.isdecimal()] or CASES:
                seconds, converged, *answers = measured("lacewing", path, name) or [np.nan] * 4
                cells = [f"{seconds:.2f}{'' if converged else '*'}", *(f"{each:.2f}" for each in answers)]
                for peer, own in ratios.items():
                    if found := measured(peer, path, name, max(PATIENCE[peer][0] * seconds, PATIENCE[peer][1])):
                        own.append(found[0] / seconds)
                    cells += peer_cells(found, seconds)
                print(f"| {name} | {rows:,} | {' | '.join(cells)} |", flush=True)
    print("\nCPU seconds. A fit with * did not converge.")
    for peer, own in ratios.items():
        print(f"Against {peer}: " + (f"a geometric mean of {np.exp(np.log(own).mean()):.1f}" if own else "not run"))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        engine, file, name = sys.argv[2:]
        print("\n", *{"lacewing": with_lacewing, "bambi": with_bambi}[engine](pd.read_csv(file), CASES[name]))
    else:
        main(tuple(sys.argv[1:]))

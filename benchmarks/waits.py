"""CPU time and memory of the work around the sampler, in whole processes, beside a release of lacewing.

python benchmarks/waits.py RELEASE/bin/python [JOB...]

The release's environment needs its extra `r`. Each version reads fits that it saved itself, and has a warm cache.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from processes import afresh

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
REGRESSION = """model {
  for (i in 1:length(y)) {
    mu[i] <- a + b * x[i] + c * z[i]
    y[i] ~ dnorm(mu[i], 1 / sigma^2)
  }
  a ~ dnorm(0, 0.01)
  b ~ dnorm(0, 0.01)
  c ~ dnorm(0, 0.01)
  sigma ~ dexp(1)
}"""
READING = "model { m ~ dnorm(0, 1) }"
PLANTS = [
    "fit",
    str(EXAMPLES / "plants.bug"),
    "--data",
    str(EXAMPLES / "plants.csv"),
    "--monitor",
    "a,s",
    "--seed",
    "1",
]


class Job(NamedTuple):
    title: str
    arguments: list[str]  # of Python
    before: list[str] | None = None
    rounds: int = 1
    beside: str = "release"  # or Python's arguments, or nothing where the release cannot do it


def command(*words: str) -> list[str]:
    return ["-m", "lacewing", *words]


def script(text: str) -> list[str]:
    return ["-c", f"import lacewing as lw; {text}"]


def saving(rows: int) -> list[str]:
    return command(
        "fit",
        "rows.bug",
        "--data",
        f"{rows}.csv",
        "--monitor",
        "a,b,c,sigma",
        "--seed",
        "1",
        "--output",
        "OWN.nc",
        "--force",
    )


def wide(cores: int) -> list[str]:
    return script(
        f"lw.fit({str(EXAMPLES / 'plants.bug')!r}, 'plants.csv', monitor='a,s', seed=1, draws=1000, cores={cores})"
    )


SAVING_PLANTS = command(*PLANTS, "--output", "OWN.nc", "--force")
JOBS = {
    "fit": Job("The README's fit", command(*PLANTS), rounds=7),
    "summary": Job("`lacewing summary`", command("summary", "OWN.nc"), SAVING_PLANTS, 5),
    "loo": Job("`loo`, 10,000 rows and 4,000 draws", script("lw.load('OWN.nc').loo()"), saving(10_000)),
    "million": Job("`loo`, a million rows", script("lw.load('OWN.nc').loo()"), saving(10**6), beside=""),
    "predict": Job("`predict`, 10,000 rows", script("lw.load('OWN.nc').predict()"), saving(10_000), 3),
    "monitor": Job(
        "A fit of 10,000 quantities, with its summary",
        script("lw.fit('rows.bug', '10000.csv', monitor='a,b,c,sigma,mu', seed=1).summary()"),
    ),
    "disk": Job(
        "The same for 40,000, with `output`",
        script("lw.fit('rows.bug', '100000.csv', monitor='mu[1:40000]', seed=1, output='wide.nc').summary()"),
        beside="",
    ),
    "csv": Job("Reading a CSV of 500,000 rows", script(f"lw.Model({READING!r}, 'table.csv')"), rounds=3),
    "pandas": Job(
        "The same, beside `pandas.read_csv`",
        script(f"lw.Model({READING!r}, 'table.csv')"),
        rounds=3,
        beside="import pandas; pandas.read_csv('table.csv')",
    ),
    "rds": Job("The same table as RDS", script(f"lw.Model({READING!r}, 'table.rds')")),
    "regression": Job(
        "A regression with 100,000 rows and 50 groups",
        script("print(lw.models.regression('y ~ x + z + (1|g)', '100000.csv').sample(seed=1))"),
        rounds=3,
    ),
    "report": Job("`lacewing report`", command("report", "OWN.nc", "--output", "OWN.html", "--force"), SAVING_PLANTS),
}


def write_inputs(folder: Path, jobs: list[str]) -> None:
    """Run in another process, since a child's peak memory counts that of its parent."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(1)
    (folder / "rows.bug").write_text(REGRESSION)
    pd.DataFrame({"Y": rng.binomial(8, 1 / (1 + np.exp(rng.normal(0, 3, 10_000))))}).to_csv(
        folder / "plants.csv", index=False
    )
    for rows in [10_000, 100_000, *[10**6] * ("million" in jobs)]:
        (x, z, noise), g = np.random.default_rng(rows).normal(size=(3, rows)), np.arange(rows) % 50
        table = pd.DataFrame({"y": 1 + x - z / 2 + np.sin(g) + noise, "x": x, "z": z, "g": g + 1})
        table.to_csv(folder / f"{rows}.csv", index=False, float_format="%.6g")
    if {"csv", "pandas", "rds"} & set(jobs):
        subprocess.run(["Rscript", "-e", TABLE_IN_R], cwd=folder, check=True)


TABLE_IN_R = """set.seed(1); n <- 500000
table <- data.frame(y = rpois(n, 3), x1 = rnorm(n), x2 = round(runif(n), 3), x3 = rnorm(n),
                    g = factor(paste0("site", sample(50, n, TRUE))), id = sample(c("ab", "cd", "ef"), n, TRUE))
write.csv(table, "table.csv", row.names = FALSE); saveRDS(table, "table.rds")"""


class Cost(NamedTuple):
    seconds: float  # of CPU
    megabytes: float
    wall: float


def measure(python: str, arguments: list[str], folder: Path, rounds: int = 1) -> Cost:
    """Medians. The release must not find this version on its path."""
    own = "ours" if python == sys.executable else "release"
    environment = {name: value for name, value in os.environ.items() if own == "ours" or name != "PYTHONPATH"}
    environment["LACEWING_CACHE_DIR"] = str(folder / own)
    words, costs = [python, *(word.replace("OWN", own) for word in arguments)], []
    for _ in range(rounds):
        with tempfile.TemporaryFile() as log:
            began = time.perf_counter()
            process = subprocess.Popen(words, cwd=folder, env=environment, stdout=log, stderr=log)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            costs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, time.perf_counter() - began))
            if process.returncode:
                log.seek(0)
                raise SystemExit(f"{' '.join(words)} failed:\n{log.read().decode()}")
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def run(job: Job, python: str, folder: Path) -> Cost:
    if job.before:
        measure(python, job.before, folder)
    if job.rounds > 1 or (python == sys.executable and job.beside):
        measure(python, job.arguments, folder)  # fills the cache, which hardly matters to a long job
    return measure(python, job.arguments, folder, job.rounds)


def compare(release: str, jobs: list[str], folder: Path) -> None:
    print("| Job | Beside, s | lacewing, s | Ratio | Beside, MB | lacewing, MB |\n|---|--:|--:|--:|--:|--:|")
    for job in (JOBS[name] for name in jobs if name in JOBS):
        ours = run(job, sys.executable, folder)
        if not job.beside:
            print(f"| {job.title} | | {ours.seconds:.0f} | | | {ours.megabytes:,.0f} |", flush=True)
            continue
        is_release = job.beside == "release"
        other = run(job, release, folder) if is_release else measure(release, ["-c", job.beside], folder, job.rounds)
        times = f"{other.seconds:.2f} | {ours.seconds:.2f} | {other.seconds / ours.seconds:.1f}"
        print(f"| {job.title} | {times} | {other.megabytes:,.0f} | {ours.megabytes:,.0f} |", flush=True)
    if "cores" in jobs:
        print("\n| Four chains, in wall time | One core, s | Two cores, s | Ratio |\n|---|--:|--:|--:|")
        for name, python in (("the release", release), ("lacewing", sys.executable)):
            _, one, two = (measure(python, wide(cores), folder).wall for cores in (2, 1, 2))
            print(f"| {name} | {one:.2f} | {two:.2f} | {one / two:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("release", help="the Python of an environment that has the release")
    parser.add_argument("jobs", nargs="*", help=f"of {', '.join(JOBS)} and cores, which needs an idle machine")
    options = parser.parse_args()
    jobs = options.jobs or [*JOBS, "cores"]
    if unknown := set(jobs) - {*JOBS, "cores"}:
        parser.error(f"there is no job called {unknown.pop()}")
    if not shutil.which("Rscript"):
        print("The jobs that read a table are skipped, as R writes it: apt install r-base-core")
        jobs = [name for name in jobs if name not in ("csv", "pandas", "rds")]
    with tempfile.TemporaryDirectory() as folder:
        afresh(write_inputs, Path(folder), jobs)
        compare(os.path.abspath(options.release), jobs, Path(folder))


if __name__ == "__main__":
    main()

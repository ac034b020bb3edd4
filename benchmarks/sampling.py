"""Effective draws per CPU second of the slowest quantity, beside JAGS or stanli.

Each engine runs 4 chains on one core, with more draws until a run lasts a few seconds. Compiling the model and warming
up count; imports do not. JAGS gets starting values, and the better of its runs with and without the glm module.
"""

import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from cases import Case, make_cases
from processes import afresh

SECONDS, MOST_DRAWS = 3.0, 250_000
MOST_ERRORS_APART = 5
CHART = Path(__file__).parents[1] / "docs" / "figures" / "sampling.png"

Result = tuple[float, np.ndarray]  # CPU seconds, and draws by element, chain and draw


def run_lacewing(case: Case, draws: int) -> Result:
    import lacewing as lw

    lw.fit(
        "model { x ~ dnorm(0, 1) \n y ~ dpois(exp(x)) }", {"y": 1}, cores=1
    )  # the sampler is compiled once per install
    began = time.process_time()
    fit = lw.fit(case.model, case.data, monitor=case.judged, draws=draws, cores=1, seed=1)
    seconds = time.process_time() - began
    return seconds, np.concatenate([fit[name].values.reshape(4, draws, -1) for name in case.judged], 2).transpose(
        2, 0, 1
    )


def run_stanli(case: Case, draws: int) -> Result:
    import stanli

    began = time.process_time()
    model = stanli.Model(stan_file=str(case.model), data=case.data, fast_math=True)
    result = model.sample(chains=4, samples=draws, parallel_chains=1, refresh=0)
    seconds = time.process_time() - began
    labels = [label for name in case.judged for label in result if label.partition("[")[0] == name]
    return seconds, np.array([result.draws(label) for label in labels])


def as_r(values: dict) -> str:
    def literal(array: np.ndarray) -> str:
        numbers = f"c({', '.join('NA' if np.isnan(x) else repr(x) for x in array.ravel('F').tolist())})"
        return f"array({numbers}, c{array.shape})" if array.ndim > 1 else numbers

    return "".join(f"{name} <- {literal(np.asarray(value, float))}\n" for name, value in values.items())


def run_jags(use_glm: int, case: Case, draws: int) -> Result:
    with tempfile.TemporaryDirectory() as name:
        data, inits, output = (Path(name, part) for part in ("data.R", "inits.R", "draws-"))
        data.write_text(as_r(case.data))
        inits.write_text(as_r(case.inits))
        given = (
            Path(__file__).with_name("jags.R"),
            case.model,
            data,
            inits,
            ",".join(case.judged),
            draws,
            use_glm,
            output,
        )
        run = subprocess.run(["Rscript", *map(str, given)], capture_output=True, text=True, check=True)
        values = [np.fromfile(f"{output}{judged}").reshape(4, draws, -1) for judged in case.judged]
    return float(run.stdout), np.concatenate(values, 2).transpose(2, 0, 1)


class Summary(NamedTuple):
    least_ess: float
    means: np.ndarray
    errors: np.ndarray  # of Monte Carlo


def summarised(values: np.ndarray) -> Summary:
    sizes = np.array([array_stats.ess(element) for element in values])
    return Summary(sizes.min(), values.mean(axis=(1, 2)), values.std(axis=(1, 2)) / np.sqrt(sizes))


def check_agreement(name: str, ours: Summary, theirs: Summary) -> None:
    if (np.abs(ours.means - theirs.means) > MOST_ERRORS_APART * np.hypot(ours.errors, theirs.errors)).any():
        raise SystemExit(f"{name}: the means differ: {ours.means} and {theirs.means}")


def measure(engine: Callable[[Case, int], Result], case: Case) -> tuple[float, Summary]:
    """The rate comes first."""
    draws = 1000
    while (result := engine(case, draws))[0] < SECONDS and draws < MOST_DRAWS:
        draws = min(MOST_DRAWS, int(draws * max(2, 1.3 * SECONDS / result[0])))
    seconds, summary = result[0], summarised(result[1])
    return summary.least_ess / seconds, summary


def draw_chart(rows: list[tuple[str, str, float]]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes, rows = figure.subplots(), sorted(rows, key=lambda row: (row[1] == "JAGS", row[2]))
    for peer, colour in (("JAGS", "#1b6ca8"), ("stanli", "#c1571a")):
        places, ratios = zip(*((k, row[2]) for k, row in enumerate(rows) if row[1] == peer), strict=True)
        bars = axes.barh(places, np.array(ratios) - 1, left=1, color=colour, label=f"against {peer}")
        axes.bar_label(bars, [f"{ratio:.{int(ratio < 10)}f}×" for ratio in ratios], padding=3)
    axes.set_yticks(range(len(rows)), [row[0] for row in rows])
    axes.set(xscale="log", xlabel="lacewing's effective draws per CPU second, as a multiple of the peer's")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(x=0.12)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    CHART.parent.mkdir(exist_ok=True)
    figure.savefig(CHART, dpi=100)


def main() -> None:
    print("| Model | Peer | Peer's ESS/s | lacewing's ESS/s | Ratio |\n|---|---|--:|--:|--:|")
    rows = []
    for case in make_cases():
        peer = "stanli" if case.model.suffix == ".stan" else "JAGS"
        engines = [run_stanli] if peer == "stanli" else [partial(run_jags, 0), partial(run_jags, 1)]
        theirs, their_summary = max((measure(engine, case) for engine in engines), key=lambda m: m[0])
        ours, summary = measure(partial(afresh, run_lacewing), case)
        check_agreement(case.model.name, summary, their_summary)
        rows.append((case.title, peer, ours / theirs))
        print(f"| {case.title} | {peer} | {theirs:,.0f} | {ours:,.0f} | {ours / theirs:.1f} |", flush=True)
    draw_chart(rows)

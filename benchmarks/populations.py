"""Population models: the CPU seconds to a converged fit as they grow, and effective draws per second beside JAGS.

Compiling and warming up count; imports do not. The data are simulated, and JAGS starts from the true counts.
"""

import time
from functools import partial
from pathlib import Path

import numpy as np
from arviz_stats.base import array_stats
from cases import Case
from processes import afresh
from sampling import measure, run_jags

MODELS = Path(__file__).with_name("models")


def two_stages(years: int = 20, size: int = 60) -> Case:
    rng = np.random.default_rng(4)
    young, adults = [rng.poisson(0.4 * size)], [rng.poisson(0.6 * size)]
    for _ in range(years - 1):
        total = young[-1] + adults[-1]
        young.append(rng.poisson(0.4 * total * (size / total) ** 0.05))  # the pull keeps a long series in range
        adults.append(rng.binomial(total, 0.6))
    data = {"years": years, "size": size, "count": rng.poisson(np.add(young, adults)), "returned": 60, "fledged": 40}
    return _case("two_stages", data, {"young": young, "adults": adults}, "phi", "rho")


def epidemic(size: int = 5000) -> Case:
    rng, susceptible, ill, flows = np.random.default_rng(1), size - size // 250, size // 250, []
    for _ in range(45):
        flows.append((rng.binomial(susceptible, 1 - np.exp(-0.5 * ill / size)), rng.binomial(ill, 0.25)))
        susceptible, ill = susceptible - flows[-1][0], ill + flows[-1][0] - flows[-1][1]
    infected, removed = np.transpose(flows)
    data = {"size": size, "seeds": size // 250, "days": len(flows), "reported": rng.binomial(infected, 0.4)}
    return _case("epidemic", data, {"infected": infected, "removed": removed}, "rate", "report")


def open_population(sites: int = 40, years: int = 5) -> Case:
    rng, (counts, survivors, recruits) = np.random.default_rng(1), np.full((3, sites, years), np.nan)
    total = counts[:, 0] = rng.poisson(4, sites)
    totals = [total]
    for t in range(1, years):
        survivors[:, t], recruits[:, t] = rng.binomial(totals[-1], 0.7), rng.poisson(1.2, sites)
        totals.append((survivors + recruits)[:, t].astype(int))
    data = {
        "sites": sites,
        "years": years,
        "count": rng.binomial(np.transpose(totals)[..., None], 0.5, (sites, years, 2)),
    }
    return _case("open_population", data, {"N": counts, "S": survivors, "R": recruits}, "lambda", "phi", "gamma", "p")


def closed_population(individuals: int = 150) -> Case:
    """Animals differ in how often they are caught, and the data are padded to twice their number."""
    rng = np.random.default_rng(1)
    caught = np.pad(rng.binomial(10, 1 / (1 + np.exp(rng.normal(1, 0.7, individuals)))), (0, individuals))
    return _case("closed_population", {"caught": caught}, {"exists": np.ones(len(caught))}, "share", "mu", "sigma")


def _case(name: str, data: dict, inits: dict, *judged: str) -> Case:
    return Case(title=name.replace("_", " "), model=MODELS / f"{name}.bug", data=data, judged=list(judged), inits=inits)


GROWTH = {
    two_stages: {"years": 200, "size": 600},
    epidemic: {"size": 50_000},
    open_population: {"sites": 400, "years": 50},
    closed_population: {"individuals": 1500},
}


def converge(case: Case) -> tuple[float, float]:
    """The CPU seconds of a fit with default settings, and its least effective sample size."""
    import lacewing as lw

    lw.fit("model { x ~ dnorm(0, 1) \n y ~ dpois(exp(x)) }", {"y": 1}, cores=1)  # compiles the sampler
    began = time.process_time()
    fit = lw.fit(case.model, case.data, monitor=case.judged, cores=1, seed=1, progress=False)
    seconds = time.process_time() - began
    if not fit.converged:
        raise SystemExit(f"{case.title} did not converge")
    return seconds, min(array_stats.ess(fit[name].values) for name in case.judged)


def main() -> None:
    print("| Model | Seconds | ESS/s | JAGS's ESS/s | Ratio | Time at ten times the |\n|---|--:|--:|--:|--:|---|")
    for make, grown in GROWTH.items():
        case = make()
        (seconds, size), theirs = afresh(converge, case), measure(partial(run_jags, 0), case)[0]
        growth = ", ".join(
            f"{name}: {afresh(converge, make(**{name: n}))[0] / seconds:.1f}×" for name, n in grown.items()
        )
        ours = size / seconds
        print(
            f"| {case.title} | {seconds:.1f} | {ours:,.0f} | {theirs:,.1f} | {ours / theirs:.0f} | {growth} |",
            flush=True,
        )

"""The likelihood of lifetimes, written by their hazards, as late entry and a flexible baseline need it."""

from itertools import pairwise

import numpy as np

from lacewing.common.arrays import Floats, Ints, Mask
from lacewing.models.coefficients import BREADTH
from lacewing.models.hazards import interval_of
from lacewing.models.lifetimes import Lifetimes
from lacewing.models.priors import normal
from lacewing.models.script import Script, comment, loop

MOST_INTERVALS = 100
# The log hazard at the end of row i, and the cumulative hazard at a time.
_HAZARDS = {
    "exponential": ("-eta[i]", "{} * exp(-eta[i])"),
    "weibull": ("(log(end[i]) - eta[i]) / sigma - log(sigma * end[i])", "exp((log({}) - eta[i]) / sigma)"),
    "lognormal": (
        "logdensity.lnorm(end[i], eta[i], 1 / sigma^2) - log(phi((eta[i] - log(end[i])) / sigma))",
        "(-log(phi((eta[i] - log({})) / sigma)))",
    ),
}


def give_events(script: Script, lifetimes: Lifetimes) -> None:
    script.give("y", lifetimes.lower, lifetimes.name)
    script.give("event", lifetimes.is_seen, "1 if the lifetime ended then, and 0 if it was censored")
    if missing := int(lifetimes.is_unknown.sum()):
        script.notices.append(f"{lifetimes.name} is missing or 0 in {missing:,} rows, which add nothing to the fit.")


def write_by_hazard(script: Script, log_hazard: str, cumulative: str, eta: str) -> None:
    definitions = f"at.end[i] <- {log_hazard}", f"met[i] <- {cumulative}", f"eta[i] <- {eta}"
    script.write(
        comment("A row's log likelihood is the log hazard at any event, less the hazard met while at risk"),
        loop("i in 1:N", "y[i] ~ dloglik(event[i] * at.end[i] - met[i])", *definitions),
        first=True,
    )


def write_late_entry(script: Script, lifetimes: Lifetimes, family: str, eta: str) -> None:
    ends = np.where(lifetimes.is_unknown, 1, lifetimes.lower)
    script.give("end", ends, "when a row's time at risk ends")
    script.give("late", (lifetimes.entry > 0) | lifetimes.is_unknown, "1 where it starts after time 0")
    script.give("start", np.where(lifetimes.entry > 0, lifetimes.entry, ends), "when it then starts")
    log_hazard, at = _HAZARDS[family]
    write_by_hazard(script, log_hazard, f"{at.format('end[i]')} - late[i] * {at.format('start[i]')}", eta)


def leave_out(data: dict[str, Floats], rows: Ints) -> None:
    """Put these rows at risk for no time."""
    for name, value in {"event": 0, "late": 1, "start.k": 1, "end.k": 1, "start.in": 0, "end.in": 0}.items():
        if name in data:
            data[name][rows] = value
    if "start" in data:
        data["start"][rows] = data["end"][rows]


def write_baseline(script: Script, lifetimes: Lifetimes, offset: Floats | None) -> tuple[Floats, str, str]:
    """Gives the edges of the intervals, and BUGS for the log baseline hazard of row i and for its integral.

    The intervals grow in number with the events, so that the coefficients tend to Cox's. Those at either end hold half
    as many as others, since the hazard and the rows at risk change most there.
    """
    known, events = ~lifetimes.is_unknown, lifetimes.lower[lifetimes.is_seen]
    first, last = lifetimes.entry[known].min(), lifetimes.lower.max()
    count = min(MOST_INTERVALS, int(np.ceil(np.sqrt(2 * len(events)))))
    even = np.arange(1, count) / count
    inner = np.quantile(events, (even + np.sin(np.pi / 2 * even) ** 2) / 2, method="inverted_cdf")
    edges = np.unique([first, *inner[inner < events.max()], last])
    start, stop = np.where(known, lifetimes.entry, first), np.maximum(lifetimes.lower, first)

    exposure = np.ones(len(stop)) if offset is None else np.exp(offset)
    at_risk = np.diff([exposure @ (np.minimum(stop, edge) - np.minimum(start, edge)) for edge in edges])
    crude = np.log(np.bincount(interval_of(edges, events), minlength=len(at_risk)) / at_risk)
    # Very wide, since the pulls of so many priors add up, and would weaken a strong effect.
    default = normal(crude.mean(), 4 * BREADTH * max(1.0, crude.std()))
    script.give("width", np.diff(edges), "of the intervals in which the baseline hazard is constant")
    script.give("K", len(at_risk))
    script.write(
        comment("The baseline hazard, at average covariates, and its integral before each interval"),
        loop(
            "k in 1:K",
            script.priors.state("log.hazard[k]", default, meaning="in each interval", names=["log.hazard"]),
            "hazard[k] <- exp(log.hazard[k])",
            "before[k + 1] <- before[k] + hazard[k] * width[k]",
        ),
        "before[1] <- 0",
    )
    script.record("log.hazard", [f"{low:.6g}-{high:.6g}" for low, high in pairwise(edges)])

    def integral(name: str, times: Floats, earlier: Floats | float = 0.0) -> str:
        k = interval_of(edges, times)
        script.give(f"{name}.k", k + 1, f"the interval in which a row's time at risk {name}s")
        script.give(f"{name}.in", times - earlier - edges[k], "how far into it")
        return f"before[{name}.k[i]] + hazard[{name}.k[i]] * {name}.in[i]"

    total = integral("end", stop, _for_ties(start, stop, lifetimes.is_seen))
    return edges, "log.hazard[end.k[i]]", f"{total} - ({integral('start', start)})" if (start > first).any() else total


def _for_ties(start: Floats, stop: Floats, is_event: Mask) -> Floats:
    """How much earlier each row's time at risk ends.

    As in Efron's method, events that are tied came one by one since the last time that was recorded.
    """
    times = np.unique([start, stop])
    positions = np.searchsorted(times, stop)
    tied = np.maximum(np.bincount(positions, is_event)[positions], 1)
    return is_event * np.diff(times, prepend=times[0])[positions] * (tied - 1) / (2 * tied)

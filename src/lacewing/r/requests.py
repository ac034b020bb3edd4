"""The functions that R calls. An empty R list arrives as a list, and a vector of one as a single value."""

import inspect
import sys
import time
from typing import Any

import numpy as np

from lacewing.api.model import Fit, Model
from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.common.options import whole
from lacewing.inference.draws import Draws
from lacewing.r import layouts
from lacewing.results.summary import summarise
from lacewing.target.quantities import Quantity

PATIENCE = 4  # times the iterations that a script asks for, after which a run that has not converged is stopped
LEAST_ALLOWED = 8000  # draws of all chains together, however few a script asks for

Reply = dict[str, Any]


def read(model: str, data: Any, language: str | None) -> Reply:
    checked = Model(model, data, language=language)
    quantities = checked.program.quantities
    return {
        "pointer": checked,
        "text": checked.source,
        "names": [quantity.name for quantity in quantities],
        "unknowns": [quantity.name for quantity in quantities if quantity.unknown.any()],
    }


def samplers(model: Model) -> Reply:
    entries = model.plan().assignments
    return {"methods": [entry.method for entry in entries], "names": [entry.name for entry in entries]}


def fit(model: str, data: Any, options: dict[str, Any]) -> Reply:
    """With lacewing's own defaults and labels."""
    reading = {name: options.pop(name) for name in options.keys() & inspect.signature(Model).parameters}
    found = Model(model, data, **reading).sample(**options)
    return _verdict(found) | {
        "draws": found.draws.values.swapaxes(0, 1),
        "labels": found.table.labels,
        "text": found.to_text(notices=False),
        "plan": found.run.plan,
        "seed": float(found.run.seed),
        "interrupted": found.run.interrupted,
    }


def summary(draws: Floats) -> Reply:
    """Of the array that `fit` gave, which may have been saved and read again since."""
    width = draws.shape[2]
    whole_row = Quantity("", (width,), np.arange(width), np.zeros(width, bool), np.zeros(width, bool))
    return summarise(Draws([whole_row], draws.swapaxes(0, 1)))


def sample(monitor: list[str], lengths: list[Any], summarised: bool, **script: Any) -> Reply:
    """For a JAGS script: a view of one run for each of the `lengths`, with exactly so many draws a chain."""
    began, counts = time.monotonic(), [_kept(**length) for length in lengths]
    found = _run(monitor, max(counts), **script)
    views = {count: layouts.view(found.table, count, summarised) for count in counts}
    reply = _verdict(found) | layouts.positions(found.table, monitor)
    order = [list(views).index(count) + 1 for count in counts]
    return reply | {"views": list(views.values()), "view_of": order, "minutes": (time.monotonic() - began) / 60}


def penalised_deviance(length: Any, kind: str, **script: Any) -> Reply:
    from lacewing.r.penalties import Replication

    replication = Replication(script["model"].program)
    found = _run(replication.unknowns or ["deviance"], _kept(**length), **script)
    return _verdict(found) | replication.penalties(found.table, kind, found.run.seed)


def _kept(iterations: Any, burnin: Any, thin: Any) -> int:
    """Scripts compute these, so they need not be whole."""
    for name, value in {"n.iter": iterations, "n.burnin": burnin, "the thinning": thin}.items():
        if not isinstance(value, int | float) or not (name != "n.burnin") <= value < 2**53:
            raise LacewingError(f"{name} must be a single number, {int(name != 'n.burnin')} or more, not {value!r}")
    if (count := (int(iterations) - int(burnin)) // int(thin)) < 1:
        cause = f"{iterations:,.0f} iterations, with a burn-in of {burnin:,.0f} and thinned by {thin:,.0f}, keep none"
        raise LacewingError(cause, mend="n.iter includes the burn-in.")
    return whole("the number of draws to keep", count, 1, 10**9)


def _run(
    monitor: list[str], kept: int, model: Model, iterations: float, entropy: Floats, options: dict[str, Any]
) -> Fit:
    """It goes on until converged, as any run does, unless that takes far more `iterations` than JAGS would make."""
    seed = int(np.random.SeedSequence(entropy.view(np.uint32).tolist()).generate_state(1)[0] >> 1)
    most = min(max(PATIENCE * int(iterations), kept, LEAST_ALLOWED // int(options["chains"])), 10**9)
    usual: dict[str, Any] = {"monitor": monitor, "seed": seed, "min_draws": kept, "max_draws": most}
    found = model.sample(**usual | options)
    if found.run.interrupted:
        raise KeyboardInterrupt
    if not found.draws.length:
        raise LacewingError("max_time ran out before the first draws")
    if found.draws.length >= most and not found.converged:
        print(f"Notice: A run may take {PATIENCE} times n.iter, so raise that to let it go on.", file=sys.stderr)
    return found


def _verdict(found: Fit) -> Reply:
    reasons = [found.table.with_level_names(reason) for reason in found.verdict.reasons]
    return {"converged": found.converged, "reasons": reasons, "diagnosis": [str(each) for each in found.diagnosis]}

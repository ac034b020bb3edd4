"""Draws as JAGS's clients lay them out: by variable in the order asked for, and within a variable by columns.

R gets the draws once, and for each array of its objects a *map*: an array of column numbers from 1, with NaN for gaps.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lacewing.common.arrays import Floats, Ints
from lacewing.inference.convergence import flags
from lacewing.inference.draws import Draws
from lacewing.inference.mixing import measure
from lacewing.results.summary import summarise
from lacewing.results.table import NotRecorded, Pick, Table, indices
from lacewing.target.quantities import DEVIANCE


def view(table: Table, count: int, summarised: bool) -> dict[str, Any]:
    """So many draws of each chain, evenly spaced, as (draw, chain, column)."""
    length, order = table.draws.length, _order(table)
    count = min(count, length)  # `max_time` may have cut the run short
    rows = slice(None) if count == length else np.arange(1, count + 1) * length // count - 1
    kept = Draws(table.draws.quantities, table.draws.values[:, rows])
    found: dict[str, Any] = {"draws": kept.values[:, :, order].swapaxes(0, 1)}
    if summarised:
        statistics = _statistics(kept)
        if count < length:  # a few draws would only blur whether the chains agree
            statistics["Rhat"] = measure(table.draws.values, flags(table.draws, "unknown")).r_hat
        found["summary"] = {name: column[order] for name, column in statistics.items()}
        if DEVIANCE.name in table.variables:
            deviance = kept.values[:, :, table.variables[DEVIANCE.name].columns[0]]
            penalty = deviance.var(axis=1, ddof=1).mean() / 2 if count > 1 else np.nan
            found |= {"pD": float(penalty), "DIC": float(deviance.mean() + penalty)}
    return found


def positions(table: Table, monitor: Sequence[str]) -> dict[str, Any]:
    """The labels of a view's columns, the order that sorts them by name, and the maps of each client."""
    order = _order(table)
    numbers = np.argsort(order) + 1
    labels = [
        label
        for quantity in table.draws.quantities
        for label in ([quantity.name] if np.prod(quantity.shape) == 1 else quantity.labels())
    ]
    by_name = dict(sorted(table.variables.items()))
    return {
        "labels": [labels[column] for column in order],
        "unknown": flags(table.draws, "unknown")[order],
        "sorted": np.concatenate([np.sort(numbers[pick.columns]) for pick in by_name.values()]),
        "padded": {name: _padded(pick, numbers) for name, pick in table.variables.items()},
        "compact": {name: _compact(pick, numbers) for name, pick in by_name.items()},
        "blocks": {key: block for key in sorted(monitor) if (block := _block(table, key, numbers)) is not None},
    }


def _order(table: Table) -> Ints:
    picks = table.variables.values()
    return np.concatenate(
        [p.columns[np.lexsort(indices(p.quantity))] if p.quantity.shape else p.columns for p in picks]
    )


def _map(pick: Pick, numbers: Ints, places: Sequence[Ints], shape: Sequence[int]) -> Floats:
    array = np.full(tuple(shape) or 1, np.nan)
    array[tuple(places) or ...] = numbers[pick.columns]
    return array


def _padded(pick: Pick, numbers: Ints) -> Floats:
    """As in jagsUI, an element keeps its indices, unless it is alone."""
    places = indices(pick.quantity) if len(pick.columns) > 1 else ()
    return _map(pick, numbers, places, [index.max() + 1 for index in places])


def _compact(pick: Pick, numbers: Ints) -> Floats:
    """As in R2jags, the rows and columns that hold nothing are left out."""
    places = [np.unique(index, return_inverse=True)[1] for index in indices(pick.quantity)]
    return _map(pick, numbers, places, [index.max() + 1 for index in places])


def _block(table: Table, key: str, numbers: Ints) -> Floats | None:
    """As in rjags, a name has its whole shape, and a part such as B[1,2:3] has its own."""
    try:
        pick = table.pick(key)
    except NotRecorded:
        return None
    if key.strip() in table.variables:
        return _map(pick, numbers, indices(pick.quantity), pick.quantity.shape)
    places = [index - index.min() for index in indices(pick.quantity) if np.ptp(index)]
    return _map(pick, numbers, places, [index.max() + 1 for index in places])


@np.errstate(all="ignore")
def _statistics(draws: Draws) -> dict[str, Floats]:
    """Under the names of jagsUI's columns. A constant has one effective draw there."""
    own, pooled = summarise(draws), draws.values.reshape(-1, draws.values.shape[2])
    lower, upper = np.quantile(pooled, [0.25, 0.75], axis=0)
    return {
        "mean": own["mean"], "sd": own["sd"],
        "2.5%": own["q2.5"], "25%": lower, "50%": own["q50"], "75%": upper, "97.5%": own["q97.5"],
        "Rhat": own["r_hat"],
        "n.eff": np.where(own["sd"] == 0, 1, np.minimum(np.round(own["ess_bulk"]), len(pooled))),
        "overlap0": np.where(np.isnan(own["mean"]), np.nan, (own["q2.5"] <= 0) == (own["q97.5"] > 0)),
        "f": np.where(own["mean"] >= 0, (pooled >= 0).mean(axis=0), (pooled < 0).mean(axis=0)) + 0 * own["mean"],
    }  # fmt: skip

"""Simulation-based calibration: where the truth ranks among the draws, over data sets from the prior."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from lacewing.analysis import points
from lacewing.analysis.simulation import Simulation, unknown_names
from lacewing.analysis.uniformity import FEWEST_SIMULATIONS, RANKED_DRAWS, Calibration
from lacewing.api.executors.choosing import chosen_executor
from lacewing.api.many_fits import fit_one, options_for_each, run_all
from lacewing.api.model import Fit, Model
from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.common.options import Chosen, generator, names_among, whole

LOG_LIKELIHOOD = "log likelihood"
MOST_SIMULATIONS = 10**6


def calibrate(
    model: Model,
    simulations: int | Iterable[Simulation] = 200,
    *,
    names: Chosen = None,
    outcomes: Chosen = None,
    alpha: float = 0.01,
    seed: int | None = None,
    progress: bool | None = None,
    executor: Any = None,
    scheduler: str | None = None,
    **options: Any,
) -> Calibration:
    """Fit data sets from the model's prior, and test whether the true values rank uniformly among the draws.

    `simulations` is their number, or the data sets themselves. `names` are the unknowns to rank, and `outcomes` the
    data of a BUGS model that was given none. A right sampler fails with probability at most `alpha`. `options` are
    those of `Model.sample`. With `executor` or `scheduler` the fits run on its workers.
    """
    executor = chosen_executor(executor, scheduler)
    if not hasattr(model, "simulate_many"):
        raise LacewingError(f"calibrate takes a Model, not a {type(model).__name__}", mend="Use lw.Model(model, data).")
    if not 0 < alpha < 1:
        raise LacewingError(f"alpha must be between 0 and 1, not {alpha!r}")
    rng = generator(seed)
    chosen = names_among(names, unknown_names(model.program), "an unknown of the model")
    if not isinstance(simulations, Iterable):
        count = whole("simulations", simulations, FEWEST_SIMULATIONS, MOST_SIMULATIONS)
        simulations = model.simulate_many(count, names=outcomes, seed=int(rng.integers(2**63)))
    runs = list(simulations)
    whole("the number of simulations", len(runs), FEWEST_SIMULATIONS, MOST_SIMULATIONS)
    options = options_for_each({"monitor": chosen} | options, executor)

    seeds, bare = rng.integers(2**63, size=len(runs)).tolist(), model._deferred(None)
    tasks = {k: partial(_compare, bare, run, seeds[k], chosen, options) for k, run in enumerate(runs)}
    outcomes_by_run = dict(run_all(tasks, executor, "calibrating", progress))
    ranks, failures, unconverged = list[dict[str, int]](), list[LacewingError](), 0
    for outcome in (outcomes_by_run[k] for k in tasks):
        if isinstance(outcome, LacewingError):
            failures.append(outcome)
            continue
        converged, compared = outcome
        unconverged += not converged
        ranks.append({label: _rank(values, rng) for label, values in compared})
    if not ranks:
        raise failures[0]
    # Whether a quantity can be ranked may depend on the data, and such a selection need not be uniform.
    labels = [label for label, count in Counter(k for own in ranks for k in own).items() if count == len(ranks)]
    if not labels:
        raise LacewingError("no unknown has both a true value and draws, so there is nothing to rank")
    table = np.array([[own[label] for label in labels] for own in ranks])
    return Calibration.of(labels, table, rng, alpha, unconverged, failures)


def _compare(
    model: Model, run: Simulation, seed: int, chosen: list[str] | None, options: dict[str, Any]
) -> tuple[bool, list[tuple[str, Floats]]]:
    """Whether the fit converged, and the little of it that is ranked."""
    fit = fit_one(model.with_data(run.data), seed, options)
    return fit.converged, list(_truth_and_draws(fit, run, chosen))


def _truth_and_draws(fit: Fit, run: Simulation, chosen: list[str] | None) -> Iterator[tuple[str, Floats]]:
    """For each quantity, its true value and then its nearly independent draws."""
    table, total = fit.table, points.draw_count(fit.table)
    if total < RANKED_DRAWS:
        raise LacewingError(f"calibration needs at least {RANKED_DRAWS} draws over all chains, not {total}")
    rows = points.spaced(total, RANKED_DRAWS)
    for name, pick in table.variables.items():
        if name in run.values and (chosen is None or name in chosen):
            quantity = pick.quantity
            truth = np.reshape(run.values[name], (1, -1))
            values = np.vstack([truth, points.whole_array(table, name, rows).reshape(len(rows), -1)])
            for label, element, is_unknown in zip(quantity.labels(), quantity.elements, quantity.unknown, strict=True):
                if is_unknown and not np.isnan(truth[0, element]):
                    yield label, values[:, element]
    if (log_likelihood := _log_likelihood(fit, run, rows)) is not None:
        yield LOG_LIKELIHOOD, log_likelihood


def _log_likelihood(fit: Fit, run: Simulation, rows: points.Ints) -> Floats | None:
    """Draws that ignore the data, or lose the dependence between unknowns, still rank each unknown uniformly."""
    joint = fit.model.program.joint
    try:
        unknowns, terms = joint.unknowns, joint.terms
    except LacewingError:  # a Stan program need not show its likelihood
        return None
    elements = unknowns.elements
    if not run.values.keys() >= set(elements.variables) or (points.columns_of(fit.table, elements) < 0).any():
        return None
    truth = np.zeros(len(elements))
    for name in elements.variables:
        own = elements.names == name
        truth[own] = np.ravel(run.values[name])[elements.positions[own]]
    values = terms.evaluate(np.vstack([truth, points.points_of(fit.table, unknowns, rows)]))[:, terms.is_likelihood]
    return values.sum(axis=1) if values.size and not np.isnan(values).any() else None


def _rank(values: Floats, rng: np.random.Generator) -> int:
    """Of the first value among the rest. Ties are broken at random, which keeps discrete unknowns uniform."""
    truth, draws = values[0], values[1:]
    return int((draws < truth).sum() + rng.integers((draws == truth).sum() + 1))

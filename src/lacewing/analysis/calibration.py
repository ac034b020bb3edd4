"""Simulation-based calibration: where the truth ranks among the draws, over data sets from the prior."""

import io
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import redirect_stderr
from typing import TYPE_CHECKING, Any

import numpy as np

from lacewing.analysis import points
from lacewing.analysis.options import Chosen, generator, names_among, whole
from lacewing.analysis.simulation import Simulation, unknown_names
from lacewing.analysis.uniformity import FEWEST_SIMULATIONS, RANKED_DRAWS, Calibration
from lacewing.errors import LacewingError
from lacewing.model.joint import Floats

if TYPE_CHECKING:
    from lacewing.api import Model
    from lacewing.results import Fit

LOG_LIKELIHOOD = "log likelihood"
MOST_SIMULATIONS = 10**6


def calibrate(
    model: "Model",
    simulations: int | Iterable[Simulation] = 200,
    *,
    names: Chosen = None,
    outcomes: Chosen = None,
    alpha: float = 0.01,
    seed: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Calibration:
    """Fit data sets from the model's prior, and test whether the true values rank uniformly among the draws.

    `simulations` is their number, or the data sets themselves. `names` are the unknowns to rank, and `outcomes` the
    data of a BUGS model that was given none. A right sampler fails with probability at most `alpha`. `options` are
    those of `Model.sample`.
    """
    from rich.console import Console
    from rich.progress import track

    if not hasattr(model, "simulate_many"):
        raise LacewingError(f"calibrate takes a Model, not a {type(model).__name__}", mend="Use lw.Model(model, data).")
    if not 0 < alpha < 1:
        raise LacewingError(f"alpha must be between 0 and 1, not {alpha!r}")
    rng = generator(seed)
    chosen = names_among(names, unknown_names(model), "an unknown of the model")
    if not isinstance(simulations, Iterable):
        count = whole("simulations", simulations, FEWEST_SIMULATIONS, MOST_SIMULATIONS)
        simulations = model.simulate_many(count, names=outcomes, seed=int(rng.integers(2**63)))
    runs = list(simulations)
    whole("the number of simulations", len(runs), FEWEST_SIMULATIONS, MOST_SIMULATIONS)
    options = {"monitor": chosen, "progress": False} | options

    ranks, failures, unconverged = list[dict[str, int]](), list[LacewingError](), 0
    fits = _fit_each(model, runs, rng.integers(2**63, size=len(runs)).tolist(), options)
    is_shown = sys.stderr.isatty() if progress is None else progress
    shown = track(
        fits, "calibrating", len(runs), console=Console(file=sys.stderr), transient=True, disable=not is_shown
    )
    for fit, run in zip(shown, runs, strict=True):
        if isinstance(fit, LacewingError):
            failures.append(fit)
            continue
        if fit.run.interrupted:
            raise KeyboardInterrupt
        unconverged += not fit.converged
        ranks.append({label: _rank(values, rng) for label, values in _truth_and_draws(fit, run, chosen)})
    if not ranks:
        raise failures[0]
    # Whether a quantity can be ranked may depend on the data, and such a selection need not be uniform.
    labels = [label for label, count in Counter(k for own in ranks for k in own).items() if count == len(ranks)]
    if not labels:
        raise LacewingError("no unknown has both a true value and draws, so there is nothing to rank")
    table = np.array([[own[label] for label in labels] for own in ranks])
    return Calibration.of(labels, table, rng, alpha, unconverged, failures)


def _fit_each(
    model: "Model", runs: Sequence[Simulation], seeds: Sequence[int], options: dict[str, Any]
) -> "Iterator[Fit | LacewingError]":
    for run, seed in zip(runs, seeds, strict=True):
        try:
            with redirect_stderr(io.StringIO()):  # the notices would come once for each data set
                fit = model.with_data(run.data).sample(seed=seed, **options)
        except LacewingError as error:
            yield error
        else:
            yield fit


def _truth_and_draws(fit: "Fit", run: Simulation, chosen: list[str] | None) -> Iterator[tuple[str, Floats]]:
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


def _log_likelihood(fit: "Fit", run: Simulation, rows: points.Ints) -> Floats | None:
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

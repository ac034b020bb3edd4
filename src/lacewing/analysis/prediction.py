"""Draws from the posterior predictive distribution, for the data that were fitted or for new data."""

from typing import TYPE_CHECKING, Any

import numpy as np

from lacewing.analysis import points
from lacewing.analysis.options import Chosen, generator, names_among
from lacewing.analysis.simulation import shapes_of, verify_room
from lacewing.data import load_data
from lacewing.errors import LacewingError
from lacewing.model.joint import Floats

if TYPE_CHECKING:
    from lacewing.api import Model
    from lacewing.results.fit import Fit


def predict(fit: "Fit", data: Any, names: Chosen, redraw: Chosen, seed: int | None) -> dict[str, Floats]:
    """Each array has a row for each draw of the fit."""
    fitted, count = fit.model, points.draw_count(fit.table)
    unknowns, outcomes = fitted.program.joint.unknowns, fitted.program.joint.outcomes
    model, is_extension = (fitted, False) if data is None else _with_new_data(fitted, data)
    shapes = shapes_of(model)
    wanted = names_among(names, shapes, "a variable of the model") or list(outcomes)
    if not wanted:
        cause = "the model has no outcomes that can be told from its text"
        raise LacewingError(cause, mend="Draw them in the generated quantities, and name those.")
    verify_room(model, wanted, count)
    fresh = names_among(redraw, unknowns.elements.variables, "an unknown that the data depend on")
    if fresh is None:
        fresh = [] if data is None or is_extension else _of_single_observations(fit)
    forgotten = [name for name in wanted if name in outcomes]
    if data is None:
        fresh += forgotten
    elif not is_extension:
        fresh += [name for name in unknowns.elements.variables if name in fitted.data]
    if data is not None:  # where an outcome has gaps, its other values are there to be used
        forgotten = [name for name in forgotten if name in model.data and not np.isnan(model.data[name]).any()]
    carried = [name for name in unknowns.elements.variables if name not in fresh]
    points.require_recorded(fit.table, unknowns, np.isin(unknowns.elements.names, carried), "Prediction")
    rows = np.arange(count)
    given = {n: _resized(points.whole_array(fit.table, n, rows), shapes[n], n) for n in carried if n in shapes}
    rng = generator(fit.run.seed if seed is None else seed).spawn(1)[0].spawn(3)[2]  # apart from the chains' streams
    return model.program.joint.simulate(wanted, forgotten, given, count, rng)


def _with_new_data(fitted: "Model", data: Any) -> tuple["Model", bool]:
    """Also says whether the new data only add to the fitted observations, as in a forecast."""
    new, joint = load_data(data), fitted.program.joint
    kept = {name: values for name, values in fitted.data.items() if name not in {*new, *new.unreadable}}
    resized = [name for name in new.keys() & fitted.data.keys() if new[name].shape != fitted.data[name].shape]
    merged = load_data([new, {name: values for name, values in kept.items() if name not in joint.outcomes}])
    blanks = joint.blank_outcomes(merged)
    try:
        model = fitted.with_data([merged, blanks])
    except LacewingError as error:
        if absent := [name for name in joint.outcomes if name in kept and name not in blanks]:
            advice = f"Where the model needs the size of {absent[0]}, give it as missing values."
            raise LacewingError(error.cause, error.location, " ".join(filter(None, [error.mend, advice]))) from None
        raise
    shapes = shapes_of(model)
    for name in resized:
        old = fitted.data[name].shape[:1]
        for outcome, seen in joint.outcomes.items():
            if old != new[name].shape[:1] and old == seen.shape[:1] == shapes.get(outcome, ())[:1]:
                cause = f"{name} now has {len(new[name])} rows, but the model still makes {old[0]} of {outcome}"
                raise LacewingError(cause, mend="Give the new number of rows too.")
    is_extension = all(name in new and _extends(new[name], seen) for name, seen in joint.outcomes.items())
    return model, is_extension


def _extends(new: Floats, old: Floats) -> bool:
    if new.ndim != old.ndim or np.less(new.shape, old.shape).any():
        return False
    return bool(((new[tuple(map(slice, old.shape))] == old) | np.isnan(old)).all())


def _of_single_observations(fit: "Fit") -> list[str]:
    """What belongs to the fitted observations, and says nothing of new ones."""
    states, effects, _ = fit._likelihood.local
    return fit._likelihood.unknowns.elements.take(states | effects).variables


def _resized(draws: Floats, shape: tuple[int, ...], name: str) -> Floats:
    """Elements keep their indices, and further ones are NaN, to be drawn."""
    if draws.shape[1:] == shape:
        return draws
    if draws.ndim != len(shape) + 1:
        raise LacewingError(f"with the new data {name} has shape {shape}, but it was fitted with {draws.shape[1:]}")
    result = np.full((len(draws), *shape), np.nan)
    corner = (slice(None), *map(slice, map(min, shape, draws.shape[1:])))
    result[corner] = draws[corner]
    return result

"""Draws from the posterior predictive distribution, for the data that were fitted or for new data."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from lacewing.analysis import points, roles
from lacewing.analysis.posterior import Posterior
from lacewing.analysis.simulation import shapes_of, verify_room
from lacewing.common.arrays import Floats, Ints
from lacewing.common.errors import LacewingError, suggestion
from lacewing.common.options import Chosen, generator, names_among
from lacewing.common.wording import listing
from lacewing.data import Dataset, load_data
from lacewing.graph.prediction import Simulator
from lacewing.planning.program import GraphProgram
from lacewing.results.record import RunRecord
from lacewing.target.summaries import replaced

NO_TABLE = "To give a table, fit the ready-made model again: this fit holds only the program and its data."


def generator_for(run: RunRecord, seed: int | None) -> np.random.Generator:
    return generator(run.seed if seed is None else seed).spawn(1)[0].spawn(3)[2]  # apart from the chains' streams


def predict(fit: Posterior, data: Any, names: Chosen, redraw: Chosen, seed: int | None) -> dict[str, Floats]:
    """Each array has a row for each draw of the fit."""
    joint, count, rng = fit.program.joint, points.draw_count(fit.table), generator_for(fit.run, seed)
    new = None if data is None else _NewData(fit, load_data(data))
    program, unknowns = new.program if new else fit.program, joint.unknowns.elements.variables
    shapes = shapes_of(program)
    named = names_among(names, shapes, "a variable of the model")
    wanted = named or roles.responses(joint)
    if not wanted:
        cause = "the model has no outcomes that can be told from its text"
        raise LacewingError(cause, mend="Draw them in the generated quantities, and name those.")
    verify_room(program, wanted, count)
    fresh = _to_redraw(fit, redraw)
    forgotten = [name for name in wanted if name in joint.outcomes]
    if new is None:
        given = _draws(fit, set(unknowns) - {*forgotten, *(fresh or ())})
    else:
        forgotten, given = new.to_forget(forgotten, bool(named)), new.carried(fresh)
        if sources := list(dict.fromkeys(new.stand_ins.values())):
            fitted = joint.simulate(sources, [], _draws(fit, unknowns), count, rng)
            given |= {name: fitted[source] for name, source in new.stand_ins.items()}
    return program.joint.simulate(wanted, forgotten, given, count, rng)


def replicator(
    fit: Posterior, name: str, positions: Ints, redraw: Chosen = None, seed: int | None = None, fitted: bool = False
) -> Simulator:
    """`Joint.replicator`, with a run for each draw of the fit."""
    joint = fit.program.joint
    is_imputed = fitted and name in fit.table.variables  # a mean may depend on a gap before it
    forgotten = {*(_to_redraw(fit, redraw) or ()), *[name] * (not is_imputed)}
    given = _draws(fit, set(joint.unknowns.elements.variables) - forgotten)
    return joint.replicator(name, positions, given, points.draw_count(fit.table), generator_for(fit.run, seed), fitted)


def _to_redraw(fit: Posterior, redraw: Chosen) -> list[str] | None:
    return names_among(redraw, fit.program.joint.unknowns.elements.variables, "an unknown that the data depend on")


def _draws(fit: Posterior, names: Collection[str]) -> dict[str, Floats]:
    unknowns, rows = fit.program.joint.unknowns, np.arange(points.draw_count(fit.table))
    points.require_recorded(fit.table, unknowns, np.isin(unknowns.elements.names, list(names)), "Prediction")
    return {name: points.whole_array(fit.table, name, rows) for name in unknowns.elements.variables if name in names}


class _NewData:
    """The fitted model with some of its data replaced, and what the fit still knows of it."""

    def __init__(self, fit: Posterior, new: Dataset) -> None:
        self.fit, self.new, self.old, self.joint = fit, new, fit.data, fit.program.joint
        self.program, self.stand_ins = self._program()
        self.shapes, self.changed = shapes_of(self.program), replaced(self.old, new) & new.keys()
        self._verify_names()
        self._verify_rows()

    def _program(self) -> tuple[GraphProgram, Mapping[str, str]]:
        new, joint = self.new, self.joint
        kept = {name: values for name, values in self.old.items() if name not in {*new, *new.unreadable}}
        merged = load_data([new, {name: values for name, values in kept.items() if name not in joint.outcomes}])
        blanks = joint.graph.blank_outcomes(merged)
        data = load_data([merged, blanks])
        try:
            return self.fit.program.for_new_data(data)
        except LacewingError as error:
            if absent := [name for name in joint.outcomes if name in kept and name not in blanks]:
                advice = f"Where the model needs the size of {absent[0]}, give it as missing values."
                raise LacewingError(error.cause, error.location, " ".join(filter(None, [error.mend, advice]))) from None
            raise

    def _verify_names(self) -> None:
        """A table may have further columns, but a slip in a name would leave the fitted values in its place."""
        absent = [name for name in self.old if name not in self.new]
        strays = [name for name in (*self.new, *self.new.unreadable) if name not in {*self.old, *self.shapes}]
        for name in strays:
            alike = [other for other in absent if other.casefold() == name.casefold() and self.old[other].ndim]
            if alike or len(strays) == len({*self.new, *self.new.unreadable}):
                mend = suggestion(name, alike or absent) or f"Its data are {listing(list(self.old), 12)}."
                raise LacewingError(
                    f"the model has no data called {name}", mend=NO_TABLE if self.fit.run.featured else mend
                )

    def _verify_rows(self) -> None:
        outline = self.joint.outline
        for outcome, seen in self.joint.outcomes.items():
            before, now = seen.shape[:1], self.shapes.get(outcome, ())[:1]
            read = outline.ancestors(outcome) - outline.of_groups - {*self.new, *self.joint.outcomes}
            read -= set() if outcome in self.old else set(outline.sources.get(outcome, ()))
            columns = [name for name, values in self.old.items() if before and values.shape[:1] == before]
            for name in (name for name in columns if name in self.new and self.new[name].shape[:1] != before):
                if before == now:
                    rows = len(np.atleast_1d(self.new[name]))
                    cause = f"{name} now has {rows} rows, but the model still makes {before[0]} of {outcome}"
                    raise LacewingError(cause, mend="Give the new number of rows too.")
                for stale in (other for other in columns if other in read and self.new[name].shape[:1] == now):
                    cause = f"the new data have other rows of {name}, but lack {stale}, which {outcome} depends on"
                    raise LacewingError(cause, mend=f"Give {stale} for the new rows too.")

    @property
    def _is_extension(self) -> bool:
        """Whether the new data only add to the fitted observations, as in a forecast."""
        outcomes = {**self.program.joint.outcomes, **self.new}
        return all(
            (name in self.new or self._has_gaps(name)) and _extends(outcomes.get(name), self.joint.outcomes[name])
            for name in roles.responses(self.joint)
        )

    def _has_gaps(self, name: str) -> bool:
        """In an outcome, or in the new data that it is worked out from."""
        sources = [name] if name in self.old else self.joint.outline.sources.get(name, ())
        own = self.program.joint.outcomes.get(name, np.nan)
        return any(np.isnan(self.new[n]).any() for n in sources if n in self.new) and bool(np.isnan(own).any())

    def to_forget(self, wanted: list[str], are_named: bool) -> list[str]:
        """Where an outcome has gaps, or explains another, its new values are there to be used."""
        used = [] if are_named else roles.explanatory(self.joint)
        return [name for name in wanted if name not in used and not self._has_gaps(name)]

    def carried(self, fresh: list[str] | None) -> dict[str, Floats]:
        """The draws that hold for the new data, with NaN for the elements that are to be drawn."""
        joint, is_extension = self.joint, self._is_extension
        kept = {name for name in joint.unknowns.elements.variables if name in self.shapes}
        imputed = [name for name in roles.imputed(joint) if name not in self.new]
        if not is_extension:
            kept -= self.old.keys() - {name for name in imputed if self._is_same(name)}
        if fresh is not None:
            kept -= set(fresh)
        elif not is_extension:
            kept -= set(self._of_single_observations()) - set(roles.covariates(joint))
        given = _draws(self.fit, kept)
        for name in kept:
            if name in imputed:
                given[name] = np.where(np.isnan(joint.outcomes[name]), given[name], joint.outcomes[name])
            if fresh is None and name not in roles.covariates(joint):
                self._unsettle(name, given[name])
        return {name: _resized(draws, self.shapes[name], name) for name, draws in given.items()}

    def _is_same(self, name: str) -> bool:
        """Whether an index still means the same group."""
        fitted = self.joint.unknowns.elements.shapes[name]
        return name in self.joint.outline.of_groups or self.shapes.get(name, ())[:1] == fitted[:1]

    def _of_single_observations(self) -> list[str]:
        """What belongs to the fitted observations, and says nothing of new ones."""
        likelihood, groups = self.fit.likelihood, self.joint.outline.of_groups
        local = self.joint.unknowns.elements.take(likelihood.local).variables
        shared = [name for name in local if likelihood.structure.is_shared(name) and self._is_same(name)]
        return [name for name in local if name not in groups and name not in shared]

    def _unsettle(self, name: str, draws: Floats) -> None:
        """Forget the groups whose own covariates have changed, and in a chain all that come after."""
        ancestors = self.joint.outline.ancestors(name)
        for covariate in ancestors & self.changed - self.joint.outcomes.keys():
            old, new = self.old[covariate], self.new[covariate]
            if old.ndim and old.ndim == new.ndim and draws.shape[1:2] == old.shape[:1] != (1,):
                corner = tuple(map(slice, map(min, old.shape, new.shape)))
                differs = ~np.isclose(old[corner], new[corner], 1e-12, 0, True).reshape(corner[0].stop, -1).all(axis=1)
                is_chain = name in ancestors and draws.ndim == 2
                draws[:, np.flatnonzero(np.logical_or.accumulate(differs) if is_chain else differs)] = np.nan


def _extends(new: Floats | None, old: Floats) -> bool:
    if new is None or new.ndim != old.ndim or np.less(new.shape, old.shape).any():
        return False
    return bool(((new[tuple(map(slice, old.shape))] == old) | np.isnan(old)).all())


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

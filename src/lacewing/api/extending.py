"""The job that goes on with a run, and the checks that it can."""

from dataclasses import replace
from typing import Any

import numpy as np

from lacewing.api.job import Job
from lacewing.api.problem import Problem
from lacewing.common.errors import LacewingError
from lacewing.common.options import whole
from lacewing.common.versions import version_of
from lacewing.data import load_data
from lacewing.inference.chain import STATS
from lacewing.inference.draws import Draws
from lacewing.inference.run import Snapshot
from lacewing.results.record import RunRecord
from lacewing.results.results import Results
from lacewing.target.quantities import DEVIANCE

RESTARTED = (
    "The run began again from its seed. It had adapted anew at its last draw, which a run of this length does not."
)
TAKEN_OVER = (
    "The first {:,} draws of each chain are from another version of lacewing, and are kept as they were. "
    "The chains warmed up again after them, so lp is not comparable across that point."
)


def continued(
    fit: Results, model: Problem, goal: dict[str, Any], machine: dict[str, Any]
) -> tuple[Job, Snapshot | None]:
    """As `aimed`, from the last state of a fit."""
    record, draws = fit.run, fit.draws
    if record.approximation:
        raise LacewingError("an approximation cannot be extended", mend="Ask approximate for more draws.")
    if record.state is None:
        raise LacewingError("this fit cannot be extended", mend="Extend the sampled fit, and derive from that.")
    job = Job.restore(record.state["job"], draws.inherited())
    if record.state["job"].get("version") == version_of("lacewing"):
        own = draws.spans[-1]
        stats = np.stack([draws.statistic(name)[:, own] for name in STATS], axis=2, dtype=float)
        snapshot = Snapshot(record.state["run"], stats, draws.values[:, own])
    else:
        job, snapshot = _taking_over(job, draws, model), None
    return aimed(job, snapshot, goal, machine, record.finished)


def _taking_over(job: Job, draws: Draws, model: Problem) -> Job:
    """The job of new chains that follow another version's draws. Its state may mean something else even if it fits."""
    known = {quantity.name: quantity for quantity in (DEVIANCE, *model.program.quantities)}
    for old in job.recorded:
        new = known.get(old.name)
        if new is None or new.shape != old.shape or not np.isin(old.elements, new.elements).all():
            cause = (
                f"this fit cannot be extended: another version of lacewing made it, and defined {old.name} otherwise"
            )
            raise LacewingError(cause, mend="Fit the model afresh.")
    remaining = max(0, (job.settings.draws or 0) + job.inherited_length - draws.length)
    settings, notices = replace(job.settings, draws=remaining or None), [*job.notices, TAKEN_OVER.format(draws.length)]
    return replace(job, settings=settings, notices=notices, inherited=draws)


def aimed(
    job: Job, snapshot: Snapshot | None, goal: dict[str, Any], machine: dict[str, Any], is_finished: bool
) -> tuple[Job, Snapshot | None]:
    """The job with its new goal, and the snapshot if the run can go on from it."""
    before, length = job.settings, snapshot.stats.shape[1] if snapshot else 0
    if goal["more"] is not None and goal["draws"] is not None:
        raise LacewingError("give either more or draws, not both")
    given = {name: value for name, value in {**machine, "min_ess": goal["min_ess"]}.items() if value is not None}
    draws: int | None
    if goal["more"] is not None:
        draws = length + whole("more", goal["more"], 1, 10**9)
    elif (total := replace(before, draws=goal["draws"]).draws) is not None:
        if (draws := total - job.inherited_length) < max(length, 1):
            raise LacewingError(
                f"draws counts all the draws of a chain, and each has {job.inherited_length + length:,} already",
                mend=f"To add {total:,}, give them as more (--more).",
            )
    else:
        draws = before.draws if goal["min_ess"] is None and not is_finished else None
    settings = replace(before, draws=draws, max_draws=None if is_finished else before.max_draws, **given)
    if snapshot and snapshot.state["turned_at_end"] and before.draws and draws not in (None, before.draws):
        return replace(job, settings=settings, notices=[*dict.fromkeys([*job.notices, RESTARTED])]), None
    return replace(job, settings=settings), snapshot


def verified(model: Problem, record: RunRecord) -> Problem:
    if not isinstance(model, Problem):
        raise LacewingError(f"model must be an lw.Model, not a {type(model).__name__}")
    if model.source.strip() != record.model_text.strip():
        raise LacewingError("the model's text is not the one that the run began with")
    began_with = load_data(record.data)
    for name in sorted(model.data.keys() | began_with.keys()):
        ours, theirs = (np.ravel(data.get(name, [])) for data in (model.data, began_with))
        if not np.array_equal(ours, theirs, equal_nan=True):
            raise LacewingError(f"the data differ from those that the run began with, in {name}")
    return model._seeded(record.data_seed)

"""The job that goes on with a run, and the checks that it can."""

from dataclasses import replace
from typing import Any

import numpy as np

from lacewing.api.job import Job
from lacewing.api.problem import Problem
from lacewing.common.errors import LacewingError
from lacewing.common.options import whole
from lacewing.data import load_data
from lacewing.inference.chain import STATS
from lacewing.inference.run import Snapshot
from lacewing.results.record import RunRecord
from lacewing.results.results import Results

RESTARTED = (
    "The run began again from its seed. It had adapted anew at its last draw, which a run of this length does not."
)


def continued(fit: Results, goal: dict[str, Any], machine: dict[str, Any]) -> tuple[Job, Snapshot | None]:
    """As `aimed`, from the last state of a fit."""
    record, draws = fit.run, fit.draws
    if record.state is None:
        raise LacewingError("this fit cannot be extended", mend="Extend the sampled fit, and derive from that.")
    stats = np.zeros((*draws.values.shape[:2], len(STATS)))
    for column, name in enumerate(STATS):
        stats[..., column] = draws.stats.get(name, 0)
    snapshot = Snapshot(record.state["run"], stats, draws.values)
    return aimed(Job.restore(record.state["job"]), snapshot, goal, machine, not record.interrupted)


def aimed(
    job: Job, snapshot: Snapshot, goal: dict[str, Any], machine: dict[str, Any], is_finished: bool
) -> tuple[Job, Snapshot | None]:
    """The job with its new goal, and the snapshot if the run can go on from it."""
    before, length = job.settings, snapshot.stats.shape[1]
    if goal["more"] is not None and goal["draws"] is not None:
        raise LacewingError("give either more or draws, not both")
    draws = goal["draws"] if goal["more"] is None else length + whole("more", goal["more"], 1, 10**9)
    if draws is None and goal["min_ess"] is None and not is_finished:
        draws = before.draws
    given = {name: value for name, value in {**machine, "min_ess": goal["min_ess"]}.items() if value is not None}
    settings = replace(before, draws=draws, **given)
    if settings.draws is not None and settings.draws < length:
        raise LacewingError(
            f"draws counts all the draws of a chain, and each has {length:,} already",
            mend=f"To add {settings.draws:,}, give them as more (--more).",
        )
    if snapshot.state["turned_at_end"] and before.draws and settings.draws not in (None, before.draws):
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

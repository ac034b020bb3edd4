"""Going on with a run, from its fit or from its checkpoint."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from lacewing.api.checkpoint import Checkpoint
from lacewing.api.executors.choosing import chosen_executor
from lacewing.api.fit import FileName, Fit, load
from lacewing.api.model import Model
from lacewing.api.sampling import Job, Sampling, announced, sample
from lacewing.common.errors import LacewingError
from lacewing.common.options import whole
from lacewing.data import load_data
from lacewing.inference.chain import STATS
from lacewing.inference.run import Snapshot
from lacewing.results.files import has_checkpoint, verify_destination, verify_output
from lacewing.results.record import RunRecord

RESTARTED = (
    "The run began again from its seed. It had adapted anew at its last draw, which a run of this length does not."
)


def resume(
    path: FileName,
    more: int | None = None,
    *,
    draws: int | None = None,
    min_ess: int | None = None,
    model: Model | None = None,
    force: bool = False,
    cores: int | None = None,
    progress: bool | None = None,
    executor: Any = None,
    scheduler: str | None = None,
) -> Fit:
    """Finish the run that had `output=path`, and save it there. `more`, `draws` or `min_ess` set another goal.

    `model` is needed where the model has extensions, since code is never read from a file of results.
    """
    executor = chosen_executor(executor, scheduler)
    goal = {"more": more, "draws": draws, "min_ess": min_ess}
    machine = {"cores": cores, "progress": progress}
    if not has_checkpoint(path):
        if not os.path.exists(os.path.expanduser(path)):
            raise LacewingError(f"There is nothing to resume: {path} does not exist, and has no checkpoint.")
        fit = load(path)
        if model is not None:
            fit.model = model
        if not fit.run.interrupted and all(value is None for value in goal.values()):
            return fit
        return extend(fit, goal, machine, path, True, executor)
    with Checkpoint(path) as checkpoint:
        saved, snapshot, seconds = checkpoint.read()
        force = force or checkpoint.may_replace
        record = RunRecord(**saved["record"])
        verify_destination(path, force, record.inputs)
        model = _verified(model or Model.of_record(record), record)
        job, earlier = _aimed(Job.restore(saved["job"]), snapshot, goal, machine, is_finished=False)
        return announced(Sampling(model, job, seconds, earlier, record).execute_into(checkpoint, force, executor))


def extend(
    fit: Fit, goal: dict[str, Any], machine: dict[str, Any], output: FileName | None, force: bool, executor: Any
) -> Fit:
    record, draws = fit.run, fit.draws
    if output is not None:
        verify_output(output, force)
    if record.state is None:
        raise LacewingError("this fit cannot be extended", mend="Extend the sampled fit, and derive from that.")
    stats = np.zeros((*draws.values.shape[:2], len(STATS)))
    for column, name in enumerate(STATS):
        stats[..., column] = draws.stats.get(name, 0)
    snapshot = Snapshot(record.state["run"], stats, draws.values)
    job, earlier = _aimed(Job.restore(record.state["job"]), snapshot, goal, machine, not record.interrupted)
    sampling = Sampling(_verified(fit.model, record), job, record.seconds, earlier, record)
    return announced(sample(sampling, output, force, executor))


def _aimed(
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


def _verified(model: Model, record: RunRecord) -> Model:
    if not isinstance(model, Model):
        raise LacewingError(f"model must be an lw.Model, not a {type(model).__name__}")
    if model.source.strip() != record.model_text.strip():
        raise LacewingError("the model's text is not the one that the run began with")
    began_with = load_data(record.data)
    for name in sorted(model.data.keys() | began_with.keys()):
        ours, theirs = (np.ravel(data.get(name, [])) for data in (model.data, began_with))
        if not np.array_equal(ours, theirs, equal_nan=True):
            raise LacewingError(f"the data differ from those that the run began with, in {name}")
    return model._seeded(record.data_seed)

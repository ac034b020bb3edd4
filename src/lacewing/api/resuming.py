"""Going on with a run, from its fit or from its checkpoint."""

import os
from typing import Any

from lacewing.api.checkpoint import Checkpoint
from lacewing.api.executors.choosing import chosen_executor
from lacewing.api.extending import aimed, verified
from lacewing.api.job import Job
from lacewing.api.model import Fit, Model, load
from lacewing.api.sampling import Sampling, announced
from lacewing.common.errors import LacewingError
from lacewing.inference.draws import Draws
from lacewing.results.files import has_checkpoint, verify_destination
from lacewing.results.record import RunRecord
from lacewing.results.results import FileName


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
    max_time: float | None = None,
    executor: Any = None,
    scheduler: str | None = None,
) -> Fit:
    """Finish the run that had `output=path`, and save it there. `more`, `draws` or `min_ess` set another goal.

    `model` is needed where the model has extensions, since code is never read from a file of results.
    """
    executor = chosen_executor(executor, scheduler)
    goal: dict[str, Any] = {"more": more, "draws": draws, "min_ess": min_ess}
    machine: dict[str, Any] = {"cores": cores, "progress": progress, "max_time": max_time}
    if not has_checkpoint(path):
        if not os.path.exists(os.path.expanduser(path)):
            raise LacewingError(f"There is nothing to resume: {path} does not exist, and has no checkpoint.")
        fit = load(path)
        if model is not None:
            fit.model = model
        if fit.run.finished and all(value is None for value in goal.values()):
            return fit
        return fit.extend(**goal, **machine, output=path, force=True, executor=executor)
    with Checkpoint(path) as checkpoint:
        saved, snapshot, seconds = checkpoint.read()
        force = force or checkpoint.may_replace
        record = RunRecord(**saved["record"])
        verify_destination(path, force, record.inputs)
        problem = verified(model or Model.of_record(record), record)
        inherited = saved["inherited"] and Draws(**saved["inherited"])
        job, earlier = aimed(Job.restore(saved["job"], inherited), snapshot, goal, machine, is_finished=False)
        return announced(
            Sampling(Fit, problem, job, seconds, earlier, record, path).execute_into(checkpoint, force, executor)
        )

"""Running a job, with its checkpoints and executor."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from lacewing.analysis.conflict import overwhelming_priors
from lacewing.api.job import Job
from lacewing.api.problem import Problem
from lacewing.common.errors import LacewingError, NotSaved
from lacewing.inference.pool import Pool
from lacewing.inference.run import Run, Snapshot
from lacewing.results.files import checkpoint_folder, verify_output
from lacewing.results.record import RunRecord
from lacewing.results.results import FileName, Results
from lacewing.results.table import Table

if TYPE_CHECKING:
    from lacewing.api.checkpoint import Checkpoint


Fit = TypeVar("Fit", bound=Results)


def sample(sampling: "Sampling[Fit]", output: FileName | None, force: bool, executor: Any) -> Fit:
    if output is None:
        return sampling.execute(executor)
    from lacewing.api.checkpoint import Checkpoint

    with Checkpoint(output) as checkpoint:
        verify_output(output, force, sampling.inputs)
        return sampling.execute_into(checkpoint, force, executor)


class Sampling(Generic[Fit]):
    """A job on a model. It has taken `seconds` so far, and may have an earlier snapshot and record.

    `make_fit` takes the draws, the record, the model and the verdict.
    """

    def __init__(
        self,
        make_fit: Callable[..., Fit],
        model: Problem,
        job: Job,
        seconds: float,
        earlier: Snapshot | None = None,
        record: RunRecord | None = None,
        output: FileName | None = None,
    ) -> None:
        self.make_fit = make_fit
        self.model, self.job, self.began = model, job, time.perf_counter() - seconds
        self.called = time.monotonic() - (0 if record else seconds)  # the start of `max_time`
        self.labels, self.featured = (record or model).labels, (record or model).featured
        self.dated = (record or model).dated
        self.inputs = list(dict.fromkeys([*model.files, *job.files, *(record.inputs if record else ())]))
        self.loaded_from = record.loaded_from if record else None
        self.recipe = (record or model).recipe
        target, folder = model._target(job.recorded, job.choice), checkpoint_folder(output).parent if output else None
        self.run = Run(target, job.recorded, job.settings, job.starts, job.inherited, folder)
        if earlier is not None:
            self.run.go_on_from(earlier)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.began

    def execute(self, executor: Any, checkpoint: "Checkpoint | None" = None) -> Fit:
        model, job, run = self.model, self.job, self.run
        with _pool_maker(model, job, executor) as make_pool:
            run.execute(partial(self._keep, checkpoint), make_pool, self.called)
        try:
            return self._fit()
        except KeyboardInterrupt:
            run.interrupted = True
            return self._fit()

    def _fit(self) -> Fit:
        model, job, run = self.model, self.job, self.run
        notices = [*job.notices, *run.notices]
        if not (run.interrupted or run.timed_out):
            notices += overwhelming_priors(model.program.joint, Table(run.draws, self.labels), model.language)
        record = replace(
            self._record(),
            notices=notices,
            acceptance=run.target.acceptance([chain.workspace for chain in run.chains]) if run.chains else {},
            warmup=run.warmup_draws,
            interrupted=run.interrupted,
            timed_out=run.timed_out,
            unmonitored=run.unmonitored,
            doubts=run.doubts,
            state={"job": job.save(), "run": run.latest.state},
        )
        return self.make_fit(run.draws, record, model, run.verdict)

    def execute_into(self, checkpoint: "Checkpoint", force: bool, executor: Any) -> Fit:
        run = self.run
        checkpoint.verify_room(run.expected_bytes)
        inherited = run.inherited and vars(replace(run.inherited, quantities=[]))
        job = {"job": self.job.save(), "record": vars(self._record()), "inherited": inherited}
        checkpoint.begin(job, run.latest, force, self.seconds)
        try:
            fit = self.execute(executor, checkpoint)
        except BaseException as error:
            if isinstance(error, LacewingError) and not run.latest.state["chains"]:
                checkpoint.give_up()  # the model is at fault, and the mended one should find the name free
            else:
                checkpoint.attempt(run.latest, self.seconds)
            raise
        if fit.run.interrupted:
            print(f"Interrupted. Saving the draws; go on by lacewing resume {checkpoint.output}.", file=sys.stderr)
        try:
            checkpoint.finish(fit, run.latest, self.seconds)
        except LacewingError as error:
            mend = f"The run is kept in {checkpoint.folder}. Mend the cause, and then resume it."
            raise NotSaved(error.cause, fit, mend) from error
        return fit

    def _keep(self, checkpoint: "Checkpoint | None", snapshot: Snapshot) -> None:
        if checkpoint is not None and checkpoint.is_due:
            was_well = checkpoint.fault is None
            checkpoint.attempt(snapshot, self.seconds)
            if was_well and checkpoint.fault:
                print(f"Notice: {checkpoint.fault} The run goes on, and will try again.", file=sys.stderr)

    def _record(self) -> RunRecord:
        model, settings, run = self.model, self.job.settings, self.run
        draws = settings.draws and settings.draws + self.job.inherited_length
        options = asdict(settings) | {"draws": draws, "warmup": run.warmup_length, "target_accept": run.target_accept}
        return replace(
            record_of(
                model, settings.seed, str(model.program.plan(self.job.choice)), options, self.seconds, self.inputs
            ),
            labels=self.labels,
            featured=self.featured,
            recipe=self.recipe,
            dated=self.dated,
            loaded_from=self.loaded_from,
        )


def record_of(
    model: Problem, seed: int, plan: str, options: dict[str, Any], seconds: float, inputs: list[str]
) -> RunRecord:
    return RunRecord(
        model_name=model.origin.name,
        model_text=model.source,
        included=dict(model.origin.included),
        language=model.language,
        data=dict(model.data),
        observed=list(model.program.observed),
        seed=seed,
        plan=plan,
        options=options,
        notices=[],
        seconds=seconds,
        labels=model.labels,
        featured=model.featured,
        recipe=model.recipe,
        dated=model.dated,
        inputs=inputs,
        data_seed=model._data_seed,
    )


@contextmanager
def _pool_maker(model: Problem, job: Job, executor: Any) -> Iterator[Any]:
    if executor is None:
        yield Pool
        return
    from lacewing.api.executors.chains import Order, RemotePool
    from lacewing.api.executors.choosing import opened

    with opened(executor) as workers:
        yield partial(RemotePool, workers, Order.of(model, job.recorded, job.choice, job.settings.max_depth))


def announced(fit: Fit) -> Fit:
    for notice in fit.run.notices:
        print(f"Notice: {notice}", file=sys.stderr)
    return fit

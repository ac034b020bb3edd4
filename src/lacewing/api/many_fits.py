"""Many fits, each a task of its own, so that one that fails loses no other."""

import copy
import os
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

from lacewing.analysis.simulation import Simulation
from lacewing.api.executors.choosing import chosen_executor, describe, opened
from lacewing.api.model import Fit, Model
from lacewing.api.problem import read_settings
from lacewing.api.sampling import Sampling
from lacewing.common.errors import LacewingError
from lacewing.common.options import generator
from lacewing.common.waiting import POLL_SECONDS, poll
from lacewing.inference.convergence import Verdict
from lacewing.inference.draws import Draws
from lacewing.inference.progress import counting
from lacewing.languages.loading import read_model
from lacewing.results.record import RunRecord

MOST_PENDING = 2000  # tasks with the executor at once

Result = TypeVar("Result")


def fit_many(
    model: Model | str | os.PathLike[str] | Iterable[Model],
    data_sets: Iterable[Any] | None = None,
    *,
    language: str | None = None,
    extensions: Mapping[str, object] | None = None,
    seed: int | None = None,
    progress: bool | None = None,
    executor: Any = None,
    scheduler: str | None = None,
    **options: Any,
) -> list[Fit | LacewingError]:
    """Fit a model to each data set, or each of several `Model`s. A fit that fails leaves its error in its place.

    Each fit has its own seed, which follows from `seed`. Ctrl-C keeps the fits that have finished. `options` are
    those of `Model.sample`.
    """
    executor = chosen_executor(executor, scheduler)
    options = options_for_each(options, executor)
    models = _models(model, data_sets, language, extensions)
    seeds = generator(seed).integers(2**63, size=len(models)).tolist()
    tasks = {k: partial(_parts, each, seeds[k], options) for k, each in enumerate(models) if isinstance(each, Model)}
    fits: dict[int, Fit | LacewingError] = {k: each for k, each in enumerate(models) if isinstance(each, LacewingError)}
    try:
        for k, outcome in run_all(tasks, executor, "fitting", progress):
            own = models[k]
            assert isinstance(own, Model)
            fits[k] = outcome if isinstance(outcome, LacewingError) else Fit(outcome[0], outcome[1], own, outcome[2])
    except KeyboardInterrupt:
        if not any(isinstance(fit, Fit) for fit in fits.values()):
            raise
    outcomes = [fits.get(k, LacewingError("interrupted before this fit finished")) for k in range(len(models))]
    _tell_of_troubles(outcomes)
    return outcomes


def options_for_each(options: dict[str, Any], executor: Any) -> dict[str, Any]:
    """Checked once, so that a slip does not fail every fit. The executor's workers share out the cores."""
    for name in options.keys() & {"output", "force"}:
        raise LacewingError(f"{name} is for a single fit", mend="Save each fit with its method save.")
    read_settings({name: value for name, value in options.items() if name not in ("monitor", "inits", "sampler")})
    return options | {"progress": False, "cores": options.get("cores") or (None if executor is None else 1)}


def fit_one(model: Model, seed: int, options: dict[str, Any]) -> Fit:
    """Its notices are kept in its record, and not printed."""
    fit = Sampling(Fit, model, model._job(seed=seed, **options), 0.0).execute(None)
    if fit.run.interrupted:
        raise KeyboardInterrupt
    return fit


def run_all(
    tasks: Mapping[int, Callable[[], Result]], executor: Any, title: str, progress: bool | None
) -> Iterator[tuple[int, Result | LacewingError]]:
    """Each task's key and outcome, as they finish. Without an executor they run here, one after another."""
    with counting(title, len(tasks), progress) as count:
        if executor is None:
            for key, task in tasks.items():
                yield key, _outcome(task)
                count()
            return
        with opened(executor) as workers, closing(_spread(tasks, workers)) as outcomes:
            for outcome in outcomes:
                yield outcome
                count()


def _spread(tasks: Mapping[int, Callable[[], Result]], workers: Executor) -> Generator[tuple[int, Any], None, None]:
    waiting, pending = list(tasks)[::-1], dict[Future, int]()
    try:
        while waiting or pending:
            while waiting and len(pending) < MOST_PENDING:
                key = waiting.pop()
                future = _outcome(partial(workers.submit, tasks[key]))
                if isinstance(future, LacewingError):
                    yield key, future
                else:
                    pending[future] = key
            poll()
            for future in wait(pending, POLL_SECONDS, FIRST_COMPLETED).done:
                yield pending.pop(future), _outcome(future.result)
    finally:
        for future in pending:
            future.cancel()


def _outcome(task: Callable[[], Result]) -> Result | LacewingError:
    try:
        return task()
    except LacewingError as error:
        return error
    except Exception as error:  # such as a worker that died, or a fault in an extension
        failure = LacewingError(f"the fit failed: {describe(error)}")
        failure.__cause__ = error
        return failure


def _parts(model: Model, seed: int, options: dict[str, Any]) -> tuple[Draws, RunRecord, Verdict]:
    """A fit without its model, which the caller has. The copy takes the compiled code with it when it goes."""
    fit = fit_one(copy.copy(model)._seeded(seed), seed, options)
    return fit.draws, fit.run, fit.verdict


def _models(
    model: Any, data_sets: Any, language: str | None, extensions: Mapping[str, object] | None
) -> Sequence[Model | LacewingError]:
    if data_sets is None:
        models = list(model) if isinstance(model, Iterable) and not isinstance(model, str) else [None]
        if not all(isinstance(each, Model) for each in models):
            raise LacewingError("fit_many takes a model and a list of data sets, or a list of Models")
        return models  # type: ignore[return-value]
    if not isinstance(data_sets, Iterable) or isinstance(data_sets, str | Mapping) or hasattr(data_sets, "columns"):
        raise LacewingError(f"the data sets must be a list, not a {type(data_sets).__name__}")
    if not isinstance(model, Model):
        model = Model.unchecked(read_model(model), None, language, extensions)
    elif language or extensions:
        raise LacewingError("a Model has its language and extensions already")
    # Files are read here, since the workers may not see them.
    return [_outcome(partial(model._deferred, x.data if isinstance(x, Simulation) else x)) for x in data_sets]


def _tell_of_troubles(outcomes: list[Fit | LacewingError]) -> None:
    failures = [each for each in outcomes if isinstance(each, LacewingError)]
    if failures:
        first = f"The first, at index {outcomes.index(failures[0])}: {failures[0].cause}"
        print(f"Notice: {len(failures):,} of {len(outcomes):,} fits failed. {first}", file=sys.stderr)
    if unconverged := sum(isinstance(each, Fit) and not each.converged for each in outcomes):
        print(f"Notice: {unconverged:,} of {len(outcomes):,} fits did not converge.", file=sys.stderr)

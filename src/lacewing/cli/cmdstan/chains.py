"""A run of chains under CmdStan's arguments, with its progress as the clients read it."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from lacewing.cli.cmdstan.task import START_ATTEMPTS, Task
from lacewing.common.errors import LacewingError
from lacewing.data import load_data
from lacewing.inference.metric import LowRank
from lacewing.inference.outlook import SAMPLING
from lacewing.inference.pool import Pool
from lacewing.inference.progress import Progress
from lacewing.inference.run import Run
from lacewing.inference.settings import Settings
from lacewing.inference.starts import start_at
from lacewing.inference.warmup import Warmup, Window
from lacewing.target.quantities import Quantity
from lacewing.target.target import Inits, Target


class Iterations(Progress):
    """Prints a line for every `refresh` iterations. cmdstanr takes the last for success, so that waits for `finish`."""

    def __init__(self, task: Task, warmup: int) -> None:
        super().__init__(task.chains)
        self.task, self.warmup, self.last = task, warmup, warmup + task.arguments["num_samples"]
        self.shown, self.sampling_began = 0, task.began

    def begin(self, stage: str, total: int, done: int = 0) -> None:
        if stage == SAMPLING != self.stage:
            self.sampling_began = time.perf_counter()
        super().begin(stage, total, done)

    def show(self, pending: list[int]) -> None:
        super().show(pending)
        self._print_due()

    def complete(self, made: list[int]) -> None:
        super().complete(made)
        self._print_due()

    def _print_due(self) -> None:
        if refresh := self.task.arguments["refresh"]:
            done = self.warmup + self.done * self.task.arguments["thin"] if self.stage == SAMPLING else self.done
            for iteration in range(self.shown + refresh, min(int(done) + 1, self.last), refresh):
                self._print(iteration)

    def finish(self) -> None:
        if self.task.arguments["refresh"] and self.last:
            self._print(self.last)

    def _print(self, iteration: int) -> None:
        self.shown, stage = iteration, "Warmup" if iteration <= self.warmup else "Sampling"
        line = f"Iteration: {iteration:{len(str(self.last))}} / {self.last} [{100 * iteration // self.last:3}%]"
        for chain in range(self.task.chains):
            print(f"Chain [{self.task.arguments['id'] + chain}] " * (self.task.chains > 1) + f"{line}  ({stage})")


class _StepOnly(Warmup):
    def plan(self, length: int | None, with_scouts: bool) -> None:
        self.agenda = [Window("step", length or 0)]


class _Unadapted(_StepOnly):
    def step_window(self, size: int) -> None:
        self.draw(size, self.max_depth, head_start=-1)


class Chains(Run):
    """`metrics` are the inverse metrics to start from, which mean something only in Stan's own coordinates."""

    def __init__(
        self,
        task: Task,
        target: Target,
        recorded: list[Quantity],
        settings: Settings,
        inits: Sequence[Inits],
        metrics: Sequence[np.ndarray] | None,
    ) -> None:
        super().__init__(target, recorded, settings, inits)
        self.task, self.metrics = task, metrics

    def _start(self, k: int) -> None:
        super()._start(k)
        chain, arguments = self.chains[k], self.task.arguments
        if self.task.radius not in (None, 2.0):
            for _ in range(START_ATTEMPTS):
                if start_at(chain, self.task.radius * chain.generator.uniform(-1, 1, self.target.dimension)):
                    break
        if self.metrics is not None:
            chain.metric = _metric_from(self.metrics[k])
        if "stepsize" in arguments.given or not arguments["engaged"]:
            chain.controls.step = arguments["stepsize"]

    def _new_warmup(self, pool: Pool) -> Warmup:
        usual, arguments = super()._new_warmup(pool), self.task.arguments
        if arguments["engaged"] and arguments["metric"] != "unit_e":
            return usual
        return (_StepOnly if arguments["engaged"] else _Unadapted)(**vars(usual))


def _metric_from(inverse: np.ndarray) -> Any:
    if inverse.ndim == 1:
        return LowRank.padded(np.sqrt(inverse))
    scales = np.sqrt(np.diag(inverse))
    sizes, directions = np.linalg.eigh(inverse / scales / scales[:, None])
    return LowRank.padded(scales, directions.T, np.sqrt(sizes))


def given_metrics(task: Task) -> list[np.ndarray] | None:
    """For each chain, or None where the sampler is free to choose its coordinates and its metric."""
    arguments, size = task.arguments, task.stan.dimension
    is_dense, is_unit = arguments["metric"] == "dense_e", arguments["metric"] == "unit_e"
    if arguments["engaged"] and not is_unit and not arguments["metric_file"]:
        return None
    if is_unit or not arguments["metric_file"]:
        return [np.eye(size) if is_dense else np.ones(size)] * task.chains
    metrics, shape = [], (size,) * (1 + is_dense)
    for path in task.files("metric_file", task.chains, may_share=True):
        values = load_data(path).get("inv_metric", np.full((0, 1), np.nan))
        if np.squeeze(values).shape != np.squeeze(np.broadcast_to(0, shape)).shape or not np.isfinite(values).all():
            raise LacewingError(f"{path} must hold inv_metric, with numbers in the shape {list(shape)}.")
        metrics.append(values := values.reshape(shape))
        if not (np.allclose(values, values.T) and ((np.linalg.eigvalsh(values) if is_dense else values) > 0).all()):
            raise LacewingError(f"inv_metric in {path} must be {'symmetric and ' * is_dense}positive definite.")
    return metrics

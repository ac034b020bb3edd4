"""Advancing chains side by side on threads, with progress and a prompt response to Ctrl-C."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from lacewing.common.arrays import Floats
from lacewing.common.waiting import poll, wait_for
from lacewing.compiler.ir import HELPER
from lacewing.compiler.sharing import SHARE_COUNTS
from lacewing.inference.chain import STATS, Chain
from lacewing.inference.metric import leapfrog_cost
from lacewing.inference.progress import Progress

GRACE_SECONDS = 0.2
FIRST_ROUND = 20  # draws, before their pace is known
MOST_ROUND_GROWTH = 16
LEAST_FOR_A_TASK = 3e5  # the cost of one leapfrog step for each draw


class Rows(NamedTuple):
    """Room for draws, as (chain, draw, column). What is None is not kept."""

    stats: Floats
    values: Floats | None
    positions: Floats | None

    @staticmethod
    def allocate(chains: int, size: int, columns: int | None, dimension: int | None) -> "Rows":
        values, positions = (None if n is None else np.zeros((chains, size, n)) for n in (columns, dimension))
        return Rows(np.zeros((chains, size, len(STATS))), values, positions)

    def part(self, *index: int | slice) -> "Rows":
        return Rows._make(None if array is None else array[index] for array in self)

    def between(self, start: int, stop: int) -> "Rows":
        return self.part(slice(None), slice(start, stop))

    def assign(self, other: "Rows") -> None:
        for mine, theirs in zip(self, other, strict=True):
            if mine is not None:
                mine[...] = theirs


class Pool:
    least_round_seconds, most_round_seconds = 0.0, math.inf

    def __init__(self, threads: ThreadPoolExecutor, progress: Progress) -> None:
        self.threads = threads
        self.progress = progress
        self._last_round: tuple[int, float] | None = None  # transitions, and seconds

    def rounds(
        self, chains: list[Chain], rows: Rows, start: int, stop: int, thin: int, seconds: float
    ) -> Iterator[int]:
        """Fill rows in rounds of about so many seconds. After each, the chains are level at the length given."""
        while start < stop:
            poll()
            size = self._next_round(max(min(seconds, self.most_round_seconds), self.least_round_seconds))
            end, began = min(start + max(1, size // thin), stop), time.monotonic()
            self.advance(chains, rows.between(start, end), thin)
            self._last_round = (end - start) * thin, time.monotonic() - began
            start = end
            yield end

    def _next_round(self, seconds: float) -> int:
        if self._last_round is None:
            return FIRST_ROUND
        made, took = self._last_round
        return int(made * min(MOST_ROUND_GROWTH, seconds / max(took, 1e-6)))

    def advance(self, chains: list[Chain], rows: Rows, thin: int) -> None:
        target = chains[0].target
        cost = leapfrog_cost(target.compiled.costs["density"], target.dimension) * rows.stats.shape[1] * thin
        is_brief = cost < LEAST_FOR_A_TASK and not target.transitions and not target.compiled.is_slow("density", 1)
        self.each(chains, lambda k: chains[k].advance(*rows.part(k), thin), is_brief)

    def working_on(self, chains: list[Chain], widenings: int, cores: int) -> AbstractContextManager[None]:
        """Encloses all the draws on one target, which is the model's first target widened so many times."""
        return _helping(chains, cores)

    def each(self, chains: list[Chain], task: Callable[[int], object], is_brief: bool = False) -> None:
        """Run a task for each chain's number. If the wait is interrupted, the chains are stopped and are spoiled.

        Brief tasks share one thread, since they would only wait for each other's Python.
        """
        for chain in chains:
            chain.controls.done = 0
        groups = [range(len(chains))] if is_brief else [range(k, k + 1) for k in range(len(chains))]
        futures = [self.threads.submit(list, map(task, group)) for group in groups]
        try:
            wait_for(futures, lambda: self.progress.show([int(chain.controls.done) for chain in chains]))
        except BaseException:
            for future in futures:
                future.cancel()
            for chain in chains:
                chain.controls.stop = 1
                chain.workspace.stop()
            wait(futures, GRACE_SECONDS)
            raise
        self.progress.complete([int(chain.controls.done) for chain in chains])
        for future in futures:
            future.result()


@contextmanager
def _helping(chains: list[Chain], cores: int) -> Iterator[None]:
    """Put the cores that the chains leave idle to work on their gradients, where those come in shares."""
    compiled, function = chains[0].target.compiled, "density" + HELPER
    each = min(cores // len(chains), max(SHARE_COUNTS)) - 1 if function in compiled.addresses else 0
    workspaces = [chain.workspace.for_helper() for chain in chains for _ in range(each)]
    with ThreadPoolExecutor(len(workspaces) or 1, "lacewing-helper") as threads:
        try:
            for workspace in workspaces:
                threads.submit(compiled.call, function, workspace)
            yield
        finally:
            for workspace in workspaces:
                workspace.stop()


class _OneBlasThread:
    """BLAS's own threads would compete with the chains, and make the draws depend on the number of cores.

    The limit holds for the whole process, so it is lifted only when the last of several runs at once has ended.
    """

    def __init__(self) -> None:
        self._lock, self._limits, self._users = threading.Lock(), ExitStack(), 0

    def __enter__(self) -> None:
        with self._lock:
            self._limits.enter_context(threadpool_limits(1, "blas"))
            self._users += 1

    def __exit__(self, *failure: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limits.close()


one_blas_thread = _OneBlasThread()

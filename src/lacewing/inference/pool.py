"""Advancing chains side by side on threads, with progress and a prompt response to Ctrl-C."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

from threadpoolctl import threadpool_limits

from lacewing.compiler.ir import HELPER
from lacewing.compiler.sharing import SHARE_COUNTS
from lacewing.inference.chain import Chain
from lacewing.inference.progress import Progress

POLL_SECONDS = 0.1
GRACE_SECONDS = 1.0

Result = TypeVar("Result")


class Pool:
    def __init__(self, threads: ThreadPoolExecutor, progress: Progress) -> None:
        self.threads = threads
        self.progress = progress

    def each(self, chains: list[Chain], task: Callable[[int], Result]) -> list[Result]:
        """Run a task for each chain's number. If the wait is interrupted, the chains stop first."""
        for chain in chains:
            chain.controls.done = 0
        futures = [self.threads.submit(task, number) for number in range(len(chains))]
        try:
            while wait(futures, POLL_SECONDS).not_done:
                self.progress.show([int(chain.controls.done) for chain in chains])
        except BaseException:
            for chain in chains:
                chain.controls.stop = 1
            if wait(futures, GRACE_SECONDS).not_done:
                for chain in chains:
                    chain.workspace.stop()
                wait(futures)
            raise
        self.progress.complete([int(chain.controls.done) for chain in chains])
        return [future.result() for future in futures]


@contextmanager
def helping(chains: list[Chain], cores: int) -> Iterator[None]:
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


@contextmanager
def open_pool(cores: int, progress: Progress) -> Iterator[Pool]:
    # BLAS's own threads would compete with the chains, and make the draws depend on the number of cores.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(cores, "lacewing") as threads:
        yield Pool(threads, progress)

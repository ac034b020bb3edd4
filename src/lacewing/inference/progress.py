"""A bar for each chain, on standard error in a terminal, or in a notebook."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class Progress:
    """Counts draws within a stage, and shows them if it has bars."""

    def __init__(self, chains: int, bars: Any = None) -> None:
        self.bars = bars
        self.tasks = [bars.add_task(f"chain {k + 1}", stage="starting", total=None) for k in range(chains) if bars]
        self.counts = [0] * chains
        self.stage = ""

    def begin(self, stage: str, total: int, done: int = 0) -> None:
        self.counts = [done] * len(self.counts)
        for task in self.tasks:
            # Within a stage the pace so far still tells the time that remains.
            change = self.bars.update if stage == self.stage else self.bars.reset
            change(task, total=total, completed=done, stage=stage)
        self.stage = stage

    def show(self, pending: list[int]) -> None:
        for task, count, more in zip(self.tasks, self.counts, pending, strict=False):
            self.bars.update(task, completed=count + more)
        if self.bars:
            self.bars.refresh()

    def complete(self, made: list[int]) -> None:
        self.counts = [count + more for count, more in zip(self.counts, made, strict=True)]
        for task, count in zip(self.tasks, self.counts, strict=False):
            self.bars.update(task, completed=count)


@contextmanager
def show_progress(chains: int, wanted: bool | None) -> Iterator[Progress]:
    with _bars(wanted) as bars:
        yield Progress(chains, bars)


@contextmanager
def counting(title: str, total: int, wanted: bool | None) -> Iterator[Callable[[], None]]:
    """A single bar, and the function that moves it on by one."""
    with _bars(wanted) as bars:
        if bars is None:
            yield lambda: None
            return
        task = bars.add_task(title, stage="", total=total)
        yield lambda: bars.update(task, advance=1, refresh=True)


@contextmanager
def _bars(wanted: bool | None) -> Iterator[Any]:
    """With `wanted` None, bars appear where somebody is watching."""
    if not (sys.stderr.isatty() or "ipykernel" in sys.modules if wanted is None else wanted):
        yield None
        return
    from lacewing.inference.bars import make_bars

    with make_bars() as bars:
        yield bars

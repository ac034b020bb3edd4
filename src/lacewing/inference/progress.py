"""How far a run is, on standard error: a bar for each chain in a terminal or notebook, and else a line now and then."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from lacewing.common.waiting import poll, watching
from lacewing.common.wording import duration

FIRST_LINE_SECONDS = 10.0  # so that a short run is silent
FIRST_WANTED_LINE_SECONDS = 2.0
MOST_LINE_SECONDS = 300.0


class Progress:
    """Counts draws within a stage, and shows them if it has bars."""

    def __init__(self, chains: int, bars: Any = None) -> None:
        self.bars = bars
        self.tasks = [bars.add_task(f"chain {k + 1}", stage="starting", total=None) for k in range(chains) if bars]
        self.counts = [0] * chains
        self.stage, self.total = "", 0
        self.done = 0.0  # by the average chain
        self._stage_began = time.monotonic(), 0

    def begin(self, stage: str, total: int, done: int = 0) -> None:
        # Within a stage the pace so far still tells the time that remains.
        goes_on = stage == self.stage
        if not goes_on:
            self._stage_began = time.monotonic(), done
        self.counts, self.stage, self.total, self.done = [done] * len(self.counts), stage, total, done
        for task in self.tasks:
            (self.bars.update if goes_on else self.bars.reset)(task, total=total, completed=done, stage=stage)

    def show(self, pending: list[int]) -> None:
        self._count(pending)
        if self.bars:
            self.bars.refresh()
        poll()

    def complete(self, made: list[int]) -> None:
        self.counts = self._count(made)

    def seconds_for(self, draws: float) -> float | None:
        """At the pace of this stage, if it has one yet."""
        began, first = self._stage_began
        return draws * (time.monotonic() - began) / (self.done - first) if self.done > first else None

    def _count(self, more: list[int]) -> list[int]:
        counts = [count + made for count, made in zip(self.counts, more, strict=True)]
        self.done = sum(counts) / len(counts)
        for task, count in zip(self.tasks, counts, strict=False):
            self.bars.update(task, completed=count)
        return counts


class _Lines:
    """They grow further apart, so that a night's run fills a few pages of a log."""

    def __init__(self, describe: Callable[[], str], first_seconds: float) -> None:
        self.describe, self.least_gap = describe, first_seconds
        self.began, self.due = time.monotonic(), first_seconds

    def print_if_due(self) -> None:
        if (elapsed := time.monotonic() - self.began) >= self.due:
            self.due = elapsed + min(max(elapsed / 4, self.least_gap), MOST_LINE_SECONDS)
            with suppress(OSError):  # a full or closed log is no reason to lose the run
                print(f"[{duration(elapsed)}] {self.describe()}", file=sys.stderr, flush=True)


@contextmanager
def show_progress(chains: int, wanted: bool | None, describe: Callable[[Progress], str]) -> Iterator[Progress]:
    with _display(wanted, lambda: describe(progress)) as bars:
        progress = Progress(chains, bars)
        yield progress


@contextmanager
def counting(title: str, total: int, wanted: bool | None) -> Iterator[Callable[[], None]]:
    """A single bar, and the function that moves it on by one."""
    progress = Progress(1)
    progress.begin(title, total)

    def describe() -> str:
        left = progress.seconds_for(total - progress.done)
        return f"{title}: {progress.counts[0]:,} of {total:,}" + (f"; about {duration(left)} left" if left else "")

    def count() -> None:
        progress.complete([1])
        if bars:
            bars.update(task, advance=1, refresh=True)
        poll()

    with _display(wanted, describe) as bars:
        task = bars and bars.add_task(title, stage="", total=total)
        yield count


@contextmanager
def _display(wanted: bool | None, describe: Callable[[], str]) -> Iterator[Any]:
    """Gives the bars, where they can be drawn."""
    if wanted is not None and not wanted:
        yield None
        return
    if wanted or sys.stderr.isatty() or "ipykernel" in sys.modules:
        from lacewing.inference.bars import make_bars

        if (bars := make_bars()) is not None:
            with bars:
                yield bars
            return
    with watching(_Lines(describe, FIRST_WANTED_LINE_SECONDS if wanted else FIRST_LINE_SECONDS).print_if_due):
        yield None

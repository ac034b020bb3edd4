"""Rich's bars, on a terminal's standard error or in a notebook's cell."""

import time
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

NOTEBOOK_SECONDS = 0.25  # between two updates, each of which is a message to the browser


class _NotebookBars(Progress):
    """Rich's own display shows nothing in a notebook that lacks ipywidgets."""

    def start(self) -> None:
        self._display: Any = None
        self._shown_at = time.monotonic()

    def refresh(self) -> None:
        from IPython.display import display

        if time.monotonic() - self._shown_at < NOTEBOOK_SECONDS:
            return
        self._shown_at, table = time.monotonic(), self.make_tasks_table(self.tasks)
        if self._display is None:
            self._display = display(table, display_id=True)
        else:
            self._display.update(table)

    def stop(self) -> None:
        if self._display is not None:
            self._display.update({"text/plain": ""}, raw=True)


def make_bars() -> Progress | None:
    """None where they could not be redrawn."""
    console = Console(stderr=True)
    if not (console.is_jupyter or (console.is_terminal and not console.is_dumb_terminal)):
        return None
    columns: list[Any] = ["{task.description}", "{task.fields[stage]}", BarColumn()]
    columns += [MofNCompleteColumn(), TimeRemainingColumn()]
    kind = _NotebookBars if console.is_jupyter else Progress
    return kind(*columns, console=console, transient=True, auto_refresh=False)

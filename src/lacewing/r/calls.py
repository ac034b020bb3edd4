"""A call from R runs on a thread while R polls it. So R prints the progress and takes the interrupts itself."""

import io
import sys
import threading
import traceback
from concurrent.futures import wait
from typing import Any

from lacewing.common.errors import LacewingError
from lacewing.common.waiting import POLL_SECONDS, in_background, watching
from lacewing.r import requests
from lacewing.r.transport import from_r, to_r

STOPPING_SECONDS = 0.5


class Call:
    """Of a function in `requests`. It holds standard error until it is closed."""

    def __init__(self, name: str, arguments: dict[str, Any]) -> None:
        self._stderr, self._printed, self._read = sys.stderr, io.StringIO(), 0
        self._stop = threading.Event()
        sys.stderr = self._printed
        self._future = in_background(self._run, name, arguments)

    def poll(self) -> dict[str, Any]:
        """The new `lines` on standard error and, once the call has ended, its `result` or `error`."""
        has_ended = bool(wait([self._future], POLL_SECONDS).done)
        text = self._printed.getvalue()
        end = text.rfind("\n") + 1
        lines, self._read = text[self._read : end].splitlines(), end
        return {"lines": lines} | (self._future.result() if has_ended else {})

    def interrupt(self) -> bool:
        """As Ctrl-C does in Python. Gives whether the call has a result even so."""
        self._stop.set()
        return self._future.exception() is None

    def close(self) -> None:
        self._stop.set()
        wait([self._future], STOPPING_SECONDS)
        sys.stderr = self._stderr

    def _run(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            with watching(self._raise_if_stopped):
                return {"result": to_r(getattr(requests, name)(**from_r(arguments)))}
        except LacewingError as error:
            return {"error": {"message": str(error), "line": error.location and error.location.line}}
        except Exception:  # after any interrupt, reticulate 1.28 would take this for another and show nothing
            return {"error": {"message": traceback.format_exc()}}

    def _raise_if_stopped(self) -> None:
        if self._stop.is_set():
            self._stop.clear()
            raise KeyboardInterrupt

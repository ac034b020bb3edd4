"""The `lacewing` command."""

import gc
import os
import sys
from contextlib import suppress
from typing import Any


def __getattr__(name: str) -> Any:
    """`app` is made on first use, since the stand-in for CmdStan has no need of Click."""
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from lacewing.cli.commands import app

    return app


def main() -> None:
    """Python would wait at its exit for work that was broken off, such as LLVM's, which nothing can stop."""
    gc.set_threshold(200_000)  # imports and compiling make many objects, and little garbage
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # runs use one, and the others would spin as NumPy loads
    from lacewing.cli.commands import app
    from lacewing.common.waiting import has_threads_left

    try:
        app(prog_name="lacewing")
    except SystemExit as end:
        if end.code and isinstance(end.code, int) and has_threads_left():
            for stream in (sys.stdout, sys.stderr):
                with suppress(OSError, ValueError):
                    stream.flush()
            os._exit(end.code)
        gc.freeze()  # spares the last collection
        raise

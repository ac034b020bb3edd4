"""Running one of the stand-in's tools, and showing its faults where each client looks for them."""

import io
import os
import sys
from contextlib import suppress
from pkgutil import resolve_name

from lacewing.common.errors import LacewingError

TOOLS = {
    "stanc": "stanc:stanc",
    "build": "stanc:build",
    "run": "executable:run",
    "stansummary": "summaries:stansummary",
    "diagnose": "summaries:diagnose",
}
FAULT, INTERRUPTED = 1, 130


def run_tool(tool: str, arguments: list[str]) -> int:
    """Gives the exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        resolve_name(f"{__package__}.{TOOLS[tool]}")(arguments)
        return 0
    except KeyboardInterrupt:
        return INTERRUPTED
    except LacewingError as error:
        fault = error
    except MemoryError:
        fault = LacewingError("There is not enough memory.")
    except OSError as error:
        fault = LacewingError(f"Cannot use {error.filename or 'the output'}: {error.strerror or error}.")
    with suppress(OSError, ValueError):
        print(f"Exception: {in_one_line(fault)}", file=sys.stderr)
        if fault.location:
            print(fault.location.excerpt(), file=sys.stderr)
        # brms hides standard error while a program runs.
        if tool == "run" and not os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno()):
            print(f"Error: {in_one_line(fault)}")
    return FAULT


def in_one_line(error: LacewingError) -> str:
    """CmdStanPy quotes only the line that opens with Exception."""
    at = error.location
    place = f"(in '{at.source.name}', line {at.line}, column {at.column})" if at else None
    return " ".join(" ".join(filter(None, [error.cause.removesuffix(".") + ".", error.mend, place])).splitlines())

"""How commands show their results and faults, and with what exit code they end."""

import io
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from click.exceptions import Exit

from lacewing.cli.declaring import Option
from lacewing.common.errors import LacewingError, NotSaved

if TYPE_CHECKING:
    from lacewing.results.results import Results

FAULT, NOT_CONVERGED, INTERRUPTED = 1, 3, 130
# How a lack of memory shows where a library is loaded or a thread is started.
NO_MEMORY = re.compile("failed to map segment|annot allocate memory|can't start new thread|bad_alloc")

MaxTime = Annotated[float | None, Option(metavar="SECONDS", help="Then stop, and keep the draws so far.")]
ShowProgress = Annotated[bool | None, Option(help="Default: bars on a terminal, and else a line now and then.")]


@contextmanager
def reporting_faults() -> Iterator[None]:
    """A fault of the input or of the machine ends the command with a plain message."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may be outside the terminal's code page
    faults, ending = [], None
    try:
        yield
    except Exit as end:
        ending = end
    except KeyboardInterrupt:
        ending = Exit(INTERRUPTED)
    except LacewingError as error:
        faults.append(str(error))
    except Exception as error:
        if isinstance(error, MemoryError) or NO_MEMORY.search(f"{error} {error.__context__}"):
            faults.append(f"There is not enough memory. {error}".strip())
            faults.append("Allow more memory, or keep fewer draws with --monitor, --thin or --draws.")
        elif isinstance(error, OSError):
            faults.append(_system_fault(error))
        else:
            raise
    try:
        print(end="", flush=True)
    except OSError as error:
        faults.append(_system_fault(error))
        with suppress(OSError):
            sys.stdout.close()  # or Python would try again as it exits
    if faults:
        try:
            print(*dict.fromkeys(faults), sep="\n", file=sys.stderr, flush=True)
        except OSError:
            with suppress(OSError):
                sys.stderr.close()
        raise Exit(FAULT)
    if ending:
        raise ending


def _system_fault(error: OSError) -> str:
    if isinstance(error, BrokenPipeError):
        return "Cannot print the results: the pipe was closed."
    return f"Cannot {f'use {error.filename}' if error.filename else 'finish the output'}: {error.strerror or error}."


@contextmanager
def keeping_draws(output: Path | None, as_json: bool) -> Iterator[None]:
    """Around a run: print the results even if they could not be saved, and say how to go on after Ctrl-C."""
    from lacewing.results.files import has_checkpoint

    try:
        yield
    except NotSaved as error:
        with suppress(Exit, OSError):
            show(error.fit, as_json)
        raise
    except KeyboardInterrupt:
        advice = f" Go on by lacewing resume {output}." if output and has_checkpoint(output) else ""
        print(f"Interrupted.{advice}", file=sys.stderr)
        raise Exit(INTERRUPTED) from None


def tell(notices: list[str]) -> None:
    for notice in notices:
        print(f"Notice: {notice}", file=sys.stderr)


def show(fit: "Results", as_json: bool) -> None:
    """Print the results, and end with the exit code that says whether they can be trusted."""
    from lacewing.results.display import as_text, overview

    if fit.run.interrupted and not fit.run.loaded_from:
        print("Summarising the draws so far. Ctrl-C again to quit.", file=sys.stderr)
    print(json.dumps(fit.to_json(), allow_nan=False) if as_json else as_text(overview(fit, notices=False)))
    if not fit.converged:
        if as_json:
            print("Not converged.", *fit.verdict.reasons, file=sys.stderr)
        raise Exit(NOT_CONVERGED)

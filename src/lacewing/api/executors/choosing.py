"""Whatever users give as `executor` or `scheduler`, as a `concurrent.futures` executor."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from typing import Any

from lacewing.common.errors import LacewingError

CONNECTION_SECONDS = 10


def chosen_executor(executor: Any, scheduler: str | None) -> Any:
    """None, an executor, a Dask client, or the address of a Dask scheduler."""
    if executor is not None and scheduler is not None:
        raise LacewingError("give either executor or scheduler, not both")
    if executor is not None and not hasattr(executor, "submit"):
        raise LacewingError(
            f"executor must be a concurrent.futures executor or a Dask client, not a {type(executor).__name__}",
            mend="Give an address as scheduler." if isinstance(executor, str) else None,
        )
    if scheduler is not None and not (isinstance(scheduler, str) and scheduler.strip()):
        raise LacewingError(f"scheduler must be an address such as tcp://host:8786, not {scheduler!r}")
    return executor if scheduler is None else scheduler


@contextmanager
def opened(executor: Any) -> Iterator[Executor]:
    """What the user made stays open afterwards."""
    with ExitStack() as stack:
        if isinstance(executor, str):
            executor = stack.enter_context(_connect(executor))
        if hasattr(executor, "get_executor"):
            executor = executor.get_executor(pure=False)
            stack.callback(executor.shutdown, wait=False)
        yield executor


def describe(error: BaseException) -> str:
    return ": ".join(filter(None, [type(error).__name__, str(error)]))


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise LacewingError("a scheduler needs Dask", mend='Install it with pip install "lacewing[dask]".') from None
    try:
        return Client(address, timeout=CONNECTION_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise LacewingError(f"cannot reach a Dask scheduler at {address}: {error}") from None

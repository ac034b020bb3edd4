"""Long work that Ctrl-C, or a limit on time, can break off at once."""

import threading
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

POLL_SECONDS = 0.1
THREAD_NAME = "lacewing"

Result = TypeVar("Result")

_own = threading.local()


@contextmanager
def watching(watcher: Callable[[], None]) -> Iterator[None]:
    """Have `poll` call the watcher on this thread, after any outer ones. It raises to end the work."""
    outer = getattr(_own, "watchers", ())
    _own.watchers = (*outer, watcher)
    try:
        yield
    finally:
        _own.watchers = outer


def poll() -> None:
    """Long work calls this often, wherever it could also stand a `KeyboardInterrupt`."""
    for watcher in getattr(_own, "watchers", ()):
        watcher()


def wait_for(futures: Collection[Future], meanwhile: Callable[[], None] = poll) -> None:
    while wait(futures, POLL_SECONDS).not_done:
        meanwhile()


@contextmanager
def threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """Nobody waits for the tasks that are left running, so each must hold all the memory that it works in."""
    executor = ThreadPoolExecutor(count, THREAD_NAME)
    try:
        yield executor
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


def in_background(work: Callable[..., Result], *args: Any) -> Future[Result]:
    """On a thread that does not keep the process from ending."""
    future = Future[Result]()

    def run() -> None:
        try:
            future.set_result(work(*args))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name=THREAD_NAME, daemon=True).start()
    return future


def interruptibly(work: Callable[..., Result], *args: Any) -> Result:
    """Python handles Ctrl-C only on the main thread and outside native code, so a thread that is watched only waits."""
    if threading.current_thread() is not threading.main_thread() and not getattr(_own, "watchers", ()):
        return work(*args)
    wait_for([future := in_background(work, *args)])
    return future.result()


def has_threads_left() -> bool:
    return any(thread.name.startswith(THREAD_NAME) for thread in threading.enumerate())

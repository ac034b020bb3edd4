"""Measuring in a fresh process, with an empty code cache."""

import os
import resource
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any


def cpu_seconds() -> float:
    """With those of a compiler, or any other child that has ended."""
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def afresh(function: Callable[..., Any], *args: Any) -> Any:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["LACEWING_CACHE_DIR"] = cache
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            return process.submit(function, *args).result()

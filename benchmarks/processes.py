"""Measuring in a fresh process, with an empty code cache."""

import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any


def afresh(function: Callable[..., Any], *args: Any) -> Any:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["LACEWING_CACHE_DIR"] = cache
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            return process.submit(function, *args).result()

import os
import signal

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache. Parallel workers share one, as concurrent runs do."""
    root = tmp_path_factory.getbasetemp()
    os.environ["LACEWING_CACHE_DIR"] = str((root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / "cache")


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_interrupts():
    """A shell's background job ignores the signal, and the tests that send it would then wait for ever."""
    signal.signal(signal.SIGINT, signal.default_int_handler)

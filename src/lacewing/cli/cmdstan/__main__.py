"""python -m lacewing.cli.cmdstan TOOL ARGUMENTS, as the folder's scripts and the built programs call it."""

import gc
import os
import sys
from contextlib import suppress

from lacewing.cli.cmdstan.tools import run_tool

gc.set_threshold(100_000)  # importing and lowering make many objects, and little garbage
code = run_tool(sys.argv[1], sys.argv[2:])
for stream in (sys.stdout, sys.stderr):
    with suppress(OSError):
        stream.flush()
os._exit(code)  # every file is closed, and tearing the interpreter down would only add to the wait

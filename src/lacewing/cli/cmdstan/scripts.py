"""The shell scripts that stand where CmdStan has binaries. A built program's script holds the program's text."""

import json
import os
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

from lacewing.common.errors import LacewingError, Source
from lacewing.common.versions import CMDSTAN_VERSION


def command(tool: str) -> str:
    """With -P, a file such as random.py in the working folder is not imported."""
    return shlex.join([sys.executable, "-P", "-m", __package__, tool])


def write_script(path: Path, *lines: str) -> None:
    """Replaced in one step, since an earlier one may be running."""
    scratch = path.with_name(f".lacewing-{os.getpid()}.part")
    try:
        scratch.write_text("\n".join(["#!/bin/sh", *lines, ""]), encoding="utf-8", errors="surrogateescape")
        scratch.chmod(0o755)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


class Built(NamedTuple):
    """Clients copy a built program away from its source, so it needs no other file."""

    name: str
    source: Source

    def write(self, path: Path, has_threads: bool) -> None:
        parts = zip(("major", "minor", "patch"), CMDSTAN_VERSION, strict=True)
        info = [
            *(f"stan_version_{part} = {number}" for part, number in parts),
            f"STAN_THREADS={json.dumps(has_threads)}",
        ]
        info += [f"STAN_{feature}=false" for feature in ("MPI", "OPENCL", "NO_RANGE_CHECKS")]
        source = {"name": self.source.name, "text": self.source.text, "included": self.source.included}
        write_script(
            path,
            "# A Stan program that lacewing runs. The last line holds its text.",
            f"if [ \"$1\" = info ]; then printf '%s\\n' {shlex.join(info)}; exit; fi",
            f'OPENBLAS_NUM_THREADS=1 exec {command("run")} "$0" "$@"',
            f"# {json.dumps({'name': self.name, 'source': source})}",
        )

    @staticmethod
    def read(path: str) -> "Built":
        try:
            saved = json.loads(Path(path).read_bytes().splitlines()[-1].removeprefix(b"#"))
            return Built(saved["name"], Source(**saved["source"]))
        except (ValueError, LookupError, TypeError):
            raise LacewingError(f"{path} is damaged.", mend="Compile the model again.") from None

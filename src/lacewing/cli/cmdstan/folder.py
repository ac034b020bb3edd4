"""The folder that clients take for an installation of CmdStan."""

import os
import shutil
from pathlib import Path

from lacewing.cli.cmdstan.scripts import command, write_script
from lacewing.common.errors import LacewingError
from lacewing.common.versions import CMDSTAN_VERSION

MARK = "# lacewing stands in for CmdStan here."

# A client's flags hold the user's file names, so they reach Python by the environment, and no shell reads them.
MAKEFILE = f"""\
{MARK} `make /path/model` builds a program from /path/model.stan.
CMDSTAN_VERSION := {".".join(CMDSTAN_VERSION)}

-include make/local
unexport STANCFLAGS

.SUFFIXES:
.PHONY: build clean clean-all always
build clean clean-all always:
\t@:

print-%:
\t@echo $* = $($*)

%: export LACEWING_TARGET = $@
%: export LACEWING_STANCFLAGS = $(value STANCFLAGS)
%: %.stan always
\t@bin/build $(if $(STAN_THREADS),--threads) $(if $(STAN_OPENCL),--use-opencl) $(if $(STAN_MPI),--use-mpi)
"""


def write_folder(folder: Path) -> list[str]:
    """An earlier stand-in is brought up to date, and nothing else is replaced. Gives notices."""
    if os.name != "posix":
        raise LacewingError("the stand-in for CmdStan needs Linux or macOS", mend="On Windows, run it within WSL.")
    makefile = folder / "makefile"
    is_ours = makefile.is_file() and makefile.read_bytes().startswith(MARK.encode())
    if folder.exists() and not is_ours and (not folder.is_dir() or any(folder.iterdir())):
        raise LacewingError(f"{folder} exists, and is not a stand-in for CmdStan", mend="Name a new or empty folder.")
    for name in ("bin", "make"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    makefile.write_text(MAKEFILE, encoding="utf-8")
    for tool in ("stanc", "stansummary", "diagnose", "build"):
        write_script(folder / "bin" / tool, f'exec {command(tool)} "$@"')
    return [] if shutil.which("make") else ["The clients call make, which is not installed. They need no compiler."]

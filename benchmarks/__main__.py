"""python benchmarks [PART...]

The parts: sampling, peers, scaling, startup, languages, latent, regressions, populations and interfaces.

Runs the comparisons of docs/performance.md, and prints its tables. Use an idle machine.
The table beside a release has its own command: benchmarks/waits.py.
"""

import os
import shutil
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec


def has_rjags() -> bool:
    probe = ["Rscript", "-e", "library(rjags)"]
    return bool(shutil.which("Rscript")) and subprocess.run(probe, capture_output=True).returncode == 0


PEERS = {
    "JAGS": (has_rjags, "apt install jags r-cran-rjags"),
    "stanli": (lambda: find_spec("stanli"), "pip install stanli"),
    "CmdStan": (lambda: "CMDSTAN" in os.environ, "micromamba create -n stan -c conda-forge cmdstan, and activate it"),
}
NEEDS = {
    "sampling": ("JAGS", "stanli"),
    "peers": ("JAGS",),
    "scaling": ("stanli",),
    "startup": ("CmdStan",),
    "languages": (),
    "latent": (),
    "regressions": (),
    "interfaces": (),
    "populations": ("JAGS",),
}

if __name__ == "__main__":
    if set(sys.argv[1:]) - NEEDS.keys():
        sys.exit(__doc__)
    for part in sys.argv[1:] or NEEDS:
        print(f"\n## {part}\n", flush=True)
        if absent := [peer for peer in NEEDS[part] if not PEERS[peer][0]()]:
            print(*(f"Skipped, as it needs {peer}: {PEERS[peer][1]}" for peer in absent), sep="\n")
        else:
            import_module(part).main()

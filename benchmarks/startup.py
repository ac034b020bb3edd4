"""Wall time of whole processes: the README's example beside CmdStan, and the command beside bare imports."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from cases import EXAMPLES, MODELS

ROUNDS = 7
LACEWING = [sys.executable, "-m", "lacewing"]
FIT = [*LACEWING, "fit", str(EXAMPLES / "plants.bug"), "--data", str(EXAMPLES / "plants.csv"), "--seed", "1"]


def seconds(*commands: list[str], cache: str = "") -> float:
    """For commands that run side by side."""
    began, environment = time.perf_counter(), os.environ | {"LACEWING_CACHE_DIR": cache}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    running = [subprocess.Popen(command, env=environment, **quiet) for command in commands]
    if any(process.wait() for process in running):
        raise SystemExit(f"{commands[0][0]} failed")
    return time.perf_counter() - began


def cmdstan_seconds(folder: Path) -> float:
    """Compile the same model, and run 4 chains. CmdStan's own one-time build is not counted."""
    seeds = np.loadtxt(EXAMPLES / "plants.csv", int, skiprows=1).tolist()
    (folder / "data.json").write_text(json.dumps({"n": len(seeds), "Y": seeds}))
    for name in ("first", "plants"):
        shutil.copy(MODELS / "plants.stan", folder / f"{name}.stan")
        compiling = seconds(["make", "-C", os.environ["CMDSTAN"], str(folder / name)])
    chain = [str(folder / "plants"), "sample", "data", f"file={folder / 'data.json'}", "output"]
    return compiling + seconds(*([*chain, f"file={folder / f'{k}.csv'}"] for k in range(4)))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        rounds = []
        for k in range(ROUNDS):
            imports = [
                seconds([sys.executable, "-c", f"import {names}"]) for names in ("xarray, scipy.special", "numpy")
            ]
            cold, warm = (seconds(FIT, cache=f"{folder}/cache{k}") for _ in range(2))
            rounds.append([cold, warm, seconds([*LACEWING, "--help"]), *imports])
        cold, warm, help_text, xarray, numpy = np.median(rounds, axis=0)
        cmdstan = cmdstan_seconds(Path(folder))
    print("| Command | Seconds | Beside | Seconds | Ratio |\n|---|--:|---|--:|--:|")
    for ours, own, theirs, other in (
        ("`lacewing fit`, empty cache", cold, "CmdStan, compiling and running", cmdstan),
        ("`lacewing fit`, warm cache", warm, "`import xarray, scipy.special`", xarray),
        ("`lacewing --help`", help_text, "`import numpy`", numpy),
    ):
        print(f"| {ours} | {own:.2f} | {theirs} | {other:.2f} | {own / other:.2f} |")

"""Coverage-guided fuzzing of the parsers and the data readers. Anything but a LacewingError is a finding.

    python fuzz/guided.py bugs|stan|data|formula|arguments|draws -max_total_time=300

Other arguments go to libFuzzer, which saves an input that fails as crash-*, timeout-* or oom-*.
"""

import io
import random
import re
import sys
import tempfile
import warnings
from contextlib import chdir, redirect_stdout, suppress
from pathlib import Path

import atheris
import numpy as np
import pandas as pd

with atheris.instrument_imports(include=["lacewing"]):
    from lacewing import LacewingError, models
    from lacewing.cli.cmdstan import arguments, executable, summaries
    from lacewing.cli.cmdstan.scripts import Built
    from lacewing.common import limits
    from lacewing.common.errors import Source
    from lacewing.data import load_data
    from lacewing.graph.cuts import stages_of
    from lacewing.languages.bugs import enclosed
    from lacewing.languages.bugs import program as bugs
    from lacewing.languages.stan import checker, parser

from mutation import mutated_text

SEEDS = Path(__file__).with_name("seeds")
SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".R")
BUGS_DATA = [load_data(path.with_name("data.json")) for path in sorted(SEEDS.glob("models/*/*.bug"))]
ROWS = np.arange(24)
TABLE = pd.DataFrame({
    "y": np.sin(ROWS), "x": np.cos(3 * ROWS), "z": 1 + ROWS / 7, "n": ROWS % 4, "d": ROWS % 2,
    "g": [*"abc"] * 8, "h": [*"pq"] * 12,
})  # fmt: skip
PROGRAM = """parameters { real<lower=0> s; vector[2] m; } model { s ~ exponential(1); m ~ normal(1, 1 + s); }
generated quantities { real t = normal_rng(m[1], s); }"""
MOST_ASKED = 1000  # of anything in the arguments of a run, which may rightly take long with more


def read_bugs(content: bytes, folder: Path) -> None:
    text = content.decode(errors="replace")
    words = set(re.findall(r"\w+", text))
    source, given = Source("fuzzed", text), max(BUGS_DATA, key=lambda data: len(words & data.keys()))
    stages_of(bugs.load(source, enclosed.read_enclosed(source, given).data, "bugs", {}, 0))


def read_stan(content: bytes, folder: Path) -> None:
    checker.check(parser.parse(Source(str(folder / "fuzzed.stan"), content.decode(errors="replace"))))


def read_data(content: bytes, folder: Path) -> None:
    for suffix in SUFFIXES:
        path = folder / f"fuzzed{suffix}"
        path.write_bytes(content)
        with suppress(LacewingError):
            load_data(path)


def read_formula(content: bytes, folder: Path) -> None:
    text = content.decode(errors="replace")
    (models.survival if "Surv" in text else models.regression)(text, TABLE)


def read_arguments(content: bytes, folder: Path) -> None:
    """Those of a built program, which then runs unless it could write outside the folder."""
    text = content.decode(errors="replace").replace("\0", "")
    arguments.read_arguments(text.split())
    counts = map(float, re.findall(r"(?<!\S)(?:num_\w+|draws|iters?)=(\S+)", text))
    if "/" in text or "~" in text or max(counts, default=0) > MOST_ASKED:
        return
    with tempfile.TemporaryDirectory(dir=folder) as own, chdir(own), redirect_stdout(io.StringIO()), suppress(OSError):
        Built("m_model", Source("m.stan", PROGRAM)).write(Path("m"), False)
        Path("point.json").write_text('{"s": 1, "m": [1, 1]}')
        Path("draws.csv").write_bytes((SEEDS / "draws" / "output.csv").read_bytes())
        executable.run(["m", *text.split()])


def read_draws(content: bytes, folder: Path) -> None:
    (path := folder / "output.csv").write_bytes(content)
    with redirect_stdout(io.StringIO()):
        summaries.stansummary([str(path)])
        summaries.diagnose([str(path)])


def mutate(content: bytes, most: int, seed: int) -> bytes:
    """Changes of bytes seldom get past a parser, so half are changes of whole tokens."""
    generator = random.Random(seed)
    if not content or generator.random() < 0.5:
        return atheris.Mutate(content, most)
    return mutated_text(content.decode(errors="replace"), generator).encode()[:most]


TARGETS = {
    "bugs": (read_bugs, "models/*/*.bug"),
    "stan": (read_stan, "models/*/*.stan"),
    "data": (read_data, "data/*"),
    "formula": (read_formula, "formulas/*"),
    "arguments": (read_arguments, "arguments/*"),
    "draws": (read_draws, "draws/*"),
}


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(__doc__)
    read, pattern = TARGETS[sys.argv[1]]
    limits.ARRAY_ELEMENTS = 100_000  # so that inputs near the limit are quick
    warnings.simplefilter("error", RuntimeWarning)
    with tempfile.TemporaryDirectory() as folder:

        def run(content: bytes) -> None:
            try:
                read(content, Path(folder))
            except LacewingError as error:
                str(error)  # the excerpt can fail too

        seeds = ",".join(map(str, sorted(SEEDS.glob(pattern))))
        options = [sys.argv[0], f"-seed_inputs={seeds}", "-timeout=30", "-max_len=2000", *sys.argv[2:]]
        atheris.Setup(options, run, custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main()

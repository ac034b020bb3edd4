"""Coverage-guided fuzzing of the parsers and the data readers. Anything but a LacewingError is a finding.

    python fuzz/guided.py bugs|stan|data -max_total_time=300

Other arguments go to libFuzzer, which saves an input that fails as crash-*, timeout-* or oom-*.
"""

import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["lacewing"]):
    from lacewing import LacewingError, limits
    from lacewing.data import load_data
    from lacewing.errors import Source
    from lacewing.languages.bugs import program as bugs
    from lacewing.languages.stan import checker, parser

SEEDS = Path(__file__).with_name("seeds")
SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".R")
BUGS_DATA = load_data({"N": 2, "T": 3, "age": [1, 2, 4], "alpha": [1, 2], "R": [[1, 0], [0, 1]], "limit": 2})


def read_bugs(content: bytes, folder: Path) -> None:
    bugs.load(Source("fuzzed", content.decode(errors="replace")), BUGS_DATA, "bugs", {})


def read_stan(content: bytes, folder: Path) -> None:
    checker.check(parser.parse(Source(str(folder / "fuzzed.stan"), content.decode(errors="replace"))))


def read_data(content: bytes, folder: Path) -> None:
    for suffix in SUFFIXES:
        path = folder / f"fuzzed{suffix}"
        path.write_bytes(content)
        with suppress(LacewingError):
            load_data(path)


TARGETS = {
    "bugs": (read_bugs, "models/*/*.bug"),
    "stan": (read_stan, "models/*/*.stan"),
    "data": (read_data, "data/*"),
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
        atheris.Setup([sys.argv[0], f"-seed_inputs={seeds}", "-timeout=30", "-max_len=2000", *sys.argv[2:]], run)
        atheris.Fuzz()


if __name__ == "__main__":
    main()

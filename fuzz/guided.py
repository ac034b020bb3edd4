"""Coverage-guided fuzzing of the parsers and the data readers. Anything but a LacewingError is a finding.

    python fuzz/guided.py bugs|stan|data -max_total_time=300

Other arguments go to libFuzzer, which saves an input that fails as crash-*, timeout-* or oom-*.
"""

import random
import re
import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["lacewing"]):
    from lacewing import LacewingError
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
        arguments = [sys.argv[0], f"-seed_inputs={seeds}", "-timeout=30", "-max_len=2000", *sys.argv[2:]]
        atheris.Setup(arguments, run, custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main()

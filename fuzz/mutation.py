"""Mutates valid models and their data, and takes each mutant through a check and a short fit.

    python fuzz/mutation.py [FOLDER...] --seconds 300

A folder holds model.bug or model.stan, and files called data*. A traceback, a hang or a crash is a finding.
"""

import argparse
import io
import json
import multiprocessing
import random
import re
import sys
import time
import traceback
import warnings
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

import numpy as np

import lacewing as lw
from lacewing.data import load_data

SEEDS = sorted(Path(__file__).with_name("seeds").glob("models/*"))
FITTED, REFUSED, FINDING = "fitted", "refused", "finding"
MEMORY_BYTES = 8 * 2**30
NUMBER, NAME = r"\d+\.?\d*(?:[eE][-+]?\d+)?", r"[A-Za-z][\w.]*"
TOKEN = re.compile(rf"{NUMBER}|{NAME}|<-|[-+*/<>=!]=|\s+|.")
COMMENT = re.compile(r"/\*.*?\*/|(?:#|//)[^\n]*", re.DOTALL)
KEYWORDS = re.compile(r"model|data|parameters|transformed|generated|quantities|functions|for|in|if|else|lower|upper")
NUMBERS = ["0", "1", "2", "3", "-1", "0.5", "7", "1e-300", "1e12", "1e308", "2147483647", "(0.0/0)", "(1.0/0)"]
OPERATORS = ["+", "-", "*", "/", "^", "<", ">", "==", ":", ","]
WRAPPERS = ["sum(@)", "log(@)", "round(@)", "step(@)", "max(@)", "(-@)", "(@ + 1)", "(@ - 1)", "(@ * @)", "@[1]", "@[]"]
VALUES = [np.nan, 0, -1, 0.5, 1, 2, 1e9, 1e300, np.inf]


class Outcome(NamedTuple):
    kind: str
    text: str


@dataclass(frozen=True)
class Specimen:
    language: str
    text: str
    data: dict[str, np.ndarray]

    @staticmethod
    def read(folder: Path) -> "Specimen":
        (path,) = folder.glob("model.*")
        text = COMMENT.sub("", path.read_text(encoding="utf-8", errors="replace"))
        language = "stan" if path.suffix == ".stan" else "bugs"
        return Specimen(language, text, dict(load_data(sorted(folder.glob("data*")))))

    def mutated(self, generator: random.Random) -> "Specimen":
        text, data = self.text, self.data
        for _ in range(generator.choice([1, 1, 2])):
            if data and generator.random() < 0.25:
                data = _mutated_data(data, generator)
            else:
                text = mutated_text(text, generator)
        return Specimen(self.language, text, data)

    def outcome(self) -> Outcome:
        """Raises only where lacewing is at fault."""
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            try:
                model = lw.Model(self.text + "\n", self.data, language=self.language)
                model.check()
                return Outcome(FITTED, str(model.sample(chains=1, cores=1, warmup=15, draws=10, max_depth=4, seed=1)))
            except lw.LacewingError as error:
                return Outcome(REFUSED, str(error))


def mutated_text(text: str, generator: random.Random) -> str:
    """Most changes keep the syntax, so as to reach the later stages."""
    if generator.random() < 0.15:
        lines = text.split("\n")
        lines[generator.randrange(len(lines))] = generator.choice(["", generator.choice(lines)])
        return "\n".join(lines)
    tokens = TOKEN.findall(text) or [""]
    kinds = [_kind(token, following) for token, following in zip(tokens, [*tokens[1:], ""], strict=True)]
    place = generator.choice([k for k, kind in enumerate(kinds) if kind] or [0])
    alike = [token for token, kind in zip(tokens, kinds, strict=True) if kind == kinds[place]]
    names = [token for token, kind in zip(tokens, kinds, strict=True) if kind == "name"]
    wrapped = [wrapper.replace("@", tokens[place]) for wrapper in WRAPPERS]
    pools = {"number": [NUMBERS, NUMBERS, names], "name": [alike, alike, wrapped, NUMBERS], "operator": [OPERATORS]}
    tokens[place] = generator.choice(generator.choice(pools.get(kinds[place], [alike])) or [""])
    return "".join(tokens)


def _kind(token: str, following: str) -> str:
    if re.fullmatch(NUMBER, token):
        return "number"
    if re.fullmatch(NAME, token) and not KEYWORDS.fullmatch(token):
        return {"(": "function", "[": "array"}.get(following, "name")
    return "operator" if token in OPERATORS[:-1] else ""


def _mutated_data(data: dict[str, np.ndarray], generator: random.Random) -> dict[str, np.ndarray]:
    name = generator.choice(sorted(data))
    values = np.array(data[name], float)
    if values.size and generator.random() < 0.6:
        values.flat[generator.randrange(values.size)] = generator.choice(VALUES)
        return data | {name: values}
    rows = np.atleast_1d(values)
    return data | {name: generator.choice([rows[:0], rows[:1], rows[1:], rows.T, rows[None], values * np.nan])}


def _serve(connection: Connection) -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    while True:
        try:
            connection.send(connection.recv().outcome())
        except EOFError:
            return
        except Exception:
            connection.send(Outcome(FINDING, traceback.format_exc(limit=-6)))


class Worker:
    """A process with capped memory, so that a hang or a crash of native code is a result like any other."""

    def __init__(self, patience: float) -> None:
        self.patience = patience
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,), daemon=True)
        self._process.start()
        theirs.close()

    def outcome(self, specimen: Specimen) -> Outcome:
        self._connection.send(specimen)
        try:
            if self._connection.poll(self.patience):
                return self._connection.recv()
            finding = f"No answer in {self.patience:.0f} s."
        except (EOFError, OSError):
            self._process.join()
            finding = f"The process died with code {self._process.exitcode}."
        self.close()
        self._start()
        return Outcome(FINDING, finding)

    def close(self) -> None:
        self._process.kill()
        self._process.join()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, default=SEEDS)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--patience", type=float, default=60, help="seconds for one mutant")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--findings", type=Path, default=Path("findings"), help="where to save what fails")
    given = parser.parse_args()
    specimens = {folder.name: Specimen.read(folder) for folder in given.folders}
    generator, worker, counts = random.Random(given.seed), Worker(given.patience), Counter[str]()
    deadline = time.monotonic() + given.seconds
    while time.monotonic() < deadline:
        name = generator.choice(list(specimens))
        mutant = specimens[name].mutated(generator)
        if (outcome := worker.outcome(mutant)).kind == FINDING:
            folder = given.findings / f"{name}-{given.seed}-{counts.total()}"
            _save(mutant, folder)
            print(folder, outcome.text, sep="\n", flush=True)
        counts[outcome.kind] += 1
    worker.close()
    print(dict(counts))
    return bool(counts[FINDING])


def _save(specimen: Specimen, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ("model.stan" if specimen.language == "stan" else "model.bug")).write_text(specimen.text, "utf-8")
    (folder / "data.json").write_text(json.dumps({k: v.tolist() for k, v in specimen.data.items()}), "utf-8")


if __name__ == "__main__":
    sys.exit(main())

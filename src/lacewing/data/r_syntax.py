"""A parser for the literals in R dumps and WinBUGS lists. Nothing in a file is ever run."""

import math
import re
from dataclasses import dataclass

import numpy as np

from lacewing.common import limits
from lacewing.common.errors import LacewingError, Source
from lacewing.data.numerals import UNSIGNED
from lacewing.data.text import location_at, quoted

_CONSTANTS = {
    **dict.fromkeys(["NA", "NaN", "NA_real_", "NA_integer_", "NA_character_"], math.nan),
    **{"Inf": math.inf, "TRUE": 1.0, "T": 1.0, "FALSE": 0.0, "F": 0.0},
}
_SPACE = re.compile(r"(?:[\s\x1a]++|#[^\n]*+)*+")
_NUMBER = re.compile(rf"(0[xX][0-9a-fA-F]{{1,16}}(?:\.[0-9a-fA-F]*+)?(?:[pP][-+]?[0-9]{{1,4}})?|{UNSIGNED})(L?)")
# WinBUGS lets a line break after the dot of .Dim and .Data, and published files do.
_NAME = re.compile(r"\.\s++(?:Dim|Data)\b|(?:[^\W\d_]|\.(?![0-9]))[\w.]*+")
_STRING = re.compile(r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|`[^`]*+`""", re.DOTALL)
_RUN = re.compile(r"[-+.,\w\s]{0,8000}+", re.ASCII)  # short, as a run with a fault is read again word by word
_NOT_FOR_FLOAT = re.compile(r"[_xXnN]")  # float() takes 1_0 and nan, which R does not


@dataclass(frozen=True)
class Literal:
    """A number, a run of numbers between commas, a string, or NULL."""

    value: np.ndarray | str | None
    offset: int


@dataclass(frozen=True)
class Call:
    """A function with its arguments, each with its name if it has one. A range is a call of ':'."""

    function: str
    arguments: list[tuple[str | None, "Literal | Call"]]
    offset: int


Expression = Literal | Call


class Parser:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.text = source.text
        self.offset = 0
        self.saw_integer_suffix = False
        self._slow_until = 0  # the end of a run that failed as a whole; trying its tails would be quadratic

    def fault(self, cause: str, mend: str | None = None, offset: int | None = None) -> LacewingError:
        return LacewingError(cause, location_at(self.source, self.offset if offset is None else offset), mend)

    def at_end(self) -> bool:
        self._match(_SPACE)
        return self.offset == len(self.text)

    def accept(self, symbol: str) -> bool:
        if self.at_end() or not self.text.startswith(symbol, self.offset):
            return False
        self.offset += len(symbol)
        return True

    def name_before(self, *symbols: str) -> str | None:
        """Read a name and one of the symbols, or nothing at all."""
        self._match(_SPACE)
        start = self.offset
        if string := self._match(_STRING):
            name = string[0][1:-1]
        elif word := self._match(_NAME):
            name = "".join(word[0].split())
        else:
            return None
        if any(self.accept(symbol) for symbol in symbols):
            return name
        self.offset = start
        return None

    def expression(self, depth: int = 0) -> Expression:
        first = self._operand(depth)
        if self.accept(":"):
            return Call(":", [(None, first), (None, self._operand(depth))], first.offset)
        return first

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        match = pattern.match(self.text, self.offset)
        if match:
            self.offset = match.end()
        return match

    def _operand(self, depth: int) -> Expression:
        self._match(_SPACE)
        start = self.offset
        if depth > limits.NESTING:
            raise self.fault(f"brackets are nested more than {limits.NESTING} deep")
        if string := self._match(_STRING):
            return Literal(string[0][1:-1], start)
        if function := self.name_before("("):
            return Call(function, self._arguments(function, start, depth + 1), start)
        negative = self.accept("-") or self.accept("−")
        if not negative:
            self.accept("+")
        self._match(_SPACE)
        value = self._number()
        return Literal(None if value is None else np.array(-value if negative else value), start)

    def _number(self) -> float | None:
        start = self.offset
        if number := self._match(_NUMBER):
            self.saw_integer_suffix |= bool(number[2])
            try:
                return float.fromhex(number[1]) if number[1][:2] in ("0x", "0X") else float(number[1])
            except OverflowError:
                return math.inf
        word = self._match(_NAME)
        if not word:
            raise self.fault(f"expected a value, but found {self._found()}", "Write NA for a missing value.")
        if word[0] not in _CONSTANTS and word[0] != "NULL":
            mend = "A data file holds values, not R code. Write NA for a missing value."
            raise self.fault(f"{quoted(word[0])} is not a number", mend, start)
        return _CONSTANTS.get(word[0])

    def _found(self) -> str:
        return "the end of the file" if self.at_end() else quoted(self.text[self.offset : self.offset + 20].split()[0])

    def _arguments(self, function: str, start: int, depth: int) -> list[tuple[str | None, Expression]]:
        arguments: list[tuple[str | None, Expression]] = []
        if self.accept(")"):
            return arguments
        while True:
            if function == "c" and (run := self._run_of_numbers()):
                arguments.append((None, run))
            arguments.append((self.name_before("="), self.expression(depth)))
            if self.accept(")"):
                return arguments
            if self.at_end():
                raise self.fault(f"{function}( is never closed", "Add the ), or see if the file is cut short.", start)
            if not self.accept(","):
                raise self.fault(f"expected a comma or ), but found {self._found()}")

    def _run_of_numbers(self) -> Literal | None:
        """Read up to the last comma of a stretch of plain values at once: nearly all of a large file."""
        self._match(_SPACE)
        start = self.offset
        if start < self._slow_until or not (run := _RUN.match(self.text, start)):
            return None
        self._slow_until = run.end()
        body, comma, _ = run[0].rpartition(",")
        if not comma:
            return None
        words = [word.strip() for word in body.split(",")]
        suffixed = "L," in body or body.endswith("L")
        if suffixed:
            words = [word.removesuffix("L") for word in words]
        if _NOT_FOR_FLOAT.search("".join([word for word in words if word not in _CONSTANTS and word != "-Inf"])):
            return None
        try:
            values = np.array([_CONSTANTS[word] if word in _CONSTANTS else float(word) for word in words])
        except ValueError:
            return None
        self.saw_integer_suffix |= suffixed
        self.offset = start + len(body) + 1
        return Literal(values, start)

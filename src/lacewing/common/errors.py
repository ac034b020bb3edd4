"""Faults in a user's model or data, and how they are shown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import PurePath
from typing import Any

WIDEST_EXCERPT = 160


def without_folders(name: str) -> str:
    """An absolute path cut to the file's name, for text that goes into a fit, which may be shared."""
    return PurePath(name).name if PurePath(name).is_absolute() else name


@dataclass(frozen=True)
class Source:
    """The text of a model or data file, and the name to show for it."""

    name: str
    text: str = field(repr=False)
    # The path, name and text of each file that it has included, by directive, so that it needs them only once.
    included: dict[str, list[str]] = field(default_factory=dict, repr=False, compare=False)
    path: str | None = field(default=None, repr=False, compare=False)  # of a model that was read from a file
    include_paths: tuple[str, ...] = field(default=(), repr=False, compare=False)  # tried after its own folder

    @property
    def files(self) -> list[str]:
        """The paths that the text was read from."""
        return [*filter(None, [self.path]), *(path for path, _, _ in self.included.values())]


@dataclass(frozen=True)
class Location:
    """A place in a source. Lines and columns count from 1."""

    source: Source
    line: int
    column: int = 1

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"

    def excerpt(self) -> str:
        """The source line above a caret."""
        lines = self.source.text.split("\n")
        text = lines[min(self.line, len(lines)) - 1].replace("\t", " ").rstrip()
        start = max(0, self.column - WIDEST_EXCERPT // 2) if len(text) > WIDEST_EXCERPT else 0
        shown = "".join(c if c.isprintable() else " " for c in text[start : start + WIDEST_EXCERPT])
        return f"    {shown}\n    {' ' * (self.column - 1 - start)}^"


class LacewingError(Exception):
    """A fault in a model, its data or the options: the cause, where it lies, and the likely mend."""

    def __init__(self, cause: str, location: Location | None = None, mend: str | None = None) -> None:
        super().__init__(cause, location, mend)
        self.cause = cause
        self.location = location
        self.mend = mend

    def __str__(self) -> str:
        lines = [f"{self.location}: {self.cause}", self.location.excerpt()] if self.location else [self.cause]
        return "\n".join([*lines, self.mend] if self.mend else lines)


class TwoMeanings(LacewingError):
    """A text that dialects read differently. `earlier` is the reading of fits that were saved before this was asked."""

    earlier: str


class NotSaved(LacewingError):
    """A run has finished, but its output could not be written. `fit` has its draws."""

    def __init__(self, cause: str, fit: Any, mend: str) -> None:
        super().__init__(cause, mend=mend)
        self.fit = fit


def suggestion(name: str, known: Iterable[str]) -> str | None:
    """A question that offers the nearest known name, where one is near."""
    by_folded = {candidate.lower(): candidate for candidate in known if candidate != name}
    matches = get_close_matches(name.lower(), by_folded, n=1, cutoff=0.7)
    return f"Did you mean {by_folded[matches[0]]}?" if matches else None


def element_label(name: str, index: Sequence[int]) -> str:
    """How users write the element at a zero-based index: y[3], S[1,2]."""
    return f"{name}[{','.join(str(i + 1) for i in index)}]" if len(index) else name

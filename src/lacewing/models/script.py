"""A BUGS program as it is being written, with its data and the labels of its results."""

from collections.abc import Iterable, Sequence
from typing import Any

from lacewing.models.imputed import Origin
from lacewing.models.priors import GivenPriors, Priors, as_comment
from lacewing.results.record import Levels

INDENT = "  "


def comment(text: str) -> str:
    return f"# {as_comment(text)}"


def in_role(role: str, label: str) -> str:
    """The label of something that acts on sigma, omega or a category, and so not on the mean."""
    return f"{role}~{label}" if role else label


def loop(header: str, *body: str) -> str:
    return "\n".join([f"for ({header}) {{", _indented(body), "}"])


def _indented(paragraphs: Iterable[str], between: str = "\n") -> str:
    lines = between.join(filter(None, paragraphs)).split("\n")
    return "\n".join(INDENT + line if line else "" for line in lines)


class Script:
    def __init__(self, title: str, priors: GivenPriors) -> None:
        self.title = title
        self.priors = Priors(priors)
        self.data: dict[str, Any] = {}
        self.labels: Levels = {}
        self.reported: list[str] = []
        self.dated: dict[str, str] = {}
        self.details: list[str] = []
        self.origins: list[Origin] = []
        self.notices: list[str] = []
        self._legend: dict[str, str] = {}
        self._paragraphs: list[str] = []

    def give(self, name: str, values: Any, meaning: str = "") -> None:
        """Add to the data. The program's opening comment lists what has a meaning."""
        self.data[name] = values
        if meaning:
            self._legend[name] = meaning

    def label(self, name: str, *axes: Sequence[str] | None) -> None:
        if any(axis is not None for axis in axes):
            self.labels[name] = [None if axis is None else list(axis) for axis in axes]

    def report(self, name: str, *axes: Sequence[str] | None) -> None:
        """Put a variable among the results, after those named so far."""
        self.label(name, *axes)
        self.reported.append(name)

    def record(self, name: str, *axes: Sequence[str] | None) -> None:
        """Keep a variable that has too many elements to be printed with the results."""
        self.label(name, *axes)
        self.details.append(name)

    def write(self, *lines: str, first: bool = False) -> None:
        """Add a paragraph."""
        self._paragraphs.insert(0 if first else len(self._paragraphs), "\n".join(filter(None, lines)))

    def text(self) -> str:
        width = max(map(len, self._legend), default=0)
        legend = (comment(f"  {name:{width}}  {meaning}") for name, meaning in self._legend.items())
        return "\n".join([comment(self.title), *legend, "model {", _indented(self._paragraphs, "\n\n"), "}", ""])

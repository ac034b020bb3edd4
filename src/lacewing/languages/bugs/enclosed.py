"""The data, initial values and monitors that share a file with the model, as in WinBUGS and runjags."""

import re
from collections.abc import Collection, Iterator

import numpy as np

from lacewing.common import limits
from lacewing.common.errors import LacewingError, Source
from lacewing.data import Dataset
from lacewing.data.dataset import Collector, Enclosed
from lacewing.data.r_text import read_r_text
from lacewing.data.r_values import Order
from lacewing.data.text import location_at
from lacewing.languages.bugs.parser import parse_tree, read_tree
from lacewing.languages.bugs.sections import Layout, Section, layout_of
from lacewing.languages.bugs.syntax import Model, names_in
from lacewing.target.joint import Outline

MOST_WORDS_OF_A_HEADING = 12
_OF_INITS = re.compile(r"(?i)(?<![a-z])(?:init|start(?:ing)?[ ._]*(?:val|point)|chains?(?![a-z]))|inits")
_OF_DATA = re.compile(r"(?i)data|(?<![a-z])const")
_ONLY_DATA = re.compile(r"(?i)[\W_]*+(?:the )?data(?: ?set)?[\W\d_]*+")
_ONLY_INITS = re.compile(r"(?i)[\W_]*+init(?:s|ials?(?: values?)?)?[\W\d_]*+")
_MONITOR = re.compile(r"#monitors?#([^#\n]*+)")
_MONITORED = re.compile(r"[A-Za-z][\w.]*+(?:[ \t]*+\[[\d ,:]*+\])?")
_ASSIGNMENT = re.compile(r"<-|^[^\S\n]*+[\w.]++[^\S\n]*+=", re.MULTILINE)
_NOT_NODES = ("dic", "ped", "pd", "full.pd", "popt", "pd.i")  # runjags's requests for criteria


def read_enclosed(source: Source, given: Dataset) -> Enclosed:
    layout = layout_of(source)
    requests = [*_MONITOR.findall(source.text), *(layout.bare[s.start : s.end] for s in _of_kind(layout, "monitor"))]
    monitor = [name for text in requests for name in _MONITORED.findall(text) if name.lower() not in _NOT_NODES]
    if not layout.sections and not (layout.is_in_r and _has_other_code(layout)):
        return Enclosed(given, [], monitor)
    own, inits = Collector(source.name), []
    if any(_of_kind(layout, "mutate")):
        own.notice("the mutate block is R code, and is not run. Use Fit.derive in its place.")
    for is_data, values in _sorted(source, layout, given, own):
        if is_data:
            own.merge(values)
        else:
            inits.append(values)
    names = {*given, *given.unreadable}
    if replaced := [name for name, values in own.dataset.items() if name in given and not _agree(values, given[name])]:
        own.notice(f"the data that were given take the place of {', '.join(replaced)}.")
    for name in names:
        own.forget(name)
    own.merge(given)
    return Enclosed(own.dataset, inits, monitor)


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    return np.array_equal(first.squeeze(), second.squeeze(), equal_nan=True)


def _of_kind(layout: Layout, *kinds: str) -> Iterator[Section]:
    return (section for section in layout.sections if section.kind in kinds)


def _has_other_code(layout: Layout) -> bool:
    """Beyond the assignment of the model itself."""
    return len(_ASSIGNMENT.findall(layout.rest)) > 1 or "$" in layout.rest


def _read(source: Source, layout: Layout, section: Section) -> Dataset:
    order: Order | None = None
    text = layout.bare[section.start : section.end]
    if section.kind in ("data", "inits"):
        marks = source.text[section.start : section.end].lower()
        is_by_rows = "#bugsdata#" in marks or ("#rdata#" not in marks and re.match(r"\s*+list\s*+\(", text))
        order = "C" if is_by_rows else "F"
    at = location_at(source, section.start)
    return read_r_text(Source(source.name, "\n" * (at.line - 1) + " " * (at.column - 1) + text), order)


def _sorted(source: Source, layout: Layout, given: Dataset, own: Collector) -> Iterator[tuple[bool, Dataset]]:
    """Each set of values, and whether it is data."""
    read: dict[Section, Dataset] = {}
    is_script, size = layout.is_in_r and _has_other_code(layout), 0
    for section in () if is_script else _of_kind(layout, "list", "table", "data", "inits"):
        try:
            read[section] = _read(source, layout, section)
        except LacewingError as error:
            if section.kind == "inits" or (section.kind != "data" and _headings(section, _OF_INITS, _OF_DATA)):
                own.notice(f"initial values are passed over, since {error.cause}.")
            elif layout.is_in_r:
                is_script = True
            else:
                raise
            continue
        if (size := size + sum(values.size for values in read[section].values())) > limits.ARRAY_ELEMENTS:
            cause = f"this takes the file past the limit of {limits.ARRAY_ELEMENTS:,} elements"
            raise LacewingError(cause, location_at(source, section.start))
    if is_script:  # a later line could change any list
        own.notice("only the model is read. The R code around it is not run, so it gives no data.")
        return
    roles = _Roles(read_tree(parse_tree(source, layout), source, ranges_bind_loosely=False), given)
    roles.in_file.update(name for section, values in read.items() if roles.stated(section, values) for name in values)
    follows_inits = False
    for section, values in read.items():
        if (is_data := roles.stated(section, values)) is None:
            follows_inits = follows_inits and not _headings(section, _OF_DATA)
            is_data = not follows_inits and roles.inferred(section, values, source)
            if not values.keys() <= given.keys():
                line = location_at(source, section.start).line
                own.notice(f"the {section.kind} on line {line} is taken as {'data' if is_data else 'initial values'}.")
        follows_inits = not is_data
        yield is_data, values


def _headings(section: Section, pattern: re.Pattern[str], unless: re.Pattern[str] | None = None) -> list[str]:
    """The short lines above it that match, from the last one that says only Data or Inits."""
    lines = [line for line in section.heading.split("\n") if 0 < len(line.split()) <= MOST_WORDS_OF_A_HEADING]
    plain = [k for k, line in enumerate(lines) if _ONLY_DATA.fullmatch(line) or _ONLY_INITS.fullmatch(line)]
    lines = lines[max(plain, default=0) :]
    return [] if unless and any(map(unless.search, lines)) else list(filter(pattern.search, lines))


class _Roles:
    """Data and initial values look alike. A heading tells them apart, or else what the model does with their names."""

    def __init__(self, model: Model, given: Collection[str]) -> None:
        parents: dict[str, set[str]] = {}
        for relation in (*model.data, *model.relations):
            tests = (name for test, _ in relation.conditions for name in names_in(test))
            parents.setdefault(relation.target.name, set()).update(n.name for n in (*relation.names_read(), *tests))
        read = {name.name for size in model.declarations for name in names_in(size)}.union(*parents.values())
        self.constants = read - parents.keys()
        self.drawn = {relation.target.name for relation in model.relations if relation.is_stochastic}
        self.outline = Outline(parents, set(), {})
        self.outcomes = self.drawn - self.outline.ancestors(*self.drawn)
        self.given, self.in_file = set(given), set[str]()

    def stated(self, section: Section, values: Dataset) -> bool | None:
        """Whether it is data, where that is plain."""
        if section.kind in ("data", "inits"):
            return section.kind == "data"
        if self.constants & {*values, *values.unreadable}:  # these can have no initial values
            return not _headings(section, re.compile("(?i)init"), _OF_DATA)
        if _headings(section, _OF_INITS) or not self.drawn & values.keys():
            return False
        return True if any(map(_ONLY_DATA.fullmatch, _headings(section, _OF_DATA))) else None

    def inferred(self, section: Section, values: Dataset, source: Source) -> bool:
        """Of values for random nodes alone."""
        names = self.drawn & values.keys()
        has_data = bool(self.drawn & (self.in_file | self.given))
        has_parameter = any(not self.drawn & self.outline.ancestors(name) for name in names - self.outcomes)
        if names & self.in_file or (has_parameter and (has_data or not names & self.outcomes)):
            return False
        is_outcome = names <= self.outcomes and (not has_data or _headings(section, _OF_DATA))
        if not (is_outcome or section.kind == "table" or names <= self.given):
            cause = f"this list of {', '.join(sorted(names)[:5])} could hold data or initial values"
            raise LacewingError(cause, location_at(source, section.start), "Write Data or Inits on a line above it.")
        self.in_file |= names
        return True

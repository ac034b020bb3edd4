"""The parts of a file: its model, and the data, initial values and prose that may stand around it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from lacewing.common import limits
from lacewing.common.errors import LacewingError, Source
from lacewing.data.text import location_at
from lacewing.languages.parsing import check_length

# What introduces the model's brace.
MODEL, OTHER_TEXT, NIMBLE_CODE, R_FUNCTION, NOTHING = "model", "other text", "nimbleCode", "function", "nothing"

_COMMENT = re.compile(r"#[^\n]*+|/\*.*?(?:\*/|(?P<unclosed>\Z))", re.DOTALL)
_BLOCKS = r"data|inits|monitors?|mutate"
_HEADED = re.compile(
    rf"""(?<![\w.]) (?: (?P<nimble>nimbleCode|BUGScode) \s*+ \( \s*+ (?:code\s*+=\s*+)?
                      | (?P<model>(?i:model)[\d._]*+) (?:\s++(?!(?i:{_BLOCKS})\b)[\w.]++)? \s*+ ;? \s*+ ) \{{""",
    re.VERBOSE,
)
_BRACE = re.compile(rf"(?:(?<![\w.])(?P<block>(?i:{_BLOCKS}))\s*+)?\{{")
_COLUMN = r"[A-Za-z][\w.]*+[ \t]*+\[[ ,0-9]*+\][^\S\n]*+"
_OPENING = re.compile(
    rf"""(?<![\w.]) (?: (?P<block>(?i:{_BLOCKS})) \s*+ \{{
                      | (?P<assigned>[\w.]++ [ \t]*+ (?:<-|=) \s*+)? list \s*+ \( (?=\s*+["'`]?[\w.]++["'`]?\s*+=) )
       | ^ [^\S\n]*+ (?P<table>(?:{_COLUMN})++) $""",
    re.VERBOSE | re.MULTILINE,
)
_END = re.compile(r"(?<![\w.])END(?![\w.])")
_LAST_ROW = re.compile(r"(?:\d|NA)\s++END[^\S\n]*+$", re.MULTILINE)
_DECLARATIONS = re.compile(r"^[^\S\n]*+var\s++[A-Za-z]", re.MULTILINE)
_LEFT = r"(?:^|[;}])[^\S\n]*+(?P<left>[A-Za-z][\w.]*+(?:\([^~;}\n)]*+\)|\[[^~;}<=\n]*+)?)[^\S\n]*+"
_DRAW, _DEFINITION = (re.compile(_LEFT + right, re.MULTILINE) for right in (r"~\s*+(?:d|car\.|T\()[\w.]*+\s*+\(", "<-"))
_IN_R = re.compile(r"""(?:(?P<function>\bfunction\s*+\([^()]*+\))|\bquote\s*+\(|["'])\s*+\Z""")
_OF_A_DUMP = re.compile(r"""["'`]|\b(?:structure|list|matrix|array)\s*+\(|\bNA\b""")
_OF_A_MODEL = re.compile(r"[\[~]|\bfor\s*+\(")
_LOOK_BACK = 200  # characters


class Section(NamedTuple):
    kind: str  # "list" or "table" as in WinBUGS, or one of runjags's blocks: "data", "inits", "monitor", "mutate"
    start: int  # of its content
    end: int
    heading: str  # the text since the section before, with its comments


@dataclass(frozen=True)
class Layout:
    bare: str  # the text with blanks for its comments
    code: str  # and for all else that the grammar is not to see
    opening: str
    sections: list[Section]
    is_in_r: bool  # the model is part of an R script
    rest: str  # the text that is neither code nor in a section


def _blank(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))


def layout_of(source: Source) -> Layout:
    check_length(source)
    bare = _without_comments(source)
    start, brace, end, opening = _model_in(bare, source)
    before, after = (list(_sections(bare, source, *span)) for span in ((0, start), (end, len(bare))))
    if len(before) + len(after) > limits.FILE_SECTIONS:
        raise LacewingError(
            f"{source.name} has more than the limit of {limits.FILE_SECTIONS:,} lists, tables and blocks"
        )
    code, sections, taken = [(brace, end)], [], [(start, end)]
    for first, section in (*before, *after):
        taken.append((first, min(section.end + (section.kind not in ("list", "table")), len(bare))))
        if section.kind == "data" and _is_code(source.text, bare, section, is_before=first < start):
            code.append(taken[-1])
        else:
            sections.append(section)
    head = min(start, *(first for first, _ in code))
    in_r = _IN_R.search(bare[:head].rstrip()[-_LOOK_BACK:])
    if opening != NIMBLE_CODE and in_r and in_r["function"]:
        opening = R_FUNCTION
    is_in_r = opening == NIMBLE_CODE or bool(in_r)
    declared = _DECLARATIONS.search(bare, max((end for _, end in taken if end <= head), default=0), head)
    if declared and opening == MODEL:
        code.append((declared.start(), head))
        taken.append(code[-1])
    rest = _only(bare, _gaps(taken, len(bare)))
    _refuse_strays(rest, source, is_in_r)
    shown = re.sub(r"(?i)(?<![\w.])data(?=\s*+\{)", "data", _only(bare, code))
    return Layout(bare, shown, opening, sections, is_in_r, rest)


def _without_comments(source: Source) -> str:
    def blanked(comment: re.Match[str]) -> str:
        if comment["unclosed"] is not None:
            raise LacewingError("This comment is never closed.", location_at(source, comment.start()), "Add '*/'.")
        return _blank(comment[0])

    return _COMMENT.sub(blanked, source.text)


def _gaps(spans: list[tuple[int, int]], length: int) -> list[tuple[int, int]]:
    ends = [0, *(end for span in sorted(spans) for end in span), length]
    return list(zip(ends[::2], ends[1::2], strict=True))


def _only(text: str, spans: list[tuple[int, int]]) -> str:
    pieces, done = [], 0
    for start, end in sorted(spans):
        pieces += [_blank(text[done:start]), text[start:end]]
        done = end
    return "".join(pieces)


def _past_closer(bare: str, opener: int, source: Source, limit: int | None = None) -> int:
    bracket, depth = bare[opener], 0
    closer = "}" if bracket == "{" else ")"
    for found in re.compile(f"[{bracket}{closer}]").finditer(bare, opener, limit or len(bare)):
        if not (depth := depth + (1 if found[0] == bracket else -1)):
            return found.end()
    raise LacewingError(f"This '{bracket}' is never closed.", location_at(source, opener), f"Add '{closer}'.")


def _model_in(bare: str, source: Source) -> tuple[int, int, int, str]:
    """The offsets of its heading, its brace and its end. As in OpenBUGS, the brace needs no heading."""
    found, end = [], 0
    while headed := _HEADED.search(bare, end):
        end = _past_closer(bare, headed.end() - 1, source)
        opening = NIMBLE_CODE if headed["nimble"] else MODEL if headed["model"] == MODEL else OTHER_TEXT
        found.append((headed.start(), headed.end() - 1, end, opening))
    if not found:
        while brace := _BRACE.search(bare, end):
            end = _past_closer(bare, brace.end() - 1, source)
            is_titled = not found and re.search(
                r"(?im)^[^\S\n]*+model\b(?!\s*+(?:<-|=))", bare[: brace.start()][-2000:]
            )
            if not brace["block"]:
                found.append((brace.start(), brace.start(), end, OTHER_TEXT if is_titled else NOTHING))
    found = [model for model in found if "~" in bare[model[1] : model[2]]] or found[:1]
    if not found:
        raise LacewingError("there is no model here", location_at(source, 0), "A BUGS model stands in model { ... }.")
    if len(found) > 1:
        first = location_at(source, found[0][0]).line
        cause = f"this is a second model, after the one on line {first}"
        raise LacewingError(cause, location_at(source, found[1][0]), "Keep one, or give each a file of its own.")
    return found[0]


def _sections(bare: str, source: Source, start: int, end: int) -> Iterator[tuple[int, Section]]:
    """Each with the offset of its first character."""
    while opening := _OPENING.search(bare, start, end):
        first, heading = opening.start(), source.text[start : opening.start()]
        if opening["table"]:
            last = _END.search(bare, first, end)
            start = last.end() if last else end
            yield first, Section("table", first, start, heading)
            continue
        start = _past_closer(bare, opening.end() - 1, source, end)
        if opening["block"]:
            yield first, Section(opening["block"].lower().replace("monitors", "monitor"), opening.end(), start - 1, "")
        else:
            yield first, Section("list", first, start, f"{heading}\n{opening['assigned'] or ''}")


def _is_code(text: str, bare: str, block: Section, is_before: bool) -> bool:
    """Whether a data block is JAGS's, with relations, or runjags's, with values. Where both can read it, they agree."""
    content, marks = bare[block.start : block.end], text[block.start : block.end].lower()
    if "#modeldata#" in marks or "#rdata#" in marks or "#bugsdata#" in marks:
        return "#modeldata#" in marks
    if _OF_A_MODEL.search(content):
        return True
    has_arithmetic = re.search(r"[*/^]|(?:<-|=)\s*+(?!c\s*\(|TRUE|FALSE)[A-Za-z(]|[\d)][ \t]*+[-+]", content)
    return not _OF_A_DUMP.search(content) and (is_before or bool(has_arithmetic))


def _refuse_strays(rest: str, source: Source, is_in_r: bool) -> None:
    """OpenBUGS passes over these too, so that one brace too many silently cuts off the end of a model."""
    for pattern in (_DRAW,) if is_in_r else (_DRAW, _DEFINITION):
        if stray := pattern.search(rest):
            mend = "Look for a '}' too many. If it is not part of the model, put # before it; data go in list(...)."
            location = location_at(source, stray.start("left"))
            raise LacewingError("this relation stands outside the model's braces", location, mend)
    if row := _LAST_ROW.search(rest):
        mend = "Its first line must hold only headings, such as x[] y[,1] y[,2]."
        raise LacewingError("the table that ends here has no headings", location_at(source, row.end() - 1), mend)

"""What is done to a program's text before it is parsed: `#include`, and the old assignment arrow."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from lacewing.common import limits
from lacewing.common.errors import LacewingError, Location, Source
from lacewing.data.text import read_model_text

COMMENT_OR_STRING = r'//[^\n]*|/\*[\s\S]*?\*/|"[^"\n]*"|#[^\n]*'
INCLUDE = r"""#include\b[ \t]*(?P<file>"[^"\n]*"|'[^'\n]*'|<[^>\n]*>|[^\s;]*)"""
DIRECTIVES = re.compile(rf"{INCLUDE}|{COMMENT_OR_STRING}|(?P<unclosed>/\*)")
ARROW_CONTEXT = re.compile(rf"{COMMENT_OR_STRING}|<-|[][();=~]|\breturn\b")
LEAST_INCLUDE_COST = 500  # characters, so that the limit on size also bounds the number of files read


@dataclass
class Expansion:
    """The lines of a program with its includes in place, and where each came from."""

    lines: list[str] = field(default_factory=list)
    origins: list[tuple[Source, int]] = field(default_factory=list)
    characters_read: int = 0
    included: dict[str, list[str]] = field(default_factory=dict)  # as `Source.included`

    def text(self) -> str:
        return _replace_arrows("\n".join(self.lines))

    def locate(self, line: int, column: int) -> Location:
        return Location(*self.origins[line - 1], column)

    def add(self, text: str, start: Location) -> None:
        lines = (" " * (start.column - 1) + text).split("\n")
        self.lines += lines
        self.origins += [(start.source, start.line + offset) for offset in range(len(lines))]


def expand(source: Source, folder: Path) -> Expansion:
    """Includes are sought beside the file that names them, then in the model's folder, and then in its paths."""
    expansion = Expansion(included=source.included)
    _expand_into(expansion, source, [folder, *map(Path, source.include_paths)], ())
    return expansion


def _expand_into(expansion: Expansion, source: Source, paths: list[Path], including: tuple[Path, ...]) -> None:
    start, copied = Location(source, 1), 0
    for match in DIRECTIVES.finditer(source.text):
        if match.lastgroup is None:
            continue
        location = _location_at(source, match.start())
        if match["unclosed"]:
            raise LacewingError("This comment is never closed.", location, "End it with */.")
        expansion.add(source.text[copied : match.start()], start)
        folders = [including[-1].parent, *paths] if including else paths
        directive = f"{including[-1].as_posix() if including else ''}\n{match['file']}"
        if directive not in expansion.included:
            path, included = _read(match["file"].strip("\"'<>"), folders, location)
            expansion.included[directive] = [path.as_posix(), included.name, included.text]
        place, name, text = expansion.included[directive]
        path, included = Path(place), Source(name, text)
        if path in including:
            raise LacewingError(f"{included.name} includes itself, directly or through other files.", location)
        if len(including) >= limits.NESTING:
            raise LacewingError(f"Includes are nested more than {limits.NESTING} deep.", location)
        expansion.characters_read += max(len(included.text) + location.column, LEAST_INCLUDE_COST)
        if expansion.characters_read > limits.MODEL_CHARACTERS:
            raise LacewingError(
                f"The included files pass the limit of {limits.MODEL_CHARACTERS:,} characters.", location
            )
        _expand_into(expansion, included, paths, (*including, path))
        start, copied = _location_at(source, match.end()), match.end()
    expansion.add(source.text[copied:], start)


def _location_at(source: Source, offset: int) -> Location:
    return Location(source, source.text.count("\n", 0, offset) + 1, offset - source.text.rfind("\n", 0, offset))


def _read(name: str, folders: list[Path], location: Location) -> tuple[Path, Source]:
    if not name:
        raise LacewingError("#include needs the name of a file.", location)
    # rstan's packages write /chunks/x.stan for a path under the include folder.
    candidates = [folder / relative for relative in (name, name.lstrip("/")) for folder in folders]
    try:
        for path in candidates:
            if path.is_file():
                return path.resolve(), Source(str(path), read_model_text(path))
    except OSError as error:
        raise LacewingError(f"The included file {name} cannot be read: {error.strerror}.", location) from None
    mend = f"It was sought in {' and '.join(dict.fromkeys(str(folder.resolve()) for folder in folders))}."
    raise LacewingError(f"The included file {name} was not found.", location, mend)


def _replace_arrows(text: str) -> str:
    """Turns `x <- 1` into `x =  1`, but leaves `if (x<-1)` and `y = x<-1`, which no lexer can tell from it."""
    if "<-" not in text:
        return text
    characters = list(text)
    depth, on_left_side = 0, True
    for match in ARROW_CONTEXT.finditer(text):
        mark = match[0]
        if mark in ("(", "["):
            depth += 1
        elif mark in (")", "]"):
            depth -= 1
        elif mark == ";":
            depth, on_left_side = 0, True
        elif depth == 0 and mark in ("<-", "=", "~", "return"):
            if mark == "<-" and on_left_side:
                characters[match.start() : match.end()] = "= "
            on_left_side = False
    return "".join(characters)

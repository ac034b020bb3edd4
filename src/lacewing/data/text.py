"""The text of model and data files, and places in it."""

import os
from codecs import BOM_UTF8
from pathlib import Path

from lacewing.common import limits
from lacewing.common.errors import LacewingError, Location, Source

DOS_END = b"\x1a"


def read_text(path: str | os.PathLike[str], most_bytes: int = -1) -> str:
    """UTF-16 by its byte order mark, UTF-8 where it is valid, and else a Western code page. Lines end in \\n."""
    from ftfy import guess_bytes  # a statistical detector would misread short files, even valid UTF-8

    fault = LacewingError(
        f"{path} is a binary file, or UTF-16 that is cut short or has no byte order mark",
        mend="Save it as UTF-8 (in Excel, 'CSV UTF-8'), or give it its own extension: .xlsx, .rds or .RData.",
    )
    with open(path, "rb") as file:
        try:
            text, _ = guess_bytes(file.read(most_bytes).removeprefix(BOM_UTF8).removesuffix(DOS_END))
        except UnicodeDecodeError:
            raise fault from None
    if "\0" in text:
        raise fault
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_model_text(path: str | os.PathLike[str]) -> str:
    """No more than it takes to see that the text is past the limit."""
    return read_text(path, 4 * (limits.MODEL_CHARACTERS + 2))[: limits.MODEL_CHARACTERS + 1]


def read_source(path: Path) -> Source:
    text = read_text(path)
    if not text.strip():
        raise LacewingError(f"{path} is empty")
    return Source(str(path), text)


def location_at(source: Source, offset: int) -> Location:
    """The line and column of a character. This scans the text, so call it only to report a fault."""
    return Location(source, source.text.count("\n", 0, offset) + 1, offset - source.text.rfind("\n", 0, offset))


def quoted(text: str) -> str:
    """A user's text, short enough for a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")

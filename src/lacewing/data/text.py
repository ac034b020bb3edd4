"""The text of data files, and places in it."""

from pathlib import Path

from lacewing.errors import LacewingError, Location, Source


def read_source(path: Path) -> Source:
    # Escaping keeps labels distinct that differ only in bytes outside UTF-8.
    text = path.read_text(encoding="utf-8-sig", errors="backslashreplace")
    if "\0" in text:
        raise LacewingError(
            f"{path} is not UTF-8 text: it is UTF-16, or a binary file",
            mend="Save it as UTF-8 (in Excel, 'CSV UTF-8'), or give it its own extension: .xlsx, .rds or .RData.",
        )
    if not text.strip():
        raise LacewingError(f"{path} is empty")
    return Source(str(path), text)


def location_at(source: Source, offset: int) -> Location:
    """The line and column of a character. This scans the text, so call it only to report a fault."""
    return Location(source, source.text.count("\n", 0, offset) + 1, offset - source.text.rfind("\n", 0, offset))


def quoted(text: str) -> str:
    """A user's text, short enough for a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")

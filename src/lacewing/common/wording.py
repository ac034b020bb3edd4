"""Parts of sentences."""

from collections.abc import Sequence


def listing(labels: Sequence[str], most: int = 3) -> str:
    """Labels as part of a sentence: a, b, c and 7 more."""
    words = [*labels[:most], f"{len(labels) - most:,} more"] if len(labels) > most + 1 else list(labels)
    return " and ".join([", ".join(words[:-1]), words[-1]]) if len(words) > 1 else "".join(words)


def duration(seconds: float) -> str:
    """40 s, 12 min or 2.5 h."""
    if seconds < 120:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"

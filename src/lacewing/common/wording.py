"""Parts of sentences."""

from collections.abc import Sequence


def listing(labels: Sequence[str], most: int = 3) -> str:
    """Labels as part of a sentence: a, b, c and 7 more."""
    words = [*labels[:most], f"{len(labels) - most:,} more"] if len(labels) > most + 1 else list(labels)
    return " and ".join([", ".join(words[:-1]), words[-1]]) if len(words) > 1 else "".join(words)

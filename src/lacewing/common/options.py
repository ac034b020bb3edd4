"""Reading the options that several analyses share."""

from collections.abc import Collection, Iterable
from numbers import Integral

import numpy as np

from lacewing.common.errors import LacewingError, suggestion
from lacewing.common.wording import listing

Chosen = str | Iterable[str] | None


def whole(name: str, value: object, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise LacewingError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
    return int(value)


def generator(seed: int | None) -> np.random.Generator:
    return np.random.default_rng(None if seed is None else whole("seed", seed, 0, 2**63 - 1))


def names_among(chosen: Chosen, known: Collection[str], kind: str) -> list[str] | None:
    """Names as a list or with commas between them. `kind` completes "x is not ..."."""
    if chosen is None:
        return None
    if not isinstance(chosen, Iterable):
        raise LacewingError(f"names are given as text, not as {type(chosen).__name__}")
    names = [str(name).strip() for name in (chosen.split(",") if isinstance(chosen, str) else chosen)]
    for name in filter(None, names):
        if name not in known:
            choices = f"Choose from {listing(list(known), 12)}." if known else None
            raise LacewingError(f"{name} is not {kind}", mend=suggestion(name, known) or choices)
    return list(dict.fromkeys(filter(None, names)))

"""Choosing what to record."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from lacewing.common.errors import LacewingError, suggestion
from lacewing.target.quantities import DEVIANCE, Quantity

LARGEST_BY_DEFAULT = 5_000  # elements of one variable
MOST_BY_DEFAULT = 20_000

_REQUEST = re.compile(r"\s*([^\[\]\s]+)\s*(?:\[([\d\s,:]*)\])?\s*")


def choose_recorded(available: list[Quantity], monitor: str | Iterable[str] | None) -> tuple[list[Quantity], list[str]]:
    """The quantities to record, and notices of what was left out."""
    if monitor is None:
        return _by_default(available)
    # Commas separate names, except within brackets.
    requests = re.split(r",(?![^\[]*\])", monitor) if isinstance(monitor, str) else list(monitor)
    by_name = {quantity.name: quantity for quantity in (DEVIANCE, *available)}
    chosen: dict[str, np.ndarray] = {}
    stale: dict[str, str | None] = {}  # with a guess at what was meant
    for request in filter(str.strip, requests):
        match = _REQUEST.fullmatch(request)
        if match is None:
            raise LacewingError(f"cannot read {request!r} in monitor", mend="Write a name, or elements as in r[1:5].")
        name, indices = match.groups()
        if name in by_name:
            chosen[name] = chosen.get(name, False) | _selected(by_name[name], indices, request.strip())
        else:
            stale[name] = suggestion(name, by_name)
    if not chosen:
        for name, guess in stale.items():
            raise LacewingError(f"cannot monitor {name}: the model defines no such name", mend=guess)
        raise LacewingError("monitor names nothing")
    notices = [
        f"{name} is not recorded, since the model defines no such name. {guess or ''}".strip()
        for name, guess in stale.items()
    ]
    return [replace(_part(by_name[name], mask), named=True) for name, mask in chosen.items()], notices


def _part(quantity: Quantity, mask: np.ndarray) -> Quantity:
    elements, discrete, unknown = quantity.elements[mask], quantity.discrete[mask], quantity.unknown[mask]
    return replace(quantity, elements=elements, discrete=discrete, unknown=unknown, fixed=None)


def _selected(quantity: Quantity, indices: str | None, request: str) -> np.ndarray:
    mask = np.ones(len(quantity.elements), bool)
    if indices is None or not indices.strip():
        return mask
    parts, shape = indices.split(","), quantity.shape or (1,)
    if len(parts) != len(shape):
        raise LacewingError(f"cannot monitor {request}: {quantity.name} has {len(quantity.shape)} dimensions")
    for part, size, index in zip(parts, shape, np.unravel_index(quantity.elements, shape), strict=True):
        ends = re.fullmatch(r"\s*(\d{1,18})\s*(?::\s*(\d{1,18})\s*)?", part if part.strip() else f"1:{size}")
        if ends is None or not 1 <= int(ends[1]) <= int(ends[2] or ends[1]) <= size:
            raise LacewingError(f"cannot monitor {request}: the index {part.strip()} is not within 1:{size}")
        mask &= (index + 1 >= int(ends[1])) & (index + 1 <= int(ends[2] or ends[1]))
    if not mask.any():
        raise LacewingError(f"cannot monitor {request}: the model does not define it")
    return mask


def _by_default(available: list[Quantity]) -> tuple[list[Quantity], list[str]]:
    varying = [quantity if quantity.fixed is None else _part(quantity, ~quantity.fixed) for quantity in available]
    varying = [quantity for quantity in varying if len(quantity.elements)] or available
    room, kept = MOST_BY_DEFAULT, set()
    for quantity in sorted(varying, key=lambda quantity: (not quantity.unknown.any(), len(quantity.elements))):
        if len(quantity.elements) <= min(room, LARGEST_BY_DEFAULT):
            kept.add(quantity.name)
            room -= len(quantity.elements)
    left_out = ", ".join(f"{q.name} ({len(q.elements):,} elements)" for q in varying if q.name not in kept)
    notices = (
        [f"Very large arrays are not recorded: {left_out}. Name them in monitor to keep them."] if left_out else []
    )
    return [quantity for quantity in varying if quantity.name in kept], notices

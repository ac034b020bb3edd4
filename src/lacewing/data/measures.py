"""Numbers that are written with a unit, a currency or a percent sign."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from lacewing.data.numerals import is_missing, is_numeral

MANY_VALUES = 10  # more different numbers than this are not the labels of categories

_MEASURE = re.compile(
    r"(?P<bound>[<>≤≥~≈]=?|ca\.|)\s*+(?P<sign>[-+−(]?)"
    r"(?P<currency>[A-Z]{0,2}[$€£¥₹₩₽]|(?:USD|EUR|GBP|CHF|AUD|CAD|SEK|NOK|DKK|kr\.?)(?=\s)|)\s*+"
    r"(?P<number>[-+−]?[.,]?\d(?:[\d.,'’]|\s(?=\d))*+(?:[eE][-+]?\d++)?)\)?(?P<gap>\s*+)"
    r"(?P<unit>(?:(?:[^\W\d_]|[%‰°$€£¥₹₩₽/\"]).{0,24})?)"
)
_UNIT = re.compile(
    r"[%‰°º$€£¥₹₩₽\"].*|(?:[kdcmµμun]?(?:g|m|l|L|s|mol)|ha|lbs?|oz|in|ft|mi|h|hrs?|min|sec|yrs?|ppm|ppb|k?Pa|mmHg|k?Hz"
    r"|kcal|(?:day|week|month|year|hour|minute)s?)(?:\^?[23²³])?\.?(?:\s?/.*)?"
)
_DECADE = re.compile(r"(?:1[5-9]|20)\d0s")
_CLOCK = re.compile(r"\d{1,3}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?")


class Measure(NamedTuple):
    numeral: str
    unit: str  # empty for a bare number
    is_exact: bool  # as against <0.5, or an accountant's (12)
    is_evident: bool  # 12.5 x and 12 kg are; 1st and 3b may be labels


def measure(cell: str) -> Measure | None:
    match = _MEASURE.fullmatch(cell)
    if not match or _DECADE.fullmatch(cell) or not is_numeral(numeral := match["sign"].strip("(") + match["number"]):
        return None
    is_bare = not (match["bound"] or match["unit"])
    is_evident = is_bare or match["currency"] or re.search(r"[.,]\d", numeral) or _UNIT.fullmatch(match["unit"])
    unit = f"{match['currency']} {match['unit']}".strip()
    return Measure(numeral, unit, not match["bound"] and match["sign"] != "(", bool(is_evident))


def are_quantities(cells: Iterable[str]) -> bool:
    """Whether a column holds amounts, however they are written, and not the names of categories."""
    counts = Counter(cell for cell in cells if not is_missing(cell))
    measures = {cell: found for cell in counts if (found := measure(cell))}
    # A word that follows several numbers, as in "3 eggs" and "5 eggs", is a unit too.
    spaced = Counter(found.unit for cell, found in measures.items() if cell.endswith(f" {found.unit}"))
    amounts = [cell for cell, found in measures.items() if found.is_evident or spaced[found.unit] > 1]
    amounts += filter(_CLOCK.fullmatch, counts)
    is_most_rows = 2 * sum(counts[cell] for cell in amounts) >= counts.total()
    return is_most_rows or (len(amounts) > MANY_VALUES and 2 * len(amounts) > len(counts))

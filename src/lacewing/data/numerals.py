"""How numbers and missing values are spelled."""

import math
import re

import numpy as np

from lacewing.common.arrays import blocks_of

UNSIGNED = r"(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
EXACT_BELOW = 2**53  # floating point holds every whole number up to here

# Spellings that statistical programs write. Spreadsheets translate TRUE, FALSE and #N/A.
MISSING = frozenset({"", "na", "n/a", "n.a.", "nan", "null", "<na>", "#n/a", "#nv", "#n/d", "\\n", "."})
# Marks that people type for a missing value, but sometimes for zero, so reading them earns a notice.
MISSING_MARKS = frozenset({"-", "--", "–", "—", "?"})

_WORDS = {
    **dict.fromkeys(["na", "nan"], math.nan),
    **dict.fromkeys(["inf", "+inf", "infinity", "+infinity"], math.inf),
    **dict.fromkeys(["-inf", "-infinity"], -math.inf),
    **dict.fromkeys(["true", "wahr", "vrai", "verdadero"], 1.0),
    **dict.fromkeys(["false", "falsch", "faux", "falso"], 0.0),
}
_PLAIN = re.compile(f"[-+]?{UNSIGNED}")
_PLAIN_CHARACTERS = b"-+0123456789.eE"
_TENS = np.array([*(float(10**power) for power in range(23)), math.nan])  # those that are exact


def _with_decimal_mark(mark: str, other: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9][0-9]{{0,2}}(?P<gap>[{other} '’\u00a0\u202f\u2009])[0-9]{{3}}(?:(?P=gap)[0-9]{{3}})*+|[0-9]++)"
    return re.compile(rf"[-+−]?(?:{whole}(?:[{mark}][0-9]*+)?|[{mark}][0-9]++)(?:[eE][-+−]?[0-9]++)?")


_PATTERNS = {".": _with_decimal_mark(".", ","), ",": _with_decimal_mark(",", ".")}


def plain_number(text: str) -> float | None:
    """A number as programs write it, or None. Stricter than float(), which takes 1_000."""
    return float(text) if _PLAIN.fullmatch(text) else _WORDS.get(text.lower())


def plain_numbers(cells: list[str]) -> np.ndarray | None:
    """All cells at once where each is a plain number, NA or empty; otherwise None."""
    if any("".join(part).replace("NA", "").encode().translate(None, _PLAIN_CHARACTERS) for part in (cells[:99], cells)):
        return None
    try:
        return np.array([math.nan if cell in ("", "NA") else float(cell) for cell in cells], dtype=np.float64)
    except ValueError:
        return None


def plain_padded_numbers(codes: np.ndarray) -> np.ndarray | None:
    """As `plain_numbers`, for a row of bytes for each cell, filled out with zeros."""
    values = np.concatenate([np.zeros(0), *(_short_decimals(codes[block]) for block in blocks_of(len(codes), 8))])
    cells = codes.view(f"S{codes.shape[1]}")[rest := np.flatnonzero(np.isnan(values)), 0]
    is_given = (cells != b"") & (cells != b"NA")
    if (cells := cells[is_given]).tobytes().translate(None, _PLAIN_CHARACTERS + b"\0"):
        return None
    try:
        with np.errstate(all="ignore"):
            values[rest[is_given]] = cells.astype(np.float64)
    except ValueError:
        return None
    return values


def _short_decimals(codes: np.ndarray) -> np.ndarray:
    """Of cells such as -12.5, and NaN for the others. NumPy would make an object of each.

    The digits and the power of ten are both exact, so their quotient is the nearest double.
    """
    codes = np.ascontiguousarray(codes.T)
    is_negative, digits, is_point = codes[0] == ord("-"), codes - np.uint8(ord("0")), codes == ord(".")
    is_digit, whole = digits < 10, np.zeros(codes.shape[1])
    for own, factor in zip(digits * is_digit, is_digit * np.uint8(9) + np.uint8(1), strict=True):
        whole *= factor
        whole += own
    length, count, points = (each.sum(axis=0, dtype=np.uint8) for each in (codes > 0, is_digit, is_point))
    before = (is_point * np.arange(1, len(codes) + 1, dtype=np.uint8)[:, None]).max(axis=0)
    places = (length - before) * points
    is_short = (count + points + is_negative == length) & (count > 0) & (points <= 1) & (whole < EXACT_BELOW)
    return np.where(is_short, np.where(is_negative, -whole, whole), np.nan) / _TENS.take(places, mode="clip")


def local_number(text: str, mark: str) -> float | None:
    """A number with this decimal mark and perhaps its thousands grouped, or None."""
    match = _PATTERNS[mark].fullmatch(text)
    if not match:
        return math.nan if is_missing(text) else _WORDS.get(text.lower())
    return float(text.replace(match["gap"] or "_", "").replace(mark, ".").replace("−", "-"))


def without_rounding_error(values: np.ndarray) -> np.ndarray:
    """Counts that arithmetic left at 3.0000000000000004 as whole numbers, and any other array as it is."""
    with np.errstate(invalid="ignore"):
        for part in (values.flat[:100], values):  # the first few rule out most arrays
            whole = np.rint(part)
            if (np.abs(part - whole) > np.minimum(1e-14 * np.abs(whole), 1e-6)).any():
                return values
    # Alone, 1 - 1e-15 is more likely meant to stay clear of a bound.
    return np.asarray(whole) if ((np.abs(whole) > 1) | (whole == values)).any() else values


def is_missing(text: str) -> bool:
    return text.lower() in MISSING or text in MISSING_MARKS


def is_numeral(text: str) -> bool:
    """Whether the text is a number in digits, under either decimal mark."""
    return any(pattern.fullmatch(text) for pattern in _PATTERNS.values())

"""Likely mends for syntax errors that come from habits in other languages."""

import re

from lacewing.common.errors import Location, suggestion
from lacewing.languages.stan.types import DECLARED_BASES

BOUNDS = "Bounds come right after the type's name, as in vector<lower=0>[N] x;"

# Each pattern is sought in the faulty line, with a # put where the parser stopped.
SLIPS = (
    (r"[\w\]]\s*#<\s*(lower|upper|offset|multiplier)\b", BOUNDS),
    (r"\*#\*", "Write ^ for a power."),
    (r"%#\*%", "Write * for a matrix product."),
    (r"(\+\+|--)\s*#[;)]", "Write x += 1 or x -= 1."),
    (r"#&|\w\s*#\|[^|]", "The logical operators are &&, || and !. A single | follows a density's first argument."),
    (r"\b(if|while)\s*\(.*#=", "To compare, write ==."),
    (r"[A-Za-z]\w*#\.[A-Za-z]", "A name cannot hold a dot. Use an underscore."),
    (r"\bfor\s*(#|\(\s*\w+\s*#)", "Write a loop as for (i in 1:N) { ... }"),
    (r"\)\s*(T\s*#\(|#I\s*\()", "Write a truncation as T[lower, upper]."),
    (r"\b(double|float|numeric)\s+#\w", "The type of a real number is real."),
    (r"\b(integer|bool|long)\s+#\w", "The type of an integer or a truth value is int."),
)


def likely_mend(location: Location) -> str | None:
    line = location.source.text.split("\n")[location.line - 1]
    column = location.column - 1
    marked = f"{line[max(0, column - 200) : column]}#{line[column : column + 40]}"
    for pattern, mend in SLIPS:
        if re.search(pattern, marked):
            return mend
    misspelt_type = re.search(r"(?:^|[;{])\s*(\w+)\s*(?:\[[^]]*\]|\s)\s*#[A-Za-z]", marked)
    return suggestion(misspelt_type[1], DECLARED_BASES) if misspelt_type else None

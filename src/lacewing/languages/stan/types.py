"""Stan's types, without their sizes or constraints, and how one promotes to another."""

from collections.abc import Iterable
from typing import NamedTuple


class Type(NamedTuple):
    """`array[,] vector` is Type("vector", 2)."""

    base: str  # int, real, vector, row_vector, matrix or tuple; void, function or string for what is no value
    array_dimensions: int = 0
    members: tuple["Type", ...] = ()  # of a tuple

    def __str__(self) -> str:
        element = f"tuple({', '.join(map(str, self.members))})" if self.base == "tuple" else self.base
        return f"array[{',' * (self.array_dimensions - 1)}] {element}" if self.array_dimensions else element

    @property
    def rank(self) -> int:
        """How many indexes reach a scalar or a tuple."""
        return self.array_dimensions + BASE_RANKS.get(self.base, 0)

    @property
    def is_scalar(self) -> bool:
        return self in (INT, REAL)

    @property
    def is_numeric(self) -> bool:
        return self.base in BASE_RANKS

    @property
    def is_discrete(self) -> bool:
        """Whether it holds integers only."""
        return all(member.is_discrete for member in self.members) if self.members else self.base == "int"

    def array(self, dimensions: int = 1) -> "Type":
        """An array of this type."""
        return Type(self.base, self.array_dimensions + dimensions, self.members)

    def element(self, dimensions: int = 1) -> "Type":
        """What is left of an array without its first dimensions."""
        return self.array(-dimensions)

    def as_real(self) -> "Type":
        """The same shape, with reals for integers."""
        base = "real" if self.base == "int" else self.base
        return Type(base, self.array_dimensions, tuple(member.as_real() for member in self.members))


BASE_RANKS = {"int": 0, "real": 0, "vector": 1, "row_vector": 1, "matrix": 2}

INT = Type("int")
REAL = Type("real")
VECTOR = Type("vector")
ROW_VECTOR = Type("row_vector")
MATRIX = Type("matrix")
VOID = Type("void")
FUNCTION = Type("function")
STRING = Type("string")
UNCHECKED = Type("unchecked")

# The base type of each word that can start a declaration.
DECLARED_BASES = {
    **{base: base for base in (*BASE_RANKS, "tuple")},
    **dict.fromkeys(("simplex", "unit_vector", "sum_to_zero_vector", "ordered", "positive_ordered"), "vector"),
    **dict.fromkeys(("cov_matrix", "corr_matrix", "cholesky_factor_cov", "cholesky_factor_corr"), "matrix"),
    **dict.fromkeys(("row_stochastic_matrix", "column_stochastic_matrix", "sum_to_zero_matrix"), "matrix"),
}


def tuple_of(members: Iterable[Type]) -> Type:
    return Type("tuple", 0, tuple(members))


def promotions(given: Type, wanted: Type) -> int | None:
    """How many int-to-real promotions make one type the other, or None where none do."""
    if given == wanted:
        return 0
    if given.array_dimensions != wanted.array_dimensions or len(given.members) != len(wanted.members):
        return None
    if given.members:
        return total_promotions(given.members, wanted.members)
    return 1 if (given.base, wanted.base) == ("int", "real") else None


def total_promotions(given: tuple[Type, ...], wanted: tuple[Type, ...]) -> int | None:
    if len(given) != len(wanted):
        return None
    total = 0
    for pair in zip(given, wanted, strict=True):
        count = promotions(*pair)
        if count is None:
            return None
        total += count
    return total


def common_type(first: Type, second: Type) -> Type | None:
    """The narrowest type that both promote to."""
    if first.as_real() != second.as_real():
        return None
    if first.members:
        members = (common_type(a, b) or a for a, b in zip(first.members, second.members, strict=True))
        return tuple_of(members).array(first.array_dimensions)
    return first if first == second else first.as_real()

"""The algebra of a formula's terms, by R's rules, and their columns under treatment contrasts."""

from collections.abc import Iterator
from itertools import compress, product

from lacewing.common.errors import LacewingError
from lacewing.models.matrix import Column, Expansion, Part
from lacewing.models.syntax import Literal, Node, Unary, is_binary

MOST_COLUMNS = 2_000
HIGHEST_POWER = 9

Term = frozenset[str]  # the labels of the variables that are multiplied


def combined(left: list[Term], sign: str, right: list[Term]) -> list[Term]:
    """What an operator makes of two lists of terms, by R's rules."""
    if sign == "-":
        terms = [term for term in left if term not in right]
    elif sign == "/":
        terms = left + [term.union(*left) for term in right]
    else:
        crossed = [a | b for a, b in product(left, right)] if sign != "+" else []
        terms = crossed if sign == ":" else left + right + crossed
    terms = list(dict.fromkeys(terms))
    limit_columns(len(terms))
    return terms


def limit_columns(count: int) -> None:
    if count > MOST_COLUMNS:
        mend = "Give a factor with many levels as a group: (1|name)."
        raise LacewingError(f"the formula has more than {MOST_COLUMNS:,} coefficients", mend=mend)


def coded(terms: list[list[str]], parts: dict[str, Part | Expansion], has_intercept: bool) -> Iterator[Column]:
    """The columns of these terms under treatment contrasts, none of which follows from the others.

    A term spans a block of contrasts for each subset of its factors, and gets those that no earlier term has. A block
    with a factor's contrasts and the same block without that factor are together a block with all of its levels.
    """
    spanned: set[Term] = {frozenset()} if has_intercept else set()
    for term in terms:
        counts = {label: len(p.covariate.levels or ()) if isinstance(p := parts[label], Part) else 0 for label in term}
        # A block has a range of levels for each variable, or None where it leaves a factor out. Numbers have level 0.
        numbers = {n: range(1) if isinstance(parts[n], Part) else range(1, width_of(parts[n]) + 1) for n in term}
        choices = [(None, range(2, count + 1)) if count else (numbers[label],) for label, count in counts.items()]
        margins = {block: frozenset(compress(term, block)) for block in product(*choices)}
        blocks = [block for block, margin in margins.items() if margin not in spanned]
        spanned.update(margins.values())
        for k in reversed(range(len(term))):
            every = range(1, counts[term[k]] + 1)
            for without in [block for block in blocks if block[k] is None]:
                before, after = without[:k], without[k + 1 :]
                if (contrasts := (*before, every[1:], *after)) in blocks:
                    blocks[blocks.index(contrasts)] = (*before, every, *after)
                    blocks.remove(without)
        for block in blocks:
            for levels in product(*filter(None, block)):
                yield Column(tuple(parts[label].at(n) for label, n in zip(compress(term, block), levels, strict=True)))


def summands_of(node: Node) -> Iterator[tuple[str, Node]]:
    later = []
    while is_binary(node, "+", "-"):
        later.append((node.sign, node.right))
        node = node.left
    yield (node.sign, node.right) if isinstance(node, Unary) else ("+", node)
    yield from reversed(later)


def whole_power(node: Node) -> int:
    """The k of x^k, or 0 for anything else."""
    exponent = getattr(node.right, "value", 0) if is_binary(node, "^") else 0
    return int(exponent) if exponent in range(2, HIGHEST_POWER + 1) else 0


def without_intercept(summands: list[tuple[str, Node]]) -> tuple[bool, list[tuple[str, Node]]]:
    """Whether there is one, and the other summands."""
    has_intercept, rest = True, []
    for sign, node in summands:
        if isinstance(node, Literal) and node.value in (0, 1):
            has_intercept = (sign == "+") == (node.value == 1)
        else:
            rest.append((sign, node))
    return has_intercept, rest


def width_of(part: Part | Expansion) -> int:
    return len(part.covariates) if isinstance(part, Expansion) else len(part.covariate.levels or "x")

"""From a formula and a table to the columns of a model matrix, the groups and the offset."""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.common.wording import listing
from lacewing.models.columns import Columns, Factor, refuse_rows
from lacewing.models.matrix import Column, Covariate, Expansion, Part
from lacewing.models.smooths import Smooth, ThinPlate, read_smooth
from lacewing.models.splines import SPLINES, Spline, read_spline
from lacewing.models.syntax import (
    Binary,
    Brackets,
    Call,
    Line,
    Literal,
    Name,
    Node,
    is_binary,
    parse,
    split_call,
    text_of,
)
from lacewing.models.terms import (
    Term,
    coded,
    combined,
    limit_columns,
    summands_of,
    whole_power,
    width_of,
    without_intercept,
)
from lacewing.models.transforms import Evaluator, columns_in


@dataclass(frozen=True)
class Grouping:
    """Effects that vary by group, and are correlated where there are several columns."""

    name: str
    groups: Factor
    columns: list[Column]
    factors: list[str]  # whose combinations are the groups
    role: str = ""  # what they act on, where that is not the mean: sigma, omega or a category
    node: str = "u"


def split_formula(formula: str) -> tuple[Node, Node]:
    tree = parse(formula)
    if not is_binary(tree, "~"):
        raise LacewingError("the formula has no response", mend="Write it as in y ~ x, or y ~ 1 for no covariates.")
    return tree.left, tree.right


class Design:
    """The right side of a formula. A dot stands for every column that is not `taken`, as the response's are.

    A design `beside` another shares its covariates, so that a missing value is imputed once.
    """

    def __init__(
        self,
        terms: Node,
        table: Columns,
        taken: Collection[str] | None = None,
        beside: "Design | None" = None,
        needs_intercept: bool = False,
    ) -> None:
        self.table = table
        self.evaluator: Evaluator = beside.evaluator if beside else Evaluator(table)
        self.covariates: dict[str, Covariate] = beside.covariates if beside else {}
        self.groupings: list[Grouping] = []
        self.smooths: list[Smooth] = []
        self._splines: dict[str, tuple[Spline, Expansion]] = beside._splines if beside else {}
        self._nodes: dict[str, Node] = {}
        self._offsets: list[Node] = []
        common, smoothed = list[tuple[str, Node]](), []
        for sign, node in summands_of(terms):
            callee, args, _ = split_call(node)
            if sign == "+" and isinstance(node, Brackets) and is_binary(node.inner, "|", "||"):
                self.groupings += self._groupings(node.inner)
            elif sign == "+" and callee == "offset" and len(args) == 1:
                self._offsets += args
            elif sign == "+" and callee == "s":
                smoothed.append(read_smooth(node))
                self._verify_smoothed(smoothed[-1][0])
            elif node == Name(".", is_quoted=False) and taken is not None:
                common += [(sign, Name(name)) for name in table.frame if name not in taken]
            else:
                common.append((sign, node))
        # What a smooth's penalty leaves free is a line, for each level of `by`. The formula may have it already.
        plain = {label for term in self._terms(without_intercept(common)[1]) for label in term}
        lines = [x if text_of(x) in plain else Line("s", (x,)) for x, _, _ in smoothed]
        for line, (_, by, _) in zip(lines, smoothed, strict=True):
            common += [("+", line)] if by is None else [("+", by), ("+", Binary(by, ":", line))]
        self.columns = self._columns([*common, *[("+", Literal(1, "1"))] * needs_intercept])
        for line, (x, by, size) in zip(lines, smoothed, strict=True):
            self.smooths += self._smooths(x, line, by, size)
        labels = [smooth.label for smooth in self.smooths]
        if len(set(labels)) < len(labels):
            raise LacewingError(f"the formula has {max(labels, key=labels.count)} twice")
        self.offset = self._offset(self.evaluator) if self._offsets else None
        varying = Counter(f"{column.label}|{group.name}" for group in self.groupings for column in group.columns)
        for label in (label for label, count in varying.items() if count > 1):
            raise LacewingError(f"the formula has the effect {label} twice", mend="For a slope alone, write (0 + x|g).")

    @property
    def inputs(self) -> list[str]:
        """The table's columns behind the common terms and the offset."""
        return self.inputs_of([])

    def inputs_of(self, groupings: list[Grouping]) -> list[str]:
        """With those whose slopes vary in these groupings."""
        columns = [
            *self.columns,
            *(c for s in self.smooths for c in (s.x, s.by)),
            *(c for g in groupings for c in g.columns),
        ]
        names = [name for column in columns for part in column.parts for name in part.covariate.inputs]
        names += [name for node in self._offsets for name in columns_in(node)]
        return [name for name in dict.fromkeys(names) if name in self.table]

    def has_steps_in(self, name: str) -> bool:
        """Whether the predictor jumps as a column of numbers changes, as under I(age > 65)."""
        return any(
            name in c.inputs and (c.levels or _compares(self._nodes.get(c.label))) for c in self.covariates.values()
        )

    def is_categorical(self, name: str) -> bool:
        """Whether a column of the table is text, or enters as a factor."""
        levels = (set(c.levels) for c in self.covariates.values() if c.levels and name in c.inputs)
        return any(own == set(self.table.factor(name).levels) for own in levels) or isinstance(
            self.table.values(name), Factor
        )

    def levels_of(self, name: str) -> list[str]:
        """Of a categorical column, with the reference first."""
        levels = self.table.factor(name).levels
        orders = (c.levels for c in self.covariates.values() if c.inputs == (name,) and c.levels)
        return next((own for own in orders if set(own) == set(levels)), levels)

    def group_columns(self, grouping: Grouping) -> list[str]:
        return [name for factor in grouping.factors for name in columns_in(self._nodes[factor])]

    def groups_at(self, grouping: Grouping, rows: Columns) -> Factor:
        """The groups of new rows, under the names that the fitted ones have."""
        return _crossed(
            [Evaluator(rows, self.evaluator).factor(self._nodes[label]) for label in grouping.factors], grouping.factors
        )

    def offset_at(self, rows: Columns) -> Floats:
        return self._offset(Evaluator(rows, self.evaluator))

    def at(self, rows: Columns, columns: list[Column]) -> Floats:
        """These columns of the model matrix, for new rows."""
        evaluator, values = Evaluator(rows, self.evaluator), dict[Covariate, Floats]()
        wanted = dict.fromkeys(part.covariate for column in columns for part in column.parts)
        for spline, expansion in self._splines.values():
            if any(covariate in wanted for covariate in expansion.covariates):
                x = evaluator.numbers(spline.x)
                refuse_rows(np.isnan(x), text_of(spline.x), "a new row needs a value")
                values |= dict(zip(expansion.covariates, spline.at(x).T, strict=True))
        for covariate in [covariate for covariate in wanted if covariate not in values]:
            node = self._nodes[covariate.label]
            if covariate.levels is None:
                values[covariate] = evaluator.numbers(node)
            else:
                factor = evaluator.factor(node)
                for level in set(factor.levels) - set(covariate.levels):
                    mend = f"Its levels are {listing(covariate.levels, 12)}."
                    raise LacewingError(f"{covariate.label} has no level {level}", mend=mend)
                values[covariate] = factor.recoded(covariate.levels).codes
            refuse_rows(np.isnan(values[covariate]), covariate.label, "a new row needs a value")
        return np.reshape([column.values(len(rows), values) for column in columns], (-1, len(rows))).T

    def _offset(self, evaluator: Evaluator) -> Floats:
        total = np.zeros(len(evaluator.table))
        for node in self._offsets:
            total += evaluator.numbers(node)
            refuse_rows(np.isnan(total), text_of(node), "an offset must be known")
        return total

    def _verify_smoothed(self, x: Node) -> None:
        if isinstance(values := self.evaluator.values(x), Factor):
            raise LacewingError(f"a smooth needs numbers, unlike {text_of(x)}", mend="For groups, write (1|group).")
        _refuse_gaps(values, text_of(x))

    def _smooths(self, x: Node, line: Node, by: Node, size: int | None) -> Iterator[Smooth]:
        across, factor = (self._part(text_of(node)) for node in (line, line if by is None else by))
        if not isinstance(across, Part) or not isinstance(factor, Part):
            raise LacewingError(f"the smooth of {text_of(x)} cannot hold a spline")
        _refuse_gaps(factor.covariate.values, factor.name)
        values = across.of(across.covariate.values)
        basis, origin = ThinPlate(text_of(x), values, size), float((self.evaluator.numbers(x) - values).mean())
        levels = range(1, len(factor.covariate.levels) + 1) if factor.covariate.levels else [0]
        limit_columns(len(levels) * basis.size)
        for level in levels:
            yield Smooth(
                text_of(x), origin, Column((across,)), Column(() if by is None else (factor.at(level),)), basis
            )

    def _groupings(self, bar: Node) -> Iterator[Grouping]:
        columns = self._columns(list(summands_of(bar.left)))
        if not columns:
            raise LacewingError(f"nothing varies by group in ({text_of(bar)})")
        for term in self._terms([("+", bar.right)]):
            name, groups = ":".join(term), _crossed([self.evaluator.factor(self._nodes[label]) for label in term], term)
            if len(groups.levels) < 2:
                raise LacewingError(f"{name} has one level only, so nothing can vary by it")
            for together in [[column] for column in columns] if bar.sign == "||" else [columns]:
                yield Grouping(name, groups, together, term)

    def _columns(self, summands: list[tuple[str, Node]]) -> list[Column]:
        has_intercept, rest = without_intercept(summands)
        terms = self._terms(rest)
        parts = {label: self._part(label) for term in terms for label in term}
        widths = [math.prod(width_of(parts[label]) for label in term) for term in terms]
        limit_columns(sum(widths))
        columns = [Column(())] * has_intercept + list(coded(terms, parts, has_intercept))
        return sorted(columns, key=lambda column: column.degree)

    def _terms(self, summands: list[tuple[str, Node]]) -> list[list[str]]:
        """The variables of each term, once products and nestings are expanded."""
        found: list[Term] = []
        for sign, node in summands:
            found = combined(found, sign, self._expanded(node))
        return sorted(([label for label in self._nodes if label in term] for term in found), key=len)

    def _expanded(self, node: Node) -> list[Term]:
        if isinstance(node, Brackets):
            return self._expanded(node.inner)
        if is_binary(node, "+", "-", "*", "/", ":"):
            return combined(self._expanded(node.left), node.sign, self._expanded(node.right))
        if (power := whole_power(node)) and isinstance(node.left, Brackets) and len(columns_in(node)) > 1:
            return reduce(lambda left, right: combined(left, "*", right), [self._expanded(node.left)] * power)
        if split_call(node)[0] == "s" and not isinstance(node, Line):
            mend = "Add it to the other terms. For a curve in each group, write s(x, by=group)."
            raise LacewingError(f"{text_of(node)} cannot be part of another term", mend=mend)
        if not isinstance(node, Name | Call):
            mend = "Put arithmetic inside I(), as in I(x^2), and add groups as in + (1|group)."
            raise LacewingError(f"{text_of(node)} is not a term", mend=mend)
        self._nodes.setdefault(text_of(node), node)
        return [frozenset([text_of(node)])]

    def _part(self, label: str) -> Part | Expansion:
        """I(x^2) is kept as a power of x, which the priors and the model of a missing x need to know."""
        node, power = self._nodes[label], 1
        callee, args, _ = split_call(node)
        if callee in SPLINES:
            return self._expansion(label, node)
        if callee == "I" and len(args) == 1 and (whole := whole_power(args[0])):
            self.evaluator.numbers(node)
            node, power = args[0].left, whole
        base = text_of(node)
        self._nodes.setdefault(base, node)
        if base not in self.covariates:
            self.covariates[base] = Covariate.of(base, self.evaluator.values(node), columns_in(node))
        return Part(label, self.covariates[base], power)

    def _expansion(self, label: str, node: Node) -> Expansion:
        if label not in self._splines:
            x = self.evaluator.numbers(inner := next(iter(split_call(node)[1]), node))
            _refuse_gaps(x, text_of(inner))
            spline = read_spline(node, x)
            own = [Covariate.of(f"{label}{k}", values, columns_in(inner)) for k, values in enumerate(spline.at(x).T, 1)]
            self.covariates |= {covariate.label: covariate for covariate in own}
            self._splines[label] = spline, Expansion(tuple(own))
        return self._splines[label][1]


def _refuse_gaps(values: Floats, name: str) -> None:
    mend = "Remove those rows, or use whole powers, as in x + I(x^2), under which a gap is imputed."
    refuse_rows(np.isnan(values), name, "a spline or smooth needs all its values", mend=mend)


def _compares(node: Node) -> bool:
    return node is not None and any(f" {sign} " in text_of(node) for sign in ("<", "<=", ">", ">=", "==", "!="))


def _crossed(factors: list[Factor], labels: list[str]) -> Factor:
    """A group for each combination of levels that occurs."""
    for label, factor in zip(labels, factors, strict=True):
        refuse_rows(np.isnan(factor.codes), label, "every row needs a group", mend="Label or remove the row.")
    if len(factors) == 1:
        return factors[0]
    cells, index = np.unique([factor.codes.astype(int) for factor in factors], axis=1, return_inverse=True)
    levels = [":".join(f.levels[k - 1] for f, k in zip(factors, cell, strict=True)) for cell in cells.T]
    return Factor(index.ravel().astype(np.float64) + 1, levels)

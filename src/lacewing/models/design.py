"""From a formula and a table to the columns of a model matrix, the groups and the offset.

`formulae` expands the terms and chooses the contrasts. It sees only stand-ins for variables and levels, so nothing that
a user wrote can reach a namespace.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulae import design_matrices, expr, model_description

from lacewing.errors import LacewingError
from lacewing.inference.convergence import listing
from lacewing.models.columns import Columns, Factor, Floats, refuse_rows
from lacewing.models.matrix import Column, Covariate, Part
from lacewing.models.syntax import Node, column_node, parse, split_call, text_of
from lacewing.models.transforms import Evaluator, columns_in

MOST_COLUMNS = 2_000
HIGHEST_POWER = 9
_TERM_OPERATORS = {"PLUS": "+", "MINUS": "-", "STAR": "*", "SLASH": "/", "COLON": ":"}


@dataclass(frozen=True)
class Grouping:
    """Effects that vary by group, and are correlated where there are several columns."""

    name: str
    groups: Factor
    columns: list[Column]
    factors: list[str]  # whose combinations are the groups


def split_formula(formula: str) -> tuple[Node, Node]:
    tree = parse(formula)
    if not (isinstance(tree, expr.Binary) and tree.operator.kind == "TILDE"):
        raise LacewingError("the formula has no response", mend="Write it as in y ~ x, or y ~ 1 for no covariates.")
    return tree.left, tree.right


class Design:
    """The right side of a formula. A dot stands for every column that the response does not read."""

    def __init__(self, terms: Node, table: Columns, response: Node = None) -> None:
        self.table = table
        self.evaluator = Evaluator(table)
        self.covariates: dict[str, Covariate] = {}
        self.groupings: list[Grouping] = []
        self._nodes: dict[str, Node] = {}
        self._offsets: list[Node] = []
        common = []
        for sign, node in _summands(terms):
            callee, args, _ = split_call(node)
            if sign == "+" and isinstance(node, expr.Grouping) and _is_bar(node.expression):
                self.groupings += self._groupings(node.expression)
            elif sign == "+" and callee == "offset" and len(args) == 1:
                self._offsets += args
            elif isinstance(node, expr.Variable) and text_of(node) == "." and response is not None:
                common += [(sign, column_node(name)) for name in table.frame if name not in columns_in(response)]
            else:
                common.append((sign, node))
        self.columns = self._columns(common)
        self.offset = self._offset(self.evaluator) if self._offsets else None
        varying = Counter(f"{column.label}|{group.name}" for group in self.groupings for column in group.columns)
        for label in (label for label, count in varying.items() if count > 1):
            raise LacewingError(f"the formula has the effect {label} twice", mend="For a slope alone, write (0 + x|g).")

    @property
    def inputs(self) -> list[str]:
        """The table's columns behind the common terms and the offset."""
        return self._inputs(self.columns)

    def _inputs(self, columns: list[Column]) -> list[str]:
        nodes = [self._nodes[part.covariate.label] for column in columns for part in column.parts]
        return list(dict.fromkeys(n for node in [*nodes, *self._offsets] for n in columns_in(node) if n in self.table))

    def is_categorical(self, name: str) -> bool:
        """Whether a column of the table is text, or enters as a factor."""
        as_factor = (c.levels is not None and name in c.inputs for c in self.covariates.values())
        return any(as_factor) or isinstance(self.table.values(name), Factor)

    def completed(self, rows: Any) -> Columns:
        """New rows, with each input that they leave out at its mean or its commonest level."""
        frame = Columns(rows).frame if rows is not None else pd.DataFrame(index=[0])
        inputs = self._inputs([*self.columns, *(c for grouping in self.named_in(frame) for c in grouping.columns)])
        for name in frame.columns.difference(self.table.frame.columns) if set(inputs) - set(frame) else ():
            self.table.series(name)  # a slip in a name would leave a covariate at its mean
        typical = {
            name: self.table.series(name).mode().iloc[0]
            if self.is_categorical(name)
            else np.nanmean(self.table.numbers(name))
            for name in inputs
            if name not in frame
        }
        frame = pd.concat([frame, pd.DataFrame(typical, index=frame.index)], axis=1)
        return Columns(frame if len(frame.columns) else frame.assign(row=1))

    def named_in(self, frame: pd.DataFrame) -> list[Grouping]:
        """The groupings whose columns a table has."""
        return [g for g in self.groupings if all(n in frame for f in g.factors for n in columns_in(self._nodes[f]))]

    def groups_at(self, grouping: Grouping, rows: Columns) -> Factor:
        """The groups of new rows, under the names that the fitted ones have."""
        return _crossed(
            [Evaluator(rows, self.evaluator).factor(self._nodes[label]) for label in grouping.factors], grouping.factors
        )

    def offset_at(self, rows: Columns) -> Floats:
        return self._offset(Evaluator(rows, self.evaluator))

    def at(self, rows: Columns, columns: list[Column]) -> Floats:
        """These columns of the model matrix, for new rows."""
        evaluator, values = Evaluator(rows, self.evaluator), {}
        for covariate in {part.covariate for column in columns for part in column.parts}:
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
        return np.column_stack([column.values(len(rows), values) for column in columns])

    def _offset(self, evaluator: Evaluator) -> Floats:
        total = np.zeros(len(evaluator.table))
        for node in self._offsets:
            total += evaluator.numbers(node)
            refuse_rows(np.isnan(total), text_of(node), "an offset must be known")
        return total

    def _groupings(self, bar: Node) -> Iterator[Grouping]:
        columns = self._columns(list(_summands(bar.left)))
        if not columns:
            raise LacewingError(f"nothing varies by group in ({text_of(bar)})")
        for term in self._terms([("+", bar.right)]):
            name, groups = ":".join(term), _crossed([self.evaluator.factor(self._nodes[label]) for label in term], term)
            if len(groups.levels) < 2:
                raise LacewingError(f"{name} has one level only, so nothing can vary by it")
            for together in [[column] for column in columns] if bar.operator.lexeme == "||" else [columns]:
                yield Grouping(name, groups, together, term)

    def _columns(self, summands: list[tuple[str, Node]]) -> list[Column]:
        has_intercept, rest = True, []
        for sign, node in summands:
            if isinstance(node, expr.Literal) and node.value in (0, 1):
                has_intercept = (sign == "+") == (node.value == 1)
            else:
                rest.append((sign, node))
        terms = self._terms(rest)
        parts = {label: self._part(label) for term in terms for label in term}
        widths = [np.prod([len(parts[label].covariate.levels or "x") for label in term]) for term in terms]
        if sum(widths) > MOST_COLUMNS:
            mend = "Give a factor with many levels as a group: (1|name)."
            raise LacewingError(f"the formula has more than {MOST_COLUMNS:,} coefficients", mend=mend)
        columns = [Column(()), *_coded(terms, parts, True)] if has_intercept else _coded(terms, parts, False)
        return sorted(columns, key=lambda column: column.degree)

    def _terms(self, summands: list[tuple[str, Node]]) -> list[list[str]]:
        """The variables of each term, once products and nestings are expanded."""
        found: dict[frozenset[str], None] = {}
        for sign, node in summands:
            text, labels = self._with_stand_ins(node), list(self._nodes)
            for term in model_description(f"0 + ({text})").common_terms:
                variables = frozenset(labels[int(c.name[1:])] for c in getattr(term, "components", ()))
                if sign == "-":
                    found.pop(variables, None)
                elif variables:
                    found[variables] = None
        return sorted(([label for label in self._nodes if label in term] for term in found), key=len)

    def _with_stand_ins(self, node: Node) -> str:
        if isinstance(node, expr.Grouping):
            return f"({self._with_stand_ins(node.expression)})"
        if isinstance(node, expr.Binary) and (sign := _TERM_OPERATORS.get(node.operator.kind)):
            return f"{self._with_stand_ins(node.left)} {sign} {self._with_stand_ins(node.right)}"
        if (power := _whole_power(node)) and isinstance(node.left, expr.Grouping) and len(columns_in(node)) > 1:
            return f"{self._with_stand_ins(node.left)} ** {power}"
        if not isinstance(node, expr.Variable | expr.QuotedName | expr.Call):
            mend = "Put arithmetic inside I(), as in I(x^2), and add groups as in + (1|group)."
            raise LacewingError(f"{text_of(node)} is not a term", mend=mend)
        self._nodes.setdefault(text_of(node), node)
        return f"v{list(self._nodes).index(text_of(node))}"

    def _part(self, label: str) -> Part:
        """I(x^2) is kept as a power of x, which the priors and the model of a missing x need to know."""
        node, power = self._nodes[label], 1
        callee, args, _ = split_call(node)
        if callee == "I" and len(args) == 1 and (whole := _whole_power(args[0])):
            self.evaluator.numbers(node)
            node, power = args[0].left, whole
        base = text_of(node)
        if base not in self.covariates:
            self._nodes.setdefault(base, node)
            self.covariates[base] = Covariate.of(base, self.evaluator.values(node), columns_in(node))
        return Part(label, self.covariates[base], power)


def _crossed(factors: list[Factor], labels: list[str]) -> Factor:
    """A group for each combination of levels that occurs."""
    for label, factor in zip(labels, factors, strict=True):
        refuse_rows(np.isnan(factor.codes), label, "every row needs a group", mend="Label or remove the row.")
    cells, index = np.unique([factor.codes.astype(int) for factor in factors], axis=1, return_inverse=True)
    levels = [":".join(f.levels[k - 1] for f, k in zip(factors, cell, strict=True)) for cell in cells.T]
    return Factor(index.ravel().astype(np.float64) + 1, levels)


def _coded(terms: list[list[str]], parts: dict[str, Part], has_intercept: bool) -> list[Column]:
    """The columns of these terms under treatment contrasts."""
    if not terms:
        return []
    names = {label: f"v{k}" for k, label in enumerate(parts)}
    by_name = dict(zip(names.values(), parts.values(), strict=True))
    stand_ins = {
        name: pd.Categorical(["1", "2"], list(map(str, range(1, len(levels) + 1))), ordered=True)
        if (levels := part.covariate.levels)
        else [0.0, 1.0]
        for name, part in by_name.items()
    }
    texts = [":".join(map(names.__getitem__, term)) for term in terms]
    # Brackets keep the tree of a long sum shallow, since formulae walks it by recursion.
    sums = (f"({' + '.join(texts[start : start + 50])})" for start in range(0, len(texts), 50))
    formula = " + ".join([str(int(has_intercept)), *sums])
    columns = []
    for label in design_matrices(formula, pd.DataFrame(stand_ins)).common.as_dataframe().columns[has_intercept:]:
        pieces = (piece.rstrip("]").partition("[") for piece in label.split(":"))
        columns.append(Column(tuple(by_name[name].at(int(level or 0)) for name, _, level in pieces)))
    return columns


def _summands(node: Node) -> Iterator[tuple[str, Node]]:
    later = []
    while isinstance(node, expr.Binary) and node.operator.kind in ("PLUS", "MINUS"):
        later.append((node.operator.lexeme, node.right))
        node = node.left
    yield (node.operator.lexeme, node.right) if isinstance(node, expr.Unary) else ("+", node)
    yield from reversed(later)


def _is_bar(node: Node) -> bool:
    return isinstance(node, expr.Binary) and node.operator.kind == "PIPE"


def _whole_power(node: Node) -> int:
    """The k of x^k, or 0 for anything else."""
    is_power = isinstance(node, expr.Binary) and node.operator.kind == "STAR_STAR"
    exponent = getattr(node.right, "value", 0) if is_power else 0
    return int(exponent) if exponent in range(2, HIGHEST_POWER + 1) else 0

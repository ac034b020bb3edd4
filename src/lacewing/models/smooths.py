"""Penalised smooths, s(x): a line among the coefficients, and bends whose weights are normal with an unknown sd."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.models.matrix import Column
from lacewing.models.script import Script, comment, in_role, loop
from lacewing.models.splines import MOST_DEGREES_OF_FREEDOM, whole_option
from lacewing.models.syntax import Call, Name, Node, split_call, text_of

USUAL_SIZE, FEWEST_KNOTS = 10, 100
LINE = 2  # of a smooth's dimensions, those that its penalty leaves free


def read_smooth(node: Node) -> tuple[Node, Node, int | None]:
    """The variable, any `by`, and any size."""
    _, args, named = split_call(node)
    variables = [*args, *([named["by"]] if "by" in named else [])]
    if len(args) != 1 or named.keys() - {"by", "k"} or not all(isinstance(each, Name | Call) for each in variables):
        raise LacewingError(f"cannot read {text_of(node)}", mend="Write s(x), s(x, k=20) or s(x, by=group).")
    size = whole_option(named["k"], "the k of s", LINE + 1, MOST_DEGREES_OF_FREEDOM) if "k" in named else None
    return args[0], named.get("by"), size


class ThinPlate:
    """Wood's thin plate regression spline, as columns whose penalty is the sum of their weights' squares.

    Over the fitted values they are orthogonal to each other and to a line, which is easy to sample. Their squares
    sum to 1 on average, so the sd of the weights is that of the curve about its line.
    """

    def __init__(self, name: str, x: Floats, size: int | None) -> None:
        distinct = np.unique(x)
        if len(distinct) < (size or LINE + 1):
            cause = f"a smooth of {name} needs {size or LINE + 1} distinct values, and there are {len(distinct)}"
            raise LacewingError(cause, mend="Lower k." if size else f"Write {name} without s().")
        self.size = size or min(USUAL_SIZE, len(distinct))
        self._origin, self._unit = x.min(), np.ptp(x)
        count = min(len(distinct), max(FEWEST_KNOTS, 2 * self.size))
        self._knots = (np.quantile(distinct, np.linspace(0, 1, count)) - self._origin) / self._unit

        energy = np.abs(self._knots[:, None] - self._knots) ** 3
        values, vectors = np.linalg.eigh(energy)
        leading = vectors[:, np.argsort(-np.abs(values))[: self.size]]
        natural = leading @ np.linalg.qr(leading.T @ np.vander(self._knots, LINE), "complete").Q[:, LINE:]
        roughness, directions = np.linalg.eigh(natural.T @ energy @ natural)
        kept = roughness > 1e-13 * roughness.max()  # the others are lost to rounding, where values crowd together
        self._weights = natural @ directions[:, kept] / np.sqrt(roughness[kept])

        self._line = np.zeros((LINE, kept.sum()))
        bends = self.at(x)
        self._line = np.linalg.lstsq(np.vander(self._scaled(x), LINE), bends)[0]
        bends -= np.vander(self._scaled(x), LINE) @ self._line
        turn = np.linalg.eigh(bends.T @ bends)[1][:, ::-1]
        # A loaded fit makes the basis again, perhaps on a machine whose eigenvectors have other signs.
        turn *= np.where(bends[np.argmin(x)] @ turn < 0, -1, 1) / np.sqrt((bends**2).sum(axis=1).mean())
        self._weights, self._line = self._weights @ turn, self._line @ turn

    def _scaled(self, x: Floats) -> Floats:
        return (x - self._origin) / self._unit

    def at(self, x: Floats) -> Floats:
        distinct, positions = np.unique(self._scaled(x), return_inverse=True)
        gaps = np.abs(distinct[:, None] - self._knots)
        return ((gaps * gaps * gaps) @ self._weights - np.vander(distinct, LINE) @ self._line)[positions]


@dataclass(frozen=True)
class Smooth:
    """A curve in `x`, times `by`, which is 1, a number or a level's indicator."""

    name: str
    origin: float  # the value of the variable `name` at which `x` is 0
    x: Column
    by: Column
    basis: ThinPlate
    role: str = ""  # as a grouping's
    node: str = "w"

    @property
    def label(self) -> str:
        return f"s({self.name})" + f":{self.by.label}" * bool(self.by.parts)

    def matrix(self, x: Floats, by: Floats) -> Floats:
        return self.basis.at(x) * by[:, None]


def write_smooths(script: Script, smooths: Sequence[tuple[Smooth, float]], rows: int) -> list[str]:
    """Each comes with the spread of its predictor. Gives their shares of the predictors of row i."""
    terms, labels = [], [in_role(smooth.role, smooth.label) for smooth, _ in smooths]
    for position, ((smooth, spread), label) in enumerate(zip(smooths, labels, strict=True), 1):
        by, name, sd = smooth.by.values(rows), smooth.node.replace("w", "S"), f"sd.smooth[{position}]"
        matrix = smooth.matrix(smooth.x.values(rows), by)
        script.give(name, matrix, f"the bends of {label}, from the widest to the finest")
        script.record(smooth.node)
        script.write(
            comment(f"{label}: its line is among the coefficients, and {sd} is how far it bends away"),
            loop(f"k in 1:{matrix.shape[1]}", f"{smooth.node}[k] ~ dnorm(0, 1 / {sd}^2)"),
            script.priors.sd(sd, spread / np.sqrt(np.mean(by[by != 0] ** 2)), "", [f"sd.smooth[{label}]", "sd.smooth"]),
        )
        terms.append(f"inprod({name}[i, ], {smooth.node}[])")
    if smooths:
        script.report("sd.smooth", labels)
    return terms

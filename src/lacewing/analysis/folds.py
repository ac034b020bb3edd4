"""Cross-validation by refitting: each fold of the data is made missing in turn, and then scored."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lacewing.analysis import psis
from lacewing.analysis.criteria import Score
from lacewing.analysis.pointwise import Pointwise
from lacewing.analysis.posterior import Posterior
from lacewing.common.arrays import Floats, Ints
from lacewing.common.errors import LacewingError
from lacewing.common.options import Chosen, generator, whole
from lacewing.results.results import Results
from lacewing.target.joint import Elements

MOST_FOLDS = 10_000


@dataclass(frozen=True)
class Folds:
    """`groups` has a label for each row of the outcome, where whole groups are left out.

    The folds follow from the seed and the observations alone, so that two models of the same data share them.
    """

    count: int
    groups: pd.Series | None
    seed: int

    @staticmethod
    def read(k: int, groups: Any, seed: int | None) -> "Folds":
        if groups is not None:
            if np.ndim(groups) != 1:
                raise LacewingError("by is a name in the data, or a label for each row of the outcome")
            groups = pd.Series(np.asarray(groups))
            for row in np.flatnonzero(groups.isna())[:1]:
                raise LacewingError(f"by is missing in row {row + 1}, but every row needs a group")
        return Folds(whole("k", k, 2, MOST_FOLDS), groups, 0 if seed is None else seed)

    def groups_of(self, pointwise: Pointwise) -> Ints:
        """Of each block, counted from 0. Without groups, each block is one."""
        members, seen = pointwise.members.tocoo(), pointwise.observations
        blocks, names, positions = members.row, seen.names[members.col], seen.positions[members.col]
        if self.groups is None:
            order = pd.unique(blocks[np.lexsort((positions, names))])
            return np.argsort(order)
        codes, rows = pd.factorize(self.groups)[0], positions.copy()
        for name in np.unique(names):
            length, *others = seen.shapes[name] or (1,)
            if length != len(codes):
                raise LacewingError(f"by has {len(codes):,} labels, but {name} has {length:,} rows")
            rows[names == name] //= int(np.prod(others))
        found = np.zeros(members.shape[0], int)
        found[blocks] = codes[rows]
        if (found[blocks] != codes[rows]).any():
            raise LacewingError(
                "observations that share a latent state must be in one group", mend="Give larger groups."
            )
        return np.unique(found, return_inverse=True)[1]

    def of(self, pointwise: Pointwise) -> Ints:
        """The fold of each block, counted from 0."""
        groups = self.groups_of(pointwise)
        if not groups.max():
            raise LacewingError("cross-validation needs two or more groups of observations")
        return generator(self.seed).permutation(groups.max() + 1)[groups] % self.count

    def score(self, both: Pointwise) -> Score:
        """Of what `held_out` gave."""
        (elpd, fitted), folds = both.whole()[0], self.of(both)
        columns = {"elpd": elpd, "p": fitted - elpd, "fold": folds + 1}
        if self.groups is not None:
            columns["group"] = self.groups_of(both) + 1
        return Score("kfold", both.labels, columns, [], both.notices)


def held_out(fit: Posterior, folds: Folds, names: Chosen, refit: Callable[[Elements, int], Results]) -> Pointwise:
    """In place of draws, the log predictive density of each block when it is left out, and when it is not.

    `refit` samples without some observations, and is told which fold they are.
    """
    own = fit.pointwise(names)
    assigned, fitted = folds.of(own), _log_mean(own)
    elpd, failed = np.empty_like(fitted), 0
    for fold in np.unique(assigned):
        blocks = np.flatnonzero(assigned == fold)
        rest = refit(own.observations.take(np.unique(own.members[blocks].indices)), int(fold))
        elpd[blocks] = _log_mean(Posterior(fit.program, fit.data, rest.table, fit.run).pointwise(names), blocks)
        failed += not rest.converged
    for block in np.flatnonzero(~np.isfinite(elpd))[:1]:
        raise LacewingError(f"{own.labels[block]} is impossible under every draw of the fit that leaves it out")
    notices = (
        [f"{failed} of the {assigned.max() + 1} refits did not converge, so the score is in doubt."] if failed else []
    )
    return Pointwise.holding(np.array([[elpd, fitted]]), own.observations, own.members, [*own.notices, *notices])


@np.errstate(all="ignore")
def _log_mean(pointwise: Pointwise, blocks: Ints | None = None) -> Floats:
    return pointwise.reduced(lambda series: [psis.log_mean(series)], blocks)[0]


def without(data: Mapping[str, Floats], observations: Elements) -> dict[str, Floats]:
    """The data, with these observations missing."""
    rest = dict(data)
    for name in observations.variables:
        positions = observations.positions[observations.names == name]
        values = rest[name] = np.array(data.get(name, ()), float)
        if values.size != np.prod(observations.shapes.get(name, 0)) or np.isnan(values.flat[positions]).any():
            cause = f"{name or 'the likelihood'} cannot be left out in part, since it is censored or is not itself data"
            raise LacewingError(cause, mend="Use loo, or fit and score the folds yourself.")
        values.flat[positions] = np.nan
    return rest

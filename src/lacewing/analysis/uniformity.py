"""The verdict of a calibration: whether ranks are uniform, and if not, what their shape says."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from lacewing.common.errors import LacewingError, suggestion
from lacewing.common.options import Chosen
from lacewing.common.wording import listing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RANKED_DRAWS = 99  # so that a rank takes one of 100 values
FEWEST_SIMULATIONS = 20
MOST_PLOTTED = 12


@dataclass(frozen=True, repr=False)
class Calibration:
    """`ranks` has a row for each fitted data set, with the number of draws, out of 99, that lie below the truth."""

    ranks: pd.DataFrame
    alpha: float
    unconverged: int  # fits that are ranked all the same, since leaving them out would be a selection
    failures: list[LacewingError]  # of the data sets that could not be fitted
    _tests: pd.DataFrame

    @staticmethod
    def of(
        labels: list[str],
        ranks: np.ndarray,
        rng: np.random.Generator,
        alpha: float,
        unconverged: int,
        failures: list[LacewingError],
    ) -> "Calibration":
        """A rank spread over its cell is exactly uniform, so its normal score has exact tests of mean and variance."""
        from scipy import stats

        count = len(ranks)
        uniform = (ranks + rng.random(ranks.shape)) / (RANKED_DRAWS + 1)
        scores = stats.norm.ppf(uniform)
        bias, spread = -scores.mean(axis=0), scores.std(axis=0, ddof=1)
        squares = stats.chi2(count - 1).cdf((count - 1) * spread**2)
        p_values = np.array([
            2 * stats.norm.sf(np.abs(bias) * np.sqrt(count)),
            2 * np.minimum(squares, 1 - squares),
            [stats.kstest(column, "uniform").pvalue for column in uniform.T],
        ])  # fmt: skip
        faults = [np.where(bias > 0, "too high", "too low"), np.where(spread > 1, "too narrow", "too wide")]
        adjusted = np.minimum(1.0, p_values.min(axis=0) * p_values.size)  # Bonferroni's bound, over all the tests
        is_significant = p_values[:2] * p_values.size < alpha
        # A shift alone also bends the whole distribution, so the plainer fault is named first.
        fault = np.select([*is_significant, adjusted < alpha], [*faults, "of the wrong shape"], "")
        tests = pd.DataFrame({"bias": bias, "spread": spread, "p_value": adjusted, "fault": fault}, index=labels)
        return Calibration(pd.DataFrame(ranks, columns=labels), alpha, unconverged, failures, tests)

    @property
    def failing(self) -> list[str]:
        """The quantities whose ranks are not uniform, worst first."""
        return [label for label in self._worst_first() if self._tests.fault[label]]

    @property
    def calibrated(self) -> bool:
        return not self.failing and not self.failures

    def summary(self) -> pd.DataFrame:
        """`bias` is in posterior sds, and `spread` is the real error over the posterior's: ideally 0 and 1."""
        return self._tests.copy()

    def plot(self, names: Chosen = None) -> "Figure":
        """Histograms of the ranks of some variables or elements. By default, of the least uniform."""
        from lacewing.results.analysis_plots import rank_histograms

        labels = self._worst_first()[:MOST_PLOTTED]
        if names is not None:
            labels = [label for name in ([names] if isinstance(names, str) else names) for label in self._named(name)]
        return rank_histograms(self.ranks[labels], self._tests.fault, RANKED_DRAWS + 1)

    def _named(self, name: str) -> list[str]:
        labels = [label for label in self.ranks if name in (label, label.partition("[")[0])]
        if not labels:
            raise LacewingError(f"{name} was not ranked", mend=suggestion(name, self.ranks))
        return labels

    def _worst_first(self) -> list[str]:
        return list(self._tests.sort_values("p_value", kind="stable").index)

    def __repr__(self) -> str:
        count, width = self.ranks.shape
        ranked = f"{width:,} {'quantity' if width == 1 else 'quantities'} in {count:,} data sets"
        if self.failing:
            lines = [f"Not calibrated, by the ranks of {ranked}."]
            for fault, rows in self._tests.loc[self.failing].groupby("fault", sort=False):
                lines.append(f"The posterior is {fault} for {listing(list(rows.index), 6)}.")
        elif self.failures:
            lines = [f"Undecided: the ranks of {ranked} look uniform, but some data sets are left out."]
        else:
            lines = [f"Calibrated: the ranks of {ranked} look uniform.", self._sensitivity()]
        if self.unconverged:
            lines.append(f"{self.unconverged:,} of the fits did not converge, which can make a posterior look narrow.")
        if self.failures:
            lines.append(f"{len(self.failures):,} data sets could not be fitted. The first gave: {self.failures[0]}")
        return "\n".join(lines)

    def _sensitivity(self) -> str:
        from scipy.stats import norm

        count, width = self.ranks.shape
        detectable = norm.isf(self.alpha / (6 * width)) / np.sqrt(count)
        return f"A bias of less than about {detectable:.2f} posterior sds would need more simulations to show."

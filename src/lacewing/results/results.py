"""All that follows from a run without its model. xarray and pandas are imported only by the methods that need them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from math import isfinite, nan
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.inference.convergence import Verdict, judge
from lacewing.inference.draws import Draws
from lacewing.results.diagnosis import Finding, diagnose
from lacewing.results.record import RunRecord
from lacewing.results.summary import summarise
from lacewing.results.table import NotRecorded, Table

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

# Quantities to work on: "beta", "r[1:5]", an array computed from the fit, arrays by name, or a list of these.
Names: TypeAlias = "str | xr.DataArray | Mapping[str, xr.DataArray] | Sequence[Names]"
FileName: TypeAlias = str | PathLike[str]


class Results:
    """Posterior draws, the record of their run, and their verdict."""

    def __init__(self, draws: Draws, run: RunRecord, verdict: Verdict | None = None) -> None:
        self.draws = draws
        self.run = run
        self.table = Table(draws, run.labels)
        self._verdict = verdict

    @property
    def verdict(self) -> Verdict:
        if self._verdict is None and self.run.approximation:
            self._verdict = Verdict(not self.run.doubts, list(self.run.doubts), nan, nan, [], 1.0)
        if self._verdict is None:
            self._verdict = judge(self.draws, self.run.min_ess, self.run.doubts)
        return self._verdict

    @property
    def converged(self) -> bool:
        return self.verdict.converged

    @cached_property
    def diagnosis(self) -> list[Finding]:
        """Likely causes of a failure to converge, each with what to try. Empty when converged."""
        return diagnose(self.table, self.verdict, self.run)

    @property
    def names(self) -> list[str]:
        """The recorded variables."""
        return list(self.table.variables)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __contains__(self, key: object) -> bool:
        try:
            self.table.pick(str(key))
        except NotRecorded:
            return False
        return True

    def __getitem__(self, key: str) -> xr.DataArray:
        """Draws of "beta", "beta[1]", "S[1,2]", "S[1,]" or "r[1:5]", with dims (chain, draw, ...)."""
        from lacewing.results.arrays import to_array

        if not isinstance(key, str):
            raise NotRecorded(f'A fit is indexed by a name, such as "beta" or "beta[1]", not by {key!r}.')
        pick = self.table.pick(key)
        return to_array(self.table, pick).copy().rename(key.strip() if pick.single_axes else pick.quantity.name)

    def _ipython_key_completions_(self) -> list[str]:
        return self.names

    def select(self, names: Names | None) -> Table:
        """The columns of these quantities, or of all."""
        if names is None:
            return self.table
        items = list(_flattened(names))
        chosen = self.table.take([c for item in items if isinstance(item, str) for c in self.table.pick(item).columns])
        for item in items:
            if not isinstance(item, str):
                from lacewing.results.derived import with_computed

                chosen = with_computed(chosen, item, self.table)
        if not chosen.width:
            raise LacewingError("No quantities were chosen.")
        return chosen

    @cached_property
    def statistics(self) -> dict[str, Floats]:
        """The columns of the default summary, as plain arrays."""
        return summarise(self.draws)

    def summary(
        self, names: Names | None = None, *, level: float = 0.95, interval: str = "eti", classic_r_hat: bool = False
    ) -> pd.DataFrame:
        """A row for each scalar.

        `interval` is "eti" (equal-tailed) or "hdi" (highest density), and holds `level` of the draws.
        `classic_r_hat` adds Gelman and Rubin's statistic of unsplit chains beside the rank-normalised one.
        """
        import pandas as pd

        labels, statistics = self._summarise(names, level, interval, classic_r_hat)
        return pd.DataFrame(statistics, index=labels, copy=True)

    def to_json(
        self, names: Names | None = None, *, level: float = 0.95, interval: str = "eti", classic_r_hat: bool = False
    ) -> dict[str, Any]:
        """The verdict and the summary as a dictionary that is strict JSON: what is not finite is None."""
        labels, statistics = self._summarise(names, level, interval, classic_r_hat)
        rows = zip(
            *([x if isfinite(x) else None for x in column.tolist()] for column in statistics.values()), strict=True
        )
        chains, length, _ = self.draws.values.shape
        return {
            "converged": self.converged,
            "reasons": [self.table.with_level_names(reason) for reason in self.verdict.reasons],
            "diagnosis": [str(finding) for finding in self.diagnosis],
            "notices": list(self.run.notices),
            "seed": int(self.run.seed),
            "chains": chains,
            "draws": length,
            "divergences": self.verdict.divergences,
            "interrupted": bool(self.run.interrupted),
            **self._approximation_as_json(),
            "summary": {
                label: dict(zip(statistics, row, strict=True)) for label, row in zip(labels, rows, strict=True)
            },
        }

    def _approximation_as_json(self) -> dict[str, Any]:
        method, k = self.run.approximation, self.run.pareto_k
        return {} if k is None else {"approximation": method, "pareto_k": k if isfinite(k) else None}

    def ranks(self, name: str | xr.DataArray) -> xr.DataArray:
        """The rank of each element of an array within each draw, from 1 for the smallest."""
        from lacewing.results.derived import ranks

        return ranks(self[name] if isinstance(name, str) else name)

    def probability(self, statement: Names) -> pd.DataFrame:
        """The probability of a statement such as `fit["beta"] > 0`, by element, with its Monte Carlo error."""
        from lacewing.results.probabilities import of_statements

        return of_statements(self.select(statement))

    def probabilities(self, names: Names) -> pd.DataFrame:
        """The distribution of a discrete quantity: a row for each element, and a column for each value."""
        from lacewing.results.probabilities import of_values

        return of_values(self.select(names))

    def to_dataframe(self, names: Names | None = None, *, stats: bool = False) -> pd.DataFrame:
        """A row for each draw and a column for each scalar. `stats` adds the sampler's, such as `lp__`."""
        from lacewing.results.export import to_frame

        return to_frame(self.select(names), stats)

    def to_csv(self, path: FileName, names: Names | None = None, *, stats: bool = False, force: bool = False) -> None:
        """Write `to_dataframe`, with an apostrophe before any label that a spreadsheet would take for a formula."""
        from lacewing.results.export import write_csv

        write_csv(self.to_dataframe(names, stats=stats), path, force, self.run.files)

    def to_stan_csv(self, path: FileName, *, force: bool = False) -> list[Path]:
        """Write a file for each chain in CmdStan's layout, numbered before the suffix, and return their paths."""
        from lacewing.results.export import write_stan_csv

        return write_stan_csv(self.table, self.run, path, force)

    @cached_property
    def _tree(self) -> xr.DataTree:
        from lacewing.results.arrays import to_tree

        return to_tree(self.table, self.run)

    def _summarise(
        self, names: Names | None, level: float, interval: str, classic: bool
    ) -> tuple[list[str], dict[str, Floats]]:
        if names is None and (level, interval, classic) == (0.95, "eti", False):
            return self.table.labels, self.statistics
        table = self.select(names)
        return table.labels, summarise(table.draws, level, interval, classic)


def _flattened(names: Any) -> Iterator[Any]:
    if isinstance(names, str | Mapping) or hasattr(names, "dims") or not hasattr(names, "__iter__"):
        yield names
    else:
        for item in names:
            yield from _flattened(item)

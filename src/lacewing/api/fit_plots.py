"""The figures of a fit that need its model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from matplotlib.figure import Figure

from lacewing.analysis.replicating import leaving_out, own_unknowns
from lacewing.common.errors import LacewingError
from lacewing.results import check_plots
from lacewing.results.plots import Plots
from lacewing.results.replications import Axis, Replications
from lacewing.results.results import Results

if TYPE_CHECKING:
    from lacewing.analysis.posterior import Posterior

KINDS = ("density", "bars", "intervals", "residuals", "loo_pit")


@dataclass(frozen=True)
class Sources:
    """What a fit's model supplies, when it is asked."""

    posterior: Callable[[], "Posterior"]
    replications: Callable[[str | None, Sequence[str], int | None], Replications]  # of a name, redraw and seed
    axis: Callable[[str, Replications], Axis]
    figure: Callable[..., Figure]  # of a ready-made model, by its kind


class FitPlots(Plots):
    def __init__(self, fit: Results, sources: Sources) -> None:
        super().__init__(fit)
        self._sources = sources

    def check(
        self, kind: str | None = None, name: str | None = None, *, x: str | None = None, seed: int | None = None
    ) -> Figure:
        """The outcome `name` against its replications: density, bars, intervals, residuals or loo_pit.

        The default is bars or density, as the outcome suits. Intervals and residuals can be set against the column `x`.
        """
        if kind not in (None, *KINDS):
            raise LacewingError(f"there is no check called {kind}", mend=f"Choose from {', '.join(KINDS)}.")
        if x is not None and kind not in ("intervals", "residuals"):
            raise LacewingError("x is for the checks intervals and residuals")
        sources = self._sources
        if kind == "loo_pit":
            found = sources.replications(name, own_unknowns(sources.posterior()), seed)
            return check_plots.loo_pit(found, *leaving_out(sources.posterior(), found))
        found = sources.replications(name, (), seed)
        if kind in ("intervals", "residuals"):
            return getattr(check_plots, kind)(found, None if x is None else sources.axis(x, found))
        return getattr(check_plots, kind or check_plots.usual_kind(found))(found)

    def effects(self, x: str | None = None, by: str | None = None, *, level: float = 0.95) -> Figure:
        """A regression's mean response against the column `x`, for each level of `by`, over the data.

        For lifetimes, it is the survival curve in each group of `x`, over Kaplan and Meier's.
        """
        return self._figure("effects", x=x, by=by, level=level)

    def smooths(self, *, level: float = 0.95) -> Figure:
        """Each smooth's share of the linear predictor."""
        return self._figure("smooths", level=level)

    def groups(self, *, level: float = 0.95) -> Figure:
        """The effect of each group, in order."""
        return self._figure("groups", level=level)

    def _figure(self, kind: str, **options: Any) -> Figure:
        return self._sources.figure(kind, **options)

"""Whether draws can be trusted, and if not, why and how many more are needed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from lacewing.common.arrays import Floats
from lacewing.common.wording import listing
from lacewing.inference.agreement import disagree
from lacewing.inference.draws import Draws
from lacewing.inference.mixing import FEWEST_DRAWS, Mixing, effective_size, measure, split

MAX_R_HAT = 1.01
MAX_DIVERGENCE_RATE = 0.001
RARE_CHANGE_RATE = 0.1  # a discrete quantity that changes in fewer of its draws is judged by its probabilities
FEW_VALUES = 20  # a derived quantity with at most this many whole values counts as discrete
MAX_SHORTFALL = 1000.0  # stands for "more draws will not help", and keeps the caller's arithmetic finite


@dataclass(frozen=True)
class Verdict:
    """The judgement of a run. `worst_r_hat` and `least_ess` are NaN where no quantity was judged by them."""

    converged: bool
    reasons: list[str]  # why not, in sentences; empty when converged
    worst_r_hat: float
    least_ess: float
    failing: list[str]  # labels, worst first
    shortfall: float  # factor by which the draws must grow, at least 1; divergences do not enter it
    divergences: int = 0
    too_many_divergences: bool = False
    too_many_overflows: bool = False
    wall_hits: int = 0
    stuck: list[str] = field(default_factory=list)  # continuous unknowns that never moved
    rare: list[str] = field(default_factory=list)  # passed by their probabilities, though not by R-hat and ESS
    undefined: list[str] = field(default_factory=list)  # derived, NaN or infinite in some draws, and not judged
    changed: list[str] = field(default_factory=list)  # on which the draws of two versions of lacewing disagree


def judge(draws: Draws, min_ess: int, doubts: Sequence[str] = ()) -> Verdict:
    """Converged means R-hat ≤ 1.01 and bulk and tail ESS ≥ `min_ess` throughout, with hardly any divergences.

    `doubts` are reasons against it that the run found, and that the draws do not show.
    """
    chains, length, _ = draws.values.shape
    if length < FEWEST_DRAWS:
        reason = f"There are too few draws to judge: {length} a chain."
        return Verdict(False, [reason, *doubts], np.nan, np.nan, [], max(2.0, min_ess / max(1, chains * length)))

    columns = _Columns(draws)
    mixing = columns.measure()
    stuck = mixing.constant & columns.unknown & ~columns.discrete
    broken = mixing.undefined & (columns.unknown | columns.is_log_density)
    ess = np.fmin(mixing.ess_bulk, mixing.ess_tail)
    missed = (mixing.r_hat > MAX_R_HAT) | (ess < min_ess)

    # The error that `min_ess` draws leave in a probability of one half.
    tolerance = 0.5 / np.sqrt(max(min_ess, 1))
    error = np.full(len(ess), np.nan)
    for column in np.flatnonzero(missed & columns.may_be_rare).tolist():
        error[column] = _rare_probability_error(columns.series(column), columns.discrete[column])
    rare = ~np.isnan(error)
    r_hat, ess = np.where(rare, np.nan, mixing.r_hat), np.where(rare, np.nan, ess)

    # Both 1 / ESS and R-hat² - 1 fall in proportion to the draws.
    needs = np.fmax.reduce([min_ess / ess, (r_hat**2 - 1) / (MAX_R_HAT**2 - 1), (error / tolerance) ** 2])
    changed = np.zeros(len(needs), bool)
    for span in draws.spans[:-1]:
        changed[:-1] |= disagree(draws.values, span, draws.spans[-1]) & ~mixing.constant[:-1]
    needs[stuck | broken | changed] = np.inf
    failing = (missed & ~rare) | (error > tolerance) | stuck | broken | changed

    reasons = list(doubts)
    if changed.any():
        reasons.append(
            "The draws that another version of lacewing made disagree with the new ones about "
            f"{listing(columns.labels(changed))}, so they are not all from one posterior."
        )
    overflows = int(np.sum(draws.stats.get("overflowed", 0)))
    if too_many_overflows := overflows > MAX_DIVERGENCE_RATE * chains * length:
        reasons.append(
            f"In {overflows:,} of {chains * length:,} draws a value was lost to overflow or underflow. "
            "The posterior goes on beyond what can be computed, so the part that is left out cannot be bounded."
        )
    if stuck.any():
        reasons.append(f"{listing(columns.labels(stuck))} never moved.")
    if broken.any():
        reasons.append(f"Some draws of {listing(columns.labels(broken))} are not numbers.")
    if names := columns.labels(r_hat > MAX_R_HAT, r_hat):
        who = "The chains disagree" if chains > 1 else "The halves of the chain disagree"
        reasons.append(
            f"{who} about {listing(names)}: R-hat reaches {format_r_hat(np.nanmax(r_hat))}, "
            f"and should be at most {MAX_R_HAT}."
        )
    if names := columns.labels(ess < min_ess, -ess):
        reasons.append(
            f"There are too few effective draws of {listing(names)}: "
            f"as few as {int(np.nanmin(ess)):,}, where {min_ess:,} are needed."
        )
    if names := columns.labels(error > tolerance, error):
        reasons.append(
            f"The probabilities of {listing(names)} are uncertain by up to {np.nanmax(error):.3f}, "
            f"where {tolerance:.3f} is allowed: the value changes too rarely."
        )
    divergences = int(divergent(draws).sum())
    too_many_divergences = divergences > MAX_DIVERGENCE_RATE * chains * length
    if too_many_divergences:
        reasons.append(
            f"{divergences:,} of {chains * length:,} draws diverged, more than the {MAX_DIVERGENCE_RATE:.1%} "
            "allowed, so part of the posterior may be missed."
        )
    return Verdict(
        converged=not reasons,
        reasons=reasons,
        worst_r_hat=float(np.fmax.reduce(r_hat, initial=np.nan)),
        least_ess=float(np.fmin.reduce(ess, initial=np.nan)),
        failing=columns.labels(failing, needs),
        shortfall=float(min(needs[failing].max(initial=1.0), MAX_SHORTFALL)),
        divergences=divergences,
        too_many_divergences=too_many_divergences,
        too_many_overflows=too_many_overflows,
        wall_hits=int(np.sum(draws.stats.get("hit_wall", 0))),
        stuck=columns.labels(stuck),
        rare=columns.labels(rare & ~failing),
        undefined=columns.labels(mixing.undefined & ~broken),
        changed=columns.labels(changed),
    )


def divergent(draws: Draws) -> NDArray[np.bool_]:
    """Which draws diverged, by chain and draw."""
    return draws.statistic("diverging").astype(bool)


def flags(draws: Draws, name: str) -> NDArray[np.bool_]:
    """The quantities' `unknown`, `discrete` or `named`, by column."""
    parts = [np.broadcast_to(getattr(quantity, name), len(quantity.elements)) for quantity in draws.quantities]
    return np.concatenate([np.zeros(0, bool), *parts])


def format_r_hat(r_hat: float) -> str:
    """With enough digits to tell a failing value from the limit."""
    if r_hat > 100:  # chains that each stand still give infinity, or whatever rounding leaves of it
        return ">100"
    return f"{max(r_hat, MAX_R_HAT + 0.001) if r_hat > MAX_R_HAT else r_hat:.3f}"


class _Columns:
    """All that is judged: the recorded columns, and after them the log density."""

    def __init__(self, draws: Draws) -> None:
        self._draws, self._spans = draws, draws.spans
        self._log_density = np.asarray(draws.statistic("lp"), float)
        self._labels = [label for quantity in draws.quantities for label in quantity.labels()]
        self._labels.append("lp__" if "lp" in self._labels else "lp")
        self.unknown = np.append(flags(draws, "unknown"), False)
        self.discrete = np.append(flags(draws, "discrete"), False)
        self.is_log_density = np.arange(len(self._labels)) == len(self._labels) - 1
        self.may_be_rare = (self.discrete | ~self.unknown) & ~np.append(flags(draws, "named"), True)

    def series(self, column: int) -> Floats:
        return self._log_density if self.is_log_density[column] else self._draws.values[:, :, column]

    def labels(self, chosen: NDArray[np.bool_], badness: Floats | None = None) -> list[str]:
        columns = np.flatnonzero(chosen)
        if badness is not None:
            columns = columns[np.argsort(-badness[columns], kind="stable")]
        return [self._labels[column] for column in columns]

    def measure(self) -> Mixing:
        recorded = vars(self._draws.mixing)
        log_density = vars(self._measure_log_density())
        return Mixing(**{name: np.append(recorded[name], log_density[name]) for name in recorded})

    def _measure_log_density(self) -> Mixing:
        """It is not comparable across a seam. So each span has its own R-hat, weighted by length, and the ESS add."""
        spans = [self._log_density[:, span, None] for span in self._spans]
        parts = [measure(span, self.unknown[-1:]) for span in spans]
        judged = [(part, span.size) for part, span in zip(parts, spans, strict=True) if not np.isnan(part.r_hat[0])]
        undefined = np.any([part.undefined for part in parts], axis=0)
        if len(judged) < 2:
            return replace(judged[0][0] if judged else parts[-1], undefined=undefined)
        parts, sizes = map(list, zip(*judged, strict=True))
        r_hat = np.average([part.r_hat for part in parts], axis=0, weights=sizes)
        bulk, tail = np.sum([(part.ess_bulk, part.ess_tail) for part in parts], axis=0)
        return Mixing(r_hat, bulk, tail, np.zeros(1, bool), undefined)


def _rare_probability_error(series: Floats, discrete: bool) -> float:
    """The largest Monte Carlo error among the probabilities of a rarely changing discrete quantity, else NaN."""
    series = np.ascontiguousarray(series)
    if np.mean(series[:, 1:] != series[:, :-1]) >= RARE_CHANGE_RATE:
        return np.nan
    values = np.unique(series)
    if not discrete and (len(values) > FEW_VALUES or np.any(values != np.round(values))):
        return np.nan
    # Cumulative probabilities catch a slow walk over many values, each too improbable to have much error.
    if len(values) > FEW_VALUES:
        events = series <= np.quantile(series, np.arange(1, FEW_VALUES) / FEW_VALUES)[:, None, None]
    else:
        events = np.concatenate([series <= values[:-1, None, None], series == values[1:-1, None, None]])
    probability = events.mean(axis=(1, 2))
    return float(np.fmax.reduce(np.sqrt(probability * (1 - probability) / effective_size(split(events))), initial=0))

"""What is known of each lifetime, read from a response in the notation of R's `Surv`."""

from dataclasses import dataclass

import numpy as np

from lacewing.common.arrays import Floats, Mask
from lacewing.common.errors import LacewingError
from lacewing.models.columns import refuse_rows
from lacewing.models.syntax import Node, split_call, text_of
from lacewing.models.transforms import Evaluator

_USAGE = (
    'Write time, Surv(time, event), Surv(start, stop, event), Surv(time, event, type="left") '
    'or Surv(lower, upper, type="interval2").'
)


@dataclass(frozen=True)
class Lifetimes:
    """Each lies between its bounds. They are equal where it was seen, and 0 and infinity where nothing is known."""

    name: str
    lower: Floats
    upper: Floats
    entry: Floats  # from when it was watched

    @classmethod
    def read(cls, response: Node, evaluator: Evaluator) -> "Lifetimes":
        callee, args, named = split_call(response)
        if callee != "Surv":
            args, named = [response], {}
        kind = getattr(named.get("type"), "value", "right" if not named else None)
        start = args.pop(0) if len(args) == 3 and not named else None
        is_readable = named.keys() <= {"type"} and kind in ("right", "left", "interval2")
        if not is_readable or len(args) not in ((1, 2) if kind == "right" else (2,)):
            raise LacewingError(f"cannot read the response {text_of(response)}", mend=_USAGE)
        name, time = text_of(args[0]), evaluator.numbers(args[0])
        if name in evaluator.table and evaluator.table.dates(name) is not None:
            raise LacewingError(f"{name} holds dates, not lifetimes", mend=f"Subtract the start: I({name} - start).")
        refuse_rows(time < 0, name, "a time cannot be negative", time)
        if kind == "interval2":
            lower, upper = time, evaluator.numbers(args[1])
            refuse_rows(upper < lower, text_of(args[1]), f"it cannot be less than {name}", upper)
        else:
            event = evaluator.numbers(args[1]) if len(args) > 1 else np.ones(len(time))
            fault, mend = "it must be 1 for an event or 0 for censoring", "Convert other codes, as in status == 2."
            refuse_rows(~np.isin(event, (0, 1)) & ~np.isnan(time), text_of(args[-1]), fault, event, mend)
            seen = np.where(event == 1, time, np.nan)
            lower, upper = (time, seen) if kind == "right" else (seen, time)
        mend = "If it ended before some time, give it as censored there from the left."
        refuse_rows(upper == 0, text_of(args[kind == "interval2"]), "a lifetime must be positive", upper, mend)
        entry = np.zeros(len(time)) if start is None else np.where(np.isnan(time), 0, evaluator.numbers(start))
        if start is not None:
            refuse_rows(~(entry >= 0), text_of(start), "a start must be known, and 0 or more", entry)
            refuse_rows(time <= entry, name, f"it must be later than {text_of(start)}", time)
        bounds = np.nan_to_num(lower), np.where(np.isnan(upper), np.inf, upper)
        found = cls(name if kind != "interval2" and start is None else "time", *bounds, entry)
        if found.is_unknown.all():
            raise LacewingError(f"{name} is missing in every row")
        return found

    @property
    def is_seen(self) -> Mask:
        return self.lower == self.upper

    @property
    def is_unknown(self) -> Mask:
        return (self.lower == 0) & np.isinf(self.upper)

    @property
    def is_censored_on_right_only(self) -> bool:
        return bool((self.is_seen | np.isinf(self.upper)).all())

    @property
    def last(self) -> float:
        return float(max(self.lower.max(), self.upper[np.isfinite(self.upper)].max(initial=0)))

    @property
    def typical(self) -> float:
        """Roughly the mean lifetime: the time at risk for each event."""
        ended = np.isfinite(self.upper)
        return float(np.where(ended, (self.lower + self.upper) / 2, self.lower).sum() - self.entry.sum()) / max(
            int(ended.sum()), 1
        )

    def empirical(self, rows: Mask) -> tuple[Floats, Floats]:
        """Turnbull's estimate of the survival of these rows, which is Kaplan and Meier's under right censoring."""
        lower, upper = self.lower[rows], self.upper[rows]
        if self.is_censored_on_right_only:
            times, deaths = np.unique(lower[lower == upper], return_counts=True)
            at_risk = np.searchsorted(np.sort(self.entry[rows]), times) - np.searchsorted(np.sort(lower), times)
            surviving = np.cumprod([1, *(1 - deaths / at_risk)])
            return np.concatenate([[0], times, [lower.max()]]), np.append(surviving, surviving[-1])
        ends = np.unique(upper)
        first = np.where(lower == upper, np.searchsorted(ends, lower), np.searchsorted(ends, lower, side="right"))
        past = np.searchsorted(ends, upper, side="right")
        mass = np.full(len(ends), 1 / len(ends))
        for _ in range(2_000):
            below = np.concatenate([[0], np.cumsum(mass)])
            weights = 1 / (below[past] - below[first])
            changes = np.bincount(first, weights, len(ends) + 1) - np.bincount(past, weights, len(ends) + 1)
            mass *= np.cumsum(changes)[:-1] / len(lower)
        last = max(lower.max(), ends[np.isfinite(ends)].max(initial=0))
        surviving = np.concatenate([[1], 1 - np.cumsum(mass[np.isfinite(ends)])])
        return np.concatenate([[0], ends[np.isfinite(ends)], [last]]), np.append(surviving, surviving[-1])

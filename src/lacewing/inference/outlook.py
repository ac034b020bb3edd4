"""Where a run stands, in one line: its phase, its worst quantity and the time that it has left."""

import math
from dataclasses import dataclass

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.wording import duration
from lacewing.inference.chain import Chain
from lacewing.inference.convergence import MAX_SHORTFALL, Verdict, format_r_hat
from lacewing.inference.progress import Progress
from lacewing.inference.settings import Settings

SAMPLING = "sampling"
FEWEST_WATCHED = 8  # draws


@np.errstate(all="ignore")
def watched_r_hat(chains: list[Chain]) -> Floats:
    """Of every sampled unknown, monitored or not, from the chains' running sums. One chain gives none."""
    if len(chains) < 2:
        return np.zeros(0)
    means, variances = np.stack([chain.moments() for chain in chains], axis=1)
    return np.sqrt(1 + means.var(axis=0, ddof=1) / variances.mean(axis=0))


@dataclass
class Outlook:
    settings: Settings
    worst: str = ""
    needed: float | None = None  # draws a chain, by the last verdict
    is_judged: bool = False

    def note_chains(self, chains: list[Chain]) -> None:
        """Between rounds. It stands in until there is a verdict."""
        if self.is_judged or not chains or not chains[0].watch.sums[0, :1].sum() >= FEWEST_WATCHED:
            return
        if (r_hat := np.nan_to_num(watched_r_hat(chains))).any():
            self.worst = f"{chains[0].target.label(int(r_hat.argmax()))} (R-hat {format_r_hat(r_hat.max())})"

    def note_verdict(self, verdict: Verdict, length: int, most: int) -> None:
        self.is_judged = bool(verdict.failing)
        self.needed = min(length * verdict.shortfall, most) if verdict.shortfall < MAX_SHORTFALL else None
        if verdict.failing:
            self.worst = verdict.failing[0]
            if math.isfinite(verdict.least_ess):
                self.worst += f" (R-hat up to {format_r_hat(verdict.worst_r_hat)}, "
                self.worst += f"ESS down to {int(verdict.least_ess):,} of {self.settings.min_ess:,})"

    def forget_verdict(self) -> None:
        self.needed, self.is_judged = None, False

    def line(self, progress: Progress, goal: int, seconds_allowed: float) -> str:
        if not progress.stage:
            return "searching for starts"
        parts = [f"{progress.stage}: {int(progress.done):,} of {progress.total:,} draws"]
        if self.worst:
            parts.append(f"worst: {self.worst}")
        if progress.stage == SAMPLING:
            total, is_known = max(goal, self.needed or 0), bool(self.settings.draws or self.needed)
        else:
            total, is_known = progress.total + goal * self.settings.thin, False
        if (left := progress.seconds_for(max(total - progress.done, 0))) is not None:
            estimate = f"{'about' if is_known else 'at least'} {duration(left)} left"
            parts.append(estimate if left < seconds_allowed else f"{duration(seconds_allowed)} left of max_time")
        return "; ".join(parts)

"""Responses that are categories, with or without an order."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.common.wording import listing
from lacewing.data.numerals import plain_number
from lacewing.models.coefficients import BREADTH
from lacewing.models.columns import Factor
from lacewing.models.links import LOGIT, Link
from lacewing.models.priors import POSITIVE, half_t, normal
from lacewing.models.script import Script, comment, loop
from lacewing.models.syntax import Node, column_name, split_call, text_of
from lacewing.models.transforms import Evaluator

MOST_CATEGORIES = 100
WIDEST_SHARED = 300  # from the first cutpoint to the last, so that their odds do not overflow
_NUMBERED = re.compile(r"(?P<head>\D*?)(?P<number>(?:(?<!\w)-)?\d+(?:\.\d+)?)(?P<tail>.*)")
_SEQUENCES = ("ABCDEFGHIJ", ("I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X"))


@dataclass(frozen=True)
class Categories:
    name: str
    factor: Factor

    @classmethod
    def read(cls, node: Node, evaluator: Evaluator, is_ordered: bool) -> "Categories":
        callee, args, named = split_call(node)
        inner = args[0] if callee in ("factor", "C", "ordered") and args else node
        name, factor = text_of(inner), evaluator.factor(node)
        if not 2 <= len(factor.levels) <= MOST_CATEGORIES:
            cause = f"a response has 2 to {MOST_CATEGORIES} categories, but {name} has {len(factor.levels):,}"
            raise LacewingError(
                cause, mend="For measurements, choose the family gaussian." if factor.levels[1:] else None
            )
        if is_ordered and "levels" not in named and (column := column_name(inner)) is not None:
            series = evaluator.table.series(column)
            if not isinstance(series.dtype, pd.CategoricalDtype) and series.dtype.kind not in "biuf":
                factor = factor.recoded(_evident_order(name, factor.levels))
        return cls(name, factor)

    @property
    def levels(self) -> list[str]:
        return self.factor.levels

    @property
    def labels(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels]

    @property
    def scores(self) -> Floats:
        """The categories' own values if they are numbers, and else their positions from 1."""
        numbers = np.array([plain_number(level) for level in self.levels], float)
        return numbers if np.isfinite(numbers).all() else np.arange(1.0, len(numbers) + 1)

    def write_cutpoints(self, script: Script, link: Link, weights: Floats, offset: float, is_centred: bool) -> None:
        count, codes = len(self.levels) - 1, self.factor.codes
        lowest = (weights[codes == 1].sum() + 0.5) / (weights[~np.isnan(codes)].sum() + 1)
        default = normal(link.of(lowest) + offset, BREADTH)
        lines = [
            script.priors.state("cut[1]", default, meaning="the first cutpoint, at average covariates", names=["cut"])
        ]
        if count > 1:
            default = half_t(min(BREADTH, 4 * BREADTH / count))
            gap = script.priors.state("gap[k]", default, POSITIVE, "from one cutpoint to the next", ["gap"])
            lines.append(loop(f"k in 1:{count - 1}", gap, "cut[k + 1] <- cut[k] + gap[k]"))
        script.write(
            comment(f"Cutpoints: {link.name} P(y <= k) = cutpoint[k] - eta"),
            *lines,
            loop(f"k in 1:{count}", f"cutpoint[k] <- cut[k]{' + centre' * is_centred}"),
        )
        pairs = [f"{low}|{high}" for low, high in pairwise(self.levels)]
        script.label("cut", pairs)
        script.report("cutpoint", pairs)


def _evident_order(name: str, levels: list[str]) -> list[str]:
    """Text has an order only where it is numbered or lettered. That of the alphabet would put high before low."""
    numbered = [found for level in levels if (found := _NUMBERED.fullmatch(level))]
    ranks = [float(found["number"]) for found in numbered] if len({found["head"] for found in numbered}) == 1 else []
    if len({found["tail"] for found in numbered}) > 1 and (np.diff(np.sort(ranks)) != 1).any():
        ranks = []  # these are no ranks, but amounts such as 2 weeks and 6 days
    heads, _, ends = zip(*(level.upper().rpartition(" ") for level in levels), strict=True)
    for sequence in map(list, _SEQUENCES):
        if len(set(heads)) == 1 and set(ends) == set(sequence[: len(ends)]):
            ranks = [sequence.index(end) for end in ends]
    if len(set(ranks)) < len(levels):
        example = ", ".join(f'"{level}"' for level in levels[:12])
        mend = f"List them from the lowest, as in ordered({name}, levels=c({example})), or give a categorical column."
        raise LacewingError(f"the order of the levels of {name} is not known: {listing(levels, 12)}", mend=mend)
    return [levels[k] for k in np.argsort(ranks)]


def ordered_probabilities(link: Link, cutpoints: Floats, eta: Floats) -> Floats:
    """Draws by rows by categories."""
    return np.diff(link.inverse(cutpoints[:, None] - eta[:, :, None]), prepend=0, append=1)


def mean_score(link: Link, cutpoints: Floats, scores: Floats, eta: Floats) -> Floats:
    if link is LOGIT and np.ptp(cutpoints, axis=1).max() < WIDEST_SHARED:  # one exponential then serves every cutpoint
        odds, total = np.exp(np.minimum(eta - cutpoints[:, :1], 2 * WIDEST_SHARED)), np.full(eta.shape, scores[-1])
        for step, limit in zip(np.diff(scores), np.exp(cutpoints - cutpoints[:, :1]).T[:, :, None], strict=True):
            total -= (step * limit) / (limit + odds)
        return total
    steps = zip(np.diff(scores), cutpoints.T, strict=True)
    return scores[-1] - np.asarray(sum(step * link.inverse(cut[:, None] - eta) for step, cut in steps))


def unordered_probabilities(etas: list[Floats]) -> Floats:
    """The first category has the predictor 0."""
    odds = np.stack([np.zeros_like(etas[0]), *etas])
    odds = np.exp(odds - odds.max(axis=0))
    return np.moveaxis(odds / odds.sum(axis=0), 0, -1)


def drawn_positions(probabilities: Floats, rng: np.random.Generator) -> Floats:
    """Counted from 1."""
    below = np.cumsum(probabilities[..., :-1], axis=-1) < rng.random((*probabilities.shape[:-1], 1))
    return 1.0 + below.sum(axis=-1)

"""Learning, for each centred effect, the site of `library/centring.py`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.inference.chain import Chain, evaluate_each

# An effect that others can stand in for, as in a model with an intercept, wanders with little change in its pull.
# The regression then misses how sharply the data fix the contrasts, so the correlation is taken to be at least this.
LEAST_CORRELATION = 0.7

# Applies a function to slices that cover so many chains, perhaps on threads.
ForGroups = Callable[[Callable[[slice], Floats], int], list[Floats]]


@dataclass
class _Effects:
    """Some chains' effects over a window, as (chain, draw, effect). `pull` is the slope of the log likelihood."""

    values: Floats
    means: Floats
    sds: Floats
    pull: Floats

    @staticmethod
    @np.errstate(all="ignore")
    def measure(chains: Sequence[Chain], windows: Floats) -> "_Effects":
        target, sharpness = chains[0].target, np.array([chain.sites[:1] for chain in chains])
        tables = evaluate_each(chains, "effects", windows, 3 * len(target.effects))[1]
        values, means, sds = np.moveaxis(tables.reshape(*windows.shape[:2], 3, -1), 2, 0)
        by_score = evaluate_each(chains, "density", windows, target.dimension)[1][..., target.effects]
        pull = by_score * np.sqrt(1 + sharpness * sds**2) / sds + (values - means) / sds**2
        return _Effects(values, means, sds, pull)

    @np.errstate(all="ignore")
    def scores(self, precision: Floats, slope: Floats) -> Floats:
        narrowing = 1 / np.sqrt(1 + precision * self.sds**2)
        deviations = (self.values - self.means) / (self.sds * narrowing)
        return deviations - narrowing * self.sds * (slope - precision * self.means)

    @np.errstate(all="ignore")
    def moments(self) -> Floats:
        """Rows: the count, the means of value and pull, their sums of squares, and their sum of products."""
        usable = np.isfinite(self.pull) & np.isfinite(self.values)
        count, parts = usable.sum(axis=1), np.where(usable, [self.values, self.pull], 0)
        means = parts.sum(axis=2) / np.maximum(count, 1)
        x, g = np.where(usable, parts - means[:, :, None], 0)
        return np.array([count, *means, *(np.einsum("cij,cij->cj", a, b) for a, b in ((x, x), (g, g), (x, g)))])


def position_for(chain: Chain, other: Chain) -> Floats:
    """The other chain's point, in this one's centring."""
    return window_for(chain, other, other.position[None])[0]


def window_for(chain: Chain, other: Chain, window: Floats) -> Floats:
    window = window.copy()
    if len(chain.target.effects):
        window[:, chain.target.effects] = _Effects.measure([other], window[None]).scores(*chain.sites)[0]
    return window


def refit_sites(chains: list[Chain], windows: Floats, in_common: bool, for_groups: ForGroups) -> None:
    """Give the chains sites, in common or each its own, by regressing each effect's pull on its value.

    Each window of positions, whose last row is its chain's position, is rewritten to mean the same points as before.
    """

    def total(by_chain: Floats) -> Floats:
        return by_chain.sum(axis=-2, keepdims=True) if in_common else by_chain

    def summarise(group: slice) -> Floats:
        measured[group.start] = _Effects.measure(chains[group], windows[group])
        return measured[group.start].moments()

    measured: dict[int, _Effects] = {}
    count, values, pulls, *squares = np.concatenate(for_groups(summarise, len(chains)), axis=1)
    with np.errstate(all="ignore"):
        centre, mean_pull = (total(count * part) / total(count) for part in (values, pulls))
        x, g = values - centre, pulls - mean_pull
        variance, swing, covariance = total(np.array(squares) + count * np.array([x * x, g * g, x * g]))
        precision = np.maximum(-covariance, LEAST_CORRELATION * np.sqrt(variance * swing)) / variance
        slope = np.where(precision > 0, mean_pull + precision * centre, 0)
    before = np.stack([(chains[0] if in_common else chain).sites for chain in chains], axis=1)
    sites = np.where(np.isfinite(precision) & np.isfinite(slope), [precision, slope], before)
    scores = np.concatenate(for_groups(lambda own: measured[own.start].scores(*sites[:, own, None]), len(chains)))
    is_sound = np.isfinite(scores[:, -1]).all(axis=1)
    for k in np.flatnonzero(is_sound & (is_sound.all() or not in_common)):
        chains[k].sites[:] = sites[:, k]
        windows[k][:, chains[k].target.effects] = scores[k]
        chains[k].position[:] = windows[k, -1]

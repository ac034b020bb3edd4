"""Looking for the modes of a latent Gaussian model. With the effects integrated out, few dimensions are left."""

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.inference.latent.laplace import Laplace, Mode
from lacewing.inference.latent.peaks import Peak, climb, evaluations_to_climb, rising_slopes
from lacewing.inference.modes import DEEPEST_DIP, MOST_SLOPES, Scout, on_slopes
from lacewing.inference.starts import extent_of

REACHES = (4, 2, 16, 0.05, 64, 8, 1024, 4, 256)
SCOUTING_COST, LEAST_EVALUATIONS = 3e8, 250  # the first in the units of `Compiled.costs`
MOST_PEAKS = 3
LEAST_LOG_SHARE = -8.0  # of a mode that matters
HOPEFUL_LOG_SHARE = -60.0  # under sites that were fitted to another mode
MOST_SCANNED, SCANNING_COST, FINEST_SCALE = 24, 2e6, 0.03
MOST_ASYMMETRY = 0.05  # of a quadratic about its mode, which is known only roughly for crossed effects


def find_modes(laplace: Laplace, starts: list[Floats], cost: float) -> tuple[Mode, list[Peak]] | None:
    """The best mode, whose sites are left in use, and all the peaks that matter. `cost` is that of a height.

    None where the search fails, or where the effects have several modes, which the approximation could not join.
    """
    block = laplace.block
    if not (best := next(filter(None, (laplace.explore(_tamed(laplace, start)) for start in starts)), None)):
        return None
    peaks, (centre, extent) = [best.peak], extent_of(laplace.chain.target)[:, block.hyper]
    spreads = [np.minimum(reach, extent / 3) * laplace.generator.uniform(-1, 1, len(extent)) for reach in REACHES]
    points = [*(start[block.hyper] for start in starts[1:2]), *(centre + spread for spread in spreads)]
    points = points[: max(1, int(max(LEAST_EVALUATIONS, SCOUTING_COST / cost) / evaluations_to_climb(len(extent))))]
    limit = extent + np.abs(best.peak.point - centre)
    points += rising_slopes(laplace.height, best.peak, centre - limit, centre + limit)[:MOST_SLOPES]
    for point in points if len(block.hyper) else ():
        peak = climb(laplace.height, point, peaks)
        if peak and peak.log_mass > best.peak.log_mass + HOPEFUL_LOG_SHARE and len(peaks) < 2 * MOST_PEAKS:
            if mode := laplace.explore(laplace.mean(peak.point)[0], peaks):
                peaks.append(mode.peak)
                best = max(best, mode, key=lambda own: own.peak.log_mass)
            laplace.use(best.sites)
    if _has_other_modes(laplace, best, starts):
        return None
    laplace.use(best.sites)
    peaks = sorted(peaks, key=lambda peak: -peak.log_mass)[:MOST_PEAKS]
    return best, [peak for peak in peaks if peak.log_mass > best.peak.log_mass + LEAST_LOG_SHARE]


def _tamed(laplace: Laplace, start: Floats) -> Floats:
    """Random shocks add up to a wild series, so no effects at all are often the better start."""
    plain = start.copy()
    plain[laplace.block.effects] = 0
    return max(plain, start, key=laplace.log_density)


def _has_other_modes(laplace: Laplace, best: Mode, starts: list[Floats]) -> bool:
    """A density that is log-concave in the effects has none. Any other is climbed again from dispersed points.

    A trace follows one branch, so a density that proves to have another form elsewhere may have modes there too.
    """
    effects, level = laplace.block.effects, laplace.log_density(best.position)
    own, noise = best.position[effects], laplace.generator.standard_normal((2, len(effects)))
    points = np.tile(best.position, (4, 1))
    points[:, effects] = -own, own + noise[0], starts[-1][effects], own + 4 * (1 + np.abs(own)) * noise[1]
    if not len(laplace.block.roots):
        falls = level - np.array(
            [list(map(laplace.log_density, side)) for side in (points, 2 * best.position - points)]
        )
        falls = falls[:, np.isfinite(falls).all(axis=0)]
        return not np.allclose(falls[0], falls[1], rtol=MOST_ASYMMETRY, atol=DEEPEST_DIP)
    for point in points[:2]:
        if not laplace.tangent_sites(point, best.sites.anchor) and np.isfinite(laplace.log_density(point)):
            return True
    for point in [*_on_slopes(laplace, best.position), *([] if laplace.is_concave else points)]:
        if settled := laplace.settle(point):
            heights = [laplace.log_density(each) for each in np.linspace(best.position, settled[0], 9)]
            is_apart = min(heights) < min(level, heights[-1]) - DEEPEST_DIP
            if is_apart and heights[-1] > level + 2 * LEAST_LOG_SHARE:
                return True
    return False


def _on_slopes(laplace: Laplace, position: Floats) -> list[Floats]:
    """A density may be concave about its mode, and yet have another far off in one effect."""
    target, block = laplace.chain.target, laplace.block
    most = min(MOST_SCANNED, int(SCANNING_COST / (1 + target.compiled.costs["density"])))
    scout = Scout(target, np.random.SeedSequence(0), 1)
    scanned = np.append(block.singles, block.effects[-1:])[:most]
    return on_slopes(scout, position, np.full(len(position), FINEST_SCALE), scanned)

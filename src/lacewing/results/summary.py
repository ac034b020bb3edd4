"""The numbers that describe each column of draws."""

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.inference.draws import Draws
from lacewing.inference.mixing import blocks, effective_size, gelman_rubin, sorted_quantile, split

INTERVALS = ("eti", "hdi")


def summarise(draws: Draws, level: float = 0.95, interval: str = "eti", classic: bool = False) -> dict[str, Floats]:
    """Each statistic by column, NaN where it is undefined."""
    verify_interval(level, interval)
    chains, length, width = draws.values.shape
    mixing = draws.mixing
    mean, sd, low, median, high, mcse, classic_r_hat = np.full((7, width), np.nan)
    with np.errstate(all="ignore"):
        for columns, series in blocks(draws.values) if length else ():
            ordered = in_order(series)
            median[columns] = sorted_quantile(ordered, 0.5)
            low[columns], high[columns] = (_highest_density if interval == "hdi" else equal_tailed)(ordered, level)

            # Scaling by a power of two is exact, and keeps the squares of extreme values in range.
            scale = np.ldexp(1.0, np.frexp(np.maximum(-ordered[:, 0], ordered[:, -1]))[1] - 1)
            scaled = series / scale[:, None, None]
            same = ordered[:, 0] == ordered[:, -1]
            mean[columns] = np.where(same, ordered[:, 0], scaled.mean(axis=(1, 2)) * scale)
            if chains * length > 1:
                deviations = scaled.reshape(len(series), -1) - (mean[columns] / scale)[:, None]
                sd[columns] = np.where(
                    same, 0, np.sqrt(np.vecdot(deviations, deviations) / (chains * length - 1)) * scale
                )
            if not np.isnan(mixing.ess_bulk[columns]).all():
                mcse[columns] = sd[columns] / np.sqrt(effective_size(split(scaled)))
                if classic and chains > 1:
                    classic_r_hat[columns] = gelman_rubin(scaled)
    mcse[mixing.constant] = classic_r_hat[mixing.constant] = np.nan

    low_name, high_name = interval_names(level, interval)
    statistics = {"mean": mean, "sd": sd, low_name: low, "q50": median, high_name: high, "mcse_mean": mcse}
    statistics |= {"ess_bulk": mixing.ess_bulk, "ess_tail": mixing.ess_tail, "r_hat": mixing.r_hat}
    return statistics | {"r_hat_classic": classic_r_hat} if classic else statistics


def in_order(series: Floats) -> Floats:
    """Each column's draws of all chains, sorted. One NaN spoils them all."""
    ordered = np.sort(series.reshape(len(series), -1))
    ordered[np.isnan(ordered[:, -1])] = np.nan
    return ordered


def verify_interval(level: float, interval: str) -> None:
    if not 0 < level < 1:
        raise LacewingError(f"The level must lie between 0 and 1, not {level}.", mend="For 90%, write 0.9.")
    if interval not in INTERVALS:
        raise LacewingError(f'The interval must be "eti" (equal-tailed) or "hdi" (highest density), not {interval!r}.')


def interval_names(level: float, interval: str) -> tuple[str, str]:
    if interval == "hdi":
        return f"hdi{100 * level:g}_low", f"hdi{100 * level:g}_high"
    return f"q{50 * (1 - level):.8g}", f"q{50 * (1 + level):.8g}"


def equal_tailed(ordered: Floats, level: float) -> tuple[Floats, Floats]:
    return sorted_quantile(ordered, (1 - level) / 2), sorted_quantile(ordered, (1 + level) / 2)


def _highest_density(ordered: Floats, level: float) -> tuple[Floats, Floats]:
    """The shortest interval that holds this share of the draws."""
    rows, count = np.arange(len(ordered)), ordered.shape[1]
    span = int(level * count)
    widths = ordered[:, span:] - ordered[:, : count - span]
    start = np.where(np.isnan(widths), 0, widths).argmin(axis=1)  # from infinity to infinity is no distance
    return ordered[rows, start], ordered[rows, start + span]

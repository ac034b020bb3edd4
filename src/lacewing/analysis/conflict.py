"""Noticing a prior that holds the posterior far from where the data would put it."""

from statistics import NormalDist

import numpy as np

from lacewing.analysis import points
from lacewing.common.arrays import Floats
from lacewing.library import continuous
from lacewing.planning.joint import Joint
from lacewing.results.table import Table
from lacewing.target.joint import Elements, FixedPrior

FAR = 3.5  # in standard deviations of the difference between the prior and the data
LEAST_PULL = 0.5  # in posterior standard deviations
LEAST_LEARNED = 0.1  # of the prior's variance; below that, Monte Carlo error hides what the data say
MOST_R_HAT = 1.1  # chains in different modes are far from one normal distribution
FLAT = 0.1  # the range of the log prior over the middle of the posterior; the least pull makes it about 1
MOST_EXAMINED = 20  # elements of one variable
MOST_NOTICES = 3
ONE_SD = (0.158655, 0.5, 0.841345)


def overwhelming_priors(joint: Joint, table: Table, language: str) -> list[str]:
    """Works on the normal scores of the prior, on which the prior is standard and the posterior nearly normal."""
    notices = []
    for prior in joint.fixed_priors():
        law = prior.distribution
        if prior.name not in table.variables or law.discrete or law.log_cdf is None or law is continuous.uniform:
            continue
        elements = Elements.of({prior.name: prior.positions}, {prior.name: table.variables[prior.name].quantity.shape})
        columns = points.columns_of(table, elements)
        for k in np.flatnonzero(columns >= 0)[:MOST_EXAMINED].tolist():
            draws = table.draws.values[:, :, columns[k]]
            arguments = [np.float64(values[k]) for values in prior.arguments]
            is_held_back = draws.size >= 400 and _is_held_back(prior, arguments, draws)
            # R-hat comes last, since it is measured for every recorded quantity at once.
            if is_held_back and not table.draws.mixing.r_hat[columns[k]] > MOST_R_HAT:
                notices.append(_worded(prior, arguments, table.labels[columns[k]], float(np.median(draws)), language))
                break
    return notices[:MOST_NOTICES]


def _is_held_back(prior: FixedPrior, arguments: list[np.float64], draws: Floats) -> bool:
    law, values = prior.distribution, np.quantile(draws, ONE_SD)
    assert law.log_cdf is not None and law.log_ccdf is not None
    with np.errstate(all="ignore"):
        # One that is flat there, for the value or its log, holds nothing back. Its tails would take SciPy's import.
        heights = np.array([law.log_density(x, *arguments) for x in values])
        if np.ptp(heights) < FLAT or np.ptp(heights + np.log(values)) < FLAT:
            return False
        tails = [(law.log_cdf(x, *arguments), law.log_ccdf(x, *arguments)) for x in values]
        low, middle, high = (_score(below) if below < above else -_score(above) for below, above in tails)
        sd = (high - low) / 2
        return bool(abs(middle) > FAR * np.sqrt(max(1 - sd**2, LEAST_LEARNED)) and abs(middle) * sd > LEAST_PULL)


def _score(log_tail: float) -> float:
    if -700 < log_tail < -0.1:
        return NormalDist().inv_cdf(np.exp(log_tail))
    from scipy.special import ndtri_exp

    return float(ndtri_exp(log_tail))


def _worded(prior: FixedPrior, arguments: list[np.float64], label: str, median: float, language: str) -> str:
    text = f"The prior of {label} (line {prior.location.line}) overwhelms or contradicts the data"
    if prior.distribution is not continuous.normal:
        return f"{text}: they pull {label} to {median:.3g}, far into its tail. Check the prior's scale."
    mean, sd = arguments
    text += f": it has mean {mean:.3g} and sd {sd:.3g}, and they still pull {label} to {median:.3g}."
    if language == "stan":
        return f"{text} Check its scale against the data's."
    precision = sd**-2
    hint = f" For an sd of {precision:.3g}, write dnorm({mean:.3g}, {precision**-2:.3g})." if precision > 1 else ""
    return f"{text} The second argument of dnorm is a precision, 1 / sd^2.{hint}"

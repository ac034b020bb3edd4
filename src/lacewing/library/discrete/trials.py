"""Counts of successes in a fixed number of trials."""

from lacewing.compiler.intrinsics import Rng, exp, lgamma, log, log1p
from lacewing.compiler.kernels import kernel
from lacewing.library.distribution import unit_interval
from lacewing.library.links import logistic, logit
from lacewing.library.special import log_beta_tail, log_rising
from lacewing.library.special.sums import LogTerm, log_sum
from lacewing.library.univariate import are_positive, is_count, is_probability, univariate
from lacewing.library.variates import binomial_variate, logit_beta_variate


@kernel
def times_count(count: float, log_p: float) -> float:
    """As `times_log`, but cheaper: there is no derivative by a count to keep, so the test involves data alone."""
    return count * (0.0 if count == 0 else log_p)


@kernel
def _log_ways(trials: float, x: float) -> float:
    """Three terms, so that those on data alone are tabulated even where the number of trials is unknown."""
    return lgamma(trials + 1.0) - lgamma(x + 1.0) - lgamma(trials - x + 1.0)


@kernel
def _summed_tail(upper: bool, log_term: LogTerm, x: float, least: float, greatest: float) -> float:
    return log_sum(log_term, x + 1.0, greatest) if upper else log_sum(log_term, least, x)


@kernel
def _bernoulli_density(x: float, p: float) -> float:
    return log(p) if x == 1 else log1p(-p)


@kernel
def _bernoulli_draw(rng: Rng, p: float) -> float:
    return 1.0 if rng.random() < p else 0.0


bernoulli = univariate(
    "bernoulli",
    "a probability from 0 to 1",
    is_valid=is_probability,
    support=unit_interval,
    log_density=_bernoulli_density,
    log_tail=lambda upper, x, p: log(p) if upper else log1p(-p),
    draw=_bernoulli_draw,
    mean=lambda p: p,
    discrete=True,
)


@kernel
def binomial_density(x: float, trials: float, p: float) -> float:
    return _log_ways(trials, x) + (times_count(x, log(p)) + times_count(trials - x, log1p(-p)))


binomial = univariate(
    "binomial",
    "a whole number of trials that is not negative, and a probability from 0 to 1",
    is_valid=lambda trials, p: is_count(trials) & is_probability(p),
    support=lambda trials, p: (0.0, trials),
    log_density=binomial_density,
    log_tail=lambda upper, x, trials, p: log_beta_tail(not upper, x + 1.0, trials - x, logit(p)),
    draw=binomial_variate,
    mean=lambda trials, p: trials * p,
    discrete=True,
)


@kernel
def _beta_binomial_density(x: float, trials: float, a: float, b: float) -> float:
    return _log_ways(trials, x) + (log_rising(a, x) + log_rising(b, trials - x) - log_rising(a + b, trials))


@kernel
def _beta_binomial_tail(upper: bool, x: float, trials: float, a: float, b: float) -> float:
    return min(_summed_tail(upper, lambda k: _beta_binomial_density(k, trials, a, b), x, 0.0, trials), 0.0)


beta_binomial = univariate(
    "beta_binomial",
    "a whole number of trials that is not negative, and positive shapes",
    is_valid=lambda trials, a, b: is_count(trials) & are_positive(a, b),
    support=lambda trials, a, b: (0.0, trials),
    log_density=_beta_binomial_density,
    log_tail=_beta_binomial_tail,
    draw=lambda rng, trials, a, b: binomial_variate(rng, trials, logistic(logit_beta_variate(rng, a, b))),
    mean=lambda trials, a, b: trials * a / (a + b),
    discrete=True,
)


@kernel
def _urn_is_valid(successes: float, failures: float, drawn: float, odds: float) -> bool:
    are_counts = is_count(successes) and is_count(failures) and is_count(drawn)
    return are_counts and drawn <= successes + failures and are_positive(odds)


@kernel
def _urn_support(successes: float, failures: float, drawn: float, odds: float) -> tuple[float, float]:
    return max(0.0, drawn - failures), min(successes, drawn)


@kernel
def _urn_log_weight(x: float, successes: float, failures: float, drawn: float, odds: float) -> float:
    return _log_ways(successes, x) + _log_ways(failures, drawn - x) + x * log(odds)


def _is_central(odds: float) -> bool:
    return isinstance(odds, float) and odds == 1


@kernel
def _urn_log_total(successes: float, failures: float, drawn: float, odds: float) -> float:
    if _is_central(odds):
        return _log_ways(successes + failures, drawn)
    urn = (successes, failures, drawn, odds)
    return log_sum(lambda k: _urn_log_weight(k, *urn), *_urn_support(*urn))


@kernel
def _urn_tail(upper: bool, x: float, *urn: float) -> float:
    return min(
        _summed_tail(upper, lambda k: _urn_log_weight(k, *urn), x, *_urn_support(*urn)) - _urn_log_total(*urn), 0.0
    )


@kernel
def _urn_draw(rng: Rng, *urn: float) -> float:
    x, greatest = _urn_support(*urn)
    log_total, remaining = _urn_log_total(*urn), rng.random()
    while x < greatest:
        remaining = remaining - exp(_urn_log_weight(x, *urn) - log_total)
        if remaining < 0:
            break
        x = x + 1.0
    return x


# Fisher's non-central form. Odds of 1 give the ordinary one.
hypergeometric = univariate(
    "hypergeometric",
    "whole numbers that are not negative, no more drawn than there are, and positive odds",
    parameters=("successes", "failures", "drawn", "odds"),
    is_valid=_urn_is_valid,
    support=_urn_support,
    log_density=lambda x, *urn: _urn_log_weight(x, *urn) - _urn_log_total(*urn),
    log_tail=_urn_tail,
    draw=_urn_draw,
    discrete=True,
)

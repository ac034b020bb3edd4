"""The regularised incomplete gamma and beta functions, as logs, with derivatives by every argument.

Values come from SciPy, whose calls leave loops and are tabulated on data. Expansions take over where those values
underflow, and give the derivatives by the shapes. An expansion whose result is not needed is dropped as dead code.
"""

from collections.abc import Callable
from math import inf, nan

from lacewing.compiler.intrinsics import digamma, exp, external, lgamma, log, log1p, with_logs, with_partials
from lacewing.compiler.kernels import kernel
from lacewing.library.special.gamma import log_beta
from lacewing.library.special.logs import log1m_exp, log_add_exp

NEAR_UNDERFLOW = 1e-250
NEAR_ONE = 0.99
TOLERANCE = 1e-15
MOST_TERMS = 200_000  # the expansions need a few times the root of the shapes

Pair = tuple[float, float]

_gamma_p, _gamma_q = external("special", "gammainc"), external("special", "gammaincc")


@kernel
def _continued_fraction(terms: Callable[[float], tuple[float, float, float, float]]) -> Pair:
    """The log of b₀ + a₁ / (b₁ + a₂ / ...) and its derivative, by Lentz's method. `terms(n)` is aₙ, aₙ', bₙ, bₙ'."""
    _, _, value, slope = terms(0.0)
    slope = slope / value
    # The ratios of successive numerators and of successive denominators, inverted, with their logs' derivatives.
    top, top_slope, bottom, bottom_slope = 1.0 / value, slope, 0.0, 0.0
    for n in range(1, MOST_TERMS):
        a, a_slope, b, b_slope = terms(float(n))
        next_top, next_bottom = 1.0 / (b + a * top), 1.0 / (b + a * bottom)
        top_slope = (b_slope + (a_slope - a * top_slope) * top) * next_top
        bottom_slope = (b_slope + (a_slope - a * bottom_slope) * bottom) * next_bottom
        top, bottom = next_top, next_bottom
        factor, step = bottom / top, top_slope - bottom_slope
        value *= factor
        slope = slope + step
        if not (abs(factor - 1.0) > TOLERANCE or abs(step) > TOLERANCE * (abs(slope) + abs(top_slope))):
            break
    return log(value), slope


@kernel
def _tail_or_rest(is_wanted: bool, log_tail: float, slope: float) -> Pair:
    """The log of a tail and its derivative as they are, or else those of the opposite tail."""
    if is_wanted:
        return log_tail, slope
    log_rest = log1m_exp(log_tail)
    return log_rest, -slope * exp(log_tail - log_rest)


@kernel
def _gamma_series(a: float, x: float) -> Pair:
    """The log of a (1 + x / (a + 1) + x² / ((a + 1) (a + 2)) + ...)⁻¹, and its derivative by a."""
    term, total, harmonic, weighted = 1.0, 1.0, 0.0, 0.0
    for n in range(1, MOST_TERMS):
        inverse = 1.0 / (a + n)
        term *= x * inverse
        harmonic = harmonic + inverse
        total = total + term
        weighted = weighted + term * harmonic
        if not term > 0.1 * TOLERANCE * total:
            break
    return log(a / total), 1.0 / a + weighted / total


@kernel
def _gamma_expansion(upper: bool, a: float, log_x: float) -> Pair:
    """The log of a tail, and its derivative by a."""
    x = exp(log_x)
    is_low = x < a + 1.0
    if is_low:
        log_divisor, slope = _gamma_series(a, x)
    else:
        log_divisor, slope = _continued_fraction(lambda n: (n * (a - n), n, x - a + 2.0 * n + 1.0, -1.0))
    log_tail = a * log_x - x - lgamma(a) - log_divisor
    return _tail_or_rest(not is_low if upper else is_low, log_tail, log_x - digamma(a) - slope)


@kernel
def log_gamma_tail(upper: bool, a: float, log_x: float) -> float:
    """log Q(a, x) if `upper`, which is a constant, else log P(a, x). It takes log(x), as x itself may underflow."""
    x = exp(log_x)
    if not a > 0:
        return nan
    if log_x == -inf or x == inf:
        return -inf if (x == inf if upper else x == 0) else 0.0
    tail = _gamma_q(a, x) if upper else _gamma_p(a, x)
    if tail < NEAR_UNDERFLOW or x < NEAR_UNDERFLOW:
        value = _gamma_expansion(upper, a, log_x)[0]
    elif tail > NEAR_ONE:
        value = log1p(-(_gamma_p(a, x) if upper else _gamma_q(a, x)))
    else:
        value = log(tail)
    hazard = exp(a * log_x - x - lgamma(a) - value)
    return with_partials(value, (log_x, -hazard if upper else hazard), (a, _gamma_expansion(upper, a, log_x)[1]))


@kernel
def _beta_terms(
    n: float, a: float, b: float, x: float, y: float, da: float, db: float
) -> tuple[float, float, float, float]:
    """Of the even part of the usual fraction, which takes y = 1 - x by itself and so stays exact for a huge shape."""
    excess = a * y - b * x + 1.0 + n * (1.0 + y)
    after = 1.0 / (a + 2.0 * n + 1.0)
    main = (a + n) * excess * after
    main_slope = (da * (excess - main) + (a + n) * (y * da - x * db)) * after
    if n == 0:
        return 0.0, 0.0, main, main_slope
    before = 1.0 / (a + (2.0 * n - 1.0))
    even = n * (b - n) * x * before
    even_slope = (n * x * db - even * da) * before
    shape, both = a + (n - 1.0), a + b + (n - 1.0)
    odd = shape * both * x * before
    odd_slope = (x * (da * both + shape * (da + db)) - odd * da) * before
    return odd * even, odd_slope * even + odd * even_slope, n + even + main, even_slope + main_slope


@kernel
def _beta_expansion(a: float, b: float, log_x: float, log_y: float, da: float, db: float) -> Pair:
    """log Iₓ(a, b), and its derivative as the shapes move in the direction (da, db)."""
    log_front = a * log_x + b * log_y - log_beta(a, b)
    front_slope = da * (log_x + (digamma(a + b) - digamma(a))) + db * (log_y + (digamma(a + b) - digamma(b)))
    x, y = exp(log_x), exp(log_y)
    is_low = x * (b + 1.0) < y * (a + 1.0)
    arguments = (a, b, x, y, da, db) if is_low else (b, a, y, x, db, da)
    log_divisor, slope = _continued_fraction(lambda n: _beta_terms(n, *arguments))
    return _tail_or_rest(is_low, log_front - log_divisor, front_slope - slope)


@kernel
def _beta_value(a: float, b: float, x: float, y: float) -> float:
    """The second route is slow, but keeps the digits of a small y = 1 - x."""
    return external("special", "betainc")(a, b, x) if y > 0.001 else external("special", "betaincc")(b, a, y)


@kernel
def log_beta_tail(upper: bool, a: float, b: float, log_odds: float) -> float:
    """log(1 - Iₓ(a, b)) if `upper`, which is a constant, else log Iₓ(a, b). It takes log(x / (1 - x))."""
    if upper:
        a, b, log_odds = b, a, -log_odds
    if not (a > 0 and b > 0):
        return nan
    if abs(log_odds) == inf:
        return -inf if log_odds < 0 else 0.0
    log_x, log_y = -log_add_exp(0.0, -log_odds), -log_add_exp(0.0, log_odds)
    x, y = exp(log_x), exp(log_y)
    tail = _beta_value(a, b, x, y)
    if tail < NEAR_UNDERFLOW or x * y < NEAR_UNDERFLOW:
        value = _beta_expansion(a, b, log_x, log_y, 0.0, 0.0)[0]
    elif tail > NEAR_ONE:
        value = log1p(-_beta_value(b, a, y, x))
    else:
        value = log(tail)
    return with_partials(
        value,
        (log_odds, exp(a * log_x + b * log_y - log_beta(a, b) - value)),
        (a, _beta_expansion(a, b, log_x, log_y, 1.0, 0.0)[1]),
        (b, _beta_expansion(a, b, log_x, log_y, 0.0, 1.0)[1]),
    )


@kernel
def log_gamma_p(a: float, x: float) -> float:
    return log_gamma_tail(False, a, log(x))


@kernel
def log_gamma_q(a: float, x: float) -> float:
    return log_gamma_tail(True, a, log(x))


@kernel
def gamma_p(a: float, x: float) -> float:
    log_p = log_gamma_p(a, x)
    return with_logs(exp(log_p), log_p, log_gamma_q(a, x))


@kernel
def gamma_q(a: float, x: float) -> float:
    log_q = log_gamma_q(a, x)
    return with_logs(exp(log_q), log_q, log_gamma_p(a, x))


@kernel
def log_beta_inc(a: float, b: float, x: float) -> float:
    return log_beta_tail(False, a, b, log(x) - log1p(-x))


@kernel
def log1m_beta_inc(a: float, b: float, x: float) -> float:
    return log_beta_tail(True, a, b, log(x) - log1p(-x))


@kernel
def beta_inc(a: float, b: float, x: float) -> float:
    log_p = log_beta_inc(a, b, x)
    return with_logs(exp(log_p), log_p, log1m_beta_inc(a, b, x))

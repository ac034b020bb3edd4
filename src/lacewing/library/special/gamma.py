"""The gamma function and its relatives."""

from math import inf, pi

from lacewing.compiler import intrinsics
from lacewing.compiler.elementary import BERNOULLI
from lacewing.compiler.intrinsics import external, floor, lgamma, log, log1p, with_partials
from lacewing.compiler.kernels import kernel
from lacewing.library.special.trigonometry import sin

# From here on, the first term of Stirling's series is more exact than a difference of two log gammas.
STIRLING_FROM = 2000.0
TRIGAMMA_SHIFTS = tuple(range(10))

_psi = external("special", "psi")


@kernel
def log_gamma(x: float) -> float:
    """log |Γ(x)|, for all reals."""
    if x < 0:
        return with_partials(external("special", "gammaln")(x), (x, _psi(x)))
    return lgamma(x)


@kernel
def gamma_function(x: float) -> float:
    value = external("special", "gamma")(x)
    return with_partials(value, (x, value * _psi(x)))


@kernel
def log_factorial(n: float) -> float:
    return lgamma(n + 1.0)


@kernel
def log_rising(a: float, n: float) -> float:
    """log Γ(a + n) - log Γ(a), for n from 0 up, without the cancellation where a is huge."""
    if a > STIRLING_FROM:
        step = n * (1.0 / a)
        return (a + n - 0.5) * log1p(step) + n * (log(a) - 1.0) - step / (12.0 * (a + n))
    return lgamma(a + n) - lgamma(a)


@kernel
def log_beta(a: float, b: float) -> float:
    smaller, larger = (a, b) if a < b else (b, a)
    return lgamma(smaller) - log_rising(larger, smaller)


@kernel
def log_choose(n: float, k: float) -> float:
    """The log of the binomial coefficient, for real arguments too. It is -inf where k or n - k is -1 or less."""
    fewer = k if k < n - k else n - k
    return -inf if fewer <= -1 else log_rising(n - fewer + 1.0, fewer) - lgamma(fewer + 1.0)


@kernel
def digamma(x: float) -> float:
    return with_partials(_psi(x) if x < 0 else intrinsics.digamma(x), (x, trigamma(x)))


@kernel
def trigamma(x: float) -> float:
    y = 1.0 - x if x < 0 else 1.0 * x
    inverse = 1.0 / (y + len(TRIGAMMA_SHIFTS))
    series = 0.0
    for coefficient in reversed(BERNOULLI):
        series = (series + coefficient) * (inverse * inverse)
    total = inverse * (1.0 + 0.5 * inverse + series)
    for shift in TRIGAMMA_SHIFTS:
        total += (1.0 / (y + shift)) ** 2
    if x < 0:
        return (pi / sin(pi * (x - floor(x)))) ** 2 - total
    return total

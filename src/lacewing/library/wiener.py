"""The time at which a Wiener process with drift first reaches one of two boundaries."""

from math import inf, pi

from lacewing.compiler.intrinsics import Rng, exp, log, sqrt
from lacewing.compiler.kernels import kernel
from lacewing.library.distribution import Distribution
from lacewing.library.links import log_normal_cdf
from lacewing.library.special import log1m_exp, log_add_exp, log_diff_exp, sin
from lacewing.library.univariate import are_positive, as_floats, univariate

# On its own side of this scaled time, each of the two series is exact to rounding with the terms below.
SHORT_TIME = 0.5
IMAGES, MODES = 4, 5
LEAST_PULL = 1e-7
HALVINGS = 40


@kernel
def _log_standard_density(time: float, gap: float) -> float:
    """With no drift, and boundaries 1 apart, from a start at `gap` from the one reached (Navarro and Fuss 2009)."""
    series = 0.0
    if time < SHORT_TIME:
        for k in range(-IMAGES, IMAGES + 1):
            series += (gap + 2 * k) * exp(-2.0 * k * (gap + k) / time)
        return log(series) - 0.5 * (log(2 * pi) + 3 * log(time) + gap * gap / time)
    for k in range(1, MODES + 1):
        series += k * sin(k * pi * gap) * exp(-0.5 * (k * k - 1) * pi * pi * time)
    return log(pi * series) - 0.5 * pi * pi * time


@kernel
def _is_valid(separation: float, delay: float, bias: float, drift: float, drift_sd: float) -> bool:
    return are_positive(separation) and delay >= 0 and 0 < bias < 1 and drift_sd >= 0


@kernel
def _log_density(x: float, *parameters: float) -> float:
    x, separation, delay, bias, drift, drift_sd = as_floats(x, *parameters)
    if not (_is_valid(*parameters) and x > delay):
        return -inf
    time, distance = x - delay, separation * (1.0 - bias)
    spread = 1.0 + drift_sd * drift_sd * time
    tilt = ((distance * drift_sd) ** 2 + 2.0 * distance * drift - drift * drift * time) / spread
    standard = _log_standard_density(time / (separation * separation), 1.0 - bias)
    return standard + 0.5 * (tilt - log(spread)) - 2.0 * log(separation)


# At the upper boundary. The density's integral is the chance of reaching that first, so there is no generator.
wiener = Distribution(
    "wiener",
    ("separation", "delay", "bias", "drift", "drift_sd"),
    _log_density,
    None,
    support=lambda separation, delay, *rest: (delay, inf),
    domain="a positive boundary separation, a delay from 0 up to the time, and a bias between 0 and 1",
    is_valid=_is_valid,
)


@kernel
def _log_chance_of_upper(separation: float, bias: float, drift: float) -> float:
    pull = 2.0 * drift * separation
    if abs(pull) < LEAST_PULL:
        return log(bias) + 0.5 * pull * (1.0 - bias)
    return log1m_exp(-abs(pull) * bias) - log1m_exp(-abs(pull)) + min(pull, 0.0) * (1.0 - bias)


@kernel
def _log_share(is_later: bool, time: float, separation: float, bias: float, drift: float) -> float:
    """Of reaching the upper boundary first, and after or else by this time (Blurton, Kesselmeier and Gondan 2012)."""
    log_chance = _log_chance_of_upper(separation, bias, drift)
    if not time > 0:
        return log_chance if is_later else -inf
    t, gap, v = time / (separation * separation), 1.0 - bias, drift * separation
    series = 0.0
    if t < SHORT_TIME:
        log_first = _log_image(gap, t, v)
        for k in range(2 * IMAGES):
            distance = k + gap if k % 2 == 0 else k + 1.0 - gap
            series += (1.0 if k % 2 == 0 else -1.0) * exp(_log_image(distance, t, v) - log_first)
        log_known = log_first + log(series) + v * gap
    else:
        for k in range(1, MODES + 1):
            series += k * sin(k * pi * gap) * exp(-0.5 * (k * k - 1) * pi * pi * t) / (v * v + k * k * pi * pi)
        log_known = log(2.0 * pi * series) + v * gap - 0.5 * (v * v + pi * pi) * t
    if (t >= SHORT_TIME) if is_later else (t < SHORT_TIME):
        return log_known
    return log_diff_exp(log_chance, min(log_known, log_chance))


@kernel
def _log_image(distance: float, time: float, drift: float) -> float:
    root = sqrt(time)
    towards = log_normal_cdf((drift * time - distance) / root) - drift * distance
    return log_add_exp(towards, log_normal_cdf(-(drift * time + distance) / root) + drift * distance)


@kernel
def _signed_density(x: float, separation: float, delay: float, bias: float, drift: float) -> float:
    return _log_density(abs(x), separation, delay, bias if x > 0 else 1.0 - bias, drift if x > 0 else -drift, 0.0)


@kernel
def _signed_tail(upper: bool, x: float, separation: float, delay: float, bias: float, drift: float) -> float:
    own_bias, own_drift = (bias, drift) if x > 0 else (1.0 - bias, -drift)
    if (x > 0) if upper else (x <= 0):
        return _log_share(True, abs(x) - delay, separation, own_bias, own_drift)
    earlier = _log_share(False, abs(x) - delay, separation, own_bias, own_drift)
    return min(log_add_exp(_log_chance_of_upper(separation, 1.0 - own_bias, -own_drift), earlier), 0.0)


@kernel
def _signed_draw(rng: Rng, separation: float, delay: float, bias: float, drift: float) -> float:
    """The boundary, and then the time by bisection on its log."""
    is_upper = log(rng.random()) < _log_chance_of_upper(separation, bias, drift)
    bias, drift = (bias, drift) if is_upper else (1.0 - bias, -drift)
    level = log(rng.random()) + _log_chance_of_upper(separation, bias, drift)
    low, high = 2.0 * log(separation) - 30.0, 2.0 * log(separation) + 3.0
    for _ in range(HALVINGS):
        middle = 0.5 * (low + high)
        low, high = (middle, high) if _log_share(False, exp(middle), separation, bias, drift) < level else (low, middle)
    return (delay + exp(high)) * (1.0 if is_upper else -1.0)


# A time at the lower boundary is negative, which makes it a distribution.
signed_wiener = univariate(
    "signed_wiener",
    "a positive boundary separation, a delay that is not negative, and a bias between 0 and 1",
    is_valid=lambda separation, delay, bias, drift: _is_valid(separation, delay, bias, drift, 0.0),
    log_density=_signed_density,
    log_tail=_signed_tail,
    draw=_signed_draw,
)

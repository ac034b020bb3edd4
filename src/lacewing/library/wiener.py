"""The time at which a Wiener process with drift first reaches the upper of two boundaries."""

from math import inf, pi

from lacewing.compiler.intrinsics import exp, log
from lacewing.compiler.kernels import kernel
from lacewing.library.distribution import Distribution
from lacewing.library.special import sin
from lacewing.library.univariate import are_positive, as_floats

# On its own side of this scaled time, each of the two series is exact to rounding with the terms below.
SHORT_TIME = 0.5
IMAGES, MODES = 4, 5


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


# The density's integral is the chance of reaching that boundary first, so there is no generator.
wiener = Distribution(
    "wiener",
    ("separation", "delay", "bias", "drift", "drift_sd"),
    _log_density,
    None,
    support=lambda separation, delay, *rest: (delay, inf),
    domain="a positive boundary separation, a delay from 0 up to the time, and a bias between 0 and 1",
    is_valid=_is_valid,
)

"""Distributions made from another, with one more parameter, which comes first: a share or a weight."""

import functools
from dataclasses import replace
from math import inf
from typing import Any

from lacewing.compiler.intrinsics import Rng, log, log1p
from lacewing.compiler.kernels import kernel
from lacewing.library.distribution import Distribution, Kernel, from_zero
from lacewing.library.special.logs import log1m_exp, log_add_exp, times_log
from lacewing.library.truncation import draw_between
from lacewing.library.univariate import either_tail, is_probability, univariate


def _with_zeros(name: str, base: Distribution, log_density: Kernel, log_above: Kernel, draw: Kernel) -> Distribution:
    """`log_above` is the log of the upper tail, and `draw` a value, among the share that can be above zero."""
    is_valid: Any = base.is_valid

    @kernel
    def draw_any(rng: Rng, share: float, *given: Any) -> float:
        return draw(rng, *given) if rng.random() < share else 0.0

    return univariate(
        f"{name} {base.name}",
        f"a share from 0 to 1, and {base.domain}",
        is_valid=lambda share, *given: is_probability(share) & is_valid(*given),
        support=from_zero,
        parameters=("share", *base.parameters),
        log_density=log_density,
        log_tail=lambda upper, x, share, *given: either_tail(upper, True, log(share) + log_above(x, *given)),
        draw=draw_any,
        discrete=base.discrete,
    )


@functools.cache
def zero_inflated(base: Distribution) -> Distribution:
    """A share of the counts follow the base, and the others are 0."""

    @kernel
    def log_density(x: float, share: float, *given: Any) -> float:
        own = log(share) + base.log_density(x, *given)
        return log_add_exp(log1p(-share), own) if x == 0 else own

    assert base.log_ccdf and base.draw
    return _with_zeros("zero-inflated", base, log_density, base.log_ccdf, base.draw)


@functools.cache
def hurdle(base: Distribution) -> Distribution:
    """A share of the values are above zero, where they follow the base. The others are 0."""
    log_ccdf, plain_draw = base.log_ccdf, base.draw
    assert log_ccdf and plain_draw

    @kernel
    def log_positive(*given: Any) -> float:
        return log1m_exp(base.log_density(0.0, *given)) if base.discrete else 0.0

    @kernel
    def log_density(x: float, share: float, *given: Any) -> float:
        mass = log_positive(*given)
        own = log(share) + base.log_density(x, *given) - mass if mass > -inf else -inf
        return log1p(-share) if x == 0 else own

    @kernel
    def draw(rng: Rng, *given: Any) -> float:
        return draw_between(base, rng, 1.0, inf, *given) if base.discrete else plain_draw(rng, *given)

    law = _with_zeros("hurdle", base, log_density, lambda x, *given: log_ccdf(x, *given) - log_positive(*given), draw)
    # The guards of a continuous CDF know of no mass at 0.
    return law if base.discrete else replace(law, log_cdf=None, log_ccdf=None)


@functools.cache
def weighted(base: Distribution) -> Distribution:
    """The likelihood of a value that was seen `weight` times. A draw is of one such value."""
    draw = base.draw
    assert draw
    return Distribution(
        base.name,
        ("weight", *base.parameters),
        lambda x, weight, *given: times_log(weight, base.log_density(x, *given)),
        lambda rng, weight, *given: draw(rng, *given),
        lambda weight, *given: base.support(*given),
        domain=base.domain,
        discrete=base.discrete,
        parameter_ranks=(0, *base.parameter_ranks) if base.parameter_ranks else (),
    )

"""Link functions, in BUGS and in NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lacewing.models.priors import POSITIVE, SHARE, Form


@dataclass(frozen=True)
class Link:
    name: str
    of: Callable[[Any], Any]
    inverse: Callable[[Any], Any]
    inverse_bugs: str = "{}"
    forms: tuple[Form, ...] = ()  # the intercept on the scale of the response

    def applied(self, node: str) -> str:
        """The left side of a definition."""
        return node if self is IDENTITY else f"{self.name}({node})"

    def __reduce__(self) -> tuple[Any, ...]:
        """Links are compared by identity, which must survive pickling."""
        return _link_called, (self.name,)


def _link_called(name: str) -> Link:
    return LINKS[name]


def _special(name: str) -> Callable[[Any], Any]:
    def call(values: Any) -> Any:
        from scipy import special

        return getattr(special, name)(values)

    return call


def _of_probability(name: str, of: Callable[[Any], Any], inverse: Callable[[Any], Any], in_bugs: str) -> Link:
    return Link(name, of, inverse, f"{in_bugs}({{}})", (Form("probability", SHARE, f"{name}({{}})"),))


_CERTAIN = 700  # of a predictor: past it, exp would overflow and the probability is 0 or 1

IDENTITY = Link("identity", lambda mean: mean, lambda eta: eta)
LOG = Link("log", np.log, np.exp, "exp({})", (Form("mean", POSITIVE, "log({})"),))
LOGIT = _of_probability(
    "logit", lambda p: np.log(p / (1 - p)), lambda eta: 1 / (1 + np.exp(np.minimum(-eta, _CERTAIN))), "ilogit"
)
PROBIT = _of_probability("probit", _special("ndtri"), _special("ndtr"), "phi")
CLOGLOG = _of_probability(
    "cloglog", lambda p: np.log(-np.log1p(-p)), lambda eta: -np.expm1(-np.exp(np.minimum(eta, _CERTAIN))), "icloglog"
)
LINKS = {link.name: link for link in (IDENTITY, LOG, LOGIT, PROBIT, CLOGLOG)}
LINK_OF = {"sigma": LOG, "omega": LOGIT}  # the parameters that can have a formula of their own

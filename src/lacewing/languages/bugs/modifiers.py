"""Endings of a distribution's name that change it, and add a last parameter: `dpois.hurdle(mean, share)`."""

from collections.abc import Callable

from lacewing.languages.bugs.distributions import LAWS, Law
from lacewing.library.distribution import Distribution
from lacewing.library.modified import hurdle, weighted, zero_inflated

_RESPONSES = (
    "dnorm", "dt", "dlnorm", "dgamma", "dbeta", "dbern", "dbin", "dpois", "dnegbin", "dcat", "dordered.logit",
    "dordered.probit", "dordered.cloglog",
)  # fmt: skip


def _modified(law: Law, modify: Callable[[Distribution], Distribution], parameter: str) -> Law:
    return Law(
        modify(law.distribution),
        f"{law.signature} {parameter}",
        lambda builder, *args: (args[-1], *law.translate(builder, *args[:-1])),
    )


MODIFIED_LAWS = {
    **{f"{name}.inflated": _modified(LAWS[name], zero_inflated, "share") for name in ("dpois", "dnegbin")},
    **{f"{name}.hurdle": _modified(LAWS[name], hurdle, "share") for name in ("dpois", "dnegbin", "dlnorm")},
}
MODIFIED_LAWS |= {
    f"{name}.weighted": _modified((LAWS | MODIFIED_LAWS)[name], weighted, "weight")
    for name in (*_RESPONSES, *MODIFIED_LAWS)
}

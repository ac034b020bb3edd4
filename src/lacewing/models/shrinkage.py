"""Priors that draw many standardised coefficients towards zero together."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from lacewing.common.errors import LacewingError
from lacewing.models.priors import POSITIVE, Prior, Stated, rounded
from lacewing.models.script import Script, comment


@dataclass(frozen=True)
class Ridge:
    """`penalty` is None where it is learned. `variance` is BUGS for the errors' variance, where there is one."""

    penalty: float | None
    variance: str
    name = "ridge"

    def write(self, script: Script, spread: float, node: str, own: str) -> tuple[list[str], list[str]]:
        """The lines for the coefficient `node`, whose indices among those shrunk are `own`, and the shared lines."""
        if self.penalty is None:
            precision = "1 / ridge.sd^2"
            lines = [
                script.priors.sd("ridge.sd", spread, "the sd of the shrunk coefficients"),
                f"penalty <- {self.variance} / ridge.sd^2",
            ]
            script.report("penalty")
        else:
            precision, lines = "penalty" if self.variance == "1" else f"penalty / {self.variance}", []
            script.give("penalty", self.penalty, "the ridge penalty")
        sd = "ridge.sd" if self.penalty is None else f"sqrt({self.variance} / {self.penalty:g})"
        script.priors.table["beta"] = Stated(f"normal(0, {sd})", "per sd of each column", False)
        return [f"{node} ~ dnorm(0, {precision})"], lines


@dataclass(frozen=True)
class Horseshoe:
    """Piironen and Vehtari's regularised horseshoe. `count` is the number of observations."""

    count: float
    name = "horseshoe"

    def write(self, script: Script, spread: float, node: str, own: str) -> tuple[list[str], list[str]]:
        # Their rule for the global scale, where a third of the coefficients are expected to matter.
        default = Prior("cauchy", (0, rounded(0.5 * spread / np.sqrt(self.count))))
        lines = [
            comment("The regularised horseshoe: most coefficients are near 0, and the others normal with the sd slab"),
            script.priors.state("tau", default, POSITIVE, "the scale that all coefficients share"),
            script.priors.state(
                "slab",
                Prior("lognormal", (rounded(np.log(2 * spread), 1), 0.5)),
                POSITIVE,
                "the sd of large coefficients",
            ),
        ]
        script.report("tau")
        script.report("slab")
        script.priors.table["beta"] = Stated("horseshoe(tau, slab)", "per sd of each column", False)
        return [
            f"{node} ~ dnorm(0, 1 / (tau * lambda[{own}])^2 + 1 / slab^2)",
            f"lambda[{own}] ~ dt(0, 1, 1) T(0, )",
        ], lines


Shrinkage = Ridge | Horseshoe


def read_shrinkage(ridge: object, horseshoe: object, variance: str, count: float) -> Shrinkage | None:
    if not isinstance(horseshoe, bool | np.bool_):
        raise LacewingError(f"horseshoe must be True or False, not {horseshoe!r}")
    if ridge is None:
        return Horseshoe(count) if horseshoe else None
    if horseshoe:
        raise LacewingError("ridge and horseshoe are two priors for the same coefficients", mend="Choose one.")
    if isinstance(ridge, Real) and not isinstance(ridge, bool) and 0 < float(ridge) < np.inf:
        return Ridge(float(ridge), variance)
    if ridge != "learn":
        raise LacewingError(f'ridge must be a positive penalty or "learn", not {ridge!r}')
    return Ridge(None, variance)

"""The distributions of a response about its mean `mu[i]`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.models.coefficients import Scale
from lacewing.models.columns import refuse_rows, verify_choice
from lacewing.models.priors import POSITIVE, SHARE, Form, Prior, forms_of_sd, half_t, rounded
from lacewing.models.script import Script


@dataclass(frozen=True)
class Link:
    bugs: str  # the left side of a definition, with {} for the mean
    inverse: Callable[[Any], Any]
    inverse_bugs: str = "{}"
    forms: tuple[Form, ...] = ()  # the intercept on the scale of the response


IDENTITY = Link("{}", lambda eta: eta)
LOG = Link("log({})", np.exp, "exp({})", (Form("mean", POSITIVE, "log({})"),))
LOGIT = Link(
    "logit({})", lambda eta: 0.5 + 0.5 * np.tanh(eta / 2), "ilogit({})", (Form("probability", SHARE, "logit({})"),)
)


@dataclass(frozen=True)
class Family:
    title: str
    link: Link
    observation: str
    parameters: tuple[str, ...] = ()

    def verify(self, name: str, y: Floats, trials: Floats | None = None) -> None:
        seen = ~np.isnan(y)
        if not seen.any():
            raise LacewingError(f"{name} is missing in every row")
        if self.link is IDENTITY:
            if seen.sum() > 1 and not np.ptp(y[seen]):
                raise LacewingError(f"{name} has the same value in every row, so there is nothing to explain")
            return
        mend = "For measurements, choose the family gaussian."
        refuse_rows(y < 0, name, "a count cannot be negative", y, mend)
        refuse_rows(seen & (y != np.round(y)), name, "a count must be a whole number", y, mend)
        if trials is not None:
            refuse_rows(y > trials, name, "that exceeds the number of trials", y)
        elif self.link is LOGIT:
            refuse_rows(y > 1, name, "it must be 0 or 1", y, "For successes out of trials, choose the family binomial.")

    def scale(self, y: Floats, offset: Floats | None = None, trials: Floats | None = None) -> Scale:
        seen = ~np.isnan(y)
        y, known = y[seen], np.zeros(seen.sum()) if offset is None else offset[seen]
        if self.link is IDENTITY:
            spread = spread_of(y - known)
            return Scale(float(np.mean(y - known)), spread, between_groups=spread)
        if self.link is LOG:
            return Scale(float(np.log(y.sum() + 0.5) - np.logaddexp.reduce(known)), 1.0, LOG.forms)
        failures = (len(y) if trials is None else trials[seen].sum()) - y.sum()
        return Scale(float(np.log((y.sum() + 0.5) / (failures + 0.5)) - known.mean()), 1.0, LOGIT.forms)

    def priors(self, script: Script, spread: float, is_saturated: bool = False) -> list[str]:
        """The lines for the family's own parameters. A saturated model has a coefficient for every observation."""
        script.reported += self.parameters
        return [own_prior(script, name, spread, is_saturated) for name in self.parameters]


def own_prior(script: Script, name: str, spread: float, is_saturated: bool = False) -> str:
    if name == "sigma" and is_saturated:  # the data then allow errors of zero, where the posterior is a funnel
        default = Prior("gamma", (4, rounded(6 / spread)))
        return script.priors.state(name, default, POSITIVE, "the scale of the errors", forms=forms_of_sd(name))
    if name == "sigma":
        return script.priors.sd(name, spread, "the scale of the errors")
    default, support, meaning = {
        "nu": (Prior("gamma", (2, 0.1)), (1.0, np.inf), "degrees of freedom"),
        "dispersion": (half_t(1), POSITIVE, "the variance is mu + dispersion * mu^2"),
        "omega": (Prior("beta", (1, 1)), SHARE, "the share of rows that can have a count above zero"),
    }[name]
    return script.priors.state(name, default, support, meaning)


def spread_of(values: Floats) -> float:
    """The sd of what is not missing, or a stand-in where it does not vary."""
    return float(np.nanstd(values) or np.nanmax(np.abs(values)) or 1.0)


FAMILIES = {
    "gaussian": Family("Gaussian", IDENTITY, "y[i] ~ dnorm(mu[i], 1 / sigma^2)", ("sigma",)),
    "student_t": Family("Student-t", IDENTITY, "y[i] ~ dt(mu[i], 1 / sigma^2, nu)", ("sigma", "nu")),
    "bernoulli": Family("Bernoulli", LOGIT, "y[i] ~ dbern(mu[i])"),
    "binomial": Family("Binomial", LOGIT, "y[i] ~ dbin(mu[i], trials[i])"),
    "poisson": Family("Poisson", LOG, "y[i] ~ dpois(mu[i])"),
    "negative_binomial": Family(
        "Negative binomial", LOG, "y[i] ~ dnegbin(1 / (1 + dispersion * mu[i]), 1 / dispersion)", ("dispersion",)
    ),
    "zero_inflated_poisson": Family(
        "Zero-inflated Poisson", LOG, "y[i] ~ dpois(active[i] * mu[i])\nactive[i] ~ dbern(omega)", ("omega",)
    ),
}


def family_called(name: str, choices: tuple[str, ...] = tuple(FAMILIES)) -> Family:
    verify_choice("family", name, choices)
    return FAMILIES[name]


def give_response(script: Script, name: str, y: Floats, assumption: str = "missing at random") -> None:
    script.give("y", y, name)
    if missing := int(np.isnan(y).sum()):
        script.notices.append(
            f"{name} is missing in {missing:,} of {y.size:,} places. It is imputed as y, as {assumption}."
        )

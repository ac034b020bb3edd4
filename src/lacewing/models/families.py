"""The distributions of a response about its centre `mu[i]`."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.models.coefficients import Scale
from lacewing.models.columns import refuse_rows, verify_choice
from lacewing.models.links import CLOGLOG, IDENTITY, LINKS, LOG, LOGIT, PROBIT, Link
from lacewing.models.priors import POSITIVE, SHARE, Prior, forms_of_sd, half_t, normal, rounded
from lacewing.models.script import Script


class Values(Enum):
    """What a response can be."""

    REAL = auto()
    POSITIVE = auto()
    NOT_NEGATIVE = auto()
    SHARE = auto()
    COUNT = auto()
    SUCCESSES = auto()
    CATEGORY = auto()


@dataclass(frozen=True)
class Family:
    """`links` are those allowed, and the first is the one in use. `law` is the BUGS text of the distribution."""

    title: str
    values: Values
    links: tuple[Link, ...]
    law: str
    parameters: tuple[str, ...] = ()
    with_states: str = ""  # the same observation, with a latent state that the user may want to see

    @property
    def link(self) -> Link:
        return self.links[0]

    @property
    def is_of_logs(self) -> bool:
        """Whether `mu` is a median, and `sigma` the sd of the logs."""
        return self.law.startswith("dlnorm")

    @property
    def is_ordinal(self) -> bool:
        return self.law.startswith("dordered")

    @property
    def is_hurdle(self) -> bool:
        return ".hurdle" in self.law

    @property
    def observation(self) -> str:
        return self.with_states or f"y[i] ~ {self.law}"

    def observed(self, by_row: Mapping[str, str], is_weighted: bool = False) -> str:
        """The observation, with the parameters that differ by row replaced."""
        text = self.observation
        if is_weighted:
            text = f"y[i] ~ {self.law.replace('(', '.weighted(', 1).removesuffix(')')}, weight[i])"
        return re.sub(r"\w+", lambda word: by_row.get(word[0], word[0]), text)

    def verify(self, name: str, y: Floats, trials: Floats | None = None) -> None:
        seen = ~np.isnan(y)
        if not seen.any():
            raise LacewingError(f"{name} is missing in every row")
        mend = "For measurements, choose the family gaussian."
        if self.values in (Values.COUNT, Values.SUCCESSES):
            refuse_rows(y < 0, name, "a count cannot be negative", y, mend)
            refuse_rows(seen & (y != np.round(y)), name, "a count must be a whole number", y, mend)
        elif self.values is Values.SHARE:
            mend = "Divide percentages by 100. For successes out of trials, choose the family binomial."
            refuse_rows((y <= 0) | (y >= 1), name, "it must lie between 0 and 1, and be neither", y, mend)
        elif self.values is not Values.REAL:
            refuse_rows(y < 0, name, "it cannot be negative", y, mend)
        if self.values is Values.POSITIVE:
            refuse_rows(y == 0, name, "it must be above 0", y, "To allow zeros, choose the family hurdle_lognormal.")
        if trials is not None:
            refuse_rows(y > trials, name, "that exceeds the number of trials", y)
        elif self.values is Values.SUCCESSES:
            refuse_rows(y > 1, name, "it must be 0 or 1", y, "For successes out of trials, choose the family binomial.")
        if self.values is Values.NOT_NEGATIVE and not (y > 0).any():
            raise LacewingError(f"{name} is never above 0")
        if self.values not in (Values.COUNT, Values.SUCCESSES) and seen.sum() > 1 and not np.ptp(y[seen]):
            raise LacewingError(f"{name} has the same value in every row, so there is nothing to explain")

    def scale(
        self, y: Floats, offset: Floats | None = None, trials: Floats | None = None, weights: Floats | None = None
    ) -> Scale:
        used = y > 0 if self.is_of_logs else ~np.isnan(y)
        y, known = y[used], np.zeros(used.sum()) if offset is None else offset[used]
        weights = np.ones(len(y)) if weights is None or not weights[used].any() else weights[used]
        if self.values is Values.SUCCESSES:
            share = (weights @ y + 0.5) / ((weights.sum() if trials is None else weights @ trials[used]) + 1)
            centre = float(self.link.of(share) - np.average(known, weights=weights))
            return (
                Scale(centre, 0.2, between_groups=0.2) if self.link is IDENTITY else Scale(centre, 1.0, self.link.forms)
            )
        if self.link is IDENTITY or self.is_of_logs:
            rest = (np.log(y) if self.is_of_logs else y) - known
            spread = spread_of(rest)
            return Scale(float(np.average(rest, weights=weights)), spread, between_groups=spread)
        if self.values is Values.SHARE:
            centre = self.link.of(np.average(y, weights=weights)) - known.mean()
            return Scale(float(centre), 1.0, self.link.forms)
        total = weights @ y + 0.5 * (self.values is Values.COUNT)
        if total <= 0:
            raise LacewingError("the log link needs a response whose mean is above 0")
        return Scale(float(np.log(total) - known.max() - np.log(weights @ np.exp(known - known.max()))), 1.0, LOG.forms)

    def noise(self, y: Floats, scale: Scale) -> float:
        """A guess, from the response alone, at `sigma`, `shape` or `phi`."""
        if "shape" in self.parameters:
            return float(np.nanmean(y) / spread_of(y)) ** 2
        if "phi" in self.parameters:
            return max(float(np.nanmean(y) * (1 - np.nanmean(y))) / spread_of(y) ** 2 - 1, 0.1)
        return scale.spread if self.link is IDENTITY or self.is_of_logs else spread_of(y)

    def priors(
        self, script: Script, noise: float, is_saturated: bool = False, without: Collection[str] = ()
    ) -> list[str]:
        """The lines for the family's own parameters. A saturated model has a coefficient for every observation."""
        names = [name for name in self.parameters if name not in without]
        script.reported += names
        return [own_prior(script, name, noise, is_saturated, self.is_hurdle) for name in names]


def own_prior(script: Script, name: str, noise: float, is_saturated: bool = False, is_hurdle: bool = False) -> str:
    if name == "sigma" and is_saturated:  # the data then allow errors of zero, where the posterior is a funnel
        default = Prior("gamma", (4, rounded(6 / noise)))
        return script.priors.state(name, default, POSITIVE, "the scale of the errors", forms=forms_of_sd(name))
    if name == "sigma":
        return script.priors.sd(name, noise, "the scale of the errors")
    above = "that are" if is_hurdle else "that can have a count"
    around = replace(normal(np.log(noise), 2.5), law="lognormal")
    default, support, meaning = {
        "nu": (Prior("gamma", (2, 0.1)), (1.0, np.inf), "degrees of freedom"),
        "dispersion": (half_t(1), POSITIVE, "the variance is mu + dispersion * mu^2"),
        "omega": (Prior("beta", (1, 1)), SHARE, f"the share of rows {above} above zero"),
        "shape": (around, POSITIVE, "the variance is mu^2 / shape"),
        "phi": (around, POSITIVE, "the variance is mu * (1 - mu) / (1 + phi)"),
    }[name]
    return script.priors.state(name, default, support, meaning)


def spread_of(values: Floats) -> float:
    """The sd of what is not missing, or a stand-in where it does not vary."""
    return float(np.nanstd(values) or np.nanmax(np.abs(values)) or 1.0)


_OF_MEASURES, _OF_AMOUNTS, _OF_SHARES = (IDENTITY, LOG), (LOG, IDENTITY), (LOGIT, PROBIT, CLOGLOG)
_OF_SUCCESSES = (*_OF_SHARES, LOG, IDENTITY)
_FAILURES = "1 / (1 + dispersion * mu[i]), 1 / dispersion"
_LOGS = "log(mu[i]), 1 / sigma^2"

FAMILIES = {
    "gaussian": Family("Gaussian", Values.REAL, _OF_MEASURES, "dnorm(mu[i], 1 / sigma^2)", ("sigma",)),
    "student_t": Family("Student-t", Values.REAL, _OF_MEASURES, "dt(mu[i], 1 / sigma^2, nu)", ("sigma", "nu")),
    "gamma": Family("Gamma", Values.POSITIVE, _OF_AMOUNTS, "dgamma(shape, shape / mu[i])", ("shape",)),
    "lognormal": Family("Log-normal", Values.POSITIVE, (LOG,), f"dlnorm({_LOGS})", ("sigma",)),
    "beta": Family("Beta", Values.SHARE, _OF_SHARES, "dbeta(phi * mu[i], phi * (1 - mu[i]))", ("phi",)),
    "bernoulli": Family("Bernoulli", Values.SUCCESSES, _OF_SUCCESSES, "dbern(mu[i])"),
    "binomial": Family("Binomial", Values.SUCCESSES, _OF_SUCCESSES, "dbin(mu[i], trials[i])"),
    "ordinal": Family("Ordinal", Values.CATEGORY, _OF_SHARES, "dordered.logit(eta[i], cutpoint[])"),
    "categorical": Family("Categorical", Values.CATEGORY, (LOGIT,), "dcat(odds[i, ])"),
    "poisson": Family("Poisson", Values.COUNT, _OF_AMOUNTS, "dpois(mu[i])"),
    "negative_binomial": Family(
        "Negative binomial", Values.COUNT, _OF_AMOUNTS, f"dnegbin({_FAILURES})", ("dispersion",)
    ),
    "zero_inflated_poisson": Family(
        "Zero-inflated Poisson", Values.COUNT, (LOG,), "dpois.inflated(mu[i], omega)", ("omega",),
        "y[i] ~ dpois(active[i] * mu[i])\nactive[i] ~ dbern(omega)",
    ),
    "zero_inflated_negative_binomial": Family(
        "Zero-inflated negative binomial", Values.COUNT, (LOG,), f"dnegbin.inflated({_FAILURES}, omega)",
        ("dispersion", "omega"),
    ),
    "hurdle_poisson": Family("Hurdle Poisson", Values.COUNT, (LOG,), "dpois.hurdle(mu[i], omega)", ("omega",)),
    "hurdle_negative_binomial": Family(
        "Hurdle negative binomial", Values.COUNT, (LOG,), f"dnegbin.hurdle({_FAILURES}, omega)", ("dispersion", "omega")
    ),
    "hurdle_lognormal": Family(
        "Hurdle log-normal", Values.NOT_NEGATIVE, (LOG,), f"dlnorm.hurdle({_LOGS}, omega)", ("sigma", "omega")
    ),
}  # fmt: skip


def family_called(name: str, choices: tuple[str, ...] = tuple(FAMILIES), link: str | None = None) -> Family:
    verify_choice("family", name, choices)
    family = FAMILIES[name]
    if link is None:
        return family
    verify_choice("link", link, LINKS)
    if LINKS[link] not in family.links:
        mend = f"Choose from {', '.join(other.name for other in family.links)}."
        raise LacewingError(f"the family {name} cannot have the link {link}", mend=mend)
    return replace(family, links=(LINKS[link],), law=family.law.replace("dordered.logit", f"dordered.{link}"))


def give_response(script: Script, name: str, y: Floats, assumption: str = "missing at random") -> None:
    script.give("y", y, name)
    if missing := int(np.isnan(y).sum()):
        script.notices.append(
            f"{name} is missing in {missing:,} of {y.size:,} places. It is imputed as y, as {assumption}."
        )

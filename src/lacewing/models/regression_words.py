"""What a paper calls a regression, its scale and its ratios."""

from collections.abc import Iterator

import numpy as np

from lacewing.models.families import Family, Values
from lacewing.models.links import CLOGLOG, IDENTITY, LINK_OF, LOG, LOGIT
from lacewing.models.outcome import Outcome

_KINDS = {"Ordinal": "cumulative ordinal", "Categorical": "multinomial"}
_SURNAMES = ("Gaussian", "Student", "Bernoulli", "Poisson")


def scale_name(family: Family, response: str) -> str:
    """Of the linear predictor."""
    if family.values is Values.CATEGORY:
        return "log odds of a higher category" if family.link is LOGIT else f"the {family.link.name} scale"
    return {IDENTITY: response, LOGIT: "log odds"}.get(family.link, f"{family.link.name} {response}")


def ratio_name(family: Family) -> str:
    """What the exponential of a coefficient is, if anything."""
    if family.link is LOG:
        return {Values.COUNT: "rate ratio", Values.SUCCESSES: "risk ratio"}.get(family.values, "ratio")
    if family.link is CLOGLOG and family.values is Values.SUCCESSES:
        return "hazard ratio"
    return "odds ratio" if family.link is LOGIT else ""


def describe_regression(family: Family, outcome: Outcome, formulas: list[str]) -> Iterator[str]:
    title, count = family.title, outcome.weights[~np.isnan(outcome.y)].sum()
    kind = _KINDS.get(title, title if title.startswith(_SURNAMES) else title[0].lower() + title[1:])
    weighted = f", as {len(outcome.y):,} weighted rows" if outcome.is_weighted else ""
    yield (
        f"We modelled {outcome.name} ({count:,.10g} observations{weighted}) by Bayesian {kind} regression with the "
        f"{family.link.name} link: {formulas[0]}."
    )
    for parameter, _, terms in (formula.partition(" ~ ") for formula in formulas[1:]):
        yield f"The {LINK_OF[parameter].name} of {parameter} followed {terms}."
    yield from outcome.notices
    if "se" in outcome.known:
        yield "The standard error of each row was taken as known."

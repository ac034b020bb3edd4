"""A regression's mean response, or the probabilities of its categories, from draws of its predictors."""

from collections.abc import Mapping

import numpy as np

from lacewing.api.model import Fit
from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.models.categories import Categories, mean_score, ordered_probabilities, unordered_probabilities
from lacewing.models.families import Family, Values
from lacewing.models.links import IDENTITY, LINK_OF
from lacewing.models.measures import Measure
from lacewing.models.new_rows import draws_of
from lacewing.models.outcome import Outcome
from lacewing.models.predictor import Predictors


def measure_of(fit: Fit, family: Family, outcome: Outcome, predictors: Predictors, by_category: bool) -> Measure:
    name = predictors.table.title(outcome.name)
    if outcome.categories:
        return _of_categories(fit, family, outcome.categories, name, by_category)
    if by_category:
        raise LacewingError("the option categories is for an ordinal or categorical family")
    if "trials" in outcome.known:
        name = f"{name}, as a share of trials"
    elif family.values is Values.SUCCESSES:
        name = f"probability of {name}={outcome.levels[1]}" if outcome.levels else f"probability of {name}"
    if not family.is_of_logs and "omega" not in family.parameters:
        return Measure(name, lambda etas: family.link.inverse(etas[0]), is_linear=family.link is IDENTITY)
    roles = [own.role for own in predictors.each]
    shared = {own: draws_of(fit, own)[:, None] for own in family.parameters if own not in roles}
    return Measure(name, lambda etas: _mean(family, family.link.inverse(etas[0]), shared | varying(predictors, etas)))


def varying(predictors: Predictors, etas: list[Floats]) -> dict[str, Floats]:
    """The parameters that have a formula of their own."""
    return {own.role: LINK_OF[own.role].inverse(eta) for own, eta in zip(predictors.each[1:], etas[1:], strict=True)}


def _of_categories(fit: Fit, family: Family, categories: Categories, name: str, by_category: bool) -> Measure:
    link, each = family.link, f"probability of each {name}"
    if not family.is_ordinal:
        return Measure(each, unordered_probabilities, "category", categories.levels)
    cutpoints, scores = draws_of(fit, "cutpoint"), categories.scores
    if by_category:
        return Measure(
            each, lambda etas: ordered_probabilities(link, cutpoints, etas[0]), "category", categories.levels
        )
    return Measure(f"mean score of {name}", lambda etas: mean_score(link, cutpoints, scores, etas[0]))


def _mean(family: Family, mu: Floats, own: Mapping[str, Floats]) -> Floats:
    """Where it is not `mu`, given the family's `own` parameters."""
    if family.is_of_logs:
        return mu * (np.exp(own["sigma"] ** 2 / 2) * own.get("omega", 1))
    if family.is_hurdle:
        spread = own.get("dispersion")
        mu = mu / -np.expm1(-mu if spread is None else -np.log1p(spread * mu) / spread)
    return mu * own["omega"]

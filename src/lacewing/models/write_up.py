"""A ready-made model in the words of a paper: its terms, its priors and its table of coefficients."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from lacewing.api.model import Fit
from lacewing.common.wording import listing
from lacewing.models.columns import Columns
from lacewing.models.matrix import Column, Part
from lacewing.models.predictor import Predictor, Predictors
from lacewing.models.priors import PriorTable
from lacewing.models.splines import SPLINES
from lacewing.results.estimates import estimates

_OF_ROLE = {"sigma": "log sigma", "omega": "logit omega"}
_WORDS = {
    r"sd\[(.*~)?1\|(.*)\]": r"\1SD between levels of \2",
    r"sd\[(.*~)?(.*)\|(.*)\]": r"\1SD of the slope of \2 between levels of \3",
    r"cor\[(.*~)?1,(.*)\|(.*)\]": r"\1Correlation of intercept and \2 by \3",
    r"cor\[(.*)\|(.*)\]": r"Correlation of \1 by \2",
    r"sd\.smooth\[(.*)\]": r"SD of the bends of \1",
    r"cutpoint\[(.*)\|(.*)\]": r"Cutpoint: \1 | \2",
    r"beta\[(.*)\]": r"\1",
}
_PRIOR_OF = {
    "beta": "the coefficients", "beta.sigma": "the coefficients of log sigma",
    "beta.omega": "the coefficients of logit omega",
    "sd": "the SDs of group effects", "sd.smooth": "the SDs of the smooths", "cor": "correlations",
    "cut": "the first cutpoint", "gap": "the gaps between cutpoints", "log.hazard": "each log baseline hazard",
    "tau": "the global scale tau", "slab": "the scale slab", "covariates": "the coefficients of the imputation models",
}  # fmt: skip


class Term(NamedTuple):
    words: str
    ratio: str = ""  # what the exponential of the coefficient is, where it is anything


def terms_of(predictors: Predictors, ratio: str) -> dict[str, Term]:
    """By the labels of the coefficients. `ratio` is that of the mean's."""
    found = {}
    for own in predictors.each:
        formula, lead = own.formula, "" if own.category is None else f"{own.role},"
        for column in formula.columns:
            is_curve = _is_line_of_smooth(own, column) or any(
                p.name.partition("(")[0] in SPLINES for p in column.parts if "(" in p.name
            )
            words = (
                " × ".join(_part_words(part, column, formula.columns, predictors.table) for part in column.parts)
                or "Intercept"
            )
            words += " (linear trend)" * _is_line_of_smooth(own, column)
            has_ratio = column.parts and not is_curve and not formula.parameter
            heading = f"{_OF_ROLE.get(own.role, own.role)}: " if own.role else ""
            found[f"beta{formula.suffix}[{lead}{column.label}]"] = Term(heading + words, ratio if has_ratio else "")
    return found


def _is_line_of_smooth(own: Predictor, column: Column) -> bool:
    parts = set(column.parts)
    return any(set(s.x.parts) <= parts <= {*s.x.parts, *s.by.parts} for s in own.smooths)


def _part_words(part: Part, column: Column, columns: list[Column], table: Columns) -> str:
    if not (levels := part.covariate.levels):
        unit = "year" if part.name in table and table.dates(part.name) is not None else table.units.get(part.name)
        return f"{part.name}, per {unit}" if unit else part.name
    name = part.covariate.inputs[0] if re.match(r"(factor|C|ordered)\([^()<>]*(, \w+=.*)?\)$", part.name) else part.name
    first = {other.at(1) if other is part else other for other in column.parts}
    is_contrast = not any(set(other.parts) == first for other in columns)
    return f"{name}: {levels[part.level - 1]}" + f" vs {levels[0]}" * is_contrast


def coefficient_table(fit: Fit, names: list[str], terms: Mapping[str, Term], level: float) -> pd.DataFrame:
    chosen = fit.select(names)
    own = [terms.get(label) or Term(_in_words(label)) for label in chosen.labels]
    draws = chosen.draws.values.reshape(-1, chosen.width)
    table = estimates(draws, pd.Index([term.words for term in own], name="term"), level).drop(columns="q50")
    if ratio := next((term.ratio for term in own if term.ratio), None):
        logs = table.drop(columns="sd").where(np.array([[bool(term.ratio)] * 3 for term in own]))
        with np.errstate(over="ignore"):
            table[["ratio", *(f"ratio_{name}" for name in logs.columns[1:])]] = np.exp(logs.to_numpy())
    table.attrs["ratio"] = ratio
    return table.assign(parameter=chosen.labels)


def _in_words(label: str) -> str:
    for pattern, words in _WORDS.items():
        if found := re.fullmatch(pattern, label):
            return found.expand(words).replace("~", ": ")
    return label


def describe_terms(predictors: Predictors) -> Iterator[str]:
    smooths = [smooth for own in predictors.each for smooth in own.smooths]
    if sizes := sorted({smooth.basis.size for smooth in smooths}):
        yield f"Smooths were penalised thin plate regression splines of {listing(list(map(str, sizes)), 8)} dimensions."
    if groups := {g.name: f"{g.name} ({len(g.groups.levels):,} levels)" for g in predictors.groupings}:
        yield f"Effects varied normally by {listing(list(groups.values()), 8)}."


def describe_priors(priors: PriorTable) -> str:
    """Those that are alike are named together."""
    families: dict[str, dict[tuple[str, str], list[str]]] = {}
    for name, stated in priors.items():
        head = name if name.endswith("[Intercept]") else name.partition("[")[0]
        basis = next((words for words in ("per sd", "at average", "standardised") if words in stated.meaning), "")
        families.setdefault(head, {}).setdefault((stated.prior, basis), []).append(name)
    remarks = {
        "per sd": ", per SD of each column",
        "at average": ", at average covariates",
        "standardised": ", standardised",
        "": "",
    }
    parts = []
    for head, kinds in families.items():
        for (prior, basis), names in kinds.items():
            what = _PRIOR_OF.get(head, head) if len(kinds) == 1 else listing(names, 6)
            if head.endswith("[Intercept]"):
                what = _PRIOR_OF[head.partition("[")[0]].replace("coefficients", "intercept")
            law = (
                f"half-{prior.removesuffix(' above 0')}"
                if re.fullmatch(r"(student_t\(\d+, |normal\(|cauchy\()0, .* above 0", prior)
                else prior
            )
            parts.append(f"{law.replace('student_t', 't')} for {what}{remarks[basis]}")
    return f"The priors were {'; '.join(parts)}."

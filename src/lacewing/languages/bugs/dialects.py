"""Where JAGS, OpenBUGS and NIMBLE give one text two meanings, and what in a text shows which it was written for."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from lacewing.common.errors import Location
from lacewing.languages.bugs import sections
from lacewing.languages.bugs.ecology import ECOLOGY
from lacewing.languages.bugs.syntax import Model, calls_in

JAGS, OPENBUGS, NIMBLE = "jags", "openbugs", "nimble"
TITLES = {JAGS: "JAGS", OPENBUGS: "OpenBUGS", NIMBLE: "NIMBLE"}

_ALLOWED_ONLY_BY = {
    (JAGS,): {
        "ifelse", "order", "dround", "dsum", "dsample", "dnormmix", "dbetabin", "dmnorm.vcov", "dscaled.gamma",
        "dscaled.wishart", "dordered.logit", "dordered.probit", "dwiener", "dmstate",
    },
    (JAGS, NIMBLE): {
        "<", "<=", ">", ">=", "==", "!=", "&&", "||", "!", "%*%", "length", "dim", "c", "rep", "t", "dinterval",
        "dbinom", "dnbinom",
    },
    (OPENBUGS,): {
        "dloglik", "ranked", "inprod2", "eigen.vals", "gammap", "cut", "cumulative", "density", "deviance", "ode",
        "ode.block", "integral", "solution", "car.l1", "mv.car", "spatial.exp", "spatial.disc", "dgev", "dgpar",
    },
    (OPENBUGS, NIMBLE): {"dflat", "car.normal", "car.proper"},
    (NIMBLE,): {
        "dconstraint", "dcar_normal", "dcar_proper", "dhalfflat", "dinvgamma", "dinvwish", "dmvt", "dlkj_corr_cholesky",
        *ECOLOGY,
    },
}  # fmt: skip


class Doubt(NamedTuple):
    cause: str
    location: Location
    mend: str
    earlier: str
    apart: str  # the dialect that differs from the others


@dataclass
class Reading:
    """One dialect's reading of a model. Lowering notes in it where that of another of the `candidates` would differ."""

    dialect: str
    candidates: tuple[str, ...]
    allowing: set[str]  # the dialects that allow all of the text
    doubts: list[Doubt] = field(default_factory=list)
    has_fractional_counts: bool = False

    @property
    def is_named(self) -> bool:
        return len(self.candidates) == 1

    @property
    def is_openbugs(self) -> bool:
        return self.dialect == OPENBUGS

    @property
    def allows_fractional_counts(self) -> bool:
        return set(self.candidates) == {OPENBUGS} or self.allowing & set(self.candidates) == {OPENBUGS}

    def doubt(
        self, cause: str, location: Location, other_mend: str = "", earlier: str = JAGS, apart: str = OPENBUGS
    ) -> None:
        if apart in self.candidates and not self.is_named:
            *others, last = (dialect for dialect in TITLES if dialect in self.candidates)
            mend = f"{f'{other_mend}, or set' if other_mend else 'Set'} language to {', '.join(others)} or {last}."
            self.doubts.append(Doubt(cause, location, mend, earlier, apart))


def names_called(model: Model) -> set[str]:
    return {call.name for relation in model.relations for part in relation.parts for call in calls_in(part)}


def dialects_allowing(model: Model, layout: sections.Layout, called: Collection[str]) -> set[str]:
    limits = [dialects for dialects, names in _ALLOWED_ONLY_BY.items() if not names.isdisjoint(called)]
    kinds = {section.kind for section in layout.sections}
    if model.data or model.declarations:
        limits.append((JAGS, NIMBLE))
    if kinds & {"data", "inits", "monitor"}:
        limits.append((JAGS,))
    has_lists = kinds & {"list", "table"} and not layout.is_in_r
    if has_lists or any(relation.bounds and relation.bounds.kind == "C" for relation in model.relations):
        limits.append((OPENBUGS,))
    if model.shows_nimble:
        limits.append((NIMBLE,))
    return set(TITLES).intersection(*limits)


def shows_nimble(model: Model, called: Collection[str]) -> bool:
    return model.shows_nimble or not _ALLOWED_ONLY_BY[NIMBLE,].isdisjoint(called)

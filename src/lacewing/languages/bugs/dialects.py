"""Where JAGS and OpenBUGS give one text two meanings, and what in a text shows which it was written for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from lacewing.common.errors import Location
from lacewing.languages.bugs.syntax import Apply, Model, Node, parts_of

JAGS, OPENBUGS = "jags", "openbugs"
TITLES = {JAGS: "JAGS", OPENBUGS: "OpenBUGS"}

_OWN_NAMES = {
    JAGS: {
        "<", "<=", ">", ">=", "==", "!=", "&&", "||", "!", "%*%", "ifelse", "length", "dim", "c", "rep", "t", "order",
        "dinterval", "dround", "dsum", "dsample", "dnormmix", "dbetabin", "dmnorm.vcov", "dbinom", "dnbinom",
    },
    OPENBUGS: {"dflat", "dloglik", "car.normal", "ranked", "inprod2", "eigen.vals", "gammap"},
}  # fmt: skip


class Doubt(NamedTuple):
    cause: str
    location: Location
    mend: str
    earlier: str


@dataclass
class Reading:
    """One dialect's reading of a model. Lowering notes in it where the other's would differ."""

    dialect: str
    is_named: bool  # by the user
    doubts: list[Doubt] = field(default_factory=list)
    signs: set[str] = field(default_factory=set)  # the dialects that alone allow some part of the text

    @property
    def is_jags(self) -> bool:
        return self.dialect == JAGS

    def doubt(self, cause: str, location: Location, other_mend: str = "", earlier: str = JAGS) -> None:
        mend = f"{other_mend}, or set" if other_mend else "Set"
        self.doubts.append(Doubt(cause, location, f"{mend} language to jags or openbugs.", earlier))


def _calls(node: Node) -> Iterator[str]:
    if isinstance(node, Apply):
        yield node.name
    for part in parts_of(node):
        yield from _calls(part)


def signs_in(model: Model) -> set[str]:
    names = {name for relation in model.relations for part in relation.parts for name in _calls(part)}
    signs = {dialect for dialect, own in _OWN_NAMES.items() if names & own}
    if model.data or model.declarations:
        signs.add(JAGS)
    if any(relation.bounds and relation.bounds.kind == "C" for relation in model.relations):
        signs.add(OPENBUGS)
    return signs

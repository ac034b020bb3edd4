"""Which discrete unknowns are summed out, and over what values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from lacewing.common.arrays import Floats, Ints, Mask
from lacewing.graph.dependencies import Dependencies, defined_from, in_order
from lacewing.graph.expressions import Read, distinct_rows, mix
from lacewing.graph.folding import known_values
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Factor, RandomVariable, Statement, only
from lacewing.graph.supports import bounding_parameters, fixed_bounds
from lacewing.library import continuous
from lacewing.planning.summing.ordering import MOST_ENTRIES, Round, plan_rounds
from lacewing.planning.summing.tables import padded

LARGEST_BY_WIDTH = (1, 5000, 1024, 64)  # joint states of one factor, by the number of unknowns that it involves
MOST_LINKS = 20_000_000
LEAST_REACH = 25
_ANY_WHOLE = replace(continuous.flat, discrete=True)  # which can be exactly 0


@dataclass
class Summed:
    slots: Ints
    lower: Ints
    upper: Ints
    is_cut: Mask  # the support goes on above `upper`
    scopes: Ints  # the distinct sets of variables that factors involve, padded
    rounds: list[Round]

    @property
    def domains(self) -> Ints:
        return self.upper - self.lower + 1


class Refused(NamedTuple):
    slots: Ints
    reason: str
    culprit: Callable[[], Statement]  # finds the statement that is most to blame


def separate_priors(statements: Sequence[Statement]) -> list[Statement]:
    """With each unknown as a bare source of values, and its distribution as a factor."""
    result: list[Statement] = []
    for statement in statements:
        if isinstance(statement, RandomVariable):
            source = _ANY_WHOLE if statement.distribution.discrete else continuous.flat
            result += [replace(statement, distribution=source, args=()), statement.as_factor(statement.target)]
        else:
            result.append(statement)
    return result


def scope_keys(members: Ints) -> Ints:
    return np.where(members >= 0, mix(members), np.uint64(0)).sum(axis=1, dtype=np.uint64)


def choose_summed(
    core: list[Statement], slots: Slots, candidates: Mask, widening: int
) -> tuple[Summed | None, list[Refused]]:
    """What can be summed out, and the slots that cannot, with reasons. A variable's elements stay together."""
    dependencies, variables = Dependencies(separate_priors(core), slots.count), np.flatnonzero(candidates)
    reached = dependencies.influence(dependencies.writer[variables], MOST_LINKS)
    if reached is None:
        return None, [Refused(variables, "too much depends on it to sum it out", partial(_longest, core, candidates))]
    replicated = scipy.sparse.csr_array(reached.T)
    factors = np.flatnonzero(dependencies.nodes(lambda s: isinstance(s, Factor)))
    scopes = replicated[factors]
    starts = [variable.start for variable in slots.variables.values()]
    names = np.searchsorted(starts, variables, "right")
    lower, upper = _supports(core, slots)[:, variables]
    is_cut = np.isinf(upper)
    seen = dependencies.nodes(lambda s: np.nan_to_num(_observed(s, slots))) if is_cut.any() else None
    for name in np.unique(names[is_cut]):
        own = is_cut & (names == name)
        largest = max(seen[reached[np.flatnonzero(own)].indices].max(), lower[own].max())  # type: ignore[index]
        upper[own] = np.ceil(2 * largest + LEAST_REACH) * widening
    domains = np.clip(upper - lower + 1, 1, 1e9).astype(np.int64)

    def widest(own: Mask, among: Mask) -> Statement:
        """Of the factors that involve `own`, the one with the most joint states of the variables in `among`."""
        states = scopes @ (among * np.log(domains))
        return dependencies.locate(int(factors[np.argmax(np.where(scopes @ own, states, -1))]))[0]

    is_kept, refusals = np.ones(len(variables), bool), list[Refused]()
    while is_kept.any():
        kept = np.flatnonzero(is_kept)
        own_scopes = scipy.sparse.csr_array(scopes[:, kept])
        is_wide, reason = _in_wide_factors(own_scopes, domains[kept]), "a factor involves too many joint states to sum"
        if not is_wide.any() and np.exp(replicated[:, kept] @ np.log(domains[kept])).sum() > 4 * MOST_ENTRIES:
            is_wide[:] = True
        if not is_wide.any():
            own_scopes = own_scopes[np.flatnonzero(np.diff(own_scopes.indptr))]
            own_scopes = own_scopes[distinct_rows(scope_keys(padded(own_scopes)))[0]]
            rounds, is_wide = plan_rounds(own_scopes, domains[kept])
            reason = "it is linked to too many other discrete unknowns to sum"
            if not is_wide.any():
                ends = lower[kept].astype(np.int64), lower[kept].astype(np.int64) + domains[kept] - 1
                return Summed(variables[kept], *ends, is_cut[kept], padded(own_scopes), rounds), refusals
        wide = kept[is_wide]
        worst = max(np.unique(names[wide]), key=lambda n: (domains[wide][names[wide] == n].max(), -(names == n).sum()))
        refusals.append(Refused(variables[names == worst], reason, partial(widest, names == worst, is_kept.copy())))
        is_kept &= names != worst
        # The stepped unknowns set the pace, so summing over a count beside them would cost much and gain little.
        is_tied = is_kept & is_cut & (((scopes @ ~is_kept) @ scopes) > 0)
        if (is_tied := is_kept & np.isin(names, names[is_tied])).any():
            reason = "it is linked to counts that cannot be summed"
            refusals.append(Refused(variables[is_tied], reason, partial(widest, is_tied, ~is_kept)))
            is_kept &= ~is_tied
    return None, refusals


def _longest(core: list[Statement], sources: Mask) -> Statement:
    """The statement with the most rows that depend on the sources."""
    marked = defined_from(core, sources)
    return max(core, key=lambda statement: statement.reading(marked).sum())


def _observed(statement: Statement, slots: Slots) -> Floats:
    if isinstance(statement, Factor) and statement.distribution.rank == 0:
        return np.clip(known_values(statement.value, statement.count, slots), 0, 1e9)
    return np.zeros(statement.count)


def _in_wide_factors(scopes: scipy.sparse.csr_array, domains: Ints) -> Mask:
    widths = np.minimum(np.diff(scopes.indptr), len(LARGEST_BY_WIDTH) - 1)
    return (scopes @ np.log(domains) > np.log(LARGEST_BY_WIDTH)[widths] + 1e-9) @ scopes


def _supports(core: list[Statement], slots: Slots) -> Floats:
    """The least and greatest value of each discrete unknown. A number of trials passes its own limit on."""
    ends = np.array([np.zeros(slots.count), np.where(slots.known, slots.values, np.inf)])
    for group, _ in in_order(core, slots.count):
        for draw in only(RandomVariable, group):
            if draw.distribution.discrete:
                ends[:, draw.slots] = fixed_bounds(draw.distribution, draw.args, draw.count)
                limits = [draw.args[k] for k in bounding_parameters(draw.distribution, 1)]
                if (
                    draw.distribution.name in ("binomial", "beta_binomial", "count")
                    and len(limits) == 1
                    and isinstance(limits[0], Read)
                ):
                    ends[1, draw.slots] = ends[1, limits[0].slots]
    return ends

"""The order of elimination, in rounds. The variables of a round share no table, so they go all at once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy

from lacewing.common.arrays import Ints, Mask
from lacewing.graph.expressions import mix, spread
from lacewing.planning.summing.tables import Tables, padded

LARGEST_TABLE = 20_000
MOST_ENTRIES = 5_000_000
MOST_ROUNDS = 600
# Eating a chain from its ends is cheapest, but takes a round per link. After this many rounds for each state, every
# other link goes at once, which costs a factor of the number of states.
PATIENCE = 10


@dataclass
class Round:
    """The next round's tables are those that this one leaves alone, and then one for each of its variables."""

    variables: Ints
    neighbours: Ints  # by variable, padded: the scope of the table that it leaves
    owners: Ints  # by table: the position of the variable that takes it, or -1

    def join(self, tables: Tables, domains: Ints) -> tuple[Tables, Ints, Ints, Ints]:
        """A joint table for each variable, and then for each addend: its joint entry, and its table and state."""
        joint = Tables(np.column_stack([self.neighbours, self.variables]), domains)
        taken = np.flatnonzero(self.owners >= 0)
        pairs, states = spread(joint.sizes[self.owners[taken]])
        sources, owners = taken[pairs], self.owners[taken][pairs]
        return joint, joint.offsets[owners] + states, sources, joint.locate(owners, states, tables, sources)

    def after(self, tables: Tables, domains: Ints) -> Tables:
        parts = tables.members[self.owners < 0], self.neighbours
        width = max(part.shape[1] for part in parts)
        members = [np.pad(part, ((0, 0), (0, width - part.shape[1])), constant_values=-1) for part in parts]
        return Tables(np.concatenate(members), domains)


def plan_rounds(scopes: scipy.sparse.csr_array, domains: Ints) -> tuple[list[Round], Mask]:
    """The rounds, and the variables that are too widely linked. If there are any such, the rounds are of no use."""
    count = len(domains)
    rounds, entries, log_domains = list[Round](), 0.0, np.log(domains)
    is_left, lots = np.ones(count, bool), mix(np.arange(count))
    while is_left.any():
        linked = scipy.sparse.csr_array(scopes.T @ scopes + scipy.sparse.diags_array(is_left, dtype=bool))
        linked.eliminate_zeros()
        costs, degrees = np.round(linked @ log_domains, 9), np.diff(linked.indptr) - 1
        groups = (
            scipy.sparse.csgraph.connected_components(linked, directed=False)[1]
            if degrees.max() > 0
            else np.arange(count)
        )
        least, fewest = np.full(count, np.inf), np.full(count, count)
        np.minimum.at(least, groups, costs)
        np.minimum.at(fewest, groups, degrees)
        is_eligible = is_left & np.where(fewest[groups] <= 1, degrees <= 1, costs <= least[groups])
        is_eligible |= is_left & (degrees == 2) & (len(rounds) >= PATIENCE * domains) & (costs <= np.log(LARGEST_TABLE))
        chosen = _independent(linked, is_eligible, costs, lots)
        entries += np.exp(np.minimum(costs[chosen], 100)).sum()
        if (is_wide := costs[chosen] > np.log(LARGEST_TABLE)).any():
            return [], is_left & np.isin(groups, groups[chosen[is_wide]])
        if entries > MOST_ENTRIES or len(rounds) >= MOST_ROUNDS:
            return [], is_left
        is_left[chosen] = False
        places = np.zeros(count, np.int64)
        places[chosen] = np.arange(1, len(chosen) + 1)
        left_behind = scipy.sparse.csr_array(linked[chosen] @ scipy.sparse.diags_array(is_left, dtype=bool))
        left_behind.eliminate_zeros()
        rounds.append(Round(chosen, padded(left_behind), scopes @ places - 1))
        scopes = scipy.sparse.vstack([scopes[np.flatnonzero(rounds[-1].owners < 0)], left_behind], "csr")
    return rounds, is_left


def _independent(linked: scipy.sparse.csr_array, is_eligible: Mask, costs: np.ndarray, lots: Ints) -> Ints:
    """The eligible variables that rank ahead of their eligible neighbours."""
    eligible = np.flatnonzero(is_eligible)
    ranks = np.full(len(costs), len(costs))
    ranks[eligible[np.lexsort((lots[eligible], costs[eligible]))]] = np.arange(len(eligible))
    rows = linked[eligible]
    return eligible[np.minimum.reduceat(ranks[rows.indices], rows.indptr[:-1]) == ranks[eligible]]

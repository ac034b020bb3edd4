"""Coupled chains of discrete states, with each term of the density as a small table. See `library/block_moves.py`."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy

from lacewing.common.arrays import Floats, Ints, Mask
from lacewing.graph.dependencies import Dependencies, defined_from
from lacewing.graph.expressions import Call, Expr, Read, distinct_rows, rows_reading, spread
from lacewing.graph.functions import SUM
from lacewing.graph.linear import Expander
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, Factor, RandomVariable, Statement
from lacewing.library.block_moves import Chains
from lacewing.library.restriction import whole_numbers
from lacewing.planning.summing.selection import MOST_LINKS, Summed, scope_keys, separate_priors
from lacewing.planning.summing.tables import Tables, padded

LARGEST_TABLE, MOST_ENTRIES = 512, 5_000_000


class NoChains(Exception):
    """With the reason."""


@dataclass
class StateChains:
    slots: Ints  # of the states, in the order of `chains`
    least: int
    chains: Chains
    statements: list[Statement]  # the core, in which each sum of states is an unknown of its own
    variables: Summed  # the states and those sums, with the scope of each table


def find_chains(core: list[Statement], slots: Slots, states: Ints, least: int, size: int) -> StateChains:
    """For states that each have `size` values from `least` up. Raises `NoChains`."""
    following, sums = defined_from(core, slots.marking(states)), list[Definition]()
    statements = [_with_sums_apart(s, following, slots, sums) for s in separate_priors(core)]
    weights, constants = _as_linear(sums, core, slots, states)
    for s in sums:
        statements.append(
            RandomVariable(count=s.count, location=s.location, target=s.target, distribution=whole_numbers, args=())
        )
    # Each variable is a constant plus weights times the states, counted from 0.
    weights = scipy.sparse.vstack([scipy.sparse.eye_array(len(states)), weights], "csr")
    constants = np.append(np.zeros(len(states)), constants) + least * weights.sum(axis=1)
    lower, upper = (
        (constants + (size - 1) * part.sum(axis=1)).astype(int) for part in (weights.minimum(0), weights.maximum(0))
    )
    own = np.concatenate([states, *(s.slots for s in sums)])
    variables = Summed(
        own, lower, upper, np.zeros(len(own), bool), _scopes(statements, slots, own, upper - lower + 1), []
    )
    tables = Tables(variables.scopes, variables.domains)
    rows, places = np.nonzero(tables.members >= 0)
    strides = scipy.sparse.csr_array(
        (tables.strides[rows, places], (rows, tables.members[rows, places])), (len(tables.sizes), len(own))
    )
    uses = scipy.sparse.csr_array(strides @ weights)
    order, edges = _paths(
        tables.members, uses, np.searchsorted([v.start for v in slots.variables.values()], states, "right")
    )
    origins = (tables.offsets + strides @ (constants - lower)).astype(int)
    chains = Chains(edges, *_by_state(uses[:, order], edges), origins, tuple(range(size)), int(np.diff(edges).max()))
    return StateChains(states[order], least, chains, statements, variables)


def _with_sums_apart(statement: Statement, following: Mask, slots: Slots, sums: list[Definition]) -> Statement:
    def apart(expr: Expr) -> Expr:
        if not (isinstance(expr, Call) and rows_reading(expr, following, statement.count).any()):
            return expr
        if expr.function is not SUM:
            return Call(expr.function, tuple(map(apart, expr.args)))
        target = Read(slots.allocate(statement.count))
        sums.append(Definition(count=statement.count, location=statement.location, target=target, value=expr))
        return target

    return statement.map(apart)


def _as_linear(
    sums: list[Definition], core: list[Statement], slots: Slots, states: Ints
) -> tuple[scipy.sparse.csr_array, Floats]:
    edges = np.cumsum([0, *(definition.count for definition in sums)])
    expander = Expander(edges[-1], core, slots)
    for definition, start in zip(sums, edges, strict=False):
        expander.add(definition, start + np.arange(definition.count), np.ones(definition.count))
    terms = expander.terms()
    if not np.isin(terms.slots, states).all() or (np.append(terms.weights, expander.constants) % 1).any():
        raise NoChains("a sum of them has weights that are not whole numbers")
    places = terms.sums, np.searchsorted(states, terms.slots)
    return scipy.sparse.csr_array((terms.weights, places), (edges[-1], len(states))), expander.constants


def _scopes(statements: list[Statement], slots: Slots, variables: Ints, domains: Ints) -> Ints:
    dependencies = Dependencies(statements, slots.count)
    if (reached := dependencies.influence(dependencies.writer[variables], MOST_LINKS)) is not None:
        scopes = scipy.sparse.csr_array(reached.T)
        sizes, is_term = (
            np.exp(np.minimum(scopes @ np.log(domains), 100)),
            dependencies.nodes(lambda s: isinstance(s, Factor)),
        )
        if sizes.max() < LARGEST_TABLE + 0.5 and sizes[sizes > 1].sum() <= MOST_ENTRIES:
            members = padded(scopes[np.flatnonzero(is_term & (np.diff(scopes.indptr) > 0))])
            return members[distinct_rows(scope_keys(members))[0]]
    raise NoChains("a term involves too many joint states for a table")


def _paths(members: Ints, uses: scipy.sparse.csr_array, names: Ints) -> tuple[Ints, Ints]:
    """An order of the states, and the edges of its chains. A chain follows a variable's elements that share tables."""
    count = len(names)
    first, second = members[:, :-1].ravel(), members[:, 1:].ravel()
    first, second = (part[(second >= 0) & (second < count)] for part in (first, second))
    first, second = (part[names[first] == names[second]] for part in (first, second))
    for side in (0, 1):
        first, second = (part[distinct_rows((first, second)[side])[0]] for part in (first, second))
    links = scipy.sparse.csr_array((np.ones(len(first)), (first, second)), (count, count))
    labels = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
    # A table may involve two states of a chain only if they are next to each other. Any other chain is broken up.
    ranks, entries = np.argsort(np.argsort(labels, kind="stable")), uses.tocoo()
    order = np.lexsort((ranks[entries.col], entries.row))
    rows, columns = entries.row[order], entries.col[order]
    is_pair = (np.diff(rows) == 0) & (np.diff(labels[columns]) == 0)
    is_wrong = is_pair & ((np.diff(ranks[columns]) > 1) | np.append(is_pair[1:], False))
    labels = np.where(np.isin(labels, labels[columns[1:][is_wrong]]), count + np.arange(count), labels)
    order = np.argsort(labels, kind="stable")
    edges = np.append(np.flatnonzero(np.diff(labels[order], prepend=-1)), count)
    if 2 * len(edges) > count + 2:
        raise NoChains("they do not form chains")
    return order, edges


def _by_state(uses: scipy.sparse.csr_array, edges: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    uses.sort_indices()
    entries, places = uses.tocoo(), spread(np.diff(edges))[1]
    tables, states, strides = entries.row, entries.col, entries.data.astype(int)
    has_before = np.append(False, (np.diff(tables) == 0) & (np.diff(states) == 1)) & (places[states] > 0)
    keys = 3 * states + has_before + 2 * np.append(has_before[1:], False)
    order = np.argsort(keys, kind="stable")
    use_edges = np.searchsorted(keys[order], 3 * np.arange(len(places))[:, None] + np.arange(4))
    return use_edges, tables[order], strides[order], np.roll(strides, 1)[order]

"""Parting a graph at `cut`, through which values flow down and no evidence flows back."""

from dataclasses import dataclass

import numpy as np
import scipy

from lacewing.common import limits
from lacewing.common.arrays import Ints, Mask
from lacewing.common.errors import LacewingError, Location
from lacewing.graph.dependencies import Dependencies
from lacewing.graph.functions import CUT
from lacewing.graph.graph import Graph
from lacewing.graph.statements import Definition, Factor, RandomVariable, Statement


@dataclass(frozen=True)
class Stages:
    """Each stage is a posterior of its own, given one draw of those before it. What no data need is in the last."""

    statements: list[list[Statement]]
    location: Location  # of a cut


def _is_cut(statement: Statement) -> bool:
    return isinstance(statement, Definition) and getattr(statement.value, "function", None) is CUT


def stages_of(graph: Graph) -> Stages | None:
    """None where no cut holds back any evidence, so that the model has its ordinary posterior."""
    if not any(map(_is_cut, graph.statements)):
        return None
    nodes = Dependencies(graph.statements, graph.slots.count)
    is_cut, is_factor = nodes.nodes(_is_cut), nodes.nodes(lambda s: isinstance(s, Factor))
    is_evidence = is_factor | nodes.nodes(lambda s: isinstance(s, RandomVariable) and s.distribution.draw is None)
    if not (holding := is_cut & nodes.ancestors(is_evidence)).any():
        return None
    location = nodes.locate(int(np.argmax(holding)))[0].location
    # The other nodes are cuts, and functions of cuts alone. Data that depend only on those inform nothing.
    is_live = nodes.descendants(nodes.nodes(lambda s: isinstance(s, RandomVariable)), ~is_cut) & ~is_cut
    is_needed = nodes.ancestors(is_evidence & is_live)
    levels = _levels(nodes, graph, is_needed, is_live, is_cut)
    if (last := int(levels.max())) >= limits.CUT_STAGES:
        raise LacewingError(f"the cuts make more than the limit of {limits.CUT_STAGES} stages", location)
    levels[~is_needed] = np.where(is_factor, -1, last)[~is_needed]
    return Stages([nodes.select(levels == level) for level in range(last + 1)], location)


def _levels(nodes: Dependencies, graph: Graph, is_needed: Mask, is_live: Mask, is_cut: Mask) -> Ints:
    """Unknowns that are joined by anything but a cut share a stage."""
    children, parents = nodes.parents.nonzero()
    children, parents = children[is_needed[children]], parents[is_needed[children]]
    joins = is_live[children] & is_live[parents]
    count, parts = _components(parents[joins], children[joins], nodes.size, "weak")
    above, below, steps = parts[parents[~joins]], parts[children[~joins]], is_live[children[~joins]]
    rings = _components(above, below, count, "strong")[1]
    for node in np.flatnonzero(is_cut & (np.bincount(rings)[rings] > 1)[parts])[:1]:
        is_shared = (rings[parts] == rings[parts[node]]) & nodes.nodes(lambda s: isinstance(s, RandomVariable))
        names = dict.fromkeys(graph.slots.name(draw.slots[0]) for draw in nodes.select(is_shared))
        cause = "the two sides of this cut also share unknowns that are not cut, so they make no two stages"
        mend = (
            f"Of {', '.join(filter(None, names))}, the second stage must read all that are the first's through cut()."
        )
        raise LacewingError(cause, nodes.locate(int(node))[0].location, mend)
    levels = np.zeros(count, int)
    while (levels[below] < levels[above] + steps).any() and levels.max() < limits.CUT_STAGES:
        np.maximum.at(levels, below, levels[above] + steps)
    return levels[parts]


def _components(starts: Ints, ends: Ints, size: int, connection: str) -> tuple[int, Ints]:
    edges = scipy.sparse.csr_array((np.ones(len(starts), bool), (starts, ends)), (size, size))
    return scipy.sparse.csgraph.connected_components(edges, connection=connection)

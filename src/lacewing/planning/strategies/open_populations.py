"""Summing out the counts of an open population, site by site, over the total of survivors and recruits.

The counts and their observations become one factor, of a table of rates. The counts are then drawn exactly.
"""

from dataclasses import replace

import numpy as np

from lacewing.common.arrays import Ints, Mask
from lacewing.compiler.intrinsics import log1p, maximum
from lacewing.graph.dependencies import needed_for
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import Block, Column, Const, Expr, Function, Read
from lacewing.graph.functions import MULTIPLY, NEGATE, SUBTRACT, SUM
from lacewing.graph.statements import Factor, RandomVariable, Statement, only
from lacewing.library import discrete
from lacewing.library.count_links import LANES
from lacewing.library.count_trees import DETECTION, IMMIGRATION, PARAMETERS, RECRUITMENT, SURVIVAL
from lacewing.library.restriction import stated_likelihood
from lacewing.planning.planned_graph import INTEGRATED, SUMMED, Obstacle, PlannedGraph
from lacewing.planning.strategies.pruning import with_only
from lacewing.planning.summing.batches import Batches
from lacewing.planning.summing.selection import choose_summed
from lacewing.planning.summing.tree_sums import POSTERIOR_COUNTS, SUM_OVER_TREES, TreeSums
from lacewing.planning.summing.trees import NoTree, Trees, find_trees

FEWEST_LINKS = 50  # below it, the general sum is as quick where it applies
LARGEST_CAPACITY, LARGEST_USUAL_LIMIT, LARGEST_TABLE = 500, 70, 30_000_000
REASON = "over the total of each site and time, as far as it has mass; then drawn exactly"

_LOG_COMPLEMENT = Function("log", lambda p: log1p(-p), takes_log=True, may_be_infinite=True)
_SHARE = Function("/", lambda own, other: own / maximum(own + other, 1e-300))


def apply(planned: PlannedGraph) -> PlannedGraph:
    laws = discrete.poisson, discrete.binomial
    counts = planned.unknowns(lambda draw: draw.distribution in laws and planned.is_auto(draw)) & planned.unclaimed
    if not counts.any():
        return planned
    following = planned.following(counts)
    links = sum((draw.reading(following) & draw.writing(counts)).sum() for draw in only(RandomVariable, planned.core))
    if not links or (
        links < FEWEST_LINKS and not choose_summed(planned.core, planned.slots, counts, planned.widening)[1]
    ):
        return planned
    own = np.flatnonzero(counts)
    try:
        trees = find_trees(planned.core, planned.slots, counts, planned.discrete)
        batches = Batches.of(trees)
        largest = batches.largest_seen(trees)
        limits, capacity = 1.5 * largest + 8, (4 * int(largest.max()) + 60) * planned.widening
        is_large = capacity > LARGEST_CAPACITY or capacity * len(batches.least) > LARGEST_TABLE
        if is_large or np.median(limits) > LARGEST_USUAL_LIMIT:
            raise NoTree("the counts are too large", trees.observations[0].statement)
        forest = batches.forest(trees, capacity)
        if forest.ratios.shape[1] < 0.7 * capacity:
            raise NoTree("there are too many observations of one count", trees.observations[0].statement)
    except NoTree as error:
        obstacle = Obstacle(own, "summed over its total", *error.args)
        return planned.refuse(lambda: [obstacle])
    statements = list(trees.rest)
    table = _table(trees, batches, ExpressionBuilder(planned.slots, statements, 1, trees.members[0].statement.location))
    place = {"count": 1, "location": trees.members[0].statement.location}
    value = ExpressionBuilder(planned.slots, statements, **place).call(SUM_OVER_TREES, table)  # type: ignore[arg-type]
    statements.append(Factor(value=Const(0.0), distribution=stated_likelihood, args=(value,), subject=own[:1], **place))  # type: ignore[arg-type]
    core = needed_for(statements, planned.slots.written_by(only(RandomVariable, statements)))
    drawn = _drawn(trees, batches, table, ExpressionBuilder(planned.slots, statements, **place))  # type: ignore[arg-type]
    planned = with_only(planned.claim(planned.slots.marking(own), SUMMED, REASON), core, statements)
    return replace(planned, tree_sums=TreeSums(forest, limits, table)).claim(drawn, INTEGRATED, "")


def _table(trees: Trees, batches: Batches, builder: ExpressionBuilder) -> Block:
    """Of the parameters by row, kind and lane. Each observation stays as a factor, at the least possible count."""
    slots, size = builder.slots, len(batches.least)
    parts: list[list[tuple[Ints, Ints]]] = [[] for _ in PARAMETERS]

    def add(kind: int, cells: Ints, value: Expr) -> None:
        own = slots.allocate(len(cells))
        builder.with_rows(len(cells)).define(Read(own), value)
        parts[kind].append((cells, own))

    for link in trees.members:
        cells = batches.cells[trees.totals[link.statement.slots]]
        if link.is_binomial:
            add(SURVIVAL, cells, link.statement.args[1])
        else:
            add(IMMIGRATION, cells, link.line.offset)
            add(RECRUITMENT, cells, link.line.slope)
    for link in trees.observations:
        cells, rows = batches.cells[trees.totals[link.line.slots]], builder.with_rows(link.statement.count)
        least, (_, *chance) = Column(batches.least[cells]), link.statement.args
        add(DETECTION, cells, rows.call(_LOG_COMPLEMENT, *chance) if chance else rows.call(NEGATE, link.line.slope))
        args = (least, *chance) if chance else (rows.call(MULTIPLY, link.line.slope, least),)
        builder.statements.append(replace(link.statement, args=args))
    (zero,) = slots.allocate(1)
    slots.values[zero] = 0.0  # but not known, so that the sum is never worked out ahead, where its code is not
    table = np.full((len(PARAMETERS), size), zero)
    for kind, own in enumerate(parts):
        cells, terms = np.concatenate([np.zeros((2, 0), np.int32), *map(np.array, own)], axis=1)
        sizes = np.bincount(cells, minlength=size)
        table[kind, cells] = terms
        if len(several := np.flatnonzero(sizes > 1)):
            body = terms[np.argsort(cells, kind="stable")][np.repeat(sizes > 1, sizes)]
            table[kind, several], rows = slots.allocate(len(several)), builder.with_rows(len(several))
            total = rows.call(SUM, Block.packed(slots.read(body), len(several), (sizes[several],)))
            rows.define(Read(table[kind, several]), total)
    flat = table.reshape(len(PARAMETERS), -1, LANES).transpose(1, 0, 2).ravel()
    return Block.packed(Read(flat), 1, (len(flat),))


def _drawn(trees: Trees, batches: Batches, table: Block, builder: ExpressionBuilder) -> Mask:
    """The counts as definitions, from a draw of each total's survivors and recruits. Gives the slots that are drawn."""
    slots, size, statements = builder.slots, len(batches.least), builder.statements
    drawn = slots.allocate(2 * size)
    target = Block.packed(Read(drawn), 1, (2 * size,))
    new: list[Statement] = [
        RandomVariable(count=1, location=builder.location, target=target, distribution=POSTERIOR_COUNTS, args=(table,))
    ]
    recruits = [link for link in trees.members if not link.is_binomial]
    for link in trees.members:
        if link.is_binomial:
            own = link.statement.slots
            builder.with_rows(len(own)).define(Read(own), Read(drawn[batches.cells[trees.totals[own]]]))
    own, rates = np.concatenate([link.statement.slots for link in recruits]), []
    for link in recruits:
        rates.append(slots.allocate(link.statement.count))
        builder.with_rows(len(rates[-1])).define(Read(rates[-1]), link.statement.args[0])
    cells = batches.cells[trees.totals[own]]
    order = np.argsort(cells, kind="stable")
    own, rate, total = own[order], np.concatenate(rates)[order], drawn[size + cells[order]]
    first = np.flatnonzero(np.diff(total) == 0)  # of two that share their recruits, in proportion to their rates
    alone = np.setdiff1d(np.arange(len(own)), [first, first + 1])
    builder.with_rows(len(alone)).define(Read(own[alone]), Read(total[alone]))
    if len(first):
        rows, part = builder.with_rows(len(first)), Read(slots.allocate(len(first)))
        args = Read(total[first]), rows.call(_SHARE, Read(rate[first]), Read(rate[first + 1]))
        new.append(replace(new[0], count=len(first), target=part, distribution=discrete.binomial, args=args))  # type: ignore[call-arg]
        rows.define(Read(own[first]), part)
        rows.define(Read(own[first + 1]), rows.call(SUBTRACT, args[0], part))
    statements += new
    return slots.written_by(new)

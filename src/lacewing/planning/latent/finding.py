"""From a traced density to a `LatentBlock`, or to the reason why there is none."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy

from lacewing.common.arrays import Floats, Ints, Mask
from lacewing.compiler.builder import Module
from lacewing.compiler.ir import KernelError, Memory
from lacewing.compiler.jit import Compiled
from lacewing.compiler.tracing import MULTIPLY, Trace, Tracer
from lacewing.library import sparse_cholesky
from lacewing.planning.latent import MOST_HYPER, SMALLEST_ARRAY, NoBlock
from lacewing.planning.latent.crossing import split_crossed
from lacewing.planning.latent.forms import DEFINED, MOST_SCALES, Expanded, Forms
from lacewing.planning.latent.steps import HYPER, INNER, LARGE, LINEAR, PRODUCT, SOURCE_BITS, Steps
from lacewing.target.latent import LatentBlock, Monomials, Products, Squares

LEAST_COST, COST_OF_COORDINATE = 40_000, 25  # of the density without its gradient; NUTS takes about a second for it
LEAST_TALL_COST, MOST_COST_PER_EFFECT = 1e7, 1e4
COUPLED_SHARE = 0.2
TOO_EASY = "they are few and hardly tied to each other, so NUTS is quicker"
MOST_STEPS = 60_000_000
SPREADS = (0.5, 0.1, 0.01)  # of the points that are tried for the trace
SHIFTS = (2, -2, 5, -5)
FEWEST_DENSE = 8  # columns that only one row has
MOST_FACTOR_COST = 200  # in gradients
FEW_PAIRS, MOST_PAIRS_PER_STEP = 2e7, 40  # of columns in a row, each of which adds to the precision
MOST_FACTOR_ENTRIES = 30_000_000


@dataclass
class _Measure:
    tracer: Tracer
    kinds: Ints
    sources: Ints
    stops: Ints = field(default_factory=lambda: np.zeros(0, int))

    def __call__(self, position: Floats) -> Floats | None:
        if (trace := self.tracer.run(position, MOST_STEPS)) is None:
            return None
        steps = Steps.classify(trace, self.kinds, self.sources)
        if np.count_nonzero(steps.kinds == LINEAR) != len(self.stops):  # it has taken another branch
            return None
        found = steps.sweep_back(len(position), self.stops)[:, self.stops > 0]
        return found if np.isfinite(found).all() else None

    def settle(self, trace: Trace) -> Steps:
        """Make hyperparameters of the single effects that enter other than linearly."""
        while np.count_nonzero(self.kinds == HYPER) <= MOST_HYPER:
            steps = Steps.classify(trace, self.kinds, self.sources)
            self.stops = np.full(np.count_nonzero(steps.kinds == LINEAR), -1)
            steps.sweep_back(len(self.kinds), self.stops)
            if (bits := steps.nonlinear_sources()) is None:
                raise NoBlock(
                    "the density branches on an effect, or has a function of several effects beyond their sum"
                )
            if not bits:
                return steps
            self.kinds[self.sources & bits > 0] = HYPER
        raise NoBlock(f"more than {MOST_HYPER} unknowns are bounded, or enter other than linearly")


class _Terms(NamedTuple):
    """The rows are the squared ones, those with sites, and the left and then the right sides of other products."""

    rows: Ints  # as nodes
    weights: Floats  # of the squares, and then of the other products
    scales: Ints
    squares: int
    sites: Ints  # as steps

    @staticmethod
    def of(steps: Steps, forms: Forms, sites: Ints) -> _Terms:
        products = np.flatnonzero(steps.roles == PRODUCT)
        weights, scales, above = steps.adjoints[products], np.zeros(len(products), np.int32), steps.scaled_by[products]
        for _ in range(MOST_SCALES):
            scales = forms.table.times(scales, forms.factors[above])
            above = np.where(above, steps.scaled_by[above], 0)
            if not above.any():
                break
        else:
            raise NoBlock("a sum of squares is scaled again and again")
        left, right = (forms.peeled(steps.trace.links[products, side], weights, scales) for side in (1, 2))
        is_square, order = left == right, np.argsort(left != right, kind="stable")
        rows = np.concatenate([left[is_square], forms.nodes[sites], left[~is_square], right[~is_square]])
        return _Terms(rows, weights[order], scales[order], int(is_square.sum()), sites)

    @property
    def sizes(self) -> tuple[int, int, int]:
        return self.squares + len(self.sites), *(len(self.weights) - self.squares,) * 2


def find_block(module: Module, source: Memory, is_hyper: Mask, is_large: Mask, arrays: Ints | None) -> LatentBlock:
    """The module has the density, without its gradient, as a function of the source.

    The rest are by coordinate: those that cannot be effects, those in large arrays, and a number for each one's array.
    Without arrays the block is for an integral: it is wanted whatever it costs, and crossed effects stay together.
    """
    try:
        tracer = Tracer(module, module.functions["density"], source)
    except KernelError as error:
        raise NoBlock("the density prints, or calls a solver or a recursive function") from error
    is_cheap = arrays is not None and tracer.cost + COST_OF_COORDINATE * tracer.size < LEAST_COST
    if is_cheap and not tracer.may_join_elements:
        raise NoBlock(TOO_EASY)
    is_tall = tracer.cost > max(LEAST_TALL_COST, MOST_COST_PER_EFFECT * tracer.size) and not tracer.calls_lapack
    if is_tall and arrays is not None:
        raise NoBlock("there are so many data for each that NUTS needs few steps")
    point, trace = _first_trace(tracer, is_hyper)
    sources = np.where(is_large, LARGE, 2 << (np.cumsum(~is_large & ~is_hyper) % SOURCE_BITS))
    measure = _Measure(tracer, np.where(is_hyper, HYPER, LINEAR), sources)
    steps = measure.settle(trace)
    effects = np.flatnonzero(measure.kinds == LINEAR)
    forms = Forms(steps, len(point), is_large[effects], np.unique(steps.scaled_by)[1:])
    terms = _Terms.of(steps, forms, np.flatnonzero(steps.kinds == LINEAR)[measure.stops > 0])
    if (expanded := forms.expand(terms.rows)) is None:
        raise NoBlock("each effect reaches too many terms of the density")
    if not (np.isfinite(expanded.amounts).all() and np.isfinite(terms.weights).all()):
        raise NoBlock("the density has no finite curvature where it was traced")
    array_of = np.full(len(forms.sums.spans), -1)
    array_of[1 : len(effects) + 1] = -1 if arrays is None else arrays[effects]
    if is_cheap and not len(forms.exchanged) and not _are_coupled(expanded, array_of, *terms.sizes[:2]):
        raise NoBlock(TOO_EASY)
    return _assembled(measure, point, forms, terms, expanded, array_of, np.inf if arrays is None else tracer.cost)


def _assembled(
    measure: _Measure, point: Floats, forms: Forms, terms: _Terms, expanded: Expanded, array_of: Ints, cost: float
) -> LatentBlock:
    steps, tracer = forms.steps, measure.tracer
    numbers, kept, recipes = forms.table.compacted([expanded.monomials, terms.scales, forms.exchanged])
    nodes = np.flatnonzero(forms.sums.generations != DEFINED)[1:]
    matrix, variables, monomials = _in_columns(expanded._replace(monomials=numbers[expanded.monomials]), nodes)
    edges = np.cumsum([0, *terms.sizes, forms.effects, len(forms.constraints)])
    pairs = np.sum(np.diff(matrix.indptr[: edges[3] + 1]).astype(float) ** 2)
    if pairs > max(FEW_PAIRS, MOST_PAIRS_PER_STEP * len(steps.kinds)) and not _dense_rows(matrix[: edges[1]]).any():
        raise NoBlock("each term of the density reads too many effects")

    split = split_crossed(matrix[: edges[1]], variables, array_of[nodes])
    size = len(nodes) + split.gauges.shape[0]
    variables = np.append(np.where(variables < 0, size, variables), np.arange(len(nodes), size))
    matrix.resize((matrix.shape[0], len(variables)))
    rows, left, right, to_effects, constraints = (matrix[start:stop] for start, stop in pairwise(edges))
    is_dense = _dense_rows(split.pieces)
    dense = np.unique(variables[split.pieces[is_dense].indices])
    places, pattern = _analysed([(split.pieces[~is_dense],) * 2, (left, right)], dense, variables, size, cost)
    values, value_count, found = _listed(tracer, point, forms.operands[kept], forms.values[kept])
    weights, scales = (np.split(own, [terms.squares]) for own in (terms.weights, numbers[terms.scales]))
    return LatentBlock(
        hyper=np.flatnonzero(measure.kinds == HYPER),
        effects=np.flatnonzero(measure.kinds == LINEAR),
        values=values,
        value_count=value_count,
        monomials=Monomials(point, found, 1 / forms.values[kept], recipes),
        variables=np.hstack([places, size])[variables],
        column_monomials=np.pad(monomials, (0, size - len(nodes))),
        squares=Squares(rows, weights[0], np.pad(scales[0], (0, len(terms.sites))), *split),
        products=Products(left, right, weights[1], scales[1]),
        constraints=constraints,
        to_effects=to_effects,
        jacobian=-np.bincount(numbers[forms.exchanged], minlength=1 + len(kept) + len(recipes)).astype(float),
        log_volume=forms.log_volume,
        is_dense=is_dense,
        width=len(dense),
        pattern=pattern,
        measure=measure,
        roots=np.unique(steps.roots[terms.sites], return_inverse=True)[1],
        is_normal=not (steps.roles[terms.sites] == INNER).any() and size == len(nodes),
    )


def _first_trace(tracer: Tracer, is_hyper: Mask) -> tuple[Floats, Trace]:
    """At a random point, where two values are equal only if they are the same function.

    That fails for the factor of a covariance whose range is short, so its hyperparameters are tried further out too.
    """
    generator = np.random.default_rng(0)
    points = (generator.uniform(-spread, spread, tracer.size) for spread in SPREADS)
    traces = ((point, tracer.run(point, MOST_STEPS)) for point in points)
    point, trace = next(((point, trace) for point, trace in traces if trace), (np.zeros(0), None))
    if trace is None:
        raise NoBlock("the density is zero near the origin, or takes too many operations to trace")
    if not tracer.calls_lapack:
        return point, trace
    best = _variety(trace), point, trace
    for shift in SHIFTS:
        if (trace := tracer.run(shifted := point + shift * is_hyper, MOST_STEPS)) and _variety(trace) > best[0]:
            best = _variety(trace), shifted, trace
    return best[1:]


def _variety(trace: Trace) -> int:
    """How many factors are plainly different."""
    return len(np.unique(trace.numbers[trace.links[:, 0] == MULTIPLY, :2].round(9)))


def _are_coupled(expanded: Expanded, array_of: Ints, squares: int, products: int) -> bool:
    """Whether the terms of the density tie many effects to others of their own array, as in a series or a map."""
    array_of = np.where(np.bincount(array_of + 1)[array_of + 1] >= SMALLEST_ARRAY, array_of, -1)
    rows = np.repeat(np.arange(squares + 2 * products), np.diff(expanded.ends[: squares + 2 * products + 1]))
    terms, nodes = np.where(rows < squares + products, rows, rows - products), expanded.nodes[: len(rows)]
    terms, nodes = np.unique([terms, nodes], axis=1)
    _, which, counts = np.unique(terms * len(array_of) + array_of[nodes], return_inverse=True, return_counts=True)
    tied = np.unique(nodes[(counts[which] > 1) & (array_of[nodes] >= 0)])
    return bool(len(tied) >= COUPLED_SHARE * np.count_nonzero(array_of >= 0))


def _in_columns(expanded: Expanded, nodes: Ints) -> tuple[Any, Ints, Ints]:
    """A row for each sum, and each column's variable and monomial. Most entries have none, and need no sorting."""
    count, numbers = len(nodes) + 1, np.zeros(nodes.max() + 1, np.int32)
    numbers[nodes] = np.arange(1, count)
    columns, scaled = numbers[expanded.nodes], np.flatnonzero(expanded.monomials)
    keys, which = np.unique(expanded.monomials[scaled].astype(np.int64) * count + columns[scaled], return_inverse=True)
    columns[scaled], keys = count + which, np.append(np.arange(count), keys)
    shape = len(expanded.ends) - 1, len(keys)
    matrix = scipy.sparse.csr_array((expanded.amounts.copy(), columns, expanded.ends.astype(np.int32)), shape)
    matrix.sum_duplicates()
    return matrix, keys % count - 1, keys // count


def _dense_rows(rows: Any) -> Mask:
    uses = np.bincount(rows.indices, minlength=rows.shape[1])
    own = np.diff(np.append(0, np.cumsum(uses[rows.indices] == 1))[rows.indptr])
    is_dense = own >= FEWEST_DENSE
    return is_dense & (np.count_nonzero(is_dense) >= FEWEST_DENSE and _is_compact(rows[is_dense]))


def _is_compact(rows: Any) -> bool:
    return bool(
        rows.nnz >= rows.shape[0] * np.diff(rows.indptr).max() / 4 and rows.shape[0] <= 8 * np.diff(rows.indptr).max()
    )


def _analysed(
    products: list[tuple[Any, Any]], dense: Ints, variables: Ints, size: int, cost: float
) -> tuple[Ints, sparse_cholesky.Pattern]:
    """The factor's pattern, where it is worth its cost."""
    pairs = [np.reshape(np.meshgrid(dense, dense), (2, -1))]
    for pair in products:
        left, right = (
            scipy.sparse.csr_array(
                (np.ones(rows.nnz, bool), variables[rows.indices], rows.indptr), (rows.shape[0], size + 1)
            )
            for rows in pair
        )
        pairs.append(np.array((left.T @ right).nonzero()))
    rows, columns = np.hstack(pairs)
    within = np.maximum(rows, columns) < size
    found = sparse_cholesky.analyse(size, rows[within], columns[within], MOST_FACTOR_ENTRIES)
    if found is None or found[1].multiplications > MOST_FACTOR_COST * 6 * cost:
        raise NoBlock("the factor of their precision would cost more than it saves")
    return found


def _listed(tracer: Tracer, point: Floats, operands: Ints, values: Floats) -> tuple[Compiled, int, Ints]:
    """A function that lists values, their number, and where it puts these, which are found by comparing."""
    compiled = tracer.listing({(origin, side) for origin, side in operands.tolist()})
    count = compiled.call("values", compiled.workspace(), point, np.full(2, 2.0))
    row = np.zeros(int(np.nan_to_num(count)) + 3)
    row[0] = len(row)
    if np.isfinite(count) and np.isfinite(compiled.call("values", compiled.workspace(), point, row)):
        order = 1 + np.argsort(row[1:], kind="stable")
        nearest = np.searchsorted((row[order[1:]] + row[order[:-1]]) / 2, values)
        found = order[np.searchsorted(row[order], row[order[nearest]])]
        if np.allclose(row[found], values, rtol=1e-6, atol=1e-9):  # the two functions round differently
            return compiled, len(row), found.astype(np.int32)
    raise NoBlock("the scales of the effects cannot be computed apart from them")

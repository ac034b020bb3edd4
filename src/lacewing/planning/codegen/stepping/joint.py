"""Which unknowns move together, and the code for that."""

import numpy as np
import scipy

from lacewing.common.arrays import Ints, Mask
from lacewing.compiler.algebra import convert
from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Builder
from lacewing.compiler.control import add_to_target, loop, when
from lacewing.compiler.intrinsics import RandomSource, call_sibling
from lacewing.compiler.ir import Scalar
from lacewing.graph.emission import Cursor
from lacewing.graph.expressions import Read, distinct_rows, mix, spread
from lacewing.graph.frames import Frame, Storage
from lacewing.graph.statements import Factor, Statement
from lacewing.library import joint_moves
from lacewing.planning.codegen.stepping.blankets import Blankets

UNKNOWNS_PER_MOVE = 8  # in a sweep


def _has_drawable_prior(statement: Statement) -> bool:
    if not (isinstance(statement, Factor) and statement.is_prior and isinstance(statement.value, Read)):
        return False
    return statement.distribution.draw is not None and bool((statement.value.slots == statement.subject).all())


class JointMoves:
    """The masks say, for each of the blankets' unknowns, which parts it can take."""

    def __init__(self, blankets: Blankets, may_swap: Mask, may_lead: Mask, may_follow: Mask) -> None:
        self.blankets, dependencies = blankets, blankets.dependencies
        self.groups = self._groups(may_swap)
        self.priors = [statement for statement in blankets.statements if _has_drawable_prior(statement)]
        nodes = np.flatnonzero(dependencies.nodes(_has_drawable_prior))
        subjects = np.concatenate([np.zeros(0, int), *(prior.subject for prior in self.priors)])  # type: ignore[attr-defined]
        place = np.full(len(dependencies.writer), -1)
        place[subjects] = np.arange(len(subjects))
        self.places = place[blankets.unknowns]  # of each unknown's prior, among the priors' rows
        followers, leaders = np.flatnonzero(may_follow & (self.places >= 0)), np.flatnonzero(may_lead)
        followers = followers[np.argsort(blankets.depths[followers], kind="stable")] if len(leaders) else followers
        children = scipy.sparse.csr_array(blankets.reached[leaders][:, nodes[self.places[followers]]])
        children.sort_indices()
        sizes = np.diff(children.indptr)
        members = np.insert(followers[children.indices], children.indptr[:-1][sizes > 0], leaders[sizes > 0])
        self.families = np.append(0, np.cumsum(sizes[sizes > 0] + 1)), members
        self.has_children = bool(len(members))

    def _groups(self, may_swap: Mask) -> tuple[Ints, Ints]:
        """The distinct sets of two or more that one term of the density involves, as edges and members."""
        chosen, is_term = np.flatnonzero(may_swap), ~self.blankets.dependencies.is_definition
        scopes = scipy.sparse.csr_array(self.blankets.reached[chosen].T)
        scopes = scopes[np.flatnonzero(is_term & (np.diff(scopes.indptr) > 1))]
        if scopes.nnz:
            scopes = scopes[distinct_rows(np.add.reduceat(mix(scopes.indices), scopes.indptr[:-1]))[0]]
        return scopes.indptr, chosen[scopes.indices]

    def emit_prior(self, builder: Builder, storage: Storage) -> None:
        """A function of (unknown, whether to draw, value). It may redraw the value, and gives its log prior."""
        request, frame = Array(builder.parameter(0, 3, writable=True), (3,)), Frame(storage)
        which, rows = spread(np.array([prior.count for prior in self.priors]))
        cursor = Cursor(self.places.shape, (convert(request.element([0]), "int"),))
        is_used = np.isin(
            np.arange(len(self.priors)), which[self.places[np.delete(self.families[1], self.families[0][:-1])]]
        )

        def act(prior: Factor, cursor: Cursor) -> None:
            law, args = prior.distribution, [frame.value(arg, cursor) for arg in prior.args]
            with when(request.element([1]) > 0):
                request.write([2], law.draw(RandomSource(), *args))  # type: ignore[misc]
            add_to_target(law.log_density(request.element([2]), *args))

        used, row = [p for p, is_it in zip(self.priors, is_used, strict=True) if is_it], cursor.pick(rows[self.places])
        frame.dispatch(used, cursor.pick((np.cumsum(is_used) - 1)[which[self.places]]), row, act, {})

    def emit(self, unknowns: joint_moves.Unknowns) -> None:
        rng = RandomSource()
        if len(members := self.groups[1]):
            owners = Array.constant(spread(np.diff(self.groups[0]))[0])
            moved, before = Array.allocate((2,), "int"), Array.allocate((2,))
            with loop(0, 1 + len(np.unique(members)) // UNKNOWNS_PER_MOVE):
                group = owners.element([convert(len(members) * rng.random(), "int")])
                joint_moves.swap(rng, unknowns, _part(*self.groups, group), moved, before)
        if self.has_children:
            (edges, members), request = self.families, Array.allocate((3,))
            count, before = len(edges) - 1, Array.allocate((int(np.diff(edges).max()),))

            def prior(k: Scalar, draws: Scalar) -> tuple[Scalar, Scalar]:
                for place, value in enumerate((k, draws, unknowns.value(k))):
                    request.write([place], value)
                log_prior = call_sibling("prior", request)
                return request.element([2]), log_prior

            with loop(0, 1 + count // UNKNOWNS_PER_MOVE):
                family = _part(edges, members, convert(count * rng.random(), "int"))
                joint_moves.redraw(rng, unknowns, prior, family, before)


def _part(edges: Ints, members: Ints, row: Scalar) -> Array:
    start, stop = (Array.constant(edges).element([k]) for k in (row, row + 1))
    return Array.constant(members).part([start], [stop - start])

"""The log likelihood of each observation, or block of observations, in each draw."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from lacewing.analysis import points, roles
from lacewing.analysis.factored import Blocks, Factored, in_batches
from lacewing.analysis.jumps import find_jumps, in_pieces
from lacewing.analysis.quadrature import DEFAULT_POINTS, Integral
from lacewing.analysis.states import held_out, summed
from lacewing.analysis.structure import Structure
from lacewing.common.arrays import Floats, Ints, Mask
from lacewing.common.errors import LacewingError
from lacewing.common.waiting import poll
from lacewing.common.wording import listing
from lacewing.inference import mixing
from lacewing.planning.joint import Joint
from lacewing.results.table import Table
from lacewing.target.joint import Elements

PROBES = 3
TOLERANCE, LARGEST_ERROR = 0.01, 0.25  # in the log likelihood of one observation
# Each part of the likelihood is compiled, at a cost that grows with the whole. These are its least and most values.
USUAL_PARTS, PART_VALUES = 40, (2**23, 2**25)


@dataclass(frozen=True)
class Pointwise:
    """A million observations in 4,000 draws would take 32 GB, so values are worked out for some blocks at a time."""

    at: Callable[[Ints], Floats]  # a new array (chain, draw, block), for blocks in rising order
    draws: tuple[int, int]  # chains, and the length of each
    observations: Elements
    members: sparse.csr_array  # blocks by observations
    notices: list[str]

    @staticmethod
    def holding(values: Floats, observations: Elements, members: sparse.csr_array, notices: list[str]) -> "Pointwise":
        return Pointwise(lambda blocks: values.take(blocks, axis=2), values.shape[:2], observations, members, notices)

    @property
    def size(self) -> int:
        return int(self.members.shape[0])

    def whole(self) -> Floats:
        return self.at(np.arange(self.size))

    def merged(self, into: sparse.csr_array, shift: Floats) -> "Pointwise":
        """With blocks added up as `into` says, which is old blocks by new, and `shift` added to each."""
        sources = sparse.csr_array(into.T)

        def at(blocks: Ints) -> Floats:
            chosen, values = sources[blocks], np.tile(shift[blocks], (math.prod(self.draws), 1))
            for part in self._parts(np.unique(chosen.indices)):
                values += self.at(part).reshape(-1, len(part)) @ chosen[:, part].T
            return values.reshape(*self.draws, -1)

        if into.shape[0] == into.shape[1] == into.diagonal().sum() and not shift.any():
            return self
        return replace(self, at=at, members=sparse.csr_array(sources @ self.members))

    def _parts(self, blocks: Ints) -> list[Ints]:
        draws = math.prod(self.draws)
        step = max(1, int(np.clip(len(blocks) * draws // USUAL_PARTS, *PART_VALUES)) // draws)
        return [blocks[start : start + step] for start in range(0, len(blocks), step)]

    def reduced(self, statistics: Callable[[Floats], Sequence[Floats]], blocks: Ints | None = None) -> Floats:
        """Statistics by blocks. The function takes series of shape (block, chain, draw)."""
        found = []
        for part in self._parts(np.arange(self.size) if blocks is None else blocks):
            for _, series in mixing.blocks(self.at(part)):
                poll()
                found.append(np.array(statistics(series)))
        return np.hstack(found)

    @cached_property
    def labels(self) -> list[str]:
        """A block is known by its first observation."""
        self.members.sort_indices()
        edges = self.members.indptr
        counts, firsts = np.diff(edges).tolist(), self.observations.take(self.members.indices[edges[:-1]]).labels()
        return [f"{first} and {n - 1} more" if n > 1 else first for first, n in zip(firsts, counts, strict=True)]


class Likelihood:
    """A model's likelihood at the draws of a fit."""

    def __init__(self, joint: Joint, table: Table) -> None:
        self.table, self.unknowns, self.count = table, joint.unknowns, points.draw_count(table)
        self.joint = joint
        probes = points.points_of(table, self.unknowns, points.spaced(self.count, PROBES))
        self.structure = Structure(joint, probes)
        if not len(self.structure.observations):
            raise LacewingError("the model has no likelihood, since nothing that has a distribution was observed")

    def _at_draws(self, evaluate: Callable[[Floats], Floats], terms: int | None = None) -> Floats:
        """`terms` says how many are worked out for a draw, where that is not all."""

        def of_rows(rows: Ints) -> Floats:
            return evaluate(points.points_of(self.table, self.unknowns, rows))

        width = (terms or self.structure.density.size) + len(self.unknowns.elements)
        values = in_batches(of_rows, np.arange(self.count), 8 * width)
        return values.reshape(*self.table.draws.values.shape[:2], *values.shape[1:])

    def _require(self, density: Factored, purpose: str) -> None:
        needed = density.dependence.T @ density.is_likelihood.astype(float) > 0
        points.require_recorded(self.table, self.unknowns, needed, purpose)

    @cached_property
    def deviance(self) -> Floats:
        self._require(self.structure.density, "The deviance")
        return -2 * self._at_draws(self.structure.log_likelihood)

    def deviance_at_mean(self) -> float:
        """NaN where the likelihood needs a discrete unknown, whose mean is no value of it."""
        density, columns = self.structure.density, points.columns_of(self.table, self.unknowns.elements)
        if (density.touching(self.unknowns.discrete) & density.is_likelihood).any():
            return np.nan
        means = np.where(columns >= 0, self.table.draws.values.mean(axis=(0, 1))[columns], self.structure.probes[0])
        return float(-2 * self.structure.log_likelihood(means[None])[0])

    def _largest(self, states: Mask) -> Floats:
        # With no draws to say how far an unbounded count goes, its sum could stop short.
        points.require_recorded(self.table, self.unknowns, states & np.isinf(self.unknowns.upper), "The likelihood")
        columns = points.columns_of(self.table, self.unknowns.elements)
        largest, is_seen = np.abs(self.structure.probes).max(axis=0), states & (columns >= 0)
        largest[is_seen] = self.table.draws.values[:, :, columns[is_seen]].max(axis=(0, 1))
        return largest

    def _summed(self, structure: Structure) -> tuple[Mask, Factored]:
        """The latent states that can be summed out block by block, and the density with the sums done."""
        states = structure.latent_states()
        density = summed(structure.density, states, self.unknowns, self._largest(states))
        return (structure.of([]), structure.density) if density is None else (states, density)

    @cached_property
    def local(self) -> Mask:
        """The latent states and the effects that belong to single blocks of observations."""
        states, density = self._summed(self.structure)
        return states | self.structure.local_effects(density)

    def pointwise(self, names: list[str] | None, integrate: bool) -> Pointwise:
        """Of these outcomes given any others, or by default of all but the covariates."""
        terms, notices = self.structure.terms, list[str]()
        if terms.inseparable:
            raise terms.inseparable
        if not names:
            observed, unscored = self.structure.observations.variables, roles.covariates(self.joint)
            names = [name for name in observed if name not in unscored]
            if left := [name for name in observed if name in unscored]:
                notices.append(f"Covariates with gaps are not scored: {listing(left, 8)}. To score one, give names.")
        structure = self.structure.scoring(names)
        density = self._marginal(structure, notices) if integrate else structure.density
        self._require(density, "The pointwise likelihood")
        likelihood = density.only(density.is_likelihood)
        jacobian = likelihood.observations @ terms.jacobian[structure.is_observation]
        if np.any(terms.jacobian):
            notices.append("A transformed outcome is scored on its own scale, by its Jacobian.")
        if (restricted := likelihood.restricted) is None or self.count * likelihood.size <= PART_VALUES[0] // 4:
            values = self._at_draws(likelihood.evaluate)
            values += jacobian
            return Pointwise.holding(values, structure.observations, likelihood.observations, notices)

        def at(blocks: Ints) -> Floats:
            values = self._at_draws(restricted(blocks), len(blocks))
            return np.add(values, jacobian[blocks], out=values) if jacobian.any() else values

        return Pointwise(
            at, self.table.draws.values.shape[:2], structure.observations, likelihood.observations, notices
        )

    def _marginal(self, structure: Structure, notices: list[str]) -> Factored:
        (states, density), bounded = self._summed(structure), structure.bounded_states()
        is_chained = bounded & ~states
        if is_chained.any():  # one block would hold most of the data, so each observation is left out by itself
            effects, both = structure.local_effects(structure.density), states | bounded
            inner = self._integrated(structure, structure.density, structure.of([]), effects, notices)
            chain = held_out(inner, both, self.unknowns, self._largest(both))
        if is_chained.any() and chain is not None:
            states, density = both, chain
        elif (structure.readers[is_chained] == 1).sum() > is_chained.sum() / 2:
            name = self.unknowns.elements.take(is_chained).variables[0]
            cause = f"each observation has its own state in {name}, and there are too many joint states to sum out"
            raise LacewingError(cause, mend="integrate=False conditions on the states, which flatters the model.")
        else:
            effects = structure.local_effects(density)
            density = self._integrated(structure, density, states, effects, notices)
        for mask, treatment in ((states, "Summed out"), (effects, "Integrated out")):
            if names := self.unknowns.elements.take(mask).variables:
                notices.append(f"{treatment} of the pointwise likelihood: {listing(names, 8)}.")
        return density

    def _integrated(
        self, structure: Structure, density: Factored, states: Mask, effects: Mask, notices: list[str]
    ) -> Factored:
        """`density` has the states summed out already."""
        if not effects.any():
            return self._normalised(structure, density, states, effects)

        jumps = find_jumps(density, effects, self.unknowns, structure.probes[0])
        nodes = Integral(density, effects, self.unknowns, DEFAULT_POINTS).points
        checked = 2 * nodes if nodes == DEFAULT_POINTS else max(1, nodes - 1)  # a larger block can afford no more
        integral, other = (in_pieces(density, effects, self.unknowns, count, jumps) for count in (nodes, checked))
        with np.errstate(invalid="ignore"):
            error = np.nanmax(np.abs(integral(structure.probes) - other(structure.probes)), initial=0)
        if error > LARGEST_ERROR:
            names = listing(self.unknowns.elements.take(effects).variables)
            cause = f"{names} cannot be integrated out: an observation's log likelihood may be off by {error:.2g}"
            raise LacewingError(cause, mend="integrate=False conditions on the draws instead.")
        if error > TOLERANCE:
            notices.append(f"The effects are far from normal, so an observation's integral may be off by {error:.2g}.")
        return self._normalised(structure, Blocks(density, effects).collapsed(integral), states, effects)

    def _normalised(self, structure: Structure, density: Factored, states: Mask, effects: Mask) -> Factored:
        """Divide a block by the mass of its other terms, where that need not be 1.

        They may be observations that are not scored, a distribution that bounds cut, or none at all.
        """
        whole, unknowns = structure.density, self.unknowns
        is_other = whole.touching(states | effects) & ~whole.is_likelihood
        is_cut = effects & (np.isfinite(unknowns.lower) | np.isfinite(unknowns.upper))
        is_uniform = states & ~np.isin(structure.names, structure.subjects.variables) & np.isfinite(unknowns.upper)
        has_prior = whole.dependence.T @ is_other.astype(float) > 0
        is_doubtful = whole.touching(is_cut | is_uniform) | (is_other & self.structure.density.is_likelihood)
        if not is_doubtful.any():
            return density
        # The marks follow the terms into their blocks. A free element of an array has no distribution to itself.
        marks = sparse.csr_array(np.column_stack([is_doubtful, whole.touching(effects & ~has_prior)]), dtype=float)
        others = Factored(lambda at: np.where(is_other, whole.evaluate(at), 0.0), whole.dependence, marks)
        mass = summed(others, states, unknowns, self._largest(states))
        assert mass is not None
        if effects.any():
            integral = Integral(mass, effects, unknowns, DEFAULT_POINTS)
            mass = integral.blocks.collapsed(integral)
        is_marked, is_improper = mass.observations.toarray().T > 0
        is_divided = is_marked & ~is_improper & density.is_likelihood

        def log_mass(at: Floats) -> Floats:
            return np.where(is_divided, mass.evaluate(at), 0.0)

        if not is_divided.any() or np.abs(log_mass(structure.probes)).max() < TOLERANCE:
            return density
        return Factored(lambda at: density.evaluate(at) - log_mass(at), density.dependence, density.observations)

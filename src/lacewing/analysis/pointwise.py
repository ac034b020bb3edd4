"""The log likelihood of each observation, or block of observations, in each draw."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from lacewing.analysis import points
from lacewing.analysis.factored import Factored, in_batches
from lacewing.analysis.quadrature import DEFAULT_POINTS, Integral
from lacewing.analysis.structure import Structure
from lacewing.analysis.summing import summed
from lacewing.errors import LacewingError
from lacewing.inference.convergence import listing
from lacewing.model.joint import Elements, Floats, Ints, Joint, Mask
from lacewing.results.table import Table

PROBES = 3
TOLERANCE = 0.01  # in the log likelihood of one observation


@dataclass(frozen=True)
class Pointwise:
    values: Floats  # chain, draw, block
    observations: Elements
    members: sparse.csr_array  # blocks by observations
    notices: list[str]

    @cached_property
    def labels(self) -> list[str]:
        """A block is known by its first observation."""
        self.members.sort_indices()
        edges, label = self.members.indptr, self.observations.label
        counts = np.diff(edges).tolist()
        firsts = (label(k) for k in self.members.indices[edges[:-1]])
        return [f"{first} and {n - 1} more" if n > 1 else first for first, n in zip(firsts, counts, strict=True)]

    def of(self, names: list[str] | None) -> "Pointwise":
        """The blocks that hold observations of these variables."""
        if names is None:
            return self
        kept = np.flatnonzero(self.members @ np.isin(self.observations.names, names).astype(float))
        return Pointwise(self.values[:, :, kept], self.observations, self.members[kept], self.notices)


class Likelihood:
    """A model's likelihood at the draws of a fit."""

    def __init__(self, joint: Joint, table: Table) -> None:
        self.table, self.unknowns, self.count = table, joint.unknowns, points.draw_count(table)
        probes = points.points_of(table, self.unknowns, points.spaced(self.count, PROBES))
        self.structure = Structure(joint, probes)
        if not len(self.structure.observations):
            raise LacewingError("the model has no likelihood, since nothing that has a distribution was observed")

    def _at_draws(self, evaluate: Callable[[Floats], Floats]) -> Floats:
        def of_rows(rows: Ints) -> Floats:
            return evaluate(points.points_of(self.table, self.unknowns, rows))

        width = self.structure.density.size + len(self.unknowns.elements)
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

    @cached_property
    def local(self) -> tuple[Mask, Mask, Factored]:
        """The latent states that are summed out, the effects of single blocks, and the density with the sums done."""
        structure, states = self.structure, self.structure.latent_states()
        columns = points.columns_of(self.table, self.unknowns.elements)
        largest = np.abs(structure.probes).max(axis=0)
        is_seen = states & (columns >= 0)
        largest[is_seen] = self.table.draws.values[:, :, columns[is_seen]].max(axis=(0, 1))
        # With no draws to say how far an unbounded count goes, its sum could stop short.
        points.require_recorded(self.table, self.unknowns, states & np.isinf(self.unknowns.upper), "The likelihood")
        density = summed(structure.density, states, self.unknowns, largest)
        if density is None:
            states, density = structure.of([]), structure.density
        return states, structure.local_effects(density), density

    def pointwise(self, integrate: bool) -> Pointwise:
        structure, notices = self.structure, list[str]()
        if structure.terms.inseparable:
            raise structure.terms.inseparable
        density = structure.density
        if integrate:
            states, effects, density = self.local
            density = self._normalised(self._integrated(density, effects, notices), states, effects)
            for mask, treatment in ((states, "Summed out"), (effects, "Integrated out")):
                if names := self.unknowns.elements.take(mask).variables:
                    notices.append(f"{treatment} of the pointwise likelihood: {listing(names, 8)}.")
        self._require(density, "The pointwise likelihood")
        likelihood = density.only(density.is_likelihood)
        return Pointwise(self._at_draws(likelihood.evaluate), structure.observations, likelihood.observations, notices)

    def _integrated(self, density: Factored, effects: Mask, notices: list[str]) -> Factored:
        if not effects.any():
            return density
        integral, finer = (Integral(density, effects, self.unknowns, n) for n in (DEFAULT_POINTS, 2 * DEFAULT_POINTS))
        error = np.abs(integral(self.structure.probes) - finer(self.structure.probes))
        if (worst := np.nanmax(error, initial=0)) > TOLERANCE:
            notices.append(f"The effects are far from normal, so an observation's integral may be off by {worst:.2g}.")
        return integral.blocks.collapsed(integral)

    def _normalised(self, density: Factored, states: Mask, effects: Mask) -> Factored:
        """Bounds can cut a distribution without restoring its mass, which must not count as likelihood."""
        structure, latent = self.structure, states | effects
        whole = structure.density
        is_prior = whole.touching(latent) & ~whole.is_likelihood
        # Only where each effect has a distribution to itself, and is cut by bounds, can mass be lost.
        is_cut = effects & (np.isfinite(self.unknowns.lower) | np.isfinite(self.unknowns.upper))
        if not is_cut.any() or states.any() or not (whole.dependence.T @ is_prior.astype(float) > 0)[effects].all():
            return density
        priors = Factored(lambda at: np.where(is_prior, whole.evaluate(at), 0.0), whole.dependence, whole.observations)
        mass = Integral(priors, effects, self.unknowns, DEFAULT_POINTS)
        if np.abs(mass(structure.probes)).max() < TOLERANCE:
            return density
        return Factored(lambda at: density.evaluate(at) - mass(at), density.dependence, density.observations)

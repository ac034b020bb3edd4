"""What a model's unknowns are to its data: parameters, random effects or latent states."""

import copy
from dataclasses import replace

import numpy as np
from scipy import sparse

from lacewing.analysis.factored import Blocks, Evaluate, Factored, in_batches, indicator
from lacewing.common.arrays import Floats, Mask
from lacewing.planning.joint import Joint

MOST_LOCAL_EFFECTS = 12  # of one observation
SILENCED = 1e-3  # the share of its influence that an effect may keep as its scale nears 0
STANDARD_NORMAL = -0.5 * np.log(2 * np.pi)


class Structure:
    """`probes` are a few different points of positive density."""

    def __init__(self, joint: Joint, probes: Floats) -> None:
        self.unknowns, self.terms, self.probes = joint.unknowns, joint.terms, probes
        self.names = self.unknowns.elements.names
        self.is_missing = np.isin(self.names, list(joint.outcomes))
        dependence = sparse.csr_array(self.terms.dependence, dtype=float)
        evaluate, restricted = _without_nan(self.terms.evaluate), self.terms.restricted
        is_used = (np.diff(dependence.indptr) > 0) | (evaluate(probes) != 0).any(axis=0)
        self.is_observation = is_observation = is_used & self.terms.is_likelihood
        numbers = np.where(is_observation, np.cumsum(is_observation) - 1, -1)
        self.observations = self.terms.subjects.take(is_observation)
        self.subjects = self.terms.subjects.take(is_used)
        holding = indicator(numbers, len(self.observations))
        self.density = Factored(evaluate, dependence, holding, lambda some: _without_nan(restricted(some))).only(
            is_used
        )

    def scoring(self, names: list[str]) -> "Structure":
        """With only these outcomes as likelihood. The terms of any others then count with the priors."""
        twin, kept = copy.copy(self), np.isin(self.observations.names, names)
        columns = indicator(np.where(kept, np.arange(len(kept)), -1), len(kept))
        twin.density = replace(self.density, observations=sparse.csr_array(self.density.observations @ columns))
        return twin

    def of(self, names: list[str]) -> Mask:
        return np.isin(self.names, names)

    def variables(self, discrete: bool) -> list[str]:
        """The largest first."""
        names = self.unknowns.elements.take(self.unknowns.discrete == discrete).variables
        return sorted(names, key=lambda name: -self.of([name]).sum())

    def random_effects(self) -> list[str]:
        """Continuous unknowns that are missing data, or whose distribution other unknowns decide."""
        return [name for name in self.variables(discrete=False) if self._is_effect(name)]

    def _is_effect(self, name: str) -> bool:
        own, density = self.of([name]), self.density
        if own.sum() == 1 and np.isnan(self.unknowns.lower[own][0]) and not self.is_missing[own][0]:
            return False  # one parameter that another bounds
        prior = (self.subjects.names == name) & ~density.is_likelihood
        return bool(self.is_missing[own].any() or (density.touching(~own) & prior).any()) or self._is_scaled(own, prior)

    def _is_scaled(self, own: Mask, prior: Mask) -> bool:
        """Whether these are standard normals that another unknown multiplies: effects that are not centred."""
        base, density = self.probes[0], self.density
        expected = np.sum(STANDARD_NORMAL - base[own] ** 2 / 2)
        if own.sum() < 2 or not np.isclose(density.evaluate(base[None])[0, prior].sum(), expected):
            return False
        reached = density.touching(own) & density.is_likelihood

        def influence(point: Floats) -> float:
            before, after = density.evaluate(np.array([point, point + own]))[:, reached]
            with np.errstate(invalid="ignore"):
                return float(np.abs(after - before).sum())

        others = (self.of([other]) & ~own for other in self.variables(discrete=False))
        return any(influence(np.where(scale, SILENCED**3, base)) < SILENCED * influence(base) for scale in others)

    def latent_states(self) -> Mask:
        """Discrete unknowns that each bear on a part of the data only, as a change point does not."""
        names = self._discrete_arrays()
        while names:
            states = self.of(names) & self.unknowns.discrete
            if self._is_part(Blocks(self.density, states).likelihood_terms):
                return states
            names.pop()
        return self.of([])

    def bounded_states(self) -> Mask:
        """Discrete unknowns with bounds, of which each is read by a part of the data, though they may form a chain."""
        readers, is_bounded = self.readers, np.isfinite(self.unknowns.upper)
        arrays = {name: self.of([name]) for name in self._discrete_arrays()}
        names = [name for name, own in arrays.items() if self._is_part(readers[own]) and is_bounded[own].all()]
        return self.of(names) & self.unknowns.discrete

    @property
    def readers(self) -> Floats:
        """For each unknown, the number of likelihood terms that read it."""
        return self.density.is_likelihood.astype(float) @ self.density.dependence

    def is_shared(self, name: str) -> bool:
        """Whether an element is read by several elements of another variable, as a site's state is by its visits."""
        _, owners = np.unique(self.subjects.names, return_inverse=True)
        by_variable = indicator(np.where(self.subjects.names == name, -1, owners), owners.max() + 1)
        return bool((by_variable.T @ self.density.dependence[:, np.flatnonzero(self.of([name]))]).max() > 1)

    def _discrete_arrays(self) -> list[str]:
        names = self.variables(discrete=True)
        return [name for name in names if (own := self.of([name])).sum() > 1 or self.is_missing[own].any()]

    def _is_part(self, counts: Floats) -> bool:
        return bool(counts.max(initial=0) < max(2, self.density.is_likelihood.sum() / 2))

    def local_effects(self, density: Factored) -> Mask:
        """Random effects of which each bears on a single one of the density's likelihood terms."""
        chosen, is_free = self.of([]), ~np.isnan(self.unknowns.lower) & ~self.unknowns.discrete
        for name in (name for name in self.random_effects() if name in self.subjects.names):
            blocks = Blocks(density, candidates := chosen | (self.of([name]) & is_free))
            if blocks.likelihood_terms.max(initial=0) <= 1 and blocks.sizes.max(initial=0) <= MOST_LOCAL_EFFECTS:
                chosen = candidates
        blocks = Blocks(density, chosen)
        chosen[blocks.columns] = blocks.likelihood_terms[blocks.of_latent] > 0
        return chosen

    def log_likelihood(self, points: Floats) -> Floats:
        """Given the values of all unknowns."""
        likelihood = self.density.only(self.density.is_likelihood)
        return in_batches(lambda some: likelihood.evaluate(some).sum(axis=1), points, self.density.size)


def _without_nan(evaluate: Evaluate) -> Evaluate:
    def mended(points: Floats) -> Floats:
        values = evaluate(points)
        values[np.isnan(values)] = -np.inf
        return values

    return mended

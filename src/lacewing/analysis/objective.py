"""The function that an optimisation maximises: a likelihood, a marginal likelihood or a posterior density."""

from contextlib import suppress
from functools import cached_property

import numpy as np

from lacewing.analysis import points
from lacewing.analysis.factored import Blocks, Factored, in_batches
from lacewing.analysis.maximising import Surface
from lacewing.analysis.pilot import pilot_draws
from lacewing.analysis.quadrature import Integral
from lacewing.analysis.sparse_integral import SparseIntegral
from lacewing.analysis.states import summed
from lacewing.analysis.structure import Structure
from lacewing.common.arrays import Floats, Ints, Mask
from lacewing.common.errors import LacewingError
from lacewing.common.options import Chosen, names_among
from lacewing.common.wording import listing
from lacewing.inference.chain import Chain
from lacewing.inference.convergence import flags
from lacewing.inference.draws import Draws
from lacewing.inference.starts import find_start
from lacewing.planning.program import GraphProgram
from lacewing.results.record import Levels
from lacewing.results.table import Table
from lacewing.target.joint import call_by_row
from lacewing.target.monitoring import choose_recorded
from lacewing.target.target import Inits, Target

STARTS = 3
EXACT = 1e-5  # a difference in the log likelihood
LARGE_BLOCK = 50  # of random effects that are tied together
MOST_EXAMINED = 2000  # unknowns, in looking for a hierarchy under map


class CompiledObjective:
    """A compiled density, and the quantities that its positions stand for."""

    def __init__(self, target: Target, width: int) -> None:
        self.target, self.width = target, width
        self.chain = Chain(target, np.random.SeedSequence(0), 1)

    def record(self, positions: Floats) -> Floats:
        return call_by_row(self.target.compiled, "record", self.chain.workspace, positions, self.width)

    def surface(self) -> Surface:
        def values(positions: Floats) -> Floats:
            heights = self.chain.evaluate("density", positions, positions.shape[1])[0]
            return np.where(np.isnan(heights), -np.inf, heights)

        return Surface(values, lambda positions: self.chain.evaluate("density", positions, positions.shape[1])[1])


class Objective:
    """`surface` is a function of the `free` coordinates. The others are those of the random effects."""

    def __init__(
        self,
        program: GraphProgram,
        method: str,
        effects: Chosen,
        nodes: int,
        inits: Inits,
        featured: list[str],
        labels: Levels,
    ) -> None:
        self.program, self.inits = program, inits
        self.joint, self.notices = program.joint, list[str]()
        self.unknowns = unknowns = self.joint.unknowns
        needed = unknowns.elements.variables
        available = [q for q in program.quantities if q.name in needed or not q.unknown.any()]
        if featured:
            available = [q for q in available if q.name in needed or q.name in featured]
        by_default = {quantity.name: quantity for quantity in choose_recorded(available, None)[0]}
        quantities = [q if q.name in needed else by_default.get(q.name) for q in available]
        self.recorded = [q for q in quantities if q and (q.name in needed or q.fixed is None or not q.fixed.all())]
        self.table = Table(Draws(self.recorded, np.zeros((0, 0, sum(len(q.elements) for q in self.recorded)))), labels)
        self.columns = points.columns_of(self.table, unknowns.elements)
        self.continuous = unknowns.elements.take(~unknowns.discrete).variables
        self.compiled = self._compile([])
        self.starts = np.array([self._start(inits, seed) for seed in range(STARTS)])
        self.effects: list[str] = []
        if method != "map":
            if self.joint.terms.incomplete and effects is None:
                raise self.joint.terms.incomplete
            chosen = names_among(effects, self.continuous, "a continuous unknown that the data depend on")
            self.effects = self._structure.random_effects() if chosen is None else chosen
            if not len(self._structure.observations):
                raise LacewingError("the model has no likelihood: nothing that has a distribution was observed")
        elif effects is not None:
            raise LacewingError("map integrates nothing out, so it takes no effects", mend="Use marginal.")
        else:
            self._notice_hierarchy()
        owners = [self.compiled.target.label(k).partition("[")[0] for k in range(self.compiled.target.dimension)]
        self.free = ~np.isin(np.array(owners, str), self.effects)
        if names := unknowns.elements.take(unknowns.discrete).variables:
            self.notices.append(f"Summed out, being discrete: {listing(names, 8)}.")
        self.nodes, self.reach, self.is_exact = nodes, 1, False
        self.integral: Integral | SparseIntegral | None = None
        if method != "map" and not self.effects:
            self.compiled = self._compile(self.continuous)
        self.surface = self._marginal(1) if self.effects else self.compiled.surface()

    def _notice_hierarchy(self) -> None:
        with suppress(LacewingError):  # the likelihood may be hidden
            found = self._structure.random_effects() if len(self.columns) <= MOST_EXAMINED else []
            if names := [
                name for name in found if name not in self.joint.outcomes and self.unknowns.elements.shapes[name]
            ]:
                advice = "A joint mode understates their spread, often to nothing; marginal does not."
                self.notices.append(f"There are random effects: {listing(names)}. {advice}")

    def _compile(self, flattened: list[str]) -> CompiledObjective:
        return CompiledObjective(self.program.objective(self.recorded, flattened), self.table.width)

    def _start(self, inits: Inits, seed: int) -> Floats:
        chain = Chain(self.compiled.target, np.random.SeedSequence(seed), 1)
        find_start(chain, inits)
        return chain.position.copy()

    def pilot(self) -> Floats:
        """A start near the posterior, from a short run of the sampler. It is a random one if that fails."""
        try:
            return self._start(pilot_draws(self.program, self.continuous, [self.inits], 0)[0], 0)
        except LacewingError:
            return self.starts[0]

    @cached_property
    def _structure(self) -> Structure:
        return Structure(self.joint, self.compiled.record(self.starts)[:, self.columns])

    def whole(self, rows: Floats) -> Floats:
        """Whole positions, from values of the free coordinates."""
        positions = np.tile(self.starts[0], (len(rows), 1))
        positions[:, self.free] = rows
        return positions

    def _marginal(self, nodes: int) -> Surface:
        structure, unknowns = self._structure, self.unknowns
        latent = structure.of(self.effects) & ~unknowns.discrete
        for k in np.flatnonzero(latent & np.isnan(unknowns.lower))[:1]:
            cause = f"{unknowns.elements.names[k]} cannot be integrated out, since it is constrained by other unknowns"
            raise LacewingError(cause, mend="Name the random effects with effects, or use map.")
        density: Factored | None = structure.density
        assert density is not None
        density = density.only(density.is_likelihood | density.touching(latent | unknowns.discrete))
        density = summed(density, unknowns.discrete, unknowns, self.reach * np.abs(structure.probes).max(axis=0))
        if density is None:
            raise LacewingError("the discrete unknowns have too many joint states to sum out beside random effects")
        if not unknowns.discrete.any() and (surface := self._by_sparse_factor(density, latent)):
            return surface
        self.integral = integral = Integral(density, latent, unknowns, nodes)
        modes, best = [points.inside(unknowns)[latent]], [-np.inf]

        def log_likelihood(rows: Floats) -> Floats:
            at = self.compiled.record(self.whole(rows))[:, self.columns]
            at[:, latent] = modes[0]  # the search for the modes starts from the best so far
            values = np.nan_to_num(integral(at).sum(axis=1), nan=-np.inf, neginf=-np.inf, posinf=-np.inf)
            if values.max() > best[0]:
                modes[0], best[0] = integral.modes[values.argmax()], values.max()
            return values

        return Surface(lambda rows: in_batches(log_likelihood, rows, 16 * (structure.density.size + len(latent))))

    def _by_sparse_factor(self, density: Factored, latent: Mask) -> Surface | None:
        """For a large block, where the compiled density is the one that is wanted, and its curvature can be traced."""
        if self.integral is None and Blocks(density, latent).sizes.max() >= LARGE_BLOCK:
            others = [name for name in self.continuous if name not in self.effects]
            target = self.program.objective(self.recorded, others, self.effects)
            heights = CompiledObjective(target, self.table.width).surface().values(self.starts)
            if target.latent and np.allclose(heights, density.evaluate(self._structure.probes).sum(axis=1), rtol=1e-9):
                sparse = SparseIntegral(target, self.starts[0])
                self.integral = sparse if sparse.is_sound(self.starts[0, self.free]) else None
        if not isinstance(integral := self.integral, SparseIntegral):
            return None
        self.is_exact = integral.block.is_normal
        return Surface(lambda rows: np.array([integral(row) for row in rows]))

    def modes(self, position: Floats) -> tuple[Ints, Floats]:
        """The random effects, as places among the unknowns, and their modes."""
        assert self.integral is not None
        self.surface.values(position[None])
        if isinstance(self.integral, Integral):
            return self.integral.blocks.columns, self.integral.modes[0]
        latent = np.flatnonzero(self._structure.of(self.effects))
        return latent, self.compiled.record(self.integral.mode[None])[0, self.columns[latent]]

    def refine(self, position: Floats) -> bool:
        """Go from Laplace's approximation, which is cheap, to quadrature, and say whether that makes a difference."""
        if not self.effects or self.nodes == 1:
            return False
        rough, integral = self.surface, self.integral
        around = position + np.array([[0.0], [0.01]])
        self.surface = self._marginal(self.nodes)
        if self.integral and self.integral.points > 1:
            self.is_exact = bool(np.abs(self.surface.values(around) - rough.values(around)).max() < EXACT)
            if not self.is_exact:
                return True
        self.surface, self.integral = rough, integral
        return False

    def quadrature_error(self, position: Floats) -> float:
        """How much twice the points would change the value. 0 under Laplace's approximation, which is not checked."""
        integral = self.integral
        if integral is None or integral.points == 1:
            return 0.0
        finer = self._marginal(2 * integral.points)
        self.integral = integral
        return abs(float(finer.values(position[None])[0] - self.surface.values(position[None])[0]))

    def widen(self, position: Floats) -> bool:
        """Sum unbounded counts further if the position needs that, and say whether it did."""
        if not (self.unknowns.discrete & np.isinf(self.unknowns.upper)).any():
            return False
        if self.effects:
            before, self.reach = self.surface.values(position[None])[0], 2 * self.reach
            wider = self._marginal(self.integral.points if self.integral else 1)
            if abs(wider.values(position[None])[0] - before) < 1e-6:
                return False
            self.surface = wider
            return True
        self.compiled = CompiledObjective(
            self.compiled.target, self.compiled.width
        )  # which forgets the draws at other positions
        self.compiled.record(np.tile(position, (2000, 1)))
        if (target := self.compiled.target.outgrown([self.compiled.chain.workspace], ())) is not None:
            self.compiled = CompiledObjective(target, self.compiled.width)
            self.surface = self.compiled.surface()
        return target is not None

    def log_likelihood_at_mode(self, position: Floats) -> float:
        """For a posterior mode. NaN where the model hides its likelihood."""
        try:
            compiled = self._compile(self.continuous)
        except LacewingError:
            return np.nan
        return float(compiled.surface().values(position[None])[0])

    def settled_columns(self, position: Floats) -> Ints:
        """The recorded columns that follow from the free coordinates alone, with no random effect or draw in them."""
        positions = self.whole(np.repeat([position, self.starts[0, self.free]], 20, axis=0))
        positions[:, ~self.free] += np.random.default_rng(0).normal(0, 0.1, (len(positions), int((~self.free).sum())))
        values = self.compiled.record(positions).reshape(2, 20, -1)
        is_settled = (values[0] == values[0, 0]).all(axis=0) & ~(np.ptp(values[1], axis=0) > 0)
        is_settled[self.columns[self.unknowns.discrete]] = False
        # A value that rarely changes could pass for settled, so a derived array goes or stays whole.
        for name, pick in self.table.variables.items():
            if name not in self.continuous and not is_settled[pick.columns].all():
                is_settled[pick.columns] = False
            elif pick.quantity.fixed is not None:
                is_settled[pick.columns[pick.quantity.fixed]] = False
        columns = np.flatnonzero(is_settled)
        return columns[np.argsort(~flags(self.table.draws, "unknown")[columns], kind="stable")]

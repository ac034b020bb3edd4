"""A Stan program with its data."""

import math
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lacewing.common.errors import LacewingError, Source, without_folders
from lacewing.data import Dataset
from lacewing.languages.stan import syntax
from lacewing.languages.stan.builtins.constraints import TRANSFORMS
from lacewing.languages.stan.checker import check
from lacewing.languages.stan.lowering.constants import Constants
from lacewing.languages.stan.lowering.declarations import Part, parts_of
from lacewing.languages.stan.lowering.reading import read_data, refuse_gaps, run_transformed_data
from lacewing.languages.stan.lowering.usage import builtins_called, root_name
from lacewing.languages.stan.parser import parse
from lacewing.languages.stan.proportionality import with_roles
from lacewing.languages.stan.targets import compile_target, staging
from lacewing.languages.stan.unknowns import layout
from lacewing.languages.stan.unknowns.continuous import Continuous
from lacewing.languages.stan.unknowns.coverage import Survey
from lacewing.languages.stan.unknowns.discrete import Discrete, choose_methods
from lacewing.languages.stan.unknowns.normalisation import require_normalised
from lacewing.languages.stan.unknowns.posterior import Posterior
from lacewing.languages.stan.unknowns.walks import walkers
from lacewing.target.plan import Assignment, Plan, SamplerChoice
from lacewing.target.quantities import DEVIANCE, Quantity
from lacewing.target.target import Target

if TYPE_CHECKING:
    from lacewing.languages.stan.joint import StanJoint


def load(source: Source, data: Dataset, seed: int) -> "StanProgram":
    tree = check(parse(source))
    with staging():
        return StanProgram(tree, data, seed)


class StanProgram:
    def __init__(self, tree: syntax.Program, data: Dataset, seed: int) -> None:
        self.notices = [f"{without_folders(str(notice.location))}: {notice.text}" for notice in tree.notices]
        self.written, self.data, self.seed = tree, data, seed
        self.constants = constants = Constants(seed)
        self.gaps = read_data(tree, data, constants)
        spoiled = run_transformed_data(tree.transformed_data, constants, self.gaps)
        self.tree = replace(
            tree,
            parameters=self._with_fixed_sizes(tree.parameters),
            transformed_parameters=self._with_fixed_sizes(tree.transformed_parameters),
            generated_quantities=self._with_fixed_sizes(tree.generated_quantities),
        )
        self._survey = Survey(self.tree, constants, self.gaps, spoiled)
        self.gaps = self._survey.unknown
        self.tree = with_roles(self.tree, [missing.declaration.name for missing in self.gaps])
        self.layout = layout.as_declared(self.tree, constants, self.gaps, self._survey.supports)
        self.quantities = self._quantities()
        self._posteriors: dict[SamplerChoice, Posterior] = {}

    def _with_fixed_sizes(self, block: list) -> list:
        declarations = [statement for statement in block if isinstance(statement, syntax.Declaration)]
        sizes = [size for declaration in declarations for part in parts_of(declaration) for size in part.sizes]
        refuse_gaps(self.gaps, [*sizes], "but a size needs it")
        return [self.constants.with_fixed_sizes(s) if isinstance(s, syntax.Declaration) else s for s in block]

    def _quantities(self) -> list[Quantity]:
        def of(block: list, is_unknown: bool) -> list[Quantity]:
            parts = [part for s in block if isinstance(s, syntax.Declaration) for part in parts_of(s)]
            return [_quantity(part, np.arange(math.prod(part.fixed_shape)), is_unknown) for part in parts]

        tree = self.tree
        imputed = [_quantity(parts_of(missing.declaration)[0], missing.positions, True) for missing in self.gaps]
        found = [
            *of(tree.parameters, True),
            *imputed,
            *of(tree.transformed_parameters, False),
            *of(tree.generated_quantities, False),
        ]
        return [quantity for quantity in found if len(quantity.elements)]

    @cached_property
    def _outcomes(self) -> set[str | None]:
        calls = (
            node for statement in self.tree.model for node in syntax.walk(statement) if isinstance(node, syntax.Call)
        )
        return {
            root_name(call.arguments[0]) for call in calls if call.name.endswith(("_lpdf", "_lupdf", "_lpmf", "_lupmf"))
        }

    @property
    def draws_data(self) -> bool:
        """Whether the transformed data follow the seed."""
        return any(name.endswith("_rng") for name in builtins_called(self.tree.transformed_data))

    @property
    def observed(self) -> list[str]:
        return [declaration.name for declaration in self.tree.data if declaration.name in self._outcomes]

    @cached_property
    def joint(self) -> "StanJoint":
        from lacewing.languages.stan.joint import StanJoint

        return StanJoint(self)

    @cached_property
    def fitted_layout(self) -> layout.Layout:
        """Checked only now, since prediction leaves outcomes blank without fitting them."""
        with staging():
            require_normalised(Posterior(self.tree, self.constants, self.layout), self._survey.found)
        return self.layout

    def _posterior(self, sampler: SamplerChoice) -> Posterior:
        if sampler not in self._posteriors:
            for integer in self.layout.discrete:
                if dict(sampler.by_name).get(integer.name) == "nuts":
                    raise LacewingError(
                        f"NUTS cannot sample {integer.name}, which is an int.", integer.declaration.location
                    )
            stepped = {u.name for u in self.layout.discrete if sampler.method(u.name) not in ("auto", "nuts")}
            with staging():
                walked = [unknown.part.name for unknown in walkers(self.layout, sampler)]
                chosen = layout.with_priors(self.fitted_layout, self.tree, self.constants, uncentred=walked)
                chosen.discrete = choose_methods(chosen.discrete, stepped, self.tree, self.constants)
            self._posteriors[sampler] = Posterior(self.tree, self.constants, chosen)
        return self._posteriors[sampler]

    def plan(self, sampler: SamplerChoice) -> Plan:
        chosen = self._posterior(sampler).layout
        real = sorted((unknown for unknown in chosen.continuous if unknown.size), key=lambda unknown: unknown.start)
        return Plan(
            [*(_planned_real(u, sampler) for u in real), *(_planned_integer(u, sampler) for u in chosen.discrete)]
        )

    def target(self, recorded: list[Quantity], sampler: SamplerChoice) -> Target:
        has_deviance = DEVIANCE.name in {q.name for q in recorded} - {q.name for q in self.quantities}
        return compile_target(
            self._posterior(sampler), recorded, sampler, self.joint.deviance() if has_deviance else None
        )

    def as_written(self, recorded: list[Quantity]) -> Target:
        with staging():
            integers = choose_methods(self.fitted_layout.discrete, set(), self.tree, self.constants)
        for unknown in integers:
            if unknown.method == "gibbs":
                cause = f"{unknown.name} has too many values to sum out, so there is no density of the reals alone."
                raise LacewingError(cause, unknown.declaration.location)
        return compile_target(Posterior(self.tree, self.constants, replace(self.layout, discrete=integers)), recorded)


def _quantity(part: Part, elements: np.ndarray, is_unknown: bool) -> Quantity:
    discrete = np.full(len(elements), is_unknown and part.declared.kind == "int")
    unknown = np.broadcast_to(is_unknown & _can_vary(part), part.fixed_shape).reshape(-1)[elements]
    return Quantity(part.name, part.fixed_shape, elements, discrete, unknown)


def _can_vary(part: Part) -> np.ndarray:
    """False for the elements that their type fixes, such as a correlation matrix's diagonal, which are not stuck."""
    kind, shape = part.declared.kind, part.fixed_shape[len(part.declared.array_sizes) :]
    if kind in ("corr_matrix", "cholesky_factor_corr", "cholesky_factor_cov"):
        row, column = np.indices(shape, sparse=True)
        return row != column if kind == "corr_matrix" else (column <= row) & ((row > 0) | kind.endswith("cov"))
    return np.array(kind not in TRANSFORMS or TRANSFORMS[kind].free_size(shape) > 0)


def _planned_real(unknown: Continuous, sampler: SamplerChoice) -> Assignment:
    reason = "continuous" if unknown.gaps is None else "missing data that the model gives a distribution"
    if unknown.prior is not None:
        prior = f"its {unknown.prior.family} prior"
        is_centred = unknown.use_of_prior == "centring"
        reason = (
            f"the scale of {prior} is unknown, so centring follows the data"
            if is_centred
            else f"kept inside the support of {prior}"
        )
    count = math.prod(unknown.shape) if unknown.gaps is None else unknown.size
    method, reason = {
        "metropolis": ("Metropolis", "as asked, on each unconstrained coordinate"),
        "slice": ("slice", "as asked, on each unconstrained coordinate"),
        "gibbs": ("slice", "Gibbs was asked for: each unconstrained coordinate is drawn given the rest"),
    }.get(sampler.method(unknown.part.name), ("NUTS", reason))
    return Assignment(unknown.part.name, count, method, reason)


def _planned_integer(unknown: Discrete, sampler: SamplerChoice) -> Assignment:
    method, reason = {
        "jointly": ("summed out", f"it has only {unknown.states:.0f} states; drawn exactly afterwards"),
        "by element": ("summed out", "each element has terms of its own; drawn exactly afterwards"),
        "gibbs": ("Gibbs", "integers that are not summed out"),
    }[unknown.method]
    asked = {"gibbs": "Gibbs", "metropolis": "Metropolis", "slice": "slice"}.get(sampler.method(unknown.name))
    if asked:
        method, reason = asked, "as asked"
    return Assignment(
        unknown.name, len(unknown.positions), method, f"missing data; {reason}" if unknown.gaps else reason
    )

"""A model with its data, in any language, as the samplers and analyses know it."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.target.joint import Arrays, Censoring, FixedPrior, Outline, Terms, Unknowns
from lacewing.target.plan import Plan, SamplerChoice
from lacewing.target.quantities import Quantity
from lacewing.target.target import Target

if TYPE_CHECKING:
    from lacewing.data import Dataset


class Joint(Protocol):
    """The joint distribution of a program's unknowns and data."""

    @property
    def outcomes(self) -> Arrays:
        """The observed values of each variable that has a distribution, and NaN for its other elements."""

    @property
    def censoring(self) -> list[Censoring]: ...

    @property
    def unknowns(self) -> Unknowns: ...

    @property
    def terms(self) -> Terms: ...

    @property
    def outline(self) -> Outline: ...

    def for_new_data(self, data: "Dataset") -> "tuple[Program, Mapping[str, str]]":
        """The program with other data, in which a summary of the rows, such as a covariate's mean, stays as fitted.

        A summary of unknowns reads stand-ins, which come with the name of the fitted variable whose draws they need.
        """

    def fixed_priors(self) -> list[FixedPrior]:
        """Compiles nothing, since every fit asks."""

    def blank_outcomes(self, data: "Dataset") -> Arrays:
        """Missing values for each outcome that other data lack, where the language needs them."""

    def simulate(
        self, wanted: Sequence[str], forgotten: Collection[str], given: Arrays, count: int, rng: np.random.Generator
    ) -> dict[str, Floats]:
        """Run the model forward `count` times. Each array has a first axis of that length.

        The `forgotten` outcomes are drawn afresh, and the others keep their observed values and condition nothing.
        An unknown is drawn from its distribution wherever `given` lacks it or holds NaN.
        """

    def objective(self, recorded: list[Quantity], flattened: Collection[str]) -> Target:
        """The density with no Jacobian, discrete unknowns summed out, and flat priors for the `flattened` names.

        What a position stands for does not depend on `flattened`.
        """


class Program(Protocol):
    """A checked model with its data."""

    notices: list[str]

    @property
    def observed(self) -> list[str]:
        """The data that the model gives a distribution."""

    @property
    def draws_data(self) -> bool:
        """Whether some of its data are drawn at random, and so follow the seed."""

    @property
    def joint(self) -> Joint:
        """For prediction, comparison and optimisation."""

    @property
    def quantities(self) -> list[Quantity]:
        """All that can be recorded."""

    def plan(self, sampler: SamplerChoice) -> Plan: ...

    def target(self, recorded: list[Quantity], sampler: SamplerChoice) -> Target:
        """Compile for sampling. A row holds the elements of `recorded`, in order."""

    def as_written(self, recorded: list[Quantity]) -> Target:
        """Compile the density as it is written, under Stan's transforms and in Stan's order, with no centring."""

"""What a model, in any language, gives to the analyses: prediction, comparison and optimisation."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from lacewing.common.arrays import Floats, Ints, Mask
from lacewing.common.errors import LacewingError, Location, element_label
from lacewing.compiler.batches import call_rows
from lacewing.compiler.jit import Compiled
from lacewing.compiler.workspace import Workspace
from lacewing.library.distribution import Distribution
from lacewing.target.quantities import element_labels

if TYPE_CHECKING:
    from scipy import sparse

Arrays = Mapping[str, Floats]


@dataclass(frozen=True)
class Elements:
    """A list of elements of named arrays."""

    names: NDArray[np.str_]
    positions: Ints  # flat, row-major
    shapes: Mapping[str, tuple[int, ...]]

    @staticmethod
    def of(positions: Mapping[str, Ints], shapes: Mapping[str, tuple[int, ...]]) -> "Elements":
        names = np.repeat(np.array(list(positions), str), [len(own) for own in positions.values()])
        return Elements(names, np.concatenate([np.zeros(0, int), *positions.values()]), shapes)

    def __len__(self) -> int:
        return len(self.names)

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(self.names.tolist()))

    def take(self, chosen: Ints | Mask) -> "Elements":
        return Elements(self.names[chosen], self.positions[chosen], self.shapes)

    def label(self, k: int) -> str:
        name = str(self.names[k])
        return element_label(name, [int(i) for i in np.unravel_index(self.positions[k], self.shapes[name])])

    def labels(self) -> list[str]:
        labels = np.empty(len(self), object)
        for name in self.variables:
            own = self.names == name
            labels[own] = element_labels(name, self.shapes[name], self.positions[own])
        return labels.tolist()


@dataclass(frozen=True)
class Unknowns:
    """The unknowns that the data depend on. A *point* holds their values, on the model's own scale."""

    elements: Elements
    discrete: Mask
    lower: Floats  # NaN unless the element is free to move, by itself, between fixed bounds
    upper: Floats


@dataclass(frozen=True)
class Terms:
    """The log density, with all its constants, as a term for each element that has a distribution."""

    evaluate: Callable[[Floats], Floats]  # a row of terms for each point
    restricted: Callable[[Ints], Callable[[Floats], Floats]]  # `evaluate`, compiled for some terms in rising order
    subjects: Elements  # with an empty name where a term is of no single element
    is_likelihood: Mask
    dependence: "sparse.csr_array"  # terms by unknowns
    inseparable: LacewingError | None  # why the likelihood's terms are not those of single observations
    incomplete: LacewingError | None  # why the other terms are not the whole prior
    counts: Collection[str]  # the outcomes whose terms are probabilities of whole numbers
    jacobian: Floats  # by term: what takes the density of a transformed observation to its own scale


@dataclass(frozen=True)
class Outline:
    """What a program's text says of its variables, each taken whole."""

    parents: Mapping[str, Collection[str]]  # the names that a variable's definition or distribution reads
    indexed: Collection[str]  # the variables that data pick from, as in z[site[i]]
    sources: Mapping[str, Collection[str]]  # of a variable that is worked out from the data, the names that it reads

    def ancestors(self, *names: str) -> set[str]:
        found, pending = set[str](), list(names)
        while pending:
            pending += (new := set(self.parents.get(pending.pop(), ())) - found)
            found |= new
        return found

    @property
    def of_groups(self) -> set[str]:
        return {*self.indexed, *self.ancestors(*self.indexed)}


@dataclass(frozen=True)
class FixedPrior:
    """A univariate prior that depends on no unknown. Each argument has an entry for each position."""

    name: str
    positions: Ints
    distribution: Distribution
    arguments: Sequence[Floats]
    location: Location


@dataclass(frozen=True)
class Censoring:
    """A statement by which some values are known only in part, so that those that were seen are a selection."""

    location: Location
    is_simulated: bool  # a simulation says afresh what is seen


def call_by_row(compiled: Compiled, name: str, workspace: Workspace, inputs: Floats, width: int) -> Floats:
    """What a function writes for each row of inputs: NaN throughout where it rejects the row."""
    rows = np.array(inputs, float, order="C")  # a copy, which the function may write to
    results, outputs = call_rows(compiled, name, workspace, rows, width)
    outputs[np.isnan(results)] = np.nan
    return outputs

"""Integer parameters and missing integer data, and the choice of how to treat each."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from lacewing.common.errors import LacewingError, element_label
from lacewing.compiler.arrays import Array
from lacewing.languages.stan import syntax
from lacewing.languages.stan.builtins.distributions import family_of
from lacewing.languages.stan.builtins.scalar import LARGEST_INT
from lacewing.languages.stan.lowering import declarations
from lacewing.languages.stan.lowering.constants import Constants
from lacewing.languages.stan.lowering.declarations import Part
from lacewing.languages.stan.lowering.loops import spans
from lacewing.languages.stan.lowering.reading import Gaps
from lacewing.languages.stan.lowering.usage import calls_builtin, leaves_loop, plain_name, usage
from lacewing.languages.stan.lowering.values import Value, each, mutable_copy
from lacewing.languages.stan.types import INT

MOST_JOINT_STATES = 1024
MOST_JOINT_STATES_OF_GAPS = 8  # gaps seldom hinder mixing, so they are not worth a dearer density
MOST_STATES_OF_ELEMENT = 256

Method = Literal["jointly", "by element", "gibbs"]


@dataclass
class Discrete:
    declaration: syntax.Declaration
    positions: np.ndarray  # flat, of the elements that are unknown
    lower: np.ndarray  # by unknown element
    upper: np.ndarray
    gaps: Gaps | None = None
    method: Method = "gibbs"
    # With "by element": the model's statements that read it, and the same as loops over its elements.
    statements: list[syntax.Statement] = field(default_factory=list)
    loops: list[syntax.For] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.declaration.name

    @property
    def shape(self) -> tuple[int, ...]:
        return Part(self.name, self.declaration.declared).fixed_shape

    @property
    def states(self) -> float:
        with np.errstate(over="ignore"):
            return float(np.prod(self.upper - self.lower + 1.0))

    def label(self, offset: int) -> str:
        return element_label(self.name, np.unravel_index(self.positions[offset], self.shape))  # type: ignore[arg-type]

    def value(self, unknowns: Array) -> Value:
        """The variable, given a vector of its unknown elements."""
        if self.gaps is None:
            return unknowns.reshape(*self.shape)
        filled = mutable_copy(Array.constant(np.nan_to_num(self.gaps.values).astype(int).reshape(-1)))
        positions = Array.constant(self.positions)
        each(positions.shape, lambda k: filled.write([positions.element([k])], unknowns.element([k])), unrolled=1)
        filled.freeze()
        return filled.reshape(*self.shape)

    def guess(self, generator: np.random.Generator, attempt: int) -> np.ndarray:
        """Starting values. Later attempts try the ends of the range, and ever further from a lone bound."""
        observed = np.zeros(0) if self.gaps is None else self.gaps.values[~np.isnan(self.gaps.values)]
        if len(observed) and attempt % 4 == 0:
            return np.clip(generator.choice(observed, len(self.lower)), self.lower, self.upper)
        reach = 4 ** (1 + attempt // 4 % 10)
        lower = np.where(self.lower > -LARGEST_INT, self.lower, np.minimum(self.upper, 0) - reach)
        upper = np.where(self.upper < LARGEST_INT, self.upper, np.maximum(self.lower, 0) + reach)
        if attempt % 4 == 2:
            return np.clip(0, lower, upper)
        return upper if attempt % 4 == 3 else generator.integers(lower, upper + 1)


def describe(
    declaration: syntax.Declaration,
    constants: Constants,
    gaps: Gaps | None = None,
    support: tuple[float, float] = (-math.inf, math.inf),
) -> Discrete:
    declared, part = declaration.declared, Part(declaration.name, declaration.declared)
    positions = np.arange(math.prod(part.fixed_shape)) if gaps is None else gaps.positions

    def bound(expression: syntax.Expression | None, default: int) -> np.ndarray:
        if expression is None:
            return np.full(len(positions), default)
        if not usage(expression).needed <= constants.values.keys():
            mend = "Give it fixed bounds, and add negative_infinity() to the target where it is out of range."
            raise LacewingError("The bounds of an int parameter must follow from the data.", expression.location, mend)
        values = constants.compute(
            [expression], lambda frame: declarations.modifier(frame, part, expression, 0, part.fixed_shape)
        )
        return np.broadcast_to(values, part.fixed_shape).reshape(-1)[positions]

    lower = np.maximum(bound(declared.lower, -LARGEST_INT), support[0]).astype(int)
    upper = np.minimum(bound(declared.upper, LARGEST_INT), support[1]).astype(int)
    if (lower > upper).any():
        raise LacewingError(f"The bounds of {declaration.name} leave it no value.", declaration.location)
    return Discrete(declaration, positions, lower, upper, gaps)


def choose_methods(
    unknowns: list[Discrete], stepped: set[str], program: syntax.Program, constants: Constants
) -> list[Discrete]:
    """Sum out what can be, unless it is among the `stepped`."""
    chosen, joint_states, taken = [], 1.0, set[syntax.Statement]()
    for unknown in unknowns:
        limit = MOST_JOINT_STATES if unknown.gaps is None else MOST_JOINT_STATES_OF_GAPS
        if unknown.name not in stepped:
            separated = _by_element(unknown, program, constants)
            if separated is not None and taken.isdisjoint(separated.statements):
                unknown = separated
                taken.update(unknown.statements)
            elif joint_states * unknown.states <= limit:
                unknown = replace(unknown, method="jointly")
                joint_states *= unknown.states
        chosen.append(unknown)
    return chosen


def joint_states(unknowns: list[Discrete]) -> np.ndarray:
    """A row for each combination of the values of all their elements."""
    lower, upper = (np.concatenate([getattr(unknown, end) for unknown in unknowns]) for end in ("lower", "upper"))
    counts = upper - lower + 1
    strides = np.cumprod(np.append(1, counts))
    return lower + np.arange(strides[-1])[:, None] // strides[:-1] % counts


def _by_element(unknown: Discrete, program: syntax.Program, constants: Constants) -> Discrete | None:
    """Where each element has terms of its own in the model, as a mixture's indicators do."""
    if unknown.gaps or len(unknown.shape) != 1 or len(set(zip(unknown.lower, unknown.upper, strict=True))) != 1:
        return None
    if unknown.upper[0] - unknown.lower[0] >= MOST_STATES_OF_ELEMENT or calls_builtin(program.model, "target"):
        return None
    if any(unknown.name in usage(statement).needed for statement in program.transformed_parameters):
        return None
    statements, loops = [], []
    for position, statement in enumerate(program.model):
        if unknown.name not in usage(statement).needed:
            continue
        loop = statement if isinstance(statement, syntax.For) else _as_loop(statement, unknown)
        if loop is None or not _keeps_elements_apart(loop, unknown, constants):
            return None
        # The loops are run together, after the rest of the model.
        if any(
            not usage(loop).needed.isdisjoint(usage(later).written - usage(later).declared)
            for later in program.model[position:]
        ):
            return None
        statements.append(statement)
        loops.append(loop)
    return replace(unknown, method="by element", statements=statements, loops=loops)


def _as_loop(statement: syntax.Statement, unknown: Discrete) -> syntax.For | None:
    """Of `z ~ categorical(theta)`, whose elements share the parameters."""
    if not isinstance(statement, syntax.Tilde) or statement.truncation or statement.density.function:
        return None
    outcome, *parameters = statement.density.arguments
    family, location = family_of(statement.density.name), statement.location
    if (
        family is None
        or family.distribution.rank
        or plain_name(outcome) != unknown.name
        or "glm" in statement.distribution
    ):
        return None
    if any(parameter.type.rank > family.distribution.rank_of(k) for k, parameter in enumerate(parameters)):
        return None
    element = syntax.Index(location, outcome, [syntax.Variable(location, "$element", type=INT)], type=INT)
    body = replace(statement, density=replace(statement.density, arguments=[element, *parameters]))
    first, last = (syntax.Literal(location, end, type=INT) for end in (1, unknown.shape[0]))
    return syntax.For(location, "$element", first, last, [body])


def _keeps_elements_apart(loop: syntax.For, unknown: Discrete, constants: Constants) -> bool:
    used, ends = usage(loop), [loop.lower, loop.upper]
    if leaves_loop(loop.body) or any(
        read.indexes != (loop.variable,) for read in used.reads if read.name == unknown.name
    ):
        return False
    if any(not usage(end).needed <= constants.values.keys() for end in ends):
        return False
    return bool(constants.compute(ends, lambda frame: int(spans(frame, [loop], unknown.shape))))

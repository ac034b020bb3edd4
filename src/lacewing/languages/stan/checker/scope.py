"""What is known at a point in a program: the block, the variables in sight and the user's functions."""

from collections import ChainMap
from dataclasses import dataclass, field, replace
from typing import Literal

from lacewing.common.errors import LacewingError, Location
from lacewing.languages.stan import syntax
from lacewing.languages.stan.types import DECLARED_BASES, Type

RESERVED = frozenset(DECLARED_BASES) - {"sum_to_zero_matrix", "tuple"} | frozenset(
    """for in while repeat until if then else true false target break continue return void complex print reject
    fatal_error functions data transformed parameters model generated quantities
    struct typedef export auto extern var static""".split()  # noqa: SIM905
)
DATA_BLOCKS = ("data", "transformed data")
BLOCKS_WITHOUT_GRADIENTS = (*DATA_BLOCKS, "generated quantities")

Role = Literal["block variable", "local variable", "argument", "loop variable"]


@dataclass(frozen=True)
class Symbol:
    type: Type
    location: Location
    block: str
    role: Role
    data_only: bool


@dataclass(frozen=True)
class Scope:
    block: str  # as written: "transformed data"
    functions: dict[str, list[syntax.Function]]
    notices: list[syntax.Notice]
    plain_jacobians: frozenset[str] = frozenset()  # functions that end in _jacobian, but never add to it
    variables: ChainMap[str, Symbol] = field(default_factory=ChainMap)
    function: syntax.Function | None = None
    is_local: bool = False
    in_loop: bool = False
    in_block_declaration: bool = False  # among the sizes or constraints of a block's own variable

    def inner(self, is_loop: bool = False) -> "Scope":
        return replace(self, variables=self.variables.new_child(), is_local=True, in_loop=self.in_loop or is_loop)

    def in_function(self, *suffixes: str) -> bool:
        return self.function is not None and self.function.name.endswith(suffixes)

    def declare(self, name: str, type: Type, location: Location, role: Role, data_only: bool = False) -> None:
        require_legal_name(name, location)
        if name.endswith(("_lupdf", "_lupmf")):
            raise LacewingError(f"A variable's name cannot end in {name[-6:]}.", location, "Choose another name.")
        if earlier := self.variables.get(name):
            cause = f"The name {name} is already in use, for the {earlier.role} at line {earlier.location.line}."
            raise LacewingError(cause, location, "Choose another name: in Stan one variable cannot hide another.")
        data_only = data_only or self.block in BLOCKS_WITHOUT_GRADIENTS
        self.variables[name] = Symbol(type, location, self.block, role, data_only)

    def is_data(self, expression: syntax.Expression) -> bool:
        return self._first_parameter(expression) is None

    def require_data(self, expression: syntax.Expression, what: str) -> None:
        if self.block not in BLOCKS_WITHOUT_GRADIENTS and (variable := self._first_parameter(expression)):
            mend = (
                f"If {variable.name} is an argument, put `data` before its type."
                if self.function
                else "Use only literals, data and transformed data."
            )
            raise LacewingError(
                f"{what} must be data, but {variable.name} may depend on parameters.", variable.location, mend
            )

    def _first_parameter(self, node: syntax.Node) -> syntax.Variable | None:
        if isinstance(node, syntax.Expression) and node.type.is_discrete:
            return None
        if isinstance(node, syntax.Variable):
            return None if self.variables[node.name].data_only else node
        return next(filter(None, map(self._first_parameter, syntax.children(node))), None)


def require_legal_name(name: str, location: Location) -> None:
    if name in RESERVED:
        raise LacewingError(f"{name} is a reserved word, and cannot be a name.", location, "Choose another name.")
    if name.endswith("__"):
        raise LacewingError(f"A name cannot end in two underscores, as {name} does.", location)

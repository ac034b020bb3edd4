"""The tree of a Stan program.

The parser and the checker share these nodes. The comments describe the tree that `checker.check` returns, in which:
- every expression has its `type`, and every int that is used as a real has become a real Literal or a Promotion;
- old syntax and old function names are gone;
- no name hides another, so a name means one variable wherever it is in scope;
- nodes lie about limits.NESTING deep at most, so a pass may recurse. Long sums are regrouped to that end.

A node may be shared by two parents (the `x[i]` of `x[i] += 1`). Nodes compare and hash by identity.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any
from typing import Literal as OneOf

from lacewing.common.errors import Location
from lacewing.languages.stan.types import DECLARED_BASES, UNCHECKED, Type

Role = OneOf["fixed", "varying", "incomplete"]  # of a density's argument; the last is an outcome with missing elements


@dataclass(eq=False)
class Node:
    location: Location = field(repr=False)


@dataclass(eq=False)
class Expression(Node):
    type: Type = field(default=UNCHECKED, kw_only=True)


@dataclass(eq=False)
class Literal(Expression):
    value: int | float | str  # a string only as an argument of a Print


@dataclass(eq=False)
class Variable(Expression):
    name: str


@dataclass(eq=False)
class Promotion(Expression):
    """The operand with reals for integers, as `type` has them. It may be an array or a tuple."""

    operand: Expression


@dataclass(eq=False)
class Unary(Expression):
    operator: str  # - or !. A transposition is a Call of `transpose`.
    operand: Expression


@dataclass(eq=False)
class Binary(Expression):
    """Also stands for the operators' named forms, such as `add` and `elt_multiply`.

    The operator is one of + - * / % \\ .* ./ ^ .^ == != < <= > >= && ||. Integer division, written `/` or `%/%`,
    is `/` with type int; it rounds towards zero. `^` is always of two reals, and `/` never divides a scalar
    by a container. `.*` has a container on both sides, and `./` and `.^` on at least one.
    """

    operator: str
    left: Expression
    right: Expression


@dataclass(eq=False)
class Conditional(Expression):
    condition: Expression
    then: Expression
    otherwise: Expression


@dataclass(eq=False)
class Call(Expression):
    """A call of a user's `function` or, where that is None, of a built-in one.

    The outcome of a density or CDF is its first argument. A user's `f_lpdf` can be called by the name `f_lupdf`.
    `target()` is a built-in function. `integrate_ode_rk45` and its kin become `to_array_2d(ode_rk45(...))`: the one
    place where `to_array_2d` takes an array of vectors.
    """

    name: str
    arguments: list[Expression]
    function: "Function | None" = field(default=None, repr=False)
    has_bar: bool = field(default=False, repr=False)  # written f(y | ...); of use to the checker only
    roles: tuple[Role, ...] = field(default=(), repr=False)  # where constants must be dropped; see `proportionality`


@dataclass(eq=False)
class FunctionReference(Expression):
    """The first argument of reduce_sum, map_rect, integrate_1d or an ODE solver."""

    name: str  # as written, so it can end in _lupdf
    function: "Function | None" = field(default=None, repr=False)  # never None once checked


@dataclass(eq=False)
class Slice(Node):
    """Both ends are included. An end that is None is the first or last element."""

    lower: Expression | None
    upper: Expression | None


@dataclass(eq=False)
class Index(Expression):
    """An int index drops its dimension; an array of ints or a Slice keeps it. There may be fewer than the rank.

    `a[i][j]` has become `a[i, j]` wherever the earlier indexes are all ints.
    """

    base: Expression
    indexes: list[Expression | Slice]


@dataclass(eq=False)
class Member(Expression):
    base: Expression
    position: int  # from 1


@dataclass(eq=False)
class ArrayLiteral(Expression):
    items: list[Expression]


@dataclass(eq=False)
class RowLiteral(Expression):
    """[a, b]: a row vector of reals, or a matrix of row vectors."""

    items: list[Expression]


@dataclass(eq=False)
class TupleLiteral(Expression):
    items: list[Expression]


@dataclass(eq=False)
class DeclaredType(Node):
    """A type with its sizes and constraints. A bound, offset or multiplier is a scalar or has the whole type."""

    kind: str  # a key of types.DECLARED_BASES: real, simplex, cov_matrix, tuple, ...
    array_sizes: list[Expression]
    sizes: list[Expression]  # one for any vector, and two for any matrix, square ones too
    members: list["DeclaredType"] = field(default_factory=list)
    lower: Expression | None = None
    upper: Expression | None = None
    offset: Expression | None = None
    multiplier: Expression | None = None

    @property
    def type(self) -> Type:
        return Type(DECLARED_BASES[self.kind], len(self.array_sizes), tuple(member.type for member in self.members))


@dataclass(eq=False)
class Statement(Node):
    pass


@dataclass(eq=False)
class Declaration(Statement):
    name: str
    declared: DeclaredType
    value: Expression | None = None


@dataclass(eq=False)
class Assignment(Statement):
    """`x += y` has become `x = x + y`.

    The target is a Variable under any Index and Member nodes or, to unpack a tuple, a TupleLiteral of targets.
    The value has the target's type.
    """

    target: Expression
    value: Expression
    operator: str | None = field(default=None, repr=False)  # the + of +=; None once checked


@dataclass(eq=False)
class Truncation(Node):
    """T[lower, upper]. A user's distribution comes with those of its functions that the bounds need."""

    lower: Expression | None
    upper: Expression | None
    lcdf: "Function | None" = field(default=None, repr=False)
    lccdf: "Function | None" = field(default=None, repr=False)


@dataclass(eq=False)
class Tilde(Statement):
    """`y ~ normal(m, s)` has the distribution "normal" and the density `normal_lupdf(y, m, s)`."""

    distribution: str
    density: Call
    truncation: Truncation | None = None


@dataclass(eq=False)
class Increment(Statement):
    """Adds the sum of a real, or of a container of reals."""

    accumulator: str  # target or jacobian
    value: Expression


@dataclass(eq=False)
class CallStatement(Statement):
    call: Call  # of a user's void function


@dataclass(eq=False)
class Print(Statement):
    action: str  # print, reject or fatal_error
    arguments: list[Expression]


@dataclass(eq=False)
class Action(Statement):
    """No program has one. It stands for our own code, which gets the frame and the arguments, and reads only those."""

    arguments: list[Node]
    act: Callable[..., None] = field(repr=False)


@dataclass(eq=False)
class Block(Statement):
    """Braces or a `profile`. The bodies of loops and branches are scopes too."""

    body: list[Statement]


@dataclass(eq=False)
class If(Statement):
    condition: Expression  # here and in any condition: an int, or in old programs a real; true unless zero
    then: list[Statement]
    otherwise: list[Statement]


@dataclass(eq=False)
class For(Statement):
    variable: str
    lower: Expression
    upper: Expression
    body: list[Statement]


@dataclass(eq=False)
class ForEach(Statement):
    """Over the first dimension of an array, the elements of a vector, or those of a matrix column by column."""

    variable: str
    container: Expression
    body: list[Statement]


@dataclass(eq=False)
class While(Statement):
    condition: Expression
    body: list[Statement]


@dataclass(eq=False)
class Break(Statement):
    pass


@dataclass(eq=False)
class Continue(Statement):
    pass


@dataclass(eq=False)
class Return(Statement):
    value: Expression | None


@dataclass(eq=False)
class Argument(Node):
    name: str
    type: Type
    data_only: bool = False


@dataclass(eq=False)
class Function(Node):
    """One overload. Calls refer to this very object, so recursion makes a cycle. Only a void one reaches its end."""

    name: str
    arguments: list[Argument]
    returns: Type
    body: list[Statement] = field(default_factory=list)
    is_forward: bool = field(default=False, repr=False)  # a declaration without a body; the checker drops these


@dataclass(eq=False)
class Notice(Node):
    """Something legal that is often a slip."""

    text: str


@dataclass(eq=False)
class Program(Node):
    """A block's own variables are the Declarations directly in its list. Any deeper, or in `model`, are local."""

    functions: list[Function] = field(default_factory=list)
    data: list[Declaration] = field(default_factory=list)
    transformed_data: list[Statement] = field(default_factory=list)
    parameters: list[Declaration] = field(default_factory=list)
    transformed_parameters: list[Statement] = field(default_factory=list)
    model: list[Statement] = field(default_factory=list)
    generated_quantities: list[Statement] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


def children(node: Node) -> Iterator[Node]:
    """The nodes directly inside one. The functions that it calls are not inside it."""
    for slot in fields(node):
        if slot.repr:
            value = getattr(node, slot.name)
            for item in value if isinstance(value, list) else (value,):
                if isinstance(item, Node):
                    yield item


def with_children(node: Any, change: Callable[[Any], Any], skipped: Collection[str] = ()) -> Any:
    """A copy with each child changed, other than in the `skipped` fields. It is the node itself where none changes."""

    def changed(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(changed, value))
        return change(value) if isinstance(value, Node) else value

    old = {slot.name: getattr(node, slot.name) for slot in fields(node) if slot.repr and slot.name not in skipped}
    new = {name: changed(value) for name, value in old.items()}
    return node if new == old else replace(node, **new)


def walk(node: Node) -> Iterator[Node]:
    """A node and all inside it, parents first."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(reversed(list(children(node))))

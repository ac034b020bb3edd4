"""Which parts of a model block are likelihood and which are prior, judged from its text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from lacewing.languages.stan import syntax
from lacewing.languages.stan.lowering.usage import functions_called, root_name, usage

DENSITIES = ("_lpdf", "_lupdf", "_lpmf", "_lupmf")
TAILS = ("_lcdf", "_lccdf")
MIXERS = ("log_mix", "log_sum_exp")

Kind = Literal["prior", "likelihood", "hidden"]


@dataclass(frozen=True, eq=False)
class Piece:
    """A `~` statement, or one addend of a `target +=`."""

    statement: syntax.Statement  # that adds this piece alone
    kind: Kind
    unknowns: frozenset[str] = frozenset()  # those that a prior is of
    outcome: syntax.Expression | None = None  # the variable, or the part of one, that it is of
    density: syntax.Call | None = None  # where the piece is just this call
    deciding: frozenset[str] = frozenset()  # the data and parameters that say whether it runs

    @property
    def subject(self) -> str | None:
        return root_name(self.outcome) if self.outcome else None


def declared(block: Sequence[syntax.Statement]) -> dict[str, syntax.Declaration]:
    return {statement.name: statement for statement in block if isinstance(statement, syntax.Declaration)}


def bodies(statement: syntax.Statement) -> dict[str, list[syntax.Statement]]:
    if isinstance(statement, syntax.If):
        return {"then": statement.then, "otherwise": statement.otherwise}
    is_compound = isinstance(statement, syntax.Block | syntax.For | syntax.ForEach | syntax.While)
    return {"body": statement.body} if is_compound else {}  # type: ignore[attr-defined]


def header(statement: syntax.Statement) -> set[str]:
    """What decides whether, and how often, the statements inside one run."""
    parts = (child for child in syntax.children(statement) if not isinstance(child, syntax.Statement))
    return {name for part in parts for name in usage(part).read | usage(part).measured}


def rewritten(
    block: Sequence[syntax.Statement], change: Callable[[syntax.Statement], Sequence[syntax.Statement]]
) -> list[syntax.Statement]:
    """With each simple statement replaced by any number. Loops and branches that are left empty are dropped."""
    result: list[syntax.Statement] = []
    for statement in block:
        if not (inner := bodies(statement)):
            result += change(statement)
        elif any((changed := {slot: rewritten(body, change) for slot, body in inner.items()}).values()):
            result.append(replace(statement, **changed))  # type: ignore[arg-type]
    return result


def adds_to_target(node: syntax.Node) -> bool:
    everything = (inner for root in (node, *functions_called([node])) for inner in syntax.walk(root))
    return any(isinstance(inner, syntax.Tilde | syntax.Increment) for inner in everything)


def simple_statements(
    block: Sequence[syntax.Statement], around: tuple[syntax.Statement, ...] = ()
) -> Iterator[tuple[syntax.Statement, tuple[syntax.Statement, ...]]]:
    """Each with the loops and branches around it."""
    for statement in block:
        if inner := bodies(statement):
            for body in inner.values():
                yield from simple_statements(body, (*around, statement))
        else:
            yield statement, around


def assigned(statement: syntax.Statement) -> set[str]:
    return {statement.name} if isinstance(statement, syntax.Declaration) else usage(statement).written


class Pieces:
    """Of the transformed parameters and the model, which run as one `block`."""

    def __init__(self, program: syntax.Program) -> None:
        self.block = [*program.transformed_parameters, *program.model]
        self.parameters = declared(program.parameters).keys()
        self.data = declared([*program.data, *program.transformed_data]).keys()
        self._sources = self._trace()
        self.by_statement = {
            statement: [replace(piece, deciding=self._deciding(around)) for piece in self._split(statement, around)]
            for statement, around in simple_statements(self.block)
            if adds_to_target(statement)
        }
        self.all = [piece for pieces in self.by_statement.values() for piece in pieces]

    def _trace(self) -> dict[str, set[str]]:
        """For each variable that the block assigns, the data and parameters that its value follows from."""
        sources = {name: {name} for name in (*self.data, *self.parameters)}
        flows = []
        for statement, around in simple_statements(self.block):
            value = statement.value if isinstance(statement, syntax.Declaration) else statement
            flows.append((assigned(statement), usage(value).read if value else set()))
            flows += [(assigned(statement), header(s)) for s in around if isinstance(s, syntax.If | syntax.While)]
            flows += [({s.variable}, header(s)) for s in around if isinstance(s, syntax.ForEach)]
        is_settled = False
        while not is_settled:
            is_settled = True
            for targets, inputs in flows:
                reached = {source for name in inputs for source in sources.get(name, ())}
                for name in targets:
                    is_settled &= reached <= sources.setdefault(name, set())
                    sources[name] |= reached
        return sources

    def sources(self, *expressions: syntax.Node) -> set[str]:
        return {source for e in expressions for name in usage(e).read for source in self._sources.get(name, ())}

    def _deciding(self, around: tuple[syntax.Statement, ...]) -> frozenset[str]:
        return frozenset(source for s in around for name in header(s) for source in self._sources.get(name, ()))

    def _split(self, statement: syntax.Statement, around: tuple[syntax.Statement, ...]) -> list[Piece]:
        if isinstance(statement, syntax.Tilde):
            return [self._of_densities(statement, [statement.density], statement.density)]
        if not isinstance(statement, syntax.Increment):
            return [Piece(statement, "hidden")]
        if statement.accumulator == "jacobian":
            return [Piece(statement, "prior", frozenset(self.sources(statement) & self.parameters))]
        addends = [replace(statement, value=addend) for addend in _addends(statement.value)]
        pieces = [self._of_addend(addend) for addend in addends]
        # An addend that names no distribution is taken for a prior only where no data come near it.
        is_near_data = not self._deciding(around).isdisjoint(self.data) or any(p and p.kind != "prior" for p in pieces)
        return [piece or self._of_plain(addend, is_near_data) for piece, addend in zip(pieces, addends, strict=True)]

    def _of_plain(self, statement: syntax.Increment, is_near_data: bool) -> Piece:
        sources = self.sources(statement)
        if is_near_data or (sources & self.parameters and sources & self.data):
            return Piece(statement, "hidden")
        return Piece(statement, "prior", frozenset(sources & self.parameters))

    def _of_addend(self, statement: syntax.Increment) -> Piece | None:
        value = statement.value
        if not self.sources(value) & self.parameters and not any(self.sources(c.arguments[0]) for c in _calls(value)):
            return None  # a constant, such as the mass of a truncated prior
        if adds_to_target(value):
            return Piece(statement, "hidden")
        if _is_density(value):
            return self._of_densities(statement, [value], value)  # type: ignore[list-item, arg-type]
        if isinstance(value, syntax.Call) and value.name in MIXERS and (calls := _calls(value)):
            return self._of_densities(statement, calls, None)
        if isinstance(value, syntax.Binary) and value.operator == "*":
            for weight, call in ((value.left, value.right), (value.right, value.left)):
                if _is_density(call) and not self.sources(weight) & self.parameters:
                    return replace(self._of_densities(statement, [call], None), outcome=None)  # type: ignore[list-item]
        return None

    def _of_densities(self, statement: syntax.Statement, calls: list[syntax.Call], whole: syntax.Call | None) -> Piece:
        outcomes = [call.arguments[0] for call in calls]
        places = [self._place(outcome) for outcome in outcomes]
        place = places[0] if len({repr(place) for place in places}) == 1 else None
        # An index says which element is meant, and is no part of its value.
        sources = {name for outcome, own in zip(outcomes, places, strict=True) for name in self._of(outcome, own)}
        unknowns = frozenset(sources & self.parameters)
        if not sources or (unknowns and sources & self.data):
            return Piece(statement, "hidden")
        return Piece(statement, "prior" if unknowns else "likelihood", unknowns, place, whole)

    def _of(self, outcome: syntax.Expression, place: syntax.Expression | None) -> set[str]:
        return {root_name(place) or ""} if place else self.sources(outcome)

    def _place(self, outcome: syntax.Expression) -> syntax.Expression | None:
        """The data or parameter under any functions of one argument."""
        match outcome:
            case syntax.Promotion(operand=inner) | syntax.Unary(operand=inner):
                return self._place(inner)
            case syntax.Call(arguments=[inner], function=None) if inner.type.rank == outcome.type.rank or (
                outcome.name in FLATTENING
            ):
                return self._place(inner)
        is_plain = not any(isinstance(node, syntax.Member) for node in syntax.walk(outcome))
        name = root_name(outcome)
        return outcome if is_plain and (name in self.data or name in self.parameters) else None


FLATTENING = ("to_vector", "to_row_vector", "to_array_1d")


def _addends(value: syntax.Expression) -> Iterator[syntax.Expression]:
    if isinstance(value, syntax.Binary) and value.type.is_scalar and value.operator in "+-":
        yield from _addends(value.left)
        if value.operator == "+":
            yield from _addends(value.right)
        else:
            yield syntax.Unary(value.location, "-", value.right, type=value.right.type)
    else:
        yield value


def _is_density(node: syntax.Node) -> bool:
    return isinstance(node, syntax.Call) and node.name.endswith((*DENSITIES, *TAILS))


def _calls(value: syntax.Expression) -> list[syntax.Call]:
    return [node for node in syntax.walk(value) if isinstance(node, syntax.Call) and _is_density(node)]

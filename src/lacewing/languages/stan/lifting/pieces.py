"""Which parts of a model block are likelihood and which are prior, judged from its text."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from lacewing.graph.statements import Role
from lacewing.languages.stan import syntax
from lacewing.languages.stan.lifting.slicing import adds_to_target, assigned, declared, header, simple_statements
from lacewing.languages.stan.lowering.usage import root_name, usage

DENSITIES = ("_lpdf", "_lupdf", "_lpmf", "_lupmf")
TAILS = ("_lcdf", "_lccdf")
MIXERS = ("log_mix", "log_sum_exp")
MASSES = ("log1m_exp", "log_diff_exp", "expm1", "Phi", "Phi_approx", "erf", "erfc", "gamma_p", "gamma_q", "inc_beta")
LEAST_COUNT = 5  # a smaller factor is the power in a prior, such as -2 * log(sigma)

Kind = Literal["prior", "likelihood", "hidden", "stated"]


@dataclass(frozen=True, eq=False)
class Piece:
    """A `~` statement, or one addend of a `target +=`."""

    statement: syntax.Statement  # that adds this piece alone
    kind: Kind
    unknowns: frozenset[str] = frozenset()  # those that a prior is of
    outcome: syntax.Expression | None = None  # the variable, or the part of one, that it is of
    density: syntax.Call | None = None  # where the piece is just this call
    deciding: frozenset[str] = frozenset()  # the data and parameters that say whether it runs
    normalises: frozenset[str] = frozenset()  # the outcomes whose distribution it may complete

    @property
    def role(self) -> Role:
        is_jacobian = getattr(self.statement, "accumulator", "") == "jacobian"
        return "jacobian" if is_jacobian else "unclassified" if self.kind == "hidden" else self.kind

    @property
    def is_of_counts(self) -> bool:
        return any(call.name.endswith("pmf") for call in _calls(self.statement))

    @property
    def transforms(self) -> list[str]:
        """The functions between the outcome and its density, the innermost first. A mass needs no Jacobian."""
        return self._around(("_lpdf", "_lupdf"))

    @property
    def wrappers(self) -> list[str]:
        return self._around(DENSITIES)

    def _around(self, suffixes: tuple[str, ...]) -> list[str]:
        calls = [self.density] if self.density else _calls(self.statement)
        node = next((call.arguments[0] for call in calls if call.name.endswith(suffixes)), None)
        names = []
        while self.outcome and isinstance(node, syntax.Promotion | syntax.Unary | syntax.Call):
            names.append(getattr(node, "name", getattr(node, "operator", "")))
            node = node.arguments[0] if isinstance(node, syntax.Call) else node.operand
        return [name for name in reversed(names) if name not in ("", "transpose", *FLATTENING)]

    @property
    def subject(self) -> str | None:
        return root_name(self.outcome) if self.outcome else None


class Pieces:
    """Of the transformed parameters and the model, which run as one `block`."""

    def __init__(self, program: syntax.Program) -> None:
        self.block = [*program.transformed_parameters, *program.model]
        self.parameters = declared(program.parameters).keys()
        self.data = declared([*program.data, *program.transformed_data]).keys()
        self._sources = self._trace()
        self.by_statement = {
            statement: [replace(piece, deciding=self.deciding(around)) for piece in self._split(statement, around)]
            for statement, around in simple_statements(self.block)
            if adds_to_target(statement)
        }
        self.all = [piece for pieces in self.by_statement.values() for piece in pieces]
        self._loops = {
            piece: {outer for outer in around if isinstance(outer, syntax.For | syntax.ForEach | syntax.While)}
            for statement, around in simple_statements(self.block)
            for piece in self.by_statement.get(statement, ())
        }
        self.by_statement = {s: list(map(self._as_normaliser, own)) for s, own in self.by_statement.items()}
        self.all = [piece for pieces in self.by_statement.values() for piece in pieces]

    def _as_normaliser(self, piece: Piece) -> Piece:
        """An addend in a likelihood's parameters may be its normaliser, as `-100 * log1m_exp(-rate)` is.

        It is one if it is a mass and comes once for each observation. With one of those signs only, it is hidden.
        """
        statement, unknowns = piece.statement, self.sources(piece.statement) & self.parameters
        if piece.outcome or piece.kind == "likelihood" or getattr(statement, "accumulator", "") != "target":
            return piece
        owners = [p for p in self.all if p.kind == "likelihood" and unknowns and unknowns <= self.sources(p.statement)]
        nodes = list(syntax.walk(statement))
        calls = [node for node in nodes if isinstance(node, syntax.Call)]
        tails = {_law(call) for call in calls if call.name.endswith((*TAILS, "_cdf"))}
        priors = {
            _law(call)
            for other in self.all
            if other.outcome and other.kind == "prior"
            for call in _calls(other.statement)
        }
        if not owners or tails & priors or any(call.name.endswith(DENSITIES) for call in calls):
            return piece
        is_own_tail = any(_law(call) in tails for owner in owners for call in _calls(owner.statement))
        is_mass = bool(tails) or any(call.name in MASSES for call in calls)
        is_repeated = any(self._loops[piece] & self._loops[owner] for owner in owners)
        is_repeated |= bool(self.sources(statement) & self.data) or _factor(statement.value) >= LEAST_COUNT  # type: ignore[attr-defined]
        outcomes = frozenset(owner.subject for owner in owners if owner.subject)
        if is_own_tail or (is_mass and is_repeated):
            return Piece(statement, "likelihood", deciding=piece.deciding, normalises=outcomes)
        if is_mass or (is_repeated and any(call.name.startswith("log") for call in calls)):
            return Piece(statement, "hidden", deciding=piece.deciding, normalises=outcomes)
        return piece

    def _trace(self) -> dict[str, set[str]]:
        """For each variable that the block assigns, the data and parameters that its value follows from."""
        sources = {name: {name} for name in (*self.data, *self.parameters)}
        flows = []
        for statement, around in simple_statements(self.block):
            value = statement.value if isinstance(statement, syntax.Declaration) else statement
            flows.append((assigned(statement), usage(value).read if value else set()))
            flows += [(assigned(statement), header(s)) for s in around if isinstance(s, syntax.If | syntax.While)]
            flows += [(assigned(statement), header(s) & self.parameters) for s in around if isinstance(s, syntax.For)]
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

    def deciding(self, around: tuple[syntax.Statement, ...]) -> frozenset[str]:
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
        is_near_data = not self.deciding(around).isdisjoint(self.data) or any(p and p.kind != "prior" for p in pieces)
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


def _law(call: syntax.Call) -> tuple[str, frozenset[str]]:
    """A distribution's name, and the variables in its parameters."""
    return call.name.rpartition("_")[0], frozenset(name for arg in call.arguments[1:] for name in usage(arg).read)


def _factor(value: syntax.Expression) -> float:
    """The size of the number that multiplies an addend."""
    match value:
        case syntax.Literal(value=int() | float() as number):
            return abs(number)
        case syntax.Unary(operand=inner) | syntax.Promotion(operand=inner):
            return _factor(inner)
        case syntax.Binary(operator="*", left=left, right=right):
            return _factor(left) * _factor(right)
    return 1.0


def _is_density(node: syntax.Node) -> bool:
    return isinstance(node, syntax.Call) and node.name.endswith((*DENSITIES, *TAILS))


def _calls(value: syntax.Node) -> list[syntax.Call]:
    return [node for node in syntax.walk(value) if isinstance(node, syntax.Call) and _is_density(node)]

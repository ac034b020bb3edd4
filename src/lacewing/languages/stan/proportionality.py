"""Finding the `~` statements and `_lupdf` calls whose constants would change the posterior.

Stan leaves out each term of such a density that has no argument of a parameter's C++ type. Where the density is just
added to the target, those terms only shift it, and they stay. Any other call is given the `roles` of its arguments,
which say what `builtins/constant_terms.py` takes off. A user's function is copied for each way that it is called.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Flag, IntEnum, auto
from typing import Any

from lacewing.languages.stan import syntax
from lacewing.languages.stan.lowering.usage import functions_called, usage

UNNORMALISED = ("_lupdf", "_lupmf")


class Unknown(Flag):
    """The unknowns that a value, or the running of a statement, can depend on."""

    NONE = 0
    REAL = auto()
    INTEGER = auto()  # parameter
    GAP = auto()


class Level(IntEnum):
    DATA = 0
    DOUBLE = 1  # in C++, though stanc3 takes it for a possible parameter, as it does any real argument of a function
    VAR = 2


Levels = Level | tuple["Levels", ...]


@dataclass(frozen=True)
class _Use:
    """The circumstances of a statement or an expression."""

    control: Unknown = Unknown.NONE  # decides whether it runs
    is_added: bool = False  # to the target, at most times a factor that is known


def reads_target(program: syntax.Program) -> bool:
    """Other than to print it."""

    def reads(node: syntax.Node) -> bool:
        is_call = isinstance(node, syntax.Call) and node.name == "target"
        return is_call or (not isinstance(node, syntax.Print) and any(map(reads, syntax.children(node))))

    block = [*program.transformed_parameters, *program.model]
    return any(map(reads, [*block, *functions_called(block)]))


def with_roles(program: syntax.Program, gaps: Collection[str], everywhere: bool = False) -> syntax.Program:
    body = _Body({}, everywhere or reads_target(program), Level.VAR)
    for declaration in program.parameters:
        body.levels[declaration.name] = Level.VAR
        body.sources[declaration.name] = Unknown.INTEGER if declaration.declared.kind == "int" else Unknown.REAL
    body.sources |= dict.fromkeys(gaps, Unknown.GAP)
    block = body.rewrite([*program.transformed_parameters, *program.model], _Use())
    count = len(program.transformed_parameters)
    return replace(program, transformed_parameters=block[:count], model=block[count:])


def _highest(levels: Levels) -> Level:
    return max(map(_highest, levels), default=Level.DATA) if isinstance(levels, tuple) else levels


def _is_unnormalised(node: syntax.Node) -> bool:
    return isinstance(node, syntax.Call | syntax.FunctionReference) and node.name.endswith(UNNORMALISED)


class _Body:
    """The model, or one copy of a function. `local` is the level of its real variables."""

    def __init__(self, copies: dict[Any, syntax.Function], reads_target: bool, local: Level) -> None:
        self.copies, self.reads_target, self.local = copies, reads_target, local
        self.levels: dict[str, Levels] = {}
        self.sources: dict[str, Unknown] = defaultdict(lambda: Unknown.NONE)
        self.chosen: set[str] = set()  # variables whose part in the target an integer parameter can decide
        self.jumps: dict[syntax.Node | None, Unknown] = defaultdict(lambda: Unknown.NONE)  # out of a loop, or the body

    def rewrite(self, body: Sequence[syntax.Statement], use: _Use) -> list[syntax.Statement]:
        before = None
        while before != (before := (dict(self.sources), dict(self.jumps), set(self.chosen))):
            for statement in body:
                self._trace(statement, Unknown.NONE, None)
        return [self._statement(statement, replace(use, control=use.control | self.jumps[None])) for statement in body]

    def _trace(self, statement: syntax.Statement, control: Unknown, loop: syntax.Node | None) -> None:
        """Spread the sources to what the statement assigns, whatever the order in which statements run."""
        match statement:
            case syntax.Declaration(name=name, value=value):
                self.sources[name] |= self._source(value) if value else Unknown.NONE
            case syntax.Assignment():
                for name in usage(statement).written:
                    self.sources[name] |= control | self._source(statement)
            case syntax.Break() | syntax.Continue():
                self.jumps[loop] |= control
            case syntax.Return():
                self.jumps[None] |= control
            case syntax.For() | syntax.ForEach():
                self.sources[statement.variable] |= self._deciding(statement)
        if isinstance(statement, syntax.Declaration | syntax.Assignment | syntax.Increment | syntax.Return) and (
            Unknown.INTEGER in control | self._source(statement) or self._is_chosen(statement)
        ):
            self.chosen |= usage(statement).read
        is_loop = isinstance(statement, syntax.For | syntax.ForEach | syntax.While)
        for child in syntax.children(statement):
            if isinstance(child, syntax.Statement):
                self._trace(child, control | self._deciding(statement), statement if is_loop else loop)

    def _is_chosen(self, statement: syntax.Statement) -> bool:
        is_assignment = isinstance(statement, syntax.Declaration | syntax.Assignment)
        return is_assignment and not self.chosen.isdisjoint(usage(statement).written | usage(statement).declared)

    def _deciding(self, statement: syntax.Statement) -> Unknown:
        header = (child for child in syntax.children(statement) if isinstance(child, syntax.Expression))
        return self.jumps[statement] | self._source(*header)

    def _source(self, *nodes: syntax.Node) -> Unknown:
        found = Unknown.NONE
        for node in nodes:
            for name in usage(node).read:
                found |= self.sources[name]
        return found

    def _level(self, node: syntax.Node) -> Levels:
        if not isinstance(node, syntax.Expression) or node.type.is_discrete:
            return Level.DATA
        match node:
            case syntax.Variable(name=name):
                return self.levels.get(name, Level.DATA)
            case syntax.Index(base=inner) | syntax.Promotion(operand=inner):
                return self._level(inner)
            case syntax.TupleLiteral(items=items):
                return tuple(map(self._level, items))
            case syntax.Member(base=base, position=position):
                levels = self._level(base)
                return levels[position - 1] if isinstance(levels, tuple) else levels
            case syntax.Call(name="target"):
                return Level.VAR
            case syntax.Conditional() | syntax.ArrayLiteral() | syntax.RowLiteral():
                # stanc3 raises a part that is data to the type of a local, if another part may be a parameter.
                parts = list(syntax.children(node))
                own = [_highest(self._level(part)) for part in parts[isinstance(node, syntax.Conditional) :]]
                is_raised = Level.DATA in own and any(map(self._may_be_parameter, parts))
                return max([*own, self.local if is_raised else Level.DATA])
        return _highest(tuple(map(self._level, syntax.children(node))))

    def _may_be_parameter(self, node: syntax.Node) -> bool:
        """In stanc3's view, in which a comparison of parameters is one too."""
        if isinstance(node, syntax.Binary | syntax.Unary | syntax.Conditional):
            return any(map(self._may_be_parameter, syntax.children(node)))
        return _highest(self._level(node)) > Level.DATA

    def _statement(self, statement: syntax.Statement, use: _Use) -> Any:
        """`use.is_added` is of what the body returns."""
        match statement:
            case syntax.Declaration(name=name):
                self.levels[name] = self.local
            case syntax.ForEach(variable=name, container=container):
                self.levels[name] = self.local if self._may_be_parameter(container) else Level.DATA
        if self._is_chosen(statement):
            use = replace(use, control=use.control | Unknown.INTEGER)
        is_added = isinstance(statement, syntax.Tilde | syntax.Increment) or (
            isinstance(statement, syntax.Return) and use.is_added
        )

        def change(child: syntax.Node) -> syntax.Node:
            if isinstance(child, syntax.Statement):
                return self._statement(child, replace(use, control=use.control | self._deciding(statement)))
            return self._expression(child, replace(use, is_added=is_added))

        return syntax.with_children(statement, change)

    def _expression(self, node: syntax.Node, use: _Use) -> Any:
        added: Iterable[syntax.Node] = ()
        control = use.control
        match node:
            case (
                syntax.Binary(operator="+" | "-") | syntax.Unary(operator="-") | syntax.Call(name="sum", function=None)
            ):
                added = list(syntax.children(node))
            case syntax.Binary(operator="*", left=left, right=right):
                added = [term for term, factor in ((left, right), (right, left)) if not self._source(factor)]
                control |= self._source(node) & Unknown.INTEGER
            case syntax.Index():
                control |= self._source(node) & Unknown.INTEGER
            case syntax.Conditional(condition=condition, then=then, otherwise=otherwise):
                added, control = (then, otherwise), control | self._source(condition)
        new = syntax.with_children(
            node, lambda child: self._expression(child, _Use(control, use.is_added and child in added))
        )
        if not isinstance(new, syntax.Call):
            return new
        if new.name == "reduce_sum" and _is_unnormalised(partial_sum := new.arguments[0]):
            sliced, size, *shared = new.arguments[1:]
            function = self._copy(partial_sum.function, [sliced, size, size, *shared], use)  # type: ignore[attr-defined]
            return replace(new, arguments=[replace(partial_sum, function=function), *new.arguments[1:]])  # type: ignore[call-arg]
        if new.function and new.name.endswith((*UNNORMALISED, "_lp")):
            return replace(new, function=self._copy(new.function, new.arguments, use))
        return replace(new, roles=self._roles(new, use)) if _is_unnormalised(new) else new

    def _roles(self, call: syntax.Call, use: _Use) -> tuple[syntax.Role, ...]:
        if use.control & Unknown.INTEGER or (
            Unknown.GAP in use.control and Unknown.REAL not in use.control and use.is_added
        ):
            return ()  # then every term depends on an unknown that Stan does not have
        roles: list[syntax.Role] = []
        can_vary = Unknown.REAL in use.control
        for position, argument in enumerate(call.arguments):
            source = self._source(argument)
            if _highest(self._level(argument)) == Level.VAR or Unknown.INTEGER in source:
                roles.append("varying")
            elif Unknown.GAP in source:
                roles.append("varying" if position else "incomplete")
            else:
                roles.append("fixed")
                can_vary |= Unknown.REAL in source
        return tuple(roles) if can_vary or self.reads_target or not use.is_added else ()

    def _copy(self, function: syntax.Function, arguments: Sequence[syntax.Expression], use: _Use) -> syntax.Function:
        inner = (node for own in (function, *functions_called([function])) for node in syntax.walk(own))
        if not any(map(_is_unnormalised, inner)):
            return function
        levels = tuple(
            Level.DATA if own.data_only or own.type.is_discrete else _at_least_double(self._level(given))
            for own, given in zip(function.arguments, arguments, strict=True)
        )
        sources = tuple(map(self._source, arguments))
        key = function, levels, sources, use
        if key not in self.copies:
            self.copies[key] = copy = replace(function)
            body = _Body(self.copies, self.reads_target, max(_highest(levels), Level.DOUBLE))
            for argument, level, source in zip(function.arguments, levels, sources, strict=True):
                body.levels[argument.name], body.sources[argument.name] = level, source
            copy.body = body.rewrite(function.body, use)
        return self.copies[key]


def _at_least_double(levels: Levels) -> Levels:
    return tuple(map(_at_least_double, levels)) if isinstance(levels, tuple) else max(levels, Level.DOUBLE)

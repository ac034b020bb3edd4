"""What a statement reads and writes, judged from its text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from lacewing.languages.stan import syntax

SIZE_FUNCTIONS = ("rows", "cols", "size", "num_elements", "dims")
MOST_READS_IN_ONE_LOOP = 3


@dataclass(frozen=True)
class Read:
    name: str
    indexes: tuple[str | None, ...]  # the names of those that are plain variables
    loops: tuple[str, ...]  # the enclosing loops' variables, which are empty for `while`

    @property
    def repeats(self) -> bool:
        """Whether the loops may come to an element more than once."""
        return not set(self.loops) <= set(self.indexes)


@dataclass
class Usage:
    reads: list[Read] = field(default_factory=list)
    measured: set[str] = field(default_factory=set)  # only the size is asked
    written: set[str] = field(default_factory=set)
    declared: set[str] = field(default_factory=set)
    sums: list[str] = field(default_factory=list)  # a name for each `x += e` of a scalar
    overwritten: set[str] = field(default_factory=set)  # by any other assignment

    @property
    def read(self) -> set[str]:
        return {read.name for read in self.reads}

    @property
    def needed(self) -> set[str]:
        """The names that must exist beforehand."""
        return (self.read | self.measured | self.written) - self.declared

    @property
    def only_added_to(self) -> set[str]:
        names = [read.name for read in self.reads]
        return {name for name in self.sums if names.count(name) == self.sums.count(name)} - self.overwritten


_usages: WeakKeyDictionary[syntax.Node, Usage] = WeakKeyDictionary()


def usage(node: syntax.Node) -> Usage:
    if node not in _usages:
        found = Usage()
        _survey(node, found, ())
        _usages[node] = found
    return _usages[node]


def _survey(node: syntax.Node, found: Usage, loops: tuple[str, ...]) -> None:
    inner: Iterable[syntax.Node] = syntax.children(node)
    match node:
        case syntax.Variable(name=name):
            found.reads.append(Read(name, (), loops))
        case syntax.Index(base=syntax.Variable(name=name), indexes=inner):
            found.reads.append(Read(name, tuple(map(plain_name, inner)), loops))
        case syntax.Call(name=name, function=None, arguments=[syntax.Variable() as array]) if name in SIZE_FUNCTIONS:
            found.measured.add(array.name)
            return
        case syntax.Declaration(name=name):
            found.declared.add(name)
        case syntax.Assignment(target=target, value=value):
            names = set(_assigned_names(target))
            found.written |= names
            if added_amount(node):
                found.sums += names
            else:
                found.overwritten |= names
            inner = [*_indexes_in(target), value]
        case syntax.For() | syntax.ForEach():
            found.declared.add(node.variable)
            for statement in node.body:
                _survey(statement, found, (*loops, node.variable))
            inner = (node.lower, node.upper) if isinstance(node, syntax.For) else (node.container,)
        case syntax.While():
            loops = (*loops, "")
    for child in inner:
        _survey(child, found, loops)


def plain_name(node: syntax.Node) -> str | None:
    return node.name if isinstance(node, syntax.Variable) else None


def _assigned_names(target: syntax.Expression) -> Iterator[str]:
    if isinstance(target, syntax.TupleLiteral):
        for member in target.items:
            yield from _assigned_names(member)
    else:
        yield root_name(target) or ""


def root_name(expression: syntax.Node) -> str | None:
    """The variable of which an expression picks a part."""
    while isinstance(expression, syntax.Index | syntax.Member | syntax.Promotion):
        expression = expression.operand if isinstance(expression, syntax.Promotion) else expression.base
    return plain_name(expression)


def _indexes_in(target: syntax.Expression) -> Iterator[syntax.Node]:
    if isinstance(target, syntax.TupleLiteral):
        for member in target.items:
            yield from _indexes_in(member)
    elif isinstance(target, syntax.Index | syntax.Member):
        yield from _indexes_in(target.base)
        yield from target.indexes if isinstance(target, syntax.Index) else ()


def added_amount(assignment: syntax.Assignment) -> syntax.Expression | None:
    """The e of `x = x + e`, where x is a scalar variable."""
    match assignment.target, assignment.value:
        case syntax.Variable(name=name, type=type), syntax.Binary(operator="+", left=left, right=right):
            return right if type.is_scalar and plain_name(left) == name else None
    return None


def is_read_once(name: str, later: Sequence[syntax.Statement]) -> bool:
    """Whether the statements come to each element of a variable about once, before they assign it again."""
    reads: list[Read] = []
    for statement in later:
        found = usage(statement)
        own = [read for read in found.reads if read.name == name]
        if own and reads:
            return False
        reads += own
        if name in found.written:
            break
    if len(reads) > 1 and not all(read.loops for read in reads):
        return False
    return len(reads) <= MOST_READS_IN_ONE_LOOP and not any(read.repeats for read in reads)


def leaves_loop(body: Sequence[syntax.Statement], inside_inner_loop: bool = False) -> bool:
    """Whether a loop with this body can end early."""
    for statement in body:
        if isinstance(statement, syntax.Return) or (isinstance(statement, syntax.Break) and not inside_inner_loop):
            return True
        is_loop = isinstance(statement, syntax.For | syntax.ForEach | syntax.While)
        inner = [child for child in syntax.children(statement) if isinstance(child, syntax.Statement)]
        if leaves_loop(inner, inside_inner_loop or is_loop):
            return True
    return False


def functions_called(nodes: Iterable[syntax.Node]) -> set[syntax.Function]:
    """The user's functions that the nodes call, directly or not."""
    found: set[syntax.Function] = set()
    pending = list(nodes)
    while pending:
        for node in syntax.walk(pending.pop()):
            for slot in ("function", "lcdf", "lccdf"):
                function = getattr(node, slot, None)
                if function is not None and function not in found:
                    found.add(function)
                    pending += function.body
    return found


def builtins_called(nodes: Sequence[syntax.Node]) -> set[str]:
    """Directly or not."""
    everything = (inner for node in (*nodes, *functions_called(nodes)) for inner in syntax.walk(node))
    return {node.name for node in everything if isinstance(node, syntax.Call) and node.function is None}


def calls_builtin(nodes: Sequence[syntax.Node], name: str) -> bool:
    return name in builtins_called(nodes)


def label(expression: syntax.Node) -> str:
    """What to call an expression in a message."""
    if isinstance(expression, syntax.Member):
        return f"{label(expression.base)}.{expression.position}"
    if isinstance(expression, syntax.Index):
        return label(expression.base)
    return root_name(expression) or "the value"

"""Putting a definition into the one place that reads it, so that both run in one loop with nothing stored."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from lacewing.common.arrays import Ints
from lacewing.graph.dependencies import in_order, needed_for
from lacewing.graph.expressions import Block, Call, Expr, Read, is_uniform, rebuilt, take, walk
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, Statement

MOST_FUSED_PARTS = 200


class _Sources:
    """The definitions that may be put in place of reads."""

    def __init__(self, slots: Slots) -> None:
        self.definitions: list[Definition] = []
        self.writers, self.rows = np.full(slots.count, -1, np.int32), np.zeros(slots.count, np.int32)

    def add(self, definition: Definition) -> None:
        self.writers[definition.slots], self.rows[definition.slots] = len(self.definitions), np.arange(definition.count)
        self.definitions.append(definition)

    def value(self, read: Read) -> Expr:
        writers = self.writers[read.slots]
        if not is_uniform(writers) or writers[0] < 0:
            return read
        return take(self.definitions[writers[0]].value, self.rows[read.slots])


def fuse(statements: Sequence[Statement], slots: Slots, wanted: Ints) -> list[Statement]:
    """The statements that write nothing, and those that they and the wanted slots need."""
    statements = needed_for(_with_links_exposed(statements, slots), slots.marking(wanted))
    uses, sources, result = _count_uses(statements, slots, wanted), _Sources(slots), list[Statement]()

    def fused(expr: Expr) -> Expr:
        if isinstance(expr, Read):
            return sources.value(expr) if (uses[expr.slots] == 1).all() else expr
        return rebuilt(expr, fused)

    for group, is_recursive in in_order(statements, slots.count):
        if is_recursive:
            result += _fuse_recursion(group, sources, fused)
            continue
        result.append(statement := group[0].map(fused))
        if _is_fusable(statement):
            sources.add(statement)  # type: ignore[arg-type]
    return needed_for(result, slots.marking(wanted))


def _fuse_recursion(group: list[Statement], sources: _Sources, fused: Callable[[Expr], Expr]) -> list[Statement]:
    """Fewer statements in a recursion make for longer runs. Work outside it stays there, where it vectorises."""
    inside = np.zeros(len(sources.writers), bool)
    for statement in group:
        inside[statement.slots] = True

    def within(expr: Expr) -> Expr:
        return (
            rebuilt(expr, within) if not isinstance(expr, Read) else fused(expr) if inside[expr.slots].all() else expr
        )

    others = [statement for statement in group if not _is_fusable(statement)]
    for statement in group if others else ():
        if _is_fusable(statement):
            sources.add(statement)  # type: ignore[arg-type]
    for _ in group:
        others = [statement.map(within) for statement in others]
    sources.writers[inside] = -1
    return [*others, *(statement for statement in group if _is_fusable(statement))]


def _is_fusable(statement: Statement) -> bool:
    """A loop over an array within a row would stop the reader's loop from vectorising."""
    if not (isinstance(statement, Definition) and isinstance(statement.target, Read) and statement.count > 1):
        return False
    parts = list(walk(statement.value))
    has_loop = any(
        isinstance(p, Call) and p.function.steps_in is None and any(isinstance(a, Block) for a in p.args) for p in parts
    )
    return len(parts) <= MOST_FUSED_PARTS and not has_loop


def _count_uses(statements: Sequence[Statement], slots: Slots, wanted: Ints) -> Ints:
    uses = 2 * slots.marking(wanted).astype(np.int32)

    def count(expr: Expr, times: int) -> None:
        if isinstance(expr, Read) and is_uniform(expr.slots):
            uses[expr.slots[0]] += times * min(len(expr.slots), 2)
        elif isinstance(expr, Read):
            np.add.at(uses, expr.slots, np.int32(times))
        elif isinstance(expr, Block):
            count(expr.body, 2)  # a kernel may read an element more than once
        elif isinstance(expr, Call):
            for arg in expr.args:
                count(arg, times)

    for statement in statements:
        for expr in statement.inputs:
            count(expr, 1)
    return uses


def _with_links_exposed(statements: Sequence[Statement], slots: Slots) -> list[Statement]:
    """A density takes an inverse link itself, however many others read it, since its log is then exact."""
    result: list[Statement] = []
    linked = []
    for statement in statements:
        value = statement.value if isinstance(statement, Definition) and statement.count > 1 else None
        if isinstance(statement, Definition) and isinstance(value, Call) and value.function.is_link:
            predictor = Read(slots.allocate(statement.count))
            result.append(replace(statement, target=predictor, value=value.args[0]))
            linked.append(statement := replace(statement, value=Call(value.function, (predictor,))))
        result.append(statement)
    sources = _Sources(slots)
    for definition in linked:
        sources.add(definition)

    def exposed(expr: Expr, is_logged: bool) -> Expr:
        if isinstance(expr, Read):
            return sources.value(expr) if is_logged else expr
        return rebuilt(expr, lambda part: exposed(part, isinstance(expr, Call) and expr.function.takes_log))

    return [s.map(lambda expr, s=s: exposed(expr, hasattr(s, "distribution"))) for s in result]  # type: ignore[misc]

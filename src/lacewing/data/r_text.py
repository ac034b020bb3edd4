"""R dumps, R's dput() of a list, and WinBUGS files: their statements, and the order that fills their arrays."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lacewing.common.errors import LacewingError, Source
from lacewing.data import rectangular
from lacewing.data.dataset import Collector, Dataset
from lacewing.data.objects import add_values
from lacewing.data.r_syntax import Call, Expression, Parser
from lacewing.data.r_values import Evaluator, Factor, Fields, Opaque, Order, Value
from lacewing.data.text import location_at


@dataclass(frozen=True)
class _Statement:
    name: str | None
    expression: Expression


def read_r_text(source: Source, order: Order | None = None) -> Dataset:
    """Without an `order` that fills all arrays, the text shows it for each."""
    collector = Collector(source.name)
    parser = Parser(source)
    statements = []
    while not parser.at_end():
        if rectangular.HEADING.match(source.text, parser.offset):
            parser.offset = rectangular.read_block(source, parser.offset, collector)
        elif (parser.accept("END") if rectangular.END.match(source.text, parser.offset) else parser.accept(";")) or (
            order and parser.accept(",")
        ):
            continue
        else:
            statements.append(_Statement(parser.name_before("<-", "="), parser.expression()))

    orders = {}
    for statement in () if order else statements:
        orders.update(_fill_orders(statement, parser, collector))
    evaluator = Evaluator(source, lambda call: orders.get(call.offset, order or "F"))
    for statement in statements:
        value = evaluator.evaluate(statement.expression)
        offset = statement.expression.offset
        if isinstance(value, Fields) and (statement.name is None or (value.names and all(value.names))):
            for name, item, place in zip(value.names, value.values, value.offsets, strict=True):
                if not name:
                    raise parser.fault("this entry of the list has no name", "Write name = value.", place)
                _add(collector, name, item, source, place)
        elif statement.name is None:
            raise parser.fault("this value has no name", "Write name <- value, or list(name = value, ...).", offset)
        else:
            _add(collector, statement.name, value, source, offset)
    return collector.dataset


def _calls(expression: Expression) -> Iterator[Call]:
    pending = [expression]
    while pending:
        if isinstance(call := pending.pop(), Call):
            yield call
            pending.extend(argument for _, argument in reversed(call.arguments))


def _fill_orders(statement: _Statement, parser: Parser, collector: Collector) -> dict[int, Order]:
    """The arrays, by offset, that are filled by rows.

    WinBUGS fills by rows and R by columns, in nearly the same syntax. WinBUGS needs `.Data =`, which R never
    writes, and knows no assignment, `dim =`, `1L`, or function but list, c and structure.
    """
    calls = list(_calls(statement.expression))
    if not any(call.function == "list" for call in calls[:2]):
        return {}  # x <- structure(...) is a dump, which R, JAGS and Stan all fill by columns
    arrays = [(call, dict(call.arguments)) for call in calls if call.function == "structure"]
    arrays = [(call, named) for call, named in arrays if named.keys() & {".Dim", "dim"}]
    labelled = [call for call, named in arrays if ".Data" in named]
    shows_r = (
        statement.name is not None
        or parser.saw_integer_suffix
        or any("dim" in named for _, named in arrays)
        or any(call.function not in ("list", "c", "structure") for call in calls)
    )
    if labelled and (shows_r or len(labelled) < len(arrays)):
        raise parser.fault(
            "this list mixes WinBUGS, which fills arrays by rows, with R, which fills them by columns",
            "For rows, give every array .Data = and .Dim =, and use nothing of R's: no <-, 1L, 1:3 or rep().\n"
            "For columns, remove every .Data =.",
            labelled[0].offset,
        )
    if arrays and not labelled and not shows_r:
        collector.notice("arrays are filled by columns, as in R. For rows, as in WinBUGS, write .Data = in each.")
    return {call.offset: "C" for call in labelled}


def _add(collector: Collector, name: str, value: Value, source: Source, offset: int) -> None:
    if isinstance(value, Factor):
        collector.add_factor(name, value.codes, value.levels)
    elif isinstance(value, np.ndarray):
        collector.add(name, value)
    elif isinstance(value, Fields) and all(isinstance(item, np.ndarray) for item in value.values):
        # R writes a row of one value as a scalar.
        rows = [np.atleast_1d(item) for item in value.values if isinstance(item, np.ndarray)]
        entries = value.values if all(row.shape == (1,) for row in rows) else rows
        add_values(collector, [(name, entries)], lambda _: location_at(source, offset))
    elif value is not None:
        found = value.description if isinstance(value, Opaque) else "a list" if isinstance(value, Fields) else "text"
        collector.refuse(name, LacewingError(f"{name} holds {found}, not just numbers", location_at(source, offset)))

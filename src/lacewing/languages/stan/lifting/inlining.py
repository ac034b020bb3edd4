"""Calls written out in the graph's terms, so that it can tell which elements each result reads."""

from dataclasses import replace
from typing import Any

from lacewing.languages.stan import syntax
from lacewing.languages.stan.lifting.opaque import substituted
from lacewing.languages.stan.lowering.usage import plain_name
from lacewing.languages.stan.types import INT


def inlined(node: Any) -> Any:
    """With a user's function that only returns a container in place of its call, and slices as indexes."""

    def change(call: syntax.Expression) -> syntax.Expression | None:
        if not isinstance(call, syntax.Call) or not call.type.rank:
            return None
        if call.function is None:
            indexes = _as_indexes(call)
            return indexes and syntax.Index(call.location, *inlined([call.arguments[0], indexes]), type=call.type)
        first, function = call.function.body[0], call.function
        is_plain = all(isinstance(argument, syntax.Variable | syntax.Index) for argument in call.arguments)
        if not (isinstance(first, syntax.Return) and is_plain):
            return None
        if any(getattr(inner, "function", None) for inner in syntax.walk(first)):
            return None
        given = {own.name: argument for own, argument in zip(function.arguments, call.arguments, strict=True)}
        return inlined(substituted(first.value, lambda inner: given.get(plain_name(inner) or "")))

    return substituted(node, change)


def _as_indexes(call: syntax.Call) -> Any:
    every = syntax.Slice(call.location, None, None)
    match call.name, call.arguments[1:]:
        case "row", [row]:
            return [row]
        case "col", [column]:
            return [every, column]
        case "head", [count]:
            return [replace(every, upper=count)]
        case "segment", [start, count]:
            after = syntax.Binary(call.location, "+", start, count, type=INT)
            last = replace(after, operator="-", left=after, right=syntax.Literal(call.location, 1, type=INT))
            return [syntax.Slice(call.location, start, last)]
    return None

"""BUGS text and data to a checked graph."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError, Source, TwoMeanings
from lacewing.data import Dataset, load_data
from lacewing.graph.checks import check
from lacewing.graph.graph import Graph
from lacewing.graph.simulation import simulate_once
from lacewing.graph.statements import RandomVariable, only
from lacewing.languages.bugs import sections
from lacewing.languages.bugs.conditions import chosen
from lacewing.languages.bugs.dialects import (
    JAGS,
    NIMBLE,
    OPENBUGS,
    TITLES,
    Doubt,
    Reading,
    dialects_allowing,
    names_called,
    shows_nimble,
)
from lacewing.languages.bugs.extensions import tables_with
from lacewing.languages.bugs.functionals import with_variables
from lacewing.languages.bugs.new_data import NewData, outline
from lacewing.languages.bugs.nimble import in_plain_terms
from lacewing.languages.bugs.parser import parse_tree, read_tree
from lacewing.languages.bugs.r_functions import R_FUNCTIONS
from lacewing.languages.bugs.relations import Relations
from lacewing.languages.bugs.syntax import Model, Relation, names_in
from lacewing.target.summaries import replaced


def load(source: Source, data: Dataset, language: str, extensions: Mapping[str, object], seed: int) -> Graph:
    layout = sections.layout_of(source)
    tree = parse_tree(source, layout)
    read = cache(partial(read_tree, tree, source))
    called = names_called(read(True)) - extensions.keys()
    allowing = dialects_allowing(read(True), layout, called)
    candidates = (language,) if language in TITLES else _candidates(read(True), layout, called)

    def attempt(reading: Reading) -> Graph | LacewingError:
        model = read(reading.is_openbugs)
        if model.ambiguous_range:
            cause = "this range can be read in two ways: 1:n-1 is 1:(n-1) in OpenBUGS, but (1:n)-1 in JAGS and NIMBLE"
            reading.doubt(cause, model.ambiguous_range, "Add parentheses")
        try:
            return _lower(model, data, extensions, reading, seed)
        except LacewingError as error:
            if reading.has_fractional_counts and "whole number" in error.cause:
                mend = "To take such counts as they are, as OpenBUGS does, set language to openbugs."
                return LacewingError(error.cause, error.location, f"{error.mend or ''} {mend}".strip())
            return error

    readings = [Reading(dialect, candidates, allowing) for dialect in candidates]
    is_nimble = allowing == {NIMBLE} and NIMBLE in candidates
    result = attempt(first := readings[-1 if is_nimble else 0])
    if first.doubts:
        others = {} if is_nimble else {reading.dialect: attempt(reading) for reading in readings[1:]}
        doubts = [doubt for reading in readings for doubt in reading.doubts]
        result = _chosen({first.dialect: result, **others}, doubts, allowing)
    if isinstance(result, LacewingError):
        raise result
    if first.has_fractional_counts and not first.is_named:
        result.notices.append(
            "Some counts are not whole. The text is written for OpenBUGS, which takes them as they are."
        )
    return result


def _candidates(model: Model, layout: sections.Layout, called: set[str]) -> tuple[str, ...]:
    """NIMBLE's code has no `model` before it, so a text that has one is taken for NIMBLE's only if it shows it."""
    if layout.opening == sections.NIMBLE_CODE:
        return (NIMBLE,)
    may_be_nimble = layout.opening == sections.NOTHING or shows_nimble(model, called) or called & R_FUNCTIONS.keys()
    return (OPENBUGS, JAGS, NIMBLE) if may_be_nimble else (OPENBUGS, JAGS)


def _chosen(
    results: dict[str, Graph | LacewingError], doubts: list[Doubt], allowing: set[str]
) -> Graph | LacewingError:
    """The one reading under which the model is valid, or else that of the dialects that allow the text."""

    def agreed(dialects: list[str]) -> bool:
        return len({tuple(dialect == doubt.apart for doubt in doubts) for dialect in dialects}) == 1

    valid = [dialect for dialect, result in results.items() if isinstance(result, Graph)]
    if len(results) > 1 and agreed(valid):
        return results[valid[0]]
    if agreed(allowed := [dialect for dialect in results if dialect in allowing]):
        if isinstance(result := results[allowed[0]], Graph):
            choice = f"The rest of the text is written for {TITLES[allowed[0]]}, so that is followed"
            result.notices.append(f"On line {doubts[0].location.line}, {doubts[0].cause}. {choice}.")
        return result
    if valid:
        doubt = next(doubt for doubt in doubts if len({dialect == doubt.apart for dialect in valid}) > 1)
        question = TwoMeanings(*doubt[:3])
        question.earlier = doubt.earlier
        return question
    errors = [error for error in results.values() if isinstance(error, LacewingError)]
    first = errors[0]
    for dialect, error in zip(results, errors, strict=True):
        if error.cause != first.cause:
            other = f"That is so in OpenBUGS's reading. In {TITLES[dialect]}'s, {error.cause}."
            return LacewingError(first.cause, first.location, other)
    return first


def _lower(text: Model, data: Dataset, extensions: Mapping[str, object], reading: Reading, seed: int) -> Graph:
    builtins, laws = tables_with(extensions, reading)
    tables, values, notices = (builtins, laws, reading), dict(data), list[str]()
    own = {name: laws.get(name) for name in extensions}

    def plain(relations: list[Relation]) -> list[Relation]:
        """With what the dialects add to the syntax rewritten in the terms of plain BUGS."""
        constants = Relations([], [], values, data.unreadable, *tables)
        kept = chosen(relations, lambda name: name in constants.data or name in data.unreadable, constants.number)
        return with_variables([part for relation in kept for part in in_plain_terms(relation, reading, own)], own)

    model = replace(text, data=plain(text.data)) if not text.is_plain else text
    drawn: list[str] = []
    if model.data:
        prepared = Relations(model.data, model.declarations, values, data.unreadable, *tables).lower()
        values |= _run_data_block(prepared, {*data, *(relation.target.name for relation in model.relations)}, seed)
        drawn = sorted({prepared.slots.name(draw.slots[0]) for draw in only(RandomVariable, prepared.statements)})
    if not text.is_plain:
        model = replace(model, relations=plain(text.relations), is_plain=True)
    if drawn:
        notices.append(f"The data block draws {', '.join(drawn)} at random, once for each seed.")

    def with_values(changed: Mapping[str, Floats]) -> Graph:
        lowered = Relations(
            model.relations, model.declarations, {**values, **changed}, data.unreadable, *tables
        ).lower()
        check(lowered, values.keys())
        return lowered

    def for_new_data(new: Dataset) -> tuple[Graph, Mapping[str, str]]:
        kept = NewData(model, graph, values, new, replaced(data, new))
        return _lower(kept.model, load_data([new, kept.values]), extensions, reading, seed), kept.stand_ins

    graph = with_values({})
    graph.with_values, graph.for_new_data, graph.outline = with_values, for_new_data, lambda: outline(model)
    relations = [*text.data, *text.relations]
    used = {name.name for relation in relations for name in (relation.target, *relation.names_read())}
    used |= {name.name for relation in relations for test, _ in relation.conditions for name in names_in(test)}
    used |= {name.name for declaration in model.declarations for name in names_in(declaration)}
    if unused := [name for name in data if name not in used]:
        notices.append(f"The model does not use these data: {', '.join(unused)}.")
    graph.notices[:0], graph.draws_data = notices, bool(drawn)
    return graph


def _run_data_block(graph: Graph, may_be_missing: set[str], seed: int) -> dict[str, Floats]:
    check(graph, graph.slots.variables.keys() & may_be_missing)
    values = simulate_once(graph, np.random.default_rng(seed)) if graph.statements else graph.slots.values
    return {name: values[variable.span].reshape(variable.shape) for name, variable in graph.slots.variables.items()}

"""BUGS text and data to a checked graph."""

from collections.abc import Mapping

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError, Source, TwoMeanings
from lacewing.data import Dataset, load_data
from lacewing.graph.checks import check
from lacewing.graph.graph import Graph
from lacewing.graph.simulation import simulate_once
from lacewing.graph.statements import RandomVariable, only
from lacewing.languages.bugs.dialects import JAGS, OPENBUGS, TITLES, Reading, signs_in
from lacewing.languages.bugs.extensions import tables_with
from lacewing.languages.bugs.new_data import NewData, outline
from lacewing.languages.bugs.parser import parse_tree, read_tree
from lacewing.languages.bugs.relations import Relations
from lacewing.languages.bugs.syntax import Model, names_in
from lacewing.target.summaries import replaced


def load(source: Source, data: Dataset, language: str, extensions: Mapping[str, object], seed: int) -> Graph:
    tree = parse_tree(source)

    def attempt(reading: Reading) -> Graph | LacewingError:
        model = read_tree(tree, source, ranges_bind_loosely=not reading.is_jags)
        reading.signs |= signs_in(model)
        if model.ambiguous_range:
            cause = "this range can be read in two ways: 1:n-1 is 1:(n-1) in OpenBUGS, but (1:n)-1 in JAGS"
            reading.doubt(cause, model.ambiguous_range, "Add parentheses")
        try:
            return _lower(model, data, extensions, reading, seed)
        except LacewingError as error:
            return error

    first = Reading(language, True) if language in TITLES else Reading(OPENBUGS, False)
    result = attempt(first)
    if first.doubts and not first.is_named:
        result = _chosen({OPENBUGS: result, JAGS: attempt(Reading(JAGS, False))}, first)
    if isinstance(result, LacewingError):
        raise result
    return result


def _chosen(results: dict[str, Graph | LacewingError], reading: Reading) -> Graph | LacewingError:
    """The one reading under which the model is valid, or else that of the one dialect that allows the text."""
    valid = [dialect for dialect, result in results.items() if isinstance(result, Graph)]
    if len(valid) == 1:
        return results[valid[0]]
    if len(reading.signs) != 1:
        first, second = results[OPENBUGS], results[JAGS]
        if isinstance(first, Graph) or isinstance(second, Graph):
            question = TwoMeanings(*reading.doubts[0][:3])
            question.earlier = reading.doubts[0].earlier
            return question
        other = f"That is so in OpenBUGS's reading. In JAGS's, {second.cause}."
        return first if first.cause == second.cause else LacewingError(first.cause, first.location, other)
    (dialect,) = reading.signs
    if isinstance(result := results[dialect], Graph):
        doubt = reading.doubts[0]
        choice = f"The rest of the text is written for {TITLES[dialect]}, so that is followed"
        result.notices.append(f"On line {doubt.location.line}, {doubt.cause}. {choice}.")
    return result


def _lower(model: Model, data: Dataset, extensions: Mapping[str, object], reading: Reading, seed: int) -> Graph:
    tables, values, notices = (*tables_with(extensions, reading), reading), dict(data), list[str]()
    drawn: list[str] = []
    if model.data:
        prepared = Relations(model.data, model.declarations, values, data.unreadable, *tables).lower()
        values |= _run_data_block(prepared, {*data, *(relation.target.name for relation in model.relations)}, seed)
        drawn = sorted({prepared.slots.name(draw.slots[0]) for draw in only(RandomVariable, prepared.statements)})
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
    relations = [*model.data, *model.relations]
    used = {name.name for relation in relations for name in (relation.target, *relation.names_read())}
    used |= {name.name for declaration in model.declarations for name in names_in(declaration)}
    if unused := [name for name in data if name not in used]:
        notices.append(f"The model does not use these data: {', '.join(unused)}.")
    graph.notices[:0], graph.draws_data = notices, bool(drawn)
    return graph


def _run_data_block(graph: Graph, may_be_missing: set[str], seed: int) -> dict[str, Floats]:
    check(graph, graph.slots.variables.keys() & may_be_missing)
    values = simulate_once(graph, np.random.default_rng(seed)) if graph.statements else graph.slots.values
    return {name: values[variable.span].reshape(variable.shape) for name, variable in graph.slots.variables.items()}

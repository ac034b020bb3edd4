"""NIMBLE's `if`, which chooses among statements by the data."""

import math
from collections.abc import Callable
from dataclasses import replace

from lacewing.common.errors import LacewingError
from lacewing.languages.bugs.syntax import Node, Relation, names_in

_MEND = "Give it in the data. To choose a value by an unknown or a counter, use ifelse(test, a, b), or step()."


def chosen(
    relations: list[Relation], is_given: Callable[[str], bool], value_of: Callable[[Node], float]
) -> list[Relation]:
    answers: dict[int, bool] = {}

    def answer(test: Node, relation: Relation) -> bool:
        if id(test) not in answers:
            counters = {loop.counter for loop in relation.loops}
            for name in names_in(test):
                if not is_given(name.name) or (name.name in counters and not name.indices):
                    cause = f"the test of an if must follow from the data alone, and {name.name} is not data"
                    raise LacewingError(cause, name.location, _MEND)
            if math.isnan(value := value_of(test)):
                raise LacewingError("the test of this if needs a value that is missing (NA)", test.location)
            answers[id(test)] = value != 0
        return answers[id(test)]

    kept = (r for r in relations if all(answer(test, r) == wanted for test, wanted in r.conditions))
    return [replace(relation, conditions=()) for relation in kept]

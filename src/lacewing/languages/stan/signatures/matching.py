"""The notation of the signature tables, and how a call is matched against it.

Overloads are separated by semicolons, as in `vector, int -> real; M -> M`. A parameter is a type (`real[][]` is an
array of two dimensions), alternatives (`vector|matrix`), or a word in CLASSES. Parameters in braces are optional
together. A capital letter is one type throughout its overload:

    S  int or real                          T  any type
    V  vector or row_vector                 N  any type without tuples
    M  vector, row_vector or matrix         R  any type that holds reals only
    L  vector, row_vector or real[]         I  the array of ints with the shape of R

The result is a type, a tuple (`matrix & vector`), or a scalar with a star: an array if any argument is a container.
"""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from lacewing.languages.stan.types import INT, MATRIX, REAL, ROW_VECTOR, VECTOR, Type, promotions, tuple_of

CLASSES = {
    "ints": "int|int[]",
    "reals": "real|real[]|vector|row_vector",
    "vectors": "vector|row_vector|vector[]|row_vector[]",
}
FIXED_LETTERS = {
    "S": (INT, REAL),
    "V": (VECTOR, ROW_VECTOR),
    "M": (VECTOR, ROW_VECTOR, MATRIX),
    "L": (VECTOR, ROW_VECTOR, REAL.array()),
}


class Signature(NamedTuple):
    parameters: tuple[str, ...]
    result: str


class Match(NamedTuple):
    promotions: int
    parameters: tuple[Type, ...]
    result: Type


@functools.cache
def read_signatures(overloads: str) -> tuple[Signature, ...]:
    signatures = []
    for overload in overloads.split(";"):
        parameters, result = overload.split("->")
        required, *optional = parameters.split("{")
        for count in range(len(optional) + 1):
            words = re.findall(r"[^\s,}]+", " ".join([required, *optional[:count]]))
            signatures.append(Signature(tuple(words), result.strip()))
    return tuple(signatures)


@functools.lru_cache(maxsize=4096)
def best_match(overloads: str, given: tuple[Type, ...]) -> Match | None:
    """The overload that needs the fewest promotions, and of those the first."""
    matches = (
        _match(signature, letters, given)
        for signature in read_signatures(overloads)
        if len(signature.parameters) == len(given)
        for letters in _bindings(signature, given)
    )
    return min(filter(None, matches), key=lambda match: match.promotions, default=None)


def _bindings(signature: Signature, given: tuple[Type, ...]) -> Iterator[dict[str, Type]]:
    """Each meaning that an overload's letter could have. Only R and I appear together."""
    letter = next((word[0] for word in signature.parameters if word[0].isupper()), None)
    if letter is None:
        yield {}
    elif letter in FIXED_LETTERS:
        yield from ({letter: meaning} for meaning in FIXED_LETTERS[letter])
    else:
        values = [argument for argument in given if argument.is_numeric or (letter == "T" and argument.members)]
        values += [value.element() for value in values if value.array_dimensions]
        for meaning in dict.fromkeys(values):
            yield {"T": meaning, "N": meaning, "R": meaning.as_real(), "I": INT.array(meaning.rank)}


def _read_type(word: str, letters: dict[str, Type]) -> Type:
    base = word.rstrip("[]")
    return letters.get(base, Type(base)).array(word.count("["))


def _match(signature: Signature, letters: dict[str, Type], given: tuple[Type, ...]) -> Match | None:
    total, parameters = 0, []
    for word, argument in zip(signature.parameters, given, strict=True):
        choices = [_read_type(choice, letters) for choice in CLASSES.get(word, word).split("|")]
        fitting = [(count, choice) for choice in choices if (count := promotions(argument, choice)) is not None]
        if not fitting:
            return None
        count, choice = min(fitting)
        total += count
        parameters.append(choice)
    if signature.result.endswith("*"):
        result = Type(signature.result[:-1], int(any(argument.rank for argument in given)))
    else:
        members = [_read_type(word, letters) for word in signature.result.split(" & ")]
        result = tuple_of(members) if len(members) > 1 else members[0]
    return Match(total, tuple(parameters), result)


def describe(signature: Signature) -> list[str]:
    """An overload's parameters in Stan's own words, for messages. A letter with few meanings gives a line for each."""
    letter = next((word[0] for word in signature.parameters if word[0] in FIXED_LETTERS), None)
    bindings = [{letter: meaning} for meaning in FIXED_LETTERS[letter]] if letter else [{}]
    general = {"T": Type("T"), "N": Type("T"), "R": Type("real or container"), "I": Type("ints")}
    return [
        ", ".join(
            " or ".join(str(_read_type(choice, general | letters)) for choice in word.split("|"))
            for word in signature.parameters
        )
        for letters in bindings
    ]

"""What the front ends share in parsing: cached LALR parsers, and syntax errors in plain words."""

import functools
import json
import re
from pathlib import Path
from typing import Any

import lark
from lark import Lark, Token, Tree
from lark.exceptions import UnexpectedCharacters, UnexpectedToken
from lark.grammar import Rule
from lark.lexer import TerminalDef

from lacewing.common import limits
from lacewing.common.errors import LacewingError, Location, Source, suggestion
from lacewing.compiler.cache import cached

CLOSERS = {"(": ")", "[": "]", "{": "}"}
END = "$END"
OPERATOR = re.compile(r"[-+*/\\^%<>=!&|.?'$]+|%\*%")
ASSIGNMENTS = ("=", "<-")
MOST_ALTERNATIVES = 8
LOOKALIKES = {"“": '"', "”": '"', "‘": "'", "’": "'", "−": "-", "–": "-", "—": "-", "∼": "~", "˜": "~", "×": "*"}


@functools.cache
def load_parser(grammar_path: Path | str) -> Lark:
    """The LALR parser of a grammar whose first rule is `start`. Building one takes far longer than loading it."""
    grammar = Path(grammar_path).read_text(encoding="utf-8")

    def build() -> bytes:
        # What Lark.save stores, but as JSON, so that nothing is unpickled.
        data, memo = Lark(grammar, parser="lalr", propagate_positions=True).memo_serialize([TerminalDef, Rule])
        return json.dumps({"data": data, "memo": memo}).encode()

    return Lark.load(json.loads(cached(f"parser tables {lark.__version__} {grammar}", build), object_hook=_int_keys))


def _int_keys(table: dict[str, Any]) -> dict[int | str, Any]:
    return {int(key) if key.isdigit() else key: value for key, value in table.items()}


def check_length(source: Source) -> None:
    if len(source.text) > limits.MODEL_CHARACTERS:
        raise LacewingError(
            f"{source.name} has {len(source.text):,} characters, and the limit is {limits.MODEL_CHARACTERS:,}.",
            mend="Put data in a data file, and write repeated statements as a loop.",
        )


def parse_text(parser: Lark, source: Source, code: str | None = None) -> Tree:
    """The parse tree of a model, or of `code`, which is its text with some parts blanked out.

    Brackets nest no deeper than limits.NESTING, but a chain such as `a + b + ...` can still make a deep tree.
    Messages call a terminal that is a pattern by its name in lower case, so name them for users: NAME, NUMBER.
    """
    check_length(source)
    state = parser.parse_interactive(source.text if code is None else code)
    open_brackets: tuple[Token, ...] = ()
    previous = None
    try:
        for token in state.iter_parse():
            before, previous = (previous, open_brackets), token
            if token in CLOSERS:
                open_brackets += (token,)
                if len(open_brackets) > limits.NESTING:
                    raise LacewingError(
                        f"Brackets are nested more than {limits.NESTING} deep.",
                        _start_of(token, source),
                        "Give names to the inner parts.",
                    )
            elif open_brackets and token == CLOSERS[open_brackets[-1]]:
                open_brackets = open_brackets[:-1]
        return state.feed_eof(previous)
    except UnexpectedCharacters as error:
        raise _stray_character(error.char, Location(source, error.line, error.column)) from None
    except UnexpectedToken as error:
        if error.token is previous:  # a token is handed out before it is parsed
            previous, open_brackets = before
        expected = {_wording(parser, terminal) for terminal in state.accepts()}
        raise _misplaced_token(error.token, previous, expected, open_brackets, source) from None


def _start_of(token: Token, source: Source) -> Location:
    return Location(source, token.line or 1, token.column or 1)


def _end_of(token: Token | None, source: Source) -> Location:
    return Location(source, token.end_line or 1, token.end_column or 1) if token else Location(source, 1)


def _stray_character(character: str, location: Location) -> LacewingError:
    if character == '"':
        return LacewingError("This quotation mark is not closed on its line, or has no place here.", location)
    shown = f"'{character}'" if character.isprintable() else f"U+{ord(character):04X}"
    mend = None
    if character in LOOKALIKES:
        mend = f"Type {LOOKALIKES[character]} in its place: word processors and PDF files change such characters."
    elif not character.isascii():
        mend = "Outside comments, use only ASCII letters, digits and punctuation."
    return LacewingError(f"The character {shown} has no meaning here.", location, mend)


def _wording(parser: Lark, terminal: str) -> str:
    if terminal == END:
        return "the end of the model"
    pattern = parser.get_terminal(terminal).pattern
    if pattern.type == "str":
        return f"'{pattern.value}'"
    words = terminal.strip("_").lower().replace("_", " ")
    return f"{'an' if words[0] in 'aeiou' else 'a'} {words}"


def _alternatives(expected: set[str]) -> str:
    """A short list of what was expected, with operators, operands and keywords each told once."""
    literals = {word: word[1:-1] for word in expected if word.startswith("'")}
    operators = {word for word, text in literals.items() if OPERATOR.fullmatch(text) and text not in ASSIGNMENTS}
    keywords = {word for word, text in literals.items() if text.isidentifier()}
    if {"a name", "'('", "'-'"} <= expected:
        operand = {word for word in expected if word not in literals} | operators | {"'('", "'['", "'{'"}
        expected = expected - operand - keywords | {"a statement" if "'for'" in keywords else "an expression"}
    elif len(operators) > 3:
        if "'<'" not in operators:
            operators.discard("'>'")  # it is a closing bracket here
        continuations = operators | {"'('", "'['"} | {word for word in expected if word.endswith(" index")}
        expected = expected - continuations | {"an operator"}
    if len(expected) > MOST_ALTERNATIVES and len(expected & keywords) > 3:
        examples = sorted(expected & keywords, key=lambda word: (len(word), word))[:3]
        expected = expected - keywords | {f"a keyword such as {', '.join(examples)}"}
    *others, last = sorted(expected) or ["something else"]
    return f"{', '.join(others)} or {last}" if others else last


def _misplaced_token(
    token: Token, previous: Token | None, expected: set[str], open_brackets: tuple[Token, ...], source: Source
) -> LacewingError:
    innermost = open_brackets[-1] if open_brackets else None
    closer = CLOSERS[innermost] if innermost else None
    if token.type == END:
        if innermost:
            return LacewingError(
                f"This '{innermost}' is never closed.", _start_of(innermost, source), f"Add '{closer}'."
            )
        return LacewingError(f"The model ends where {_alternatives(expected)} was expected.", _end_of(previous, source))

    cause = f"Found '{token[:40]}' where {_alternatives(expected)} was expected."
    location = _start_of(token, source)
    starts_line = previous is not None and previous.end_line != token.line
    closes = token in CLOSERS.values()
    if closes and not innermost:
        return LacewingError(f"This '{token}' closes nothing.", location, "Remove it, or add the opening bracket.")
    if "';'" in expected and "a name" not in expected and (starts_line or token == "}"):
        return LacewingError(cause, _end_of(previous, source), "Is a ';' missing here?")
    if innermost and token != closer and f"'{closer}'" in expected and (closes or starts_line or token in (";", "{")):
        mend = f"The '{innermost}' at line {innermost.line}, column {innermost.column} is still open."
        return LacewingError(cause, location, mend)
    return LacewingError(cause, location, suggestion(token, (word[1:-1] for word in expected if word.startswith("'"))))

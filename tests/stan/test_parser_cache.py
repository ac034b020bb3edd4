import pickle

import pytest

from lacewing.common import limits
from lacewing.common.errors import LacewingError, Source
from lacewing.compiler.cache import cache_folder
from lacewing.languages import parsing

load_afresh = parsing.load_parser.__wrapped__


@pytest.fixture
def grammar(tmp_path, monkeypatch):
    monkeypatch.setenv("LACEWING_CACHE_DIR", str(tmp_path / "cache"))
    path = tmp_path / "words.lark"
    path.write_text("start: NAME+\nNAME: /[a-z]+/\n%ignore /\\s+/\n")
    return path


def last_line(parser):
    return parsing.parse_text(parser, Source("words", "a\nb")).meta.end_line


def test_a_stored_parser_is_not_built_again(grammar, monkeypatch):
    load_afresh(grammar)
    monkeypatch.setattr(parsing.Lark, "memo_serialize", None)
    assert last_line(load_afresh(grammar)) == 2


def test_nothing_is_unpickled(grammar, monkeypatch):
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.delattr(pickle, name)
    assert last_line(load_afresh(grammar)) == last_line(load_afresh(grammar)) == 2


def test_a_damaged_parser_is_rebuilt(grammar):
    load_afresh(grammar)
    (stored,) = cache_folder().iterdir()
    stored.write_bytes(stored.read_bytes()[:-40])
    assert last_line(load_afresh(grammar)) == 2


def test_parsing_needs_no_cache(grammar, monkeypatch):
    monkeypatch.setenv("LACEWING_CACHE_DIR", str(grammar))
    assert cache_folder() is None
    assert last_line(load_afresh(grammar)) == 2


def test_overlong_text_is_refused(grammar):
    with pytest.raises(LacewingError, match="the limit is"):
        parsing.parse_text(load_afresh(grammar), Source("words", "a" * (limits.MODEL_CHARACTERS + 1)))

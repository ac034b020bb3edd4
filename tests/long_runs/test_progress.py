import sys
from types import SimpleNamespace

import pytest
from long_runs.runs import MEAN
from rich import console

import lacewing as lw
from lacewing.inference import bars


def test_a_terminal_gets_a_bar_for_each_chain(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    lw.fit(MEAN, {"y": [1]}, chains=2, progress=True)
    printed, told = capsys.readouterr()
    assert not printed and all(text in told for text in ("chain 1", "chain 2", "warm-up", "sampling"))


@pytest.mark.filterwarnings("error")
def test_a_notebook_needs_no_widgets(monkeypatch):
    shown = []

    def display(content, **options):
        shown.append(content if options.get("raw") else content._repr_mimebundle_([], []))
        return SimpleNamespace(update=display)

    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    monkeypatch.setattr(console, "_is_jupyter", lambda: True)
    monkeypatch.setattr(bars, "NOTEBOOK_SECONDS", 0)
    lw.fit(MEAN, {"y": [1]}, chains=2, progress=True)
    assert "chain 2 sampling" in shown[-2]["text/plain"] and shown[-1] == {"text/plain": ""}

import pytest


@pytest.fixture(autouse=True)
def verify_every_pass(monkeypatch):
    monkeypatch.setenv("LACEWING_VERIFY_IR", "1")

"""Whatever is done to a valid model, it is fitted or refused with a LacewingError."""

import random

import pytest
from mutation import FITTED, REFUSED, SEEDS, Specimen


@pytest.mark.parametrize("folder", SEEDS, ids=lambda folder: folder.name)
def test_mutants_of(folder):
    specimen, generator = Specimen.read(folder), random.Random(folder.name)
    assert specimen.outcome().kind == FITTED
    for _ in range(4):
        assert specimen.mutated(generator).outcome().text


@pytest.mark.parametrize(
    ("text", "data", "kind", "message"),
    [
        ("var x[n]; model { x[1] ~ dnorm(0, 1) }", {"n": [2, 3]}, REFUSED, "the size of x"),
        ("model { x ~ dnorm(0, 0) }", {}, REFUSED, "x"),
        ("model { x ~ dnorm(0, 1 / 1e308^2) }", {}, REFUSED, "x"),
        ("model { z ~ dbern(0.5)  y ~ dbin(0.2 + z / 2, 1 / 0) }", {"y": 1}, REFUSED, "y"),
        ("model { z ~ dbern(0.5)  y ~ dpois(1 + z * 1e308) }", {"y": 1}, FITTED, "z"),
    ],
)
def test_what_mutation_once_found(text, data, kind, message):
    outcome = Specimen("bugs", text, data).outcome()
    assert outcome.kind == kind
    assert message in outcome.text

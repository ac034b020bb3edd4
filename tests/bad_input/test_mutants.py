"""Whatever is done to a valid model, it is fitted or refused with a LacewingError."""

import random

import pytest
from mutation import FITTED, SEEDS, Specimen


@pytest.mark.parametrize("folder", SEEDS, ids=lambda folder: folder.name)
def test_mutants_of(folder):
    specimen, generator = Specimen.read(folder), random.Random(folder.name)
    assert specimen.outcome().kind == FITTED
    for _ in range(4):
        assert specimen.mutated(generator).outcome().text

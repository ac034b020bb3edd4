"""A model gets the same engine whichever language it is written in."""

import pytest
from pairs import make_pairs

import lacewing as lw

PAIRS = make_pairs(30)


def methods(text, data):
    """BUGS can also draw a censored value, which Stan's text does not mention."""
    return {(a.name, a.count, a.method) for a in lw.Model(text, data).plan().assignments if "censored" not in a.reason}


@pytest.mark.parametrize("pair", PAIRS.values(), ids=PAIRS)
def test_the_plans_are_the_same(pair):
    assert methods(pair.stan, pair.data) == methods(pair.bugs, pair.data)

"""Short ways to run a Stan program and to hold it against a reference."""

import numpy as np
import pytest
from numerics import finite_differences

import lacewing as lw


def model(text, **data):
    return lw.Model(text, data, language="stan")


def assert_density(text, reference, point, tolerance=1e-9, **data):
    """The log density equals the reference, constants included, and its gradient equals finite differences."""
    point = np.asarray(point, float)
    value, gradient = model(text, **data).log_density(point)
    assert np.isfinite(value)
    assert value == pytest.approx(reference(point), rel=tolerance, abs=tolerance)
    assert gradient == pytest.approx(finite_differences(reference, point), rel=1e-5, abs=1e-5)


def generated(text, draws=1, **data):
    return model(text, **data).sample(chains=1, draws=draws, warmup=0, seed=1)


def fault(text, **data):
    with pytest.raises(lw.LacewingError) as caught:
        generated(text, **data)
    return caught.value

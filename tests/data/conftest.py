import numpy as np
import pytest

from lacewing.common.errors import LacewingError
from lacewing.data import load_data


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def holds():
    """Assert that data loads as exactly these arrays, and return the dataset."""

    def holds(data, /, **expected):
        dataset = load_data(data)
        assert set(dataset) == set(expected), dataset.unreadable
        for name, values in expected.items():
            np.testing.assert_array_equal(dataset[name], np.array(values, dtype=float), strict=True, err_msg=name)
            assert dataset[name].flags.c_contiguous
        return dataset

    return holds


@pytest.fixture
def refusal():
    """The error from loading the data."""

    def refusal(data):
        with pytest.raises(LacewingError) as caught:
            load_data(data)
        return caught.value

    return refusal

"""However a file is damaged, nothing but a LacewingError comes out."""

import random
import re
from contextlib import suppress

import pytest

from lacewing.common import limits
from lacewing.common.errors import LacewingError
from lacewing.data import load_data

SAMPLES = {
    "a.json": '{"N": 2, "m": [[1, null], [3]], "t": [{"1": 1, "2": ["Inf"]}], "s": "x"}',
    "b.R": '"x" <- structure(c(1L, NA, 2:3), .Dim = as.integer(c(2, 2)), levels = c("a", NA))\n'
    "y = rep(matrix(0, 2, byrow = T), each = 2); z <- list(array(1, 2), integer(0), NULL, list(a = 1))",
    "c.txt": "list(m = structure(.Data = c(1, 2), .Dim = c(1, 2)))\nx[] y[,1] y[,2] # a\n1 2 NA\nEND\ny[,3]\n1\nEND",
    "d.csv": 'Title\n\n"";g;y\n"1";a;1.234,5\n"2";"b";NA\n\nnote',
    "e.csv": "# x,y\n1,2.5\n2,-\n3,\n",
}
EXTRA = ["1e999", "-1", "0", "1e12", "NaN", "Inf", '"', "`", "\n", "\t", "(", ")", "[", "]", "#", "٣", "c()", "`:`"]


def mutated(text, generator):
    tokens = re.findall(r"[\w.]+|\W", text)
    pool = tokens + EXTRA
    for _ in range(generator.randint(1, 4)):
        start = generator.randrange(len(tokens) + 1)
        tokens[start : start + generator.choice([0, 1, 1, 1, 5])] = generator.choices(pool, k=generator.randint(0, 2))
    return "".join(tokens)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SAMPLES)
def test_mutated_file(write, monkeypatch, name):
    monkeypatch.setattr(limits, "ARRAY_ELEMENTS", 10_000)
    generator = random.Random(name)
    assert load_data(write(SAMPLES[name], name))
    for _ in range(400):
        with suppress(LacewingError):
            load_data(write(mutated(SAMPLES[name], generator), name))

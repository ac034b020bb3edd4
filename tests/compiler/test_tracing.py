import numpy as np

from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Module
from lacewing.compiler.control import add_to_target
from lacewing.compiler.intrinsics import exp, zeros
from lacewing.compiler.kernels import kernel
from lacewing.compiler.tracing import MULTIPLY, RESULT, Tracer
from lacewing.planning.latent.steps import derivatives


@kernel
def height(x):
    states, total, k = zeros(5), 0.0, 1
    while k < 5:
        states[k] += exp(x[0]) * states[k - 1] - x[k] / 3
        total += abs(states[k]) if states[k] < 0 else states[k] ** 2
        k += 1
    return total


def test_a_trace_has_the_values_and_derivatives_of_its_function():
    module, point = Module(), np.array([0.3, -1.0, 2.0, 0.7, -4.0])
    with module.function("main") as builder:
        add_to_target(height(Array(source := builder.parameter(0, 5), (5,))))
    tracer = Tracer(module, module.functions["main"], source.memory)
    links, numbers = tracer.run(point, 1000)
    adjoints = (links[:, 0] == RESULT).astype(float)
    with np.errstate(all="ignore"):
        for k in range(len(links) - 1, 5, -1):
            np.add.at(adjoints, links[k, 1:3], adjoints[k] * np.array(derivatives(links[k, 0], *numbers[k, :2])))
    differences = [(height(point + step) - height(point - step)) / 2e-6 for step in 1e-6 * np.eye(5)]
    np.testing.assert_allclose(adjoints[1:6], differences, rtol=1e-6)
    assert tracer.run(point, 10) is None

    origin = links[(links[:, 0] == MULTIPLY) & np.isclose(numbers[:, 0], np.exp(0.3)), 3][0]
    listing, row = tracer.listing([(origin, 0)]), np.full(3, 3.0)
    assert listing.call("values", listing.workspace(), 2 * point, row) == 2 and np.isclose(row[1], np.exp(0.6))

"""What the sampler asks of a metric."""

from typing import Any, Protocol

from lacewing.common.arrays import Floats
from lacewing.compiler.intrinsics import Vector


class Metric(Protocol):
    """A linear map A, such that the posterior looks like that of A y for a standard normal y.

    It is a named tuple of arrays and numbers, so that kernels can take it, and the sampler is compiled once for each
    type. Chains on several threads share one, so it is replaced and never changed. The two kernels get vectors that
    may be padded with zeros beyond the dimension, and leave those zero.
    """

    @property
    def scales(self) -> Floats:
        """A rough sd of each coordinate."""

    def apply(self, vector: Vector, step: float, position: Vector) -> None:
        """A kernel: position += step * A vector. It may overwrite `vector`."""

    def apply_transpose(self, gradient: Vector, force: Vector) -> None:
        """A kernel: force = Aᵀ gradient. It may overwrite `gradient`."""

    def log_volume(self) -> float:
        """log |det A|."""

    def misfit(self, draws: Floats, gradients: Floats) -> float:
        """The mean square of A⁻¹ draw + Aᵀ gradient, from centred rows: 0 for a perfect fit to a normal."""

    def refit(self, draws: Floats, gradients: Floats, density_cost: float) -> "Metric":
        """The metric for a window of warm-up, from its centred rows. It may be of the default type."""

    def save(self) -> dict[str, Any]:
        """As arrays, and what JSON can hold."""

    def restore(self, saved: dict[str, Any]) -> "Metric | None":
        """A saved metric of this type, or None if it is not for this one's target. Native code trusts its shapes."""

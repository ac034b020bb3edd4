"""Lambert's W function."""

from math import e, inf

from lacewing.compiler.intrinsics import exp, log, log1p, sqrt, with_partials
from lacewing.compiler.kernels import kernel

NEWTON_STEPS = 6


@kernel
def lambert_w0(x: float) -> float:
    """The w from -1 up for which w exp(w) = x."""
    root = sqrt(1.0 + e * x)
    w = log1p(x) if x >= 0 else -1.0 if root == 0 else e * x * log1p(root) / (root * (1.0 + root))
    if w != 0 and -1.0 < w < inf:
        for _ in range(NEWTON_STEPS):  # on w + log(w / x) = 0, which cannot overflow
            w = w / (1.0 + w) * (1.0 + log(x / w))
    return with_partials(w, (x, exp(-w) / (1.0 + w)))

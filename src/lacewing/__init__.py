"""Bayesian inference for BUGS, JAGS and Stan models."""

import gc
from importlib import import_module
from typing import TYPE_CHECKING, Any

from lacewing.common.errors import LacewingError

if TYPE_CHECKING:
    from lacewing import models
    from lacewing.analysis.simulation import Simulation
    from lacewing.api.calibration import calibrate
    from lacewing.api.comparing import compare
    from lacewing.api.many_fits import fit_many
    from lacewing.api.model import Fit, Model, fit, load
    from lacewing.api.resuming import resume
    from lacewing.compiler.kernels import kernel
    from lacewing.library.distribution import Distribution

__all__ = [
    "Distribution",
    "Fit",
    "LacewingError",
    "Model",
    "Simulation",
    "calibrate",
    "compare",
    "fit",
    "fit_many",
    "kernel",
    "load",
    "models",
    "resume",
]

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "Distribution": "library.distribution",
    "Fit": "api.model",
    "Model": "api.model",
    "Simulation": "analysis.simulation",
    "calibrate": "api.calibration",
    "compare": "api.comparing",
    "fit": "api.model",
    "fit_many": "api.many_fits",
    "kernel": "compiler.kernels",
    "load": "api.model",
    "resume": "api.resuming",
}


def __getattr__(name: str) -> Any:
    if name == "models":
        return _imported("models")
    if name not in _HOMES:
        raise AttributeError(f"module 'lacewing' has no attribute {name!r}")
    return getattr(_imported(_HOMES[name]), name)


def _imported(name: str) -> Any:
    """Imports make many objects and no garbage, so collecting it meanwhile would only slow them, by a fifth."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        return import_module(f"lacewing.{name}")
    finally:
        if was_enabled:
            gc.enable()


def __dir__() -> list[str]:
    return __all__

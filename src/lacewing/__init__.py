"""Bayesian inference for BUGS, JAGS and Stan models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lacewing.errors import LacewingError

if TYPE_CHECKING:
    from lacewing import models
    from lacewing.analysis.calibration import calibrate
    from lacewing.analysis.criteria import compare
    from lacewing.analysis.simulation import Simulation
    from lacewing.api import Model, fit
    from lacewing.compiler.kernels import kernel
    from lacewing.library.distribution import Distribution
    from lacewing.results import Fit, load
    from lacewing.resuming import resume
    from lacewing.spreading.fits import fit_many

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
    "Fit": "results",
    "Model": "api",
    "Simulation": "analysis.simulation",
    "calibrate": "analysis.calibration",
    "compare": "analysis.criteria",
    "fit": "api",
    "fit_many": "spreading.fits",
    "kernel": "compiler.kernels",
    "load": "results",
    "resume": "resuming",
}


def __getattr__(name: str) -> Any:
    if name == "models":
        return import_module("lacewing.models")
    if name not in _HOMES:
        raise AttributeError(f"module 'lacewing' has no attribute {name!r}")
    return getattr(import_module(f"lacewing.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""Ready-made models for a table. Each writes a BUGS program and returns it as a `Model`; see docs/models.md."""

from lacewing.models.autoregression import autoregression
from lacewing.models.changepoint import changepoint
from lacewing.models.intensity import intensity
from lacewing.models.multivariate import multivariate
from lacewing.models.regression import regression
from lacewing.models.survival import survival

__all__ = ["autoregression", "changepoint", "intensity", "multivariate", "regression", "survival"]

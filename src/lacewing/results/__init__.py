"""From draws to conclusions: summaries, diagnosis, plots, the report and storage."""

from lacewing.results.fit import Fit, load
from lacewing.results.record import RunRecord

__all__ = ["Fit", "RunRecord", "load"]

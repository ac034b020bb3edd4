"""Files, mappings and data frames become arrays of numbers. docs/data.md describes the formats."""

from lacewing.data.completion import complete
from lacewing.data.dataset import Dataset
from lacewing.data.loading import load_data, read_table

__all__ = ["Dataset", "complete", "load_data", "read_table"]

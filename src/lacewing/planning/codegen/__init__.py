"""A planned graph as compiled functions."""

"""The Stan language."""

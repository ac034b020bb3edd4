"""Sampling a target that has a `LatentBlock`."""

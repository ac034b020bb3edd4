"""Distributions, transforms and functions, written once for every language."""

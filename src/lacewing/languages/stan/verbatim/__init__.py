"""A program run just as Stan runs it: with no plan, in Stan's coordinates, and dropping the constants that it drops.

It serves tools that expect Stan's own numbers, such as `lp__`, a mode with or without the Jacobian, or a metric.
"""

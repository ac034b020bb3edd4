"""A Stan program as a graph.

`selection` chooses the terms of the density that a strategy or an analysis could use, and the rest stay in one opaque
block. `variation` says what in the chosen terms' slice depends on unknowns, and `trace` runs all that does not. Each
statement then has a row for each time that it ran. `variables` links every read to the write before it, `expressions`
and `terms` lift the rows, and `unknowns` and `missing` turn the factors that can be distributions into them.
"""

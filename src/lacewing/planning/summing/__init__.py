"""Summing discrete unknowns out of the density, and drawing them afterwards.

`selection` decides which unknowns and, by `ordering`, in what order. `replication` copies what depends on them, once
for each of their joint states. `circuit` turns the sum into stages of log-sum-exp, held as data.
`evaluation` runs it.
"""

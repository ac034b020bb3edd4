"""A model as a directed graph, held as statements that each stand for many nodes at once.

Every element of every variable has a *slot*. A statement has a row for each pass of its loops, and its expressions
hold one array entry per row, so no Python object and no instruction is made per node.
"""

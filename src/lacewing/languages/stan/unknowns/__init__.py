"""The unknowns of a Stan program: its parameters and missing data, and how each is mapped to what samplers move."""

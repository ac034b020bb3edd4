"""Samplers, their adaptation, and the run that drives them to convergence."""

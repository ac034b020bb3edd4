"""Bayesian inference for BUGS, JAGS and Stan models."""

"""Prediction, model comparison and optimisation, written once above the `Joint` that each language provides."""

"""`Model` and `Fit`: where languages, the planner, samplers and analyses meet."""

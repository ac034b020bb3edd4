"""The planner's strategies. Each has an `apply`, from a planned graph to a new one. `planner.py` lists them."""

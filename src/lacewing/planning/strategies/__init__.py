"""The planner's strategies."""

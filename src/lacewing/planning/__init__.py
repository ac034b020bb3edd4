"""From a graph to a `Program`: what samples each unknown, and the code that does it."""

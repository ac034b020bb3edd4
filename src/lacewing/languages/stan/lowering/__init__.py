"""From a checked Stan program and its data to IR, by staging: what the data decides is done here, in Python."""

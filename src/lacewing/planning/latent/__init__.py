"""Finding a `LatentBlock` in a trace of the density, which looks the same however the model was written."""

MOST_HYPER = 24
SMALLEST_ARRAY = 10  # of effects; the elements of a smaller one may become hyperparameters


class NoBlock(Exception):
    """Its text is the reason."""

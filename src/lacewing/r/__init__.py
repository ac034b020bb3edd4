"""What the R package calls. It is not for use from Python, and changes together with that package."""

from lacewing.r.calls import Call

PROTOCOL = 1  # the R package has the same number

__all__ = ["PROTOCOL", "Call"]

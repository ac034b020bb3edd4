"""The options of a run."""

import math
import os
import secrets
from dataclasses import dataclass, field
from numbers import Integral, Real

from lacewing.common.errors import LacewingError
from lacewing.inference.nuts import DEEPEST

MOST_CHAINS = 1024
_WHOLE = ("chains", "cores", "seed", "warmup", "draws", "min_draws", "max_draws", "min_ess", "thin", "max_depth")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Settings:
    chains: int = 4
    cores: int = field(default_factory=usable_cores)
    seed: int = field(default_factory=lambda: secrets.randbits(31))
    warmup: int | None = None
    draws: int | None = None
    min_draws: int | None = None
    max_draws: int | None = None
    min_ess: int = 400
    thin: int = 1
    target_accept: float | None = None
    max_depth: int = 10
    keep_warmup: bool = False
    progress: bool | None = None
    max_time: float | None = None

    def __post_init__(self) -> None:
        ranges = {"chains": (1, MOST_CHAINS), "seed": (0, 2**63 - 1), "warmup": (0, 10**9), "max_depth": (1, DEEPEST)}
        for name in _WHOLE:
            value, (least, most) = getattr(self, name), ranges.get(name, (1, 10**9))
            if value is None:
                continue
            is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
            if not is_whole or not least <= value <= most:
                raise LacewingError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
            object.__setattr__(self, name, int(value))
        if self.min_draws and self.max_draws and self.min_draws > self.max_draws:
            raise LacewingError(f"min_draws is {self.min_draws:,}, which is more than max_draws")
        accept = self.target_accept
        if accept is not None and not (isinstance(accept, Real) and 0 < accept < 1):
            raise LacewingError(f"target_accept must be between 0 and 1, not {accept!r}")
        if (seconds := self.max_time) is not None:
            if isinstance(seconds, bool) or not (isinstance(seconds, Real) and seconds > 0):
                raise LacewingError(f"max_time must be a number of seconds above 0, not {seconds!r}")
            object.__setattr__(self, "max_time", float(seconds) if seconds < math.inf else None)

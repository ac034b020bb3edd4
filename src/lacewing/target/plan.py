"""Who samples what, and why."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from lacewing.common.errors import LacewingError, Location, suggestion

METHODS = ("auto", "nuts", "gibbs", "slice", "metropolis")


@dataclass(frozen=True)
class SamplerChoice:
    """The `sampler` option: a method for all unknowns, or by name with "*" for the rest.

    "metropolis:0.1" fixes the step.
    """

    by_name: tuple[tuple[str, str], ...] = ()
    default: str = "auto"

    @staticmethod
    def parse(option: str | Mapping[str, str]) -> "SamplerChoice":
        by_name = {"*": option} if isinstance(option, str) else dict(option)
        default = by_name.pop("*", "auto")
        choice = SamplerChoice(tuple(sorted(by_name.items())), default)
        for text in (choice.default, *dict(choice.by_name).values()):
            method, _, step = str(text).partition(":")
            if method not in METHODS:
                mend = suggestion(method, METHODS) or f"Choose from {', '.join(METHODS)}."
                raise LacewingError(f"there is no sampler called {method}", mend=mend)
            if step and not (method == "metropolis" and _is_positive(step)):
                raise LacewingError(f"cannot read the sampler {text}", mend="Give a step as in metropolis:0.1.")
        return choice

    def method(self, name: str) -> str:
        return dict(self.by_name).get(name, self.default).partition(":")[0]

    def step(self, name: str) -> float | None:
        step = dict(self.by_name).get(name, self.default).partition(":")[2]
        return float(step) if step else None


def _is_positive(text: str) -> bool:
    try:
        return 0 < float(text) < float("inf")
    except ValueError:
        return False


@dataclass(frozen=True)
class Assignment:
    name: str
    count: int  # of elements
    method: str  # "NUTS", "summed out", "simulated", "slice"...
    reason: str


@dataclass(frozen=True)
class Refusal:
    """Why a strategy passed over some elements of an unknown, and the place that caused it."""

    strategy: str
    name: str
    count: int  # of elements
    denied: str  # "summed out", "integrated out", "moved by NUTS"...
    reason: str
    location: Location


@dataclass
class Plan:
    assignments: list[Assignment] = field(default_factory=list)
    refusals: list[Refusal] | None = None  # where they were asked for

    def methods(self, name: str) -> set[str]:
        return {entry.method for entry in self.assignments if entry.name == name}

    def __str__(self) -> str:
        rows = [("unknown", "size", "method", "why")]
        rows += [(entry.name, str(entry.count), entry.method, entry.reason) for entry in self.assignments]
        widths = [max(len(row[k]) for row in rows) for k in range(3)]
        lines = [f"{a:<{widths[0]}}  {b:>{widths[1]}}  {c:<{widths[2]}}  {d}" for a, b, c, d in rows]
        if self.refusals is not None:
            lines += [f"\n{self._worded(refusal)}" for refusal in self.refusals] or ["\nNothing was refused."]
        return "\n".join(lines) if self.assignments else "The model has no unknowns."

    def _worded(self, refusal: Refusal) -> str:
        size = sum(entry.count for entry in self.assignments if entry.name == refusal.name)
        subject = f"{refusal.name} ({refusal.count:,} of {size:,})" if refusal.count < size else refusal.name
        cause = f"{subject} is not {refusal.denied}: {refusal.reason} [{refusal.strategy}]"
        return f"{refusal.location}: {cause}\n{refusal.location.excerpt()}"

"""Priors as users write them, in Stan's names and parameters, and as lines of BUGS."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

from lacewing.common.errors import LacewingError, suggestion
from lacewing.common.wording import listing

Range = tuple[float, float]
REAL, POSITIVE, SHARE = (-math.inf, math.inf), (0.0, math.inf), (0.0, 1.0)
FIXED, FLAT, RECIPROCAL = "fixed", "flat", "1/sigma"
GivenPriors = Mapping[str, str | float] | None


class Law(NamedTuple):
    parameters: str  # those in `_ANY_SIGN` aside, they are positive
    bugs: str
    support: Range = REAL


_ANY_SIGN = ("mean", "location", "lower", "upper")
LAWS = {
    "normal": Law("mean sd", "dnorm({0}, 1 / {1}^2)"),
    "student_t": Law("df location scale", "dt({1}, 1 / {2}^2, {0})"),
    "cauchy": Law("location scale", "dt({0}, 1 / {1}^2, 1)"),
    "laplace": Law("location scale", "ddexp({0}, 1 / {1})"),
    "logistic": Law("location scale", "dlogis({0}, 1 / {1})"),
    "uniform": Law("lower upper", "dunif({0}, {1})"),
    "exponential": Law("rate", "dexp({0})", POSITIVE),
    "gamma": Law("shape rate", "dgamma({0}, {1})", POSITIVE),
    "lognormal": Law("mean sd", "dlnorm({0}, 1 / {1}^2)", POSITIVE),
    "beta": Law("a b", "dbeta({0}, {1})", SHARE),
    # Of matrices, which are written out where they are used.
    "lkj": Law("shape", ""),
    "inverse_wishart": Law("df scale", ""),
}
_CALL = re.compile(r"\s*(\w+)\s*\(([^()]*)\)\s*")


def number(value: float) -> str:
    """The shortest text that reads back as this value."""
    return repr(float(value) + 0.0).removesuffix(".0")


def as_comment(text: str) -> str:
    """Text that cannot leave its comment. This is the only way by which a user's names enter a program."""
    return "".join(c if c.isprintable() else " " for c in text)


def rounded(value: float, spread: float | None = None) -> float:
    """To two digits of `spread`, by default of the value itself, so that a default prior is easy to read."""
    size = abs(value if spread is None else spread)
    return round(float(value), 1 - math.floor(math.log10(size))) if size else float(value)


@dataclass(frozen=True)
class Prior:
    law: str
    args: tuple[float, ...] = ()

    @classmethod
    def read(cls, name: str, given: object) -> "Prior":
        if isinstance(given, str) and given in (FLAT, RECIPROCAL):
            return cls(given)
        call = _CALL.fullmatch(given) if isinstance(given, str) else None
        try:
            if not isinstance(given, str | Real):
                raise ValueError
            args = tuple(map(float, call[2].split(","))) if call else (float(given),)
        except ValueError:
            mend = 'Write one such as "normal(0, 10)", "flat" or "1/sigma", or a number to fix the value.'
            raise LacewingError(f"cannot read the prior {given!r} of {name}", mend=mend) from None
        prior = cls(call[1] if call else FIXED, args)
        if not all(map(math.isfinite, args)):
            raise LacewingError(f"the prior of {name} must have finite numbers, unlike {prior}")
        if call:
            prior._verify(name)
        return prior

    def _verify(self, name: str) -> None:
        if self.law not in LAWS:
            raise LacewingError(f"there is no prior called {self.law}", mend=f"Choose from {', '.join(LAWS)}.")
        parameters = LAWS[self.law].parameters.split()
        if len(self.args) != len(parameters):
            raise LacewingError(f"the prior of {name} is {self}", mend=f"Write {self.law}({', '.join(parameters)}).")
        for parameter, value in zip(parameters, self.args, strict=True):
            if value <= 0 and parameter not in _ANY_SIGN:
                raise LacewingError(f"the prior of {name} is {self}, but its {parameter} must be positive")

    def __str__(self) -> str:
        args = ", ".join(map(number, self.args))
        return f"fixed at {args}" if self.law == FIXED else f"{self.law}({args})" if args else self.law


def normal(centre: float, spread: float) -> Prior:
    return Prior("normal", (rounded(centre, spread), rounded(spread)))


def half_t(spread: float) -> Prior:
    """The default for an sd: it allows values near zero, and its tail gives way to the data."""
    return Prior("student_t", (3, 0, rounded(spread)))


class Form(NamedTuple):
    """Another way to state a parameter, on which a prior can be put instead."""

    name: str
    support: Range
    to_parameter: str  # BUGS, with {} for the node that has the prior
    word: str = ""  # names that node, where `name` cannot


def forms_of_sd(name: str) -> list[Form]:
    return [
        Form(f"{name}^2", POSITIVE, "sqrt({})", "variance"),
        Form(f"1/{name}^2", POSITIVE, "1 / sqrt({})", "precision"),
    ]


class Stated(NamedTuple):
    prior: str
    meaning: str
    is_default: bool


class PriorTable(dict[str, Stated]):
    """The priors of a model, under the names by which they can be replaced."""

    def __repr__(self) -> str:
        widths = [max(map(len, column), default=0) for column in (self, [row.prior for row in self.values()])]
        rows = (
            f"{name:{widths[0]}}  {row.prior:{widths[1]}}  {'default' if row.is_default else 'given  '}  {row.meaning}"
            for name, row in self.items()
        )
        return "\n".join(row.rstrip() for row in rows)


class Priors:
    """Hands out the user's prior, or else the default, for each parameter that a program states."""

    def __init__(self, given: GivenPriors) -> None:
        if not isinstance(given, Mapping | None):
            raise LacewingError('priors must be a mapping, such as {"sigma": "exponential(1)"}')
        self._given = {str(name): Prior.read(name, prior) for name, prior in (given or {}).items()}
        self._offered: set[str] = set()
        self.table = PriorTable()

    def given(self, names: Sequence[str]) -> tuple[str, Prior] | None:
        """The first of these names, from the particular to the general, that the user gave a prior."""
        self._offered.update(names)
        return next(((name, self._given[name]) for name in names if name in self._given), None)

    def of_matrix(self, name: str, default: Prior, meaning: str) -> Prior:
        prior = (self.given([name]) or (name, default))[1]
        if prior.law != default.law:
            raise LacewingError(f"the prior of {name} must be like {default}, not {prior}")
        self.table[name] = Stated(str(prior), meaning, prior is default)
        return prior

    def state(
        self,
        node: str,
        default: Prior,
        support: Range = REAL,
        meaning: str = "",
        names: Sequence[str] = (),
        forms: Sequence[Form] = (),
    ) -> str:
        """The lines that give `node` its prior. Users know it by `names`, or else as the node."""
        names = names or [node]
        chosen = [form for form in forms if self.given([form.name])]
        if len(chosen) + bool(self.given(names[:1])) > 1:
            raise LacewingError(f"{names[0]} has two priors, one of them under the name {chosen[0].name}")
        if chosen:
            form = chosen[0]
            helper = _beside(node, form.word) if form.word else form.name
            lines = self.state(helper, default, form.support, f"it sets {names[0]}", [form.name])
            return f"{lines}\n{node} <- {form.to_parameter.format(helper)}"
        prior = (self.given(names) or (node, default))[1]
        lines, bounds = self._lines(node, names[0], prior, support)
        self.table[names[0]] = Stated(f"{prior}{bounds}", meaning, prior is default)
        remark = ": ".join(filter(None, [names[0] if names[0] != node else "", meaning]))
        return f"{lines}  # {as_comment(remark)}" if remark else lines

    def sd(self, node: str, spread: float, meaning: str, names: Sequence[str] = ()) -> str:
        return self.state(node, half_t(spread), POSITIVE, meaning, names, forms_of_sd((names or [node])[0]))

    def verify_used(self) -> None:
        for name in self._given.keys() - self._offered:
            mend = suggestion(name, self._offered) or f"It has {listing(list(self.table), 12)}."
            raise LacewingError(f"a prior is given for {name}, but the model has no such parameter", mend=mend)

    def _lines(self, node: str, name: str, prior: Prior, support: Range) -> tuple[str, str]:
        """BUGS, and words for any truncation."""
        low, high = support
        allowed = f"{name} lies between {low:.15g} and {high:.15g}"
        if prior.law == FIXED:
            if not low < prior.args[0] < high:
                raise LacewingError(f"{allowed}, so it cannot be {prior}")
            return f"{node} <- {number(prior.args[0])}", ""
        if prior.law == RECIPROCAL:
            if support != POSITIVE:
                raise LacewingError(f"the prior 1/sigma is for a positive parameter, but {allowed}")
            helper = _beside(node, "log")
            return f"{helper} ~ dflat()\n{node} <- exp({helper})", ""
        if prior.law == FLAT and math.isfinite(high - low):
            prior = Prior("uniform", support)
        law = Law("", "dflat()") if prior.law == FLAT else LAWS[prior.law]
        own = prior.args if prior.law == "uniform" else law.support
        if not law.bugs or max(low, own[0]) >= min(high, own[1]):
            raise LacewingError(f"{allowed}, so it cannot have the prior {prior}")
        ends = [number(end) if cuts else "" for end, cuts in [(low, low > own[0]), (high, high < own[1])]]
        words = " and".join(f" {side} {end}" for side, end in zip(("above", "below"), ends, strict=True) if end)
        truncation = f" T({ends[0]}, {ends[1]})" if words else ""
        return f"{node} ~ {law.bugs.format(*map(number, prior.args))}{truncation}", words


def _beside(node: str, word: str) -> str:
    """A name for a scalar that belongs to `node`: log.sigma, precision.sd.2."""
    return re.sub(r"\W+", ".", f"{word}.{node}").strip(".")

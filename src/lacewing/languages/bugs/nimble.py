"""Calls as NIMBLE has them, rewritten into calls that give every argument by position."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from lacewing.common.errors import LacewingError, suggestion
from lacewing.languages.bugs.dialects import NIMBLE, Reading
from lacewing.languages.bugs.distributions import Law
from lacewing.languages.bugs.ecology import ECOLOGY, written_out
from lacewing.languages.bugs.nimble_laws import ALIASES, FAMILIES, entry_of
from lacewing.languages.bugs.syntax import Apply, Bounds, Name, Node, Number, Relation, with_calls

Bound = dict[str, Node]

_FLAGS = {"TRUE": True, "T": True, "FALSE": False, "F": False}
# R's d, p and q functions: the distribution, its parameters in R's order, and their defaults.
_OF_R: dict[str, tuple[str, str, Mapping[str, float]]] = {
    "norm": ("dnorm", "mean sd", {"mean": 0, "sd": 1}),
    "lnorm": ("dlnorm", "meanlog sdlog", {"meanlog": 0, "sdlog": 1}),
    "logis": ("dlogis", "location scale", {"location": 0, "scale": 1}),
    "dexp": ("ddexp", "location scale rate", {"location": 0, "scale": 1}),
    "t": ("dt", "df", {"mu": 0, "sigma": 1}),
    "t_nonstandard": ("dt", "df mu sigma", {"df": 1, "mu": 0, "sigma": 1}),
    "weibull": ("dweib", "shape scale", {"scale": 1}),
    "binom": ("dbin", "size prob", {}),
    "nbinom": ("dnegbin", "size prob", {}),
    "multi": ("dmulti", "size prob", {}),
    "gamma": ("dgamma", "shape rate scale", {"rate": 1}),
    "invgamma": ("dinvgamma", "shape scale rate", {"scale": 1}),
    "exp": ("dexp", "rate", {"rate": 1}),
    "exp_nimble": ("dexp", "rate scale", {"rate": 1}),
    "beta": ("dbeta", "shape1 shape2", {}),
    "unif": ("dunif", "min max", {"min": 0, "max": 1}),
    "chisq": ("dchisqr", "df", {}),
    "pois": ("dpois", "lambda", {}),
    "cat": ("dcat", "prob", {}),
    "dirch": ("ddirch", "alpha", {}),
    "mnorm_chol": ("dmnorm", "mean cholesky prec_param", {"prec_param": 1}),
    "mvt_chol": ("dmvt", "mu cholesky df prec_param", {"prec_param": 1}),
    "wish_chol": ("dwish", "cholesky df scale_param", {"scale_param": 1}),
    "invwish_chol": ("dinvwish", "cholesky df scale_param", {"scale_param": 1}),
}
_AS_IN_JAGS = {"gamma": 2, "exp": 1, "beta": 2, "unif": 2, "chisq": 1, "pois": 1, "cat": 1, "dirch": 1}  # parameters
_BY_SCALE = ("norm", "lnorm", "logis", "dexp")  # the same in JAGS where the scale is 1
_IN_JAGS = {*_AS_IN_JAGS, *_BY_SCALE, "t", "weibull", "binom", "nbinom", "multi"}
_SYNONYMS = {"nimC": "c", "nimRep": "rep", "nimStep": "step", "nimEquals": "equals", "nimRound": "round"}
_FUNCTIONS = {"besselK": "x nu expon.scaled", "solve": "a b", "forwardsolve": "l x", "backsolve": "r x", "pow": "a b"}


def in_plain_terms(relation: Relation, reading: Reading, own: Mapping[str, Law | None]) -> list[Relation]:
    relation = _by_position(relation, reading, own)
    if not (relation.is_stochastic and isinstance(call := relation.value, Apply) and call.name in ECOLOGY.keys() - own):
        return [relation]
    needed, others = (words.split() for words in ECOLOGY[call.name][:2])
    bound = _bind(call, [*needed, *others])
    _in_order(call, call.name, bound, needed)
    return written_out(relation, call.name, bound)


def _by_position(relation: Relation, reading: Reading, own: Mapping[str, Law | None]) -> Relation:
    """`own` has the user's extensions. Names stay on the arguments of any other call, for lowering to refuse."""
    relation = with_calls(relation, lambda call: call if call.name in own else _function(call, reading))
    if not (relation.is_stochastic and isinstance(call := relation.value, Apply)):
        return relation
    if call.name in own:
        names = law.names if (law := own[call.name]) and call.keywords else None
        return replace(relation, value=_in_order(call, call.name, _bind(call, names), names) if names else call)
    if call.name == "dhalfflat":
        zero, bounds = Number(0.0, call.location), relation.bounds or Bounds("T", None, None)
        lower = Apply("max", (zero, bounds.lower), call.location) if bounds.lower else zero
        return replace(relation, value=replace(call, name="dflat"), bounds=Bounds("T", lower, bounds.upper))
    return replace(relation, value=_distribution(call, reading))


def _bind(call: Apply, parameters: Sequence[str]) -> Bound:
    """As R does: by whole names, then by the start of a name, and then by position."""
    bound: Bound = {}
    named = [(word, arg) for word, arg in zip(call.keywords, call.args, strict=False) if word]
    for word, arg in sorted(named, key=lambda entry: entry[0] not in parameters):
        matches = [word] if word in parameters else [p for p in parameters if p.startswith(word) and p not in bound]
        if len(matches) != 1:
            mend = suggestion(word, parameters) or f"Its parameters are {', '.join(parameters)}."
            raise LacewingError(f"{call.name} has no parameter called {word}", arg.location, mend)
        if matches[0] in bound:
            raise LacewingError(f"{call.name} is given {word} twice", arg.location)
        bound[matches[0]] = arg
    others = [arg for k, arg in enumerate(call.args) if not (call.keywords and call.keywords[k])]
    free = [parameter for parameter in parameters if parameter not in bound]
    if len(others) > len(free):
        raise LacewingError(f"{call.name} takes at most {len(parameters)} arguments", call.location)
    return bound | dict(zip(free, others, strict=False))


def _in_order(call: Apply, name: str, bound: Bound, parameters: Sequence[str]) -> Apply:
    for lacking in (parameter for parameter in parameters if parameter not in bound):
        raise LacewingError(f"{call.name} needs {lacking}", call.location)
    return Apply(name, tuple(bound[parameter] for parameter in parameters), call.location)


def _flag(bound: Bound, name: str, default: bool) -> bool:
    match node := bound.pop(name, None):
        case None:
            return default
        case Number(value):
            return value != 0
        case Name(word, ()) if word in _FLAGS:
            return _FLAGS[word]
    raise LacewingError(f"{name} must be written as TRUE, FALSE, 1 or 0", node.location)


def _defaults(call: Apply, bound: Bound, defaults: Mapping[str, float], unless: Collection[str] = ()) -> Bound:
    return {name: Number(float(value), call.location) for name, value in defaults.items() if name not in unless} | bound


def _distribution(call: Apply, reading: Reading) -> Apply:
    name = ALIASES.get(call.name, call.name)
    if name == "car.normal" and not call.keywords:
        cause = "car.normal can be read in two ways: its effects sum to 0 in OpenBUGS, but not in NIMBLE"
        reading.doubt(cause, call.location, "Write dcar_normal with zero_mean", apart=NIMBLE)
    is_nimble = call.keywords or reading.dialect == NIMBLE
    if name == "dcar_normal" or (name == "car.normal" and is_nimble):
        parameters = ["adj", "weights", "num", "tau", "c", "zero_mean"]
        bound = _defaults(call, _bind(call, parameters), {"weights": math.nan, "c": math.nan, "zero_mean": 0})
        bound["zero_mean"] = Number(float(_flag(bound, "zero_mean", False)), call.location)
        return _in_order(call, "dcar_normal", bound, parameters)
    if name == "dcar_proper" or (name == "car.proper" and is_nimble):
        parameters = ["mu", "C", "adj", "num", "M", "tau", "gamma"]
        bound = _bind(call, [*parameters, "evs"])
        bound = bound if bound.keys() & {"C", "M"} else _defaults(call, bound, {"C": math.nan, "M": math.nan})
        return _in_order(call, "car.proper", bound, parameters)
    if not call.keywords or name not in FAMILIES:
        return call
    return _law(call, name, _bind(call, FAMILIES[name].parameters.split()))


def _law(call: Apply, name: str, bound: Bound) -> Apply:
    family = FAMILIES[name]
    if "cholesky" in bound and (flags := bound.keys() & {"prec_param", "scale_param"}):
        (flag,) = flags
        is_scale = _flag(bound, flag, True) == (flag == "scale_param")
        bound["scale_cholesky" if is_scale else "inverse_cholesky"] = bound.pop("cholesky")
    forms = {name: family.plain.split(), **{entry_of(name, law): law.names for law in family.others}}
    for entry, parameters in forms.items():
        if bound.keys() == set(parameters):
            return _in_order(call, entry, bound, parameters)
    flag = family.parameters.split()[-1]
    shown = (", ".join(f"cholesky, {flag}" if "cholesky" in p else p for p in names) for names in forms.values())
    mend = f"Give {' or '.join(f'({names})' for names in dict.fromkeys(shown))}."
    raise LacewingError(f"{call.name} cannot be given by ({', '.join(bound)})", call.location, mend)


def _function(call: Apply, reading: Reading) -> Node:
    call = replace(call, name=_SYNONYMS.get(call.name, call.name))
    kind, stem = call.name[0], call.name[1:]
    if kind in "dpq" and stem in _OF_R:
        count = len(call.args) - 1
        is_standard = stem in _BY_SCALE and count == 2 and call.args[2] == Number(1, call.location)
        if not call.keywords and stem in _IN_JAGS and count != _AS_IN_JAGS.get(stem) and not is_standard:
            words = ", ".join(["x", *_OF_R[stem][1].split()[:2]])
            cause = (
                f"{call.name} can be read in two ways: it takes ({words}) in NIMBLE, but the parameters of ~ in JAGS"
            )
            reading.doubt(cause, call.location, "Name its arguments", apart=NIMBLE)
        if call.keywords or reading.dialect == NIMBLE or stem not in _IN_JAGS:
            return _as_in_r(call, kind, *_OF_R[stem])
    if not call.keywords:
        return call
    if call.name == "rep":
        return _repeated(call, _bind(call, ["x", "times", "length.out", "each"]))
    if call.name in _FUNCTIONS:
        bound = _bind(call, parameters := _FUNCTIONS[call.name].split())
        return _in_order(call, call.name, bound, parameters[: len(bound)])
    return replace(call, keywords=()) if call.keywords == ("x",) or call.name == "c" else call


def _repeated(call: Apply, bound: Bound) -> Node:
    if "length.out" in bound:
        raise LacewingError("lacewing does not have the length.out of rep", call.location, "Give times or each.")
    (values,) = _in_order(call, "rep", bound, ["x"]).args
    if "each" in bound:
        counts = Apply("rep", (bound["each"], Apply("length", (values,), call.location)), call.location)
        values = Apply("rep", (values, counts), call.location)
    return Apply("rep", (values, bound["times"]), call.location) if "times" in bound else values


def _as_in_r(call: Apply, kind: str, name: str, parameters: str, defaults: Mapping[str, float]) -> Node:
    at, first = call.location, {"d": "x", "p": "q", "q": "p"}[kind]
    bound = _bind(call, [first, *parameters.split(), *(["log"] if kind == "d" else ["lower.tail", "log.p"])])
    is_log, is_lower = _flag(bound, "log" if kind == "d" else "log.p", False), _flag(bound, "lower.tail", True)
    (x,) = _in_order(call, name, bound, [first]).args
    del bound[first]
    law = _law(
        call, name, _defaults(call, bound, defaults, ("rate", "scale") if bound.keys() & {"rate", "scale"} else ())
    )
    if kind == "q":
        x = Apply("exp", (x,), at) if is_log else x
        return Apply(f"q{law.name[1:]}", (x if is_lower else Apply("-", (Number(1.0, at), x), at), *law.args), at)
    prefix = "logdensity." if kind == "d" else "logcdf." if is_lower else "logccdf."
    logged = Apply(prefix + law.name[1:], (x, *law.args), at)
    return logged if is_log else Apply("exp", (logged,), at)

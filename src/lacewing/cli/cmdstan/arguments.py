"""CmdStan's command line, in which an argument belongs to the latest group that has one of its name."""

import math
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lacewing.common.errors import LacewingError, suggestion


class Choice(dict[str, Any]):
    """Alternatives, each with arguments of its own. The first is the default."""


_CLIMBING = {
    "init_alpha": 1e-3, "tol_obj": 1e-12, "tol_rel_obj": 1e4, "tol_grad": 1e-8, "tol_rel_grad": 1e7, "tol_param": 1e-8,
}  # fmt: skip
_SCHEDULE = {"gamma": 0.05, "kappa": 0.75, "t0": 10.0, "init_buffer": 75, "term_buffer": 50, "window": 25}
_HMC = {
    "engine": Choice(nuts={"max_depth": 10}),
    "metric": Choice(diag_e={}, dense_e={}, unit_e={}),
    "metric_file": "",
    "stepsize": 1.0,
    "stepsize_jitter": 0.0,
}
_METHODS = Choice(
    sample={
        "num_samples": 1000, "num_warmup": 1000, "save_warmup": False, "thin": 1,
        "adapt": {"engaged": True, "delta": 0.8, **_SCHEDULE, "save_metric": False},
        "algorithm": Choice(hmc=_HMC, fixed_param={}),
        "num_chains": 1,
    },
    optimize={
        "algorithm": Choice(lbfgs={**_CLIMBING, "history_size": 5}, bfgs=_CLIMBING, newton={}),
        "jacobian": False, "iter": 2000, "save_iterations": False,
    },
    laplace={"mode": "", "jacobian": True, "draws": 1000, "calculate_lp": True},
    pathfinder={
        **_CLIMBING, "history_size": 5, "num_psis_draws": 1000, "num_paths": 4, "save_single_paths": False,
        "psis_resample": True, "calculate_lp": True, "max_lbfgs_iters": 1000, "num_draws": 1000, "num_elbo_draws": 25,
    },
    generate_quantities={"fitted_params": "", "num_chains": 1},
    log_prob={"unconstrained_params": "", "constrained_params": "", "jacobian": True},
    diagnose={"test": Choice(gradient={"epsilon": 1e-6, "error": 1e-6})},
)  # fmt: skip
GRAMMAR = {
    "method": _METHODS,
    "id": 1,
    "data": {"file": ""},
    "init": "2",
    "random": {"seed": -1},
    "output": {
        "file": "output.csv", "diagnostic_file": "", "refresh": 100, "sig_figs": 8, "profile_file": "profile.csv",
        "save_cmdstan_config": False,
    },
    "num_threads": 1,
}  # fmt: skip

MOST = 10**9
# Any other number must be above 0.
_RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys(("num_samples", "num_warmup", "id", "refresh", "stepsize_jitter"), (0, MOST)),
    **dict.fromkeys((name for name in _CLIMBING if name.startswith("tol_")), (0, math.inf)),
    **dict.fromkeys(("num_chains", "num_paths"), (1, 1024)),
    "seed": (-1, 2**63 - 1),
    "sig_figs": (-1, 18),
    "num_threads": (-1, MOST),
    "delta": (1e-9, 1 - 1e-9),
    "max_depth": (1, 20),
}
# With the mend. An argument with a value is refused only where that is not its default.
_REFUSED = {
    "variational": "Use pathfinder or laplace.",
    "static": "Use engine=nuts.",
    "opencl": "It runs on the CPU.",
    "stepsize_jitter": "Its step varies by a tenth already.",
    "save_single_paths": "The column path__ tells the paths apart, and psis_resample=0 keeps all their draws.",
    **dict.fromkeys(_SCHEDULE, "Its warm-up has a schedule of its own, so set only num_warmup and delta."),
}
_BOOLEANS = {"0": False, "false": False, "1": True, "true": True}


@dataclass(frozen=True)
class Arguments:
    config: dict[str, Any]  # nested as in CmdStan's JSON
    given: set[str]  # the names that were not left to their defaults

    def __getitem__(self, name: str) -> Any:
        """The value of an argument or a choice. A group's `file` goes by the name of the group."""
        return dict(_flattened(self.config, ""))[name]


def _flattened(config: dict[str, Any], group: str) -> Iterator[tuple[str, Any]]:
    for name, value in config.items():
        if isinstance(value, dict):
            yield from _flattened(value, name)
        else:
            yield group if name in ("file", "value") else name, value


def refusal(what: str, mend: str | None = None) -> LacewingError:
    return LacewingError(f"lacewing does not offer {what}.", mend=mend)


def read_arguments(words: list[str]) -> Arguments:
    config, given = _defaults(GRAMMAR), set[str]()
    groups: list[tuple[dict[str, Any], dict[str, Any]]] = [(GRAMMAR, config)]  # the open ones, with their values
    for word in words:
        name, is_valued, text = (f"method={word}" if word in (*_METHODS, "variational") else word).partition("=")
        while groups and name not in groups[-1][0]:
            groups.pop()
        if not groups:
            if name in _REFUSED:
                raise refusal(name, _REFUSED[name])
            raise LacewingError(f"{word} is either mistyped or misplaced.")
        grammar, values = groups[-1][0][name], groups[-1][1]
        if isinstance(grammar, Choice):
            if text in _REFUSED:
                raise refusal(f"{name}={text}", _REFUSED[text])
            if text not in grammar:
                mend = suggestion(text, grammar) or f"Choose from {', '.join(grammar)}."
                raise LacewingError(f'"{text}" is not a valid value for {name}.', mend=mend)
            if values[name]["value"] != text:
                if name in given:
                    raise LacewingError(f"{name} is given as both {values[name]['value']} and {text}.")
                values[name] = _chosen(grammar, text)
            groups.append((grammar[text], values[name].get(text, {})))
        elif isinstance(grammar, dict) == bool(is_valued):
            raise LacewingError(f"{word} is either mistyped or misplaced.")
        elif isinstance(grammar, dict):
            groups.append((grammar, values[name]))
        else:
            values[name] = _value(name, text, grammar)
        given.add(name)
    if "method" not in given:
        raise LacewingError("A method must be specified!", mend=f"Choose from {', '.join(_METHODS)}.")
    if config["random"]["seed"] < 0:
        config["random"]["seed"] = secrets.randbits(31)
    return Arguments(config, given)


def _defaults(grammar: Any) -> Any:
    if isinstance(grammar, Choice):
        return _chosen(grammar, next(iter(grammar)))
    return {name: _defaults(own) for name, own in grammar.items()} if isinstance(grammar, dict) else grammar


def _chosen(choice: Choice, name: str) -> dict[str, Any]:
    return {"value": name} | ({name: _defaults(choice[name])} if choice[name] else {})


def _value(name: str, text: str, default: Any) -> Any:
    if isinstance(default, str):
        return text
    try:
        number = (
            _BOOLEANS[text.lower()] if isinstance(default, bool) else int(text) if text.isdecimal() else float(text)
        )
    except (KeyError, ValueError):
        number = math.nan
    if name in _REFUSED and number != default:
        raise refusal(f"{name}={text}", _REFUSED[name])
    # R writes 100000 as 1e+05.
    is_whole, (least, most) = isinstance(default, int), _RANGES.get(name, (0 if isinstance(default, bool) else 1, MOST))
    least = least if is_whole or name in _RANGES else 1e-300
    if not least <= number <= most or (is_whole and number % 1):
        wanted = f"a {'whole ' * is_whole}number from {least:.9g} to {most:.9g}"
        mend = f"It must be {'0 or 1' if isinstance(default, bool) else wanted}."
        raise LacewingError(f'"{text}" is not a valid value for {name}.', mend=mend)
    return type(default)(number)

"""Calibrates every strategy of the planner and every ready-made model.

python -m calibration.suite [PATTERN...]     from the folder tests
"""

import argparse
import sys
from contextlib import nullcontext
from fnmatch import fnmatch
from unittest import mock

import numpy as np
from calibration.ready_made import READY_MADE
from calibration.strategies import STRATEGIES

import lacewing as lw
from lacewing.api import calibration

NAMES = [*STRATEGIES, *READY_MADE]
ALPHA = 0.05 / len(NAMES)  # so that a right engine fails the whole suite at most once in 20
BRIEF = {"chains": 2, "cores": 1, "warmup": 300, "draws": 1000}


def calibrate(name: str, simulations: int, seed: int = 1, **options):
    if name in READY_MADE:
        return lw.calibrate(READY_MADE[name](), simulations, alpha=ALPHA, seed=seed, **options)
    case, rng = STRATEGIES[name], np.random.default_rng((seed, 1))
    runs = [case.simulate(rng) for _ in range(simulations)] if case.simulate else simulations
    return lw.calibrate(case.model(), runs, alpha=ALPHA, seed=seed, sampler=case.sampler, **options)


def planted(bias: float):
    """Shifts the draws of each fit's first unknown by so many posterior sds, to show what the suite can catch."""
    compared = calibration._truth_and_draws

    def shifted(*args):
        (label, values), *others = compared(*args)
        return [(label, np.append(values[0], values[1:] + bias * values[1:].std())), *others]

    return mock.patch.object(calibration, "_truth_and_draws", shifted)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="of the cases' names, such as 'summed*'")
    parser.add_argument("--simulations", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--brief", action="store_true", help="two short chains in place of the defaults")
    parser.add_argument("--bias", type=float, help="in posterior sds, to plant in one unknown; cases should then fail")
    given, failed = parser.parse_args(), []
    chosen = [name for name in NAMES if any(fnmatch(name, pattern) for pattern in given.patterns)]
    for name in chosen:
        try:
            with planted(given.bias) if given.bias else nullcontext():
                result = calibrate(name, given.simulations, given.seed, **(BRIEF if given.brief else {}))
        except lw.LacewingError as error:
            result = error
        print(f"{name}\n    " + str(result).replace("\n", "\n    "), flush=True)
        failed += [] if getattr(result, "calibrated", False) else [name]
    print(f"{len(chosen) - len(failed)} of {len(chosen)} are calibrated.", *failed, sep="\n")
    return bool(failed or not chosen)


if __name__ == "__main__":
    sys.exit(main())

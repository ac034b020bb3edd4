"""Calibrates every strategy of the planner and every ready-made model.

python -m calibration.suite [PATTERN...]     from the folder tests
"""

import argparse
import sys
from fnmatch import fnmatch

import numpy as np
from calibration.ready_made import READY_MADE
from calibration.strategies import STRATEGIES

import lacewing as lw

NAMES = [*STRATEGIES, *READY_MADE]
ALPHA = 0.05 / len(NAMES)  # so that a right engine fails the whole suite at most once in 20
BRIEF = {"chains": 2, "cores": 1, "warmup": 300, "draws": 1000}


def calibrate(name: str, simulations: int, seed: int = 1, **options):
    if name in READY_MADE:
        return lw.calibrate(READY_MADE[name](), simulations, alpha=ALPHA, seed=seed, **options)
    case, rng = STRATEGIES[name], np.random.default_rng((seed, 1))
    runs = [case.simulate(rng) for _ in range(simulations)] if case.simulate else simulations
    return lw.calibrate(case.model(), runs, alpha=ALPHA, seed=seed, sampler=case.sampler, **options)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="of the cases' names, such as 'summed*'")
    parser.add_argument("--simulations", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--brief", action="store_true", help="two short chains in place of the defaults")
    given, failed = parser.parse_args(), []
    chosen = [name for name in NAMES if any(fnmatch(name, pattern) for pattern in given.patterns)]
    for name in chosen:
        try:
            result = calibrate(name, given.simulations, given.seed, **(BRIEF if given.brief else {}))
        except lw.LacewingError as error:
            result = error
        print(f"{name}\n    " + str(result).replace("\n", "\n    "), flush=True)
        failed += [] if getattr(result, "calibrated", False) else [name]
    print(f"{len(chosen) - len(failed)} of {len(chosen)} are calibrated.", *failed, sep="\n")
    return bool(failed or not chosen)


if __name__ == "__main__":
    sys.exit(main())

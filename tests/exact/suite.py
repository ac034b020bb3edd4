"""Holds lacewing's answers for random models against their exact posteriors.

python -m exact.suite --models 1000     from the folder tests
python -m exact.suite --show 17         prints one model, and runs it
"""

import argparse
import contextlib
import io
import sys
import traceback
from collections import Counter

import numpy as np
from exact.generator import generate

import lacewing as lw

RIGHT, WRONG, CRASHED, UNCONVERGED, REFUSED = OUTCOMES = "right", "WRONG", "CRASHED", "failed verdict", "refused"
STANDARD_ERRORS = 4
BATCHES = 10  # in each chain
LEAST_ESS = 100  # a chain that barely moves gets no wider a tolerance than this gives
CONFIRMING_DRAWS = 10_000


def faults(fit, laws):
    """The means and variances that are further from the exact ones than chance explains."""
    found = []
    for label, law in laws.items():
        draws, mean = fit[label].values, law.moments(lambda x: x)[0]
        for name, of in (("mean", lambda x: x), ("variance", lambda x, mean=mean: (x - mean) ** 2)):
            exact, sd = law.moments(of)
            batches = np.array([part.mean(axis=1) for part in np.array_split(of(draws), BATCHES, axis=1)])
            error = np.clip(
                batches.std(ddof=1) / np.sqrt(batches.size), sd / np.sqrt(draws.size), sd / np.sqrt(LEAST_ESS)
            )
            if not abs(batches.mean() - exact) <= STANDARD_ERRORS * error + 1e-6:
                found.append(f"the {name} of {label} is {batches.mean():.5g} ± {error:.2g}, not {exact:.5g}")
    return found


def judge(case, language, seed=1):
    """The outcome, and what there is to say of it. A miss counts only if a longer run with another seed repeats it."""
    options = {"sampler": case.sampler, "monitor": sorted({label.partition("[")[0] for label in case.laws}), "cores": 1}
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            model = lw.Model(case.texts[language], case.data, language=language)
            fit = model.sample(seed=seed, **options)
            if not fit.converged:
                return UNCONVERGED, str(fit).rpartition("\n\n")[2].replace("\n", " ")
            if found := faults(fit, case.laws):
                found = faults(model.sample(seed=seed + 1, draws=CONFIRMING_DRAWS, **options), case.laws)
    except lw.LacewingError as error:
        return REFUSED, error.cause
    return WRONG if found else RIGHT, "; ".join(found)


def show(case):
    print(*case.texts.values(), f"data = {case.data}", f"sampler = {case.sampler}", sep="\n\n")
    for label, law in case.laws.items():
        print("{}: exact mean {:.5g}, sd {:.5g}".format(label, *law.moments(lambda x: x)))
    for language, text in case.texts.items():
        with contextlib.suppress(lw.LacewingError):
            print(f"\n{lw.Model(text, case.data, language=language).plan(case.sampler)}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", type=int, default=100)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first model")
    parser.add_argument("--show", type=int, metavar="SEED", help="print this model, its exact answer and its plans")
    parser.add_argument("--language", choices=("bugs", "stan"))
    given, tally = parser.parse_args(), Counter()
    for seed in range(given.first, given.first + given.models) if given.show is None else [given.show]:
        case = generate(seed)
        if given.show is not None:
            show(case)
        for language in (name for name in case.texts if given.language in (None, name)):
            try:
                outcome, detail = judge(case, language, seed)
            except Exception:
                outcome, detail = CRASHED, traceback.format_exc()
            tally[language, outcome] += 1
            if outcome != RIGHT:
                print(f"{outcome}: seed {seed}, {language}, {' + '.join(case.strategies)}: {detail}", flush=True)
    for language in dict.fromkeys(language for language, _ in tally):
        print(f"{language}: " + ", ".join(f"{tally[language, outcome]} {outcome.lower()}" for outcome in OUTCOMES))
    return any(outcome in (WRONG, CRASHED) for _, outcome in tally)


if __name__ == "__main__":
    sys.exit(main())

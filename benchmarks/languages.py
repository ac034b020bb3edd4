"""Effective draws per CPU second of one model in BUGS and in Stan, measured as in `sampling`."""

from functools import partial

import numpy as np
from cases import Case
from pairs import make_pairs
from processes import afresh
from sampling import MOST_ERRORS_APART, measure, run_lacewing


def main() -> None:
    print("| Model | BUGS, ESS/s | Stan, ESS/s | Stan ÷ BUGS |\n|---|--:|--:|--:|")
    for title, pair in make_pairs(200).items():
        cases = (Case(title, text, pair.data, pair.judged) for text in (pair.bugs, pair.stan))
        rates, means, errors = zip(*(measure(partial(afresh, run_lacewing), case) for case in cases), strict=True)
        if (np.abs(means[0] - means[1]) > MOST_ERRORS_APART * np.hypot(*errors)).any():
            raise SystemExit(f"{title}: the means differ: {means}")
        print(f"| {title} | {rates[0]:,.0f} | {rates[1]:,.0f} | {rates[1] / rates[0]:.2f} |", flush=True)

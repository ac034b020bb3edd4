import re
from dataclasses import replace

import pytest
from exact.generator import PAIRS, Law, generate
from exact.parts import STRATEGIES
from exact.suite import RIGHT, WRONG, judge

import lacewing as lw

SEEDS = (15, 16, 47, 74, 101, 124, 147, 166)


def test_the_plans_cover_every_pair_of_strategies():
    covered = set()
    for seed in range(0, 2 * len(PAIRS), 2):
        case = generate(seed)
        plan = lw.Model(case.texts["bugs"], case.data).plan(case.sampler)
        lines = "\n".join(f"{entry.name} {entry.method} {entry.reason}" for entry in plan.assignments)
        patterns = (STRATEGIES[name].shown_by.replace("@", str(k)) for k, name in enumerate(case.strategies, 1))
        if all(re.search(pattern, lines) for pattern in patterns):
            covered.add(frozenset(case.strategies))
    assert covered == set(map(frozenset, PAIRS))


def test_the_models_that_run_here_have_every_strategy():
    assert {name for seed in SEEDS for name in generate(seed).strategies} == STRATEGIES.keys()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_model_gets_its_exact_posterior(seed):
    case = generate(seed)
    assert {language: judge(case, language) for language in case.texts} == dict.fromkeys(case.texts, (RIGHT, ""))


def test_a_small_error_is_caught():
    case = generate(0)
    law = case.laws["p"]
    shifted = Law(law.values + 0.15 * law.moments(lambda x: x)[1], law.weights)
    assert judge(replace(case, laws={"p": shifted}), "bugs")[0] == WRONG

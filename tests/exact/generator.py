"""Small random models whose posteriors follow from enumeration and quadrature, with no use of lacewing.

A model has a root, which is a probability and may be switched by an indicator, and two parts. Seeds go through the
pairs of strategies in turn. With an even seed both parts hang from the root. With an odd one the second hangs from the
first one's unknown, so that the planner must combine them.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from exact.parts import STRATEGIES, Stan, nodes, number
from scipy import special, stats

PAIRS = list(itertools.combinations_with_replacement(STRATEGIES, 2))
ROOT_POINTS = 40


@dataclass
class Law:
    values: np.ndarray
    weights: np.ndarray

    def moments(self, of):
        """The mean and sd of a function of the unknown."""
        values = of(self.values)
        mean = np.average(values, weights=self.weights)
        return mean, np.sqrt(np.average((values - mean) ** 2, weights=self.weights))


@dataclass
class Case:
    strategies: tuple[str, str]
    texts: dict[str, str]  # by language
    data: dict
    sampler: dict[str, str]
    laws: dict[str, Law]  # the exact posterior of some unknowns


def _root(rng, may_switch):
    """Its text in both languages, and a table of p, the indicator, t and their prior weight."""
    a, b = rng.integers(1, 4, 2).tolist()
    p, weights = nodes(0, 1, ROOT_POINTS)
    weights = weights * stats.beta.pdf(p, a, b)
    bugs, stan = f"p ~ dbeta({a}, {b})", Stan("", "real<lower=0, upper=1> p;", f"p ~ beta({a}, {b});")
    if rng.random() < 0.75 or not may_switch:
        return bugs, stan, "(0.1 + 0.8 * p)", {"p": p}, 0.1 + 0.8 * p, weights
    chance = number(rng, 0.3, 0.7)
    stan = Stan("", stan.parameters + " int<lower=0, upper=1> s;", stan.model + f" s ~ bernoulli({chance});")
    p, s, weights = np.tile(p, 2), np.repeat([0.0, 1.0], len(p)), np.outer([1 - chance, chance], weights).ravel()
    t = 0.1 + 0.6 * p + 0.2 * s
    return f"{bugs}; s ~ dbern({chance})", stan, "(0.1 + 0.6 * p + 0.2 * s)", {"p": p, "s": s}, t, weights


def generate(seed):
    rng = np.random.default_rng(seed)
    strategies = PAIRS[seed // 2 % len(PAIRS)][:: rng.choice([1, -1])]
    # Effects whose mean an indicator switches are not centred.
    bugs, stan, root_text, root_values, t, prior = _root(rng, may_switch=seed % 2 or "centring" not in strategies)
    first, second = (STRATEGIES[name].make(rng) for name in strategies)
    x, x_weights = first.table(t[:, None])
    joint = prior[:, None] * x_weights
    if seed % 2:
        centre = round(np.average(x, weights=joint), 1)
        shifted = f"{first.unknown.replace('@', '1')} - ({centre})"
        link, below = f"(0.1 + 0.8 / (1 + exp(-0.8 * ({shifted}))))", 0.1 + 0.8 * special.expit(0.8 * (x - centre))
    else:
        link, below = root_text, t[:, None] + 0 * x
    distinct, inverse = np.unique(below, return_inverse=True)
    y, y_weights = second.table(distinct[:, None])
    above = np.bincount(inverse.ravel(), joint.ravel())
    joint = joint * y_weights.sum(axis=1)[inverse].reshape(joint.shape)
    laws = {name: Law(values, joint.sum(axis=1)) for name, values in root_values.items()}
    laws[first.unknown.replace("@", "1")] = Law(x, joint)
    laws[second.unknown.replace("@", "2")] = Law(y, above[:, None] * y_weights)

    def written(field):
        texts = [field(first).replace("$t", root_text), field(second).replace("$t", link)]
        return "\n".join(text.replace("@", str(k)) for k, text in enumerate(texts, 1))

    def merged(field):
        return {
            key.replace("@", str(k)): v for k, part in enumerate((first, second), 1) for key, v in field(part).items()
        }

    texts = {"bugs": f"model {{\n{bugs}\n{written(lambda part: part.bugs)}\n}}"}
    if first.stan and second.stan:
        texts["stan"] = "\n".join(
            f"{block} {{\n{getattr(stan, block)}\n{written(lambda part, block=block: getattr(part.stan, block))}\n}}"
            for block in ("data", "parameters", "model")
        )
    return Case(strategies, texts, merged(lambda part: part.data), merged(lambda part: part.sampler), laws)

"""How many draws a chain makes before the run is first judged."""

import math

from lacewing.target.target import Target

FIRST_DRAWS = 1000
FEWEST_DRAWS = 150
FOR_CHANCE, IF_EXACT = 65, 35  # further draws for each factor of e in the quantities
LEAST_COST = 1e6  # of a gradient, times the dimension's fourth root; with less, the usual draws take under a second


def is_costly(target: Target) -> bool:
    """Whether it is worth saving draws, and nothing moves in steps, which could hide a rare state."""
    return target.moves_by_nuts_alone and target.compiled.costs["density"] * target.dimension**0.25 >= LEAST_COST


def first_check(target: Target, columns: int, min_ess: int) -> int:
    """The verdict is as strict as ever, so only chains whose draws are nearly independent pass it sooner than usual.

    The more quantities there are, the likelier that one R-hat is too high by chance, which would waste an early check.
    """
    if target.widenings or not (target.latent or is_costly(target)):
        return FIRST_DRAWS
    rate = IF_EXACT if target.latent and target.latent.is_normal else FOR_CHANCE
    draws = max(FEWEST_DRAWS + rate * math.log(columns + 1), min_ess / 1.6)
    return min(50 * round(draws / 50), FIRST_DRAWS)

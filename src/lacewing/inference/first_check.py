"""How many draws a chain makes before the run is first judged."""

import math

from lacewing.target.target import Target

FIRST_DRAWS = 1000
FEWEST_DRAWS = 200
BY_NUTS, BY_SCORES, BY_EXACT_SCORES = 120, 70, 35  # further draws for each factor of e in the quantities
LEAST_COSTLY_DIMENSION, LEAST_COSTLY_DENSITY = 500, 5e5


def first_check(target: Target, columns: int, min_ess: int) -> int:
    """Fewer than usual only where nothing moves in steps, which could hide a rare state, and there are many unknowns.

    The verdict is as strict as ever, so only chains whose draws are nearly independent pass it so soon. The more
    quantities there are, the likelier that one R-hat is too high by chance, which would make an early check a waste.
    """
    moves = [transition for transition in target.transitions if not transition.only_tunes]
    has_many = target.dimension >= LEAST_COSTLY_DIMENSION or target.transitions  # which then tune a sum over many
    is_costly = has_many and target.compiled.costs["density"] >= LEAST_COSTLY_DENSITY
    if moves or target.widenings or not (target.latent or is_costly):
        return FIRST_DRAWS
    rate = BY_NUTS if not target.latent else BY_EXACT_SCORES if target.latent.is_normal else BY_SCORES
    draws = max(FEWEST_DRAWS + rate * math.log(columns + 1), min_ess / 1.6)
    return min(50 * round(draws / 50), FIRST_DRAWS)

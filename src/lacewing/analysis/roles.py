"""Which outcomes a model explains, and which have a distribution only so that their gaps can be filled."""

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.planning.joint import Joint


def explanatory(joint: Joint) -> list[str]:
    """The outcomes on which others depend, and not in turn. A record of which values are missing does not count."""
    outcomes = joint.outcomes
    ancestors = {name: joint.outline.ancestors(name) for name in outcomes}
    return [
        name
        for name, seen in outcomes.items()
        if any(
            name in ancestors[n] and n not in ancestors[name] and not _marks_gaps(outcomes[n], seen) for n in outcomes
        )
    ]


def imputed(joint: Joint) -> list[str]:
    """Covariates with gaps, and latent states that are known in part."""
    return [name for name in explanatory(joint) if name in joint.unknowns.elements.variables]


def responses(joint: Joint) -> list[str]:
    others = imputed(joint)
    return [name for name in joint.outcomes if name not in others]


def covariates(joint: Joint) -> list[str]:
    """Known states, such as the sites seen to be occupied, are read off the response, and so are no covariate."""

    def is_state(name: str) -> bool:
        seen = joint.outcomes[name][~np.isnan(joint.outcomes[name])]
        is_discrete = joint.unknowns.discrete[joint.unknowns.elements.names == name].all()
        return bool(is_discrete and (len(np.unique(seen)) < 2 or name in joint.outline.ancestors(name)))

    return [name for name in imputed(joint) if not is_state(name)]


def _marks_gaps(marks: Floats, values: Floats) -> bool:
    return any(np.array_equal(marks, np.isnan(values) == flag) for flag in (True, False))

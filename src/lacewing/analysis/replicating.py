"""Replications of any model's outcome, and the weights that leave each observation out of its own."""

from collections.abc import Sequence

import numpy as np

from lacewing.analysis.checks import observed_positions, outcome_to_check
from lacewing.analysis.criteria import importance_weights
from lacewing.analysis.posterior import Posterior
from lacewing.analysis.prediction import generator_for, replicator
from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError, suggestion
from lacewing.results.replications import MOST_CHECKED, Axis, Replications, sampled_remark


def replications(fit: Posterior, name: str | None, redraw: Sequence[str], seed: int | None) -> Replications:
    joint = fit.program.joint
    name = outcome_to_check(joint, name)
    positions, remarks = observed_positions(joint, name), []
    if len(positions) > MOST_CHECKED:
        positions = np.sort(generator_for(fit.run, seed).choice(positions, MOST_CHECKED, replace=False))
        remarks.append(sampled_remark(MOST_CHECKED))
    if joint.censoring:
        remarks.append("The data are censored and the replications are not, so they may differ.")
    drawn = replicator(fit, name, positions, list(redraw) or None, seed).whole()
    return Replications(name, joint.outcomes[name].ravel()[positions], drawn, name, positions, remark=" ".join(remarks))


def axis_in(fit: Posterior, name: str, found: Replications) -> Axis:
    if name not in fit.data:
        raise LacewingError(f"the data has nothing called {name}", mend=suggestion(name, fit.data))
    if (shape := fit.program.joint.outcomes[found.variable].shape) != fit.data[name].shape:
        raise LacewingError(f"{name} has shape {fit.data[name].shape}, but {found.variable} has shape {shape}")
    return Axis(name, fit.data[name].ravel()[found.positions])


def own_unknowns(fit: Posterior) -> list[str]:
    """The effects and states that go with an observation when it is left out."""
    return fit.program.joint.unknowns.elements.take(fit.likelihood.local).variables


def leaving_out(fit: Posterior, found: Replications) -> tuple[Floats, int]:
    """Log weights, as draws by observations, and for how many observations they are unreliable."""
    pointwise = fit.to_reweight().pointwise([found.variable])
    members, seen = pointwise.members.tocoo(), pointwise.observations
    block_at = np.full(int(np.prod(seen.shapes[found.variable])), -1)
    block_at[seen.positions[members.col]] = members.row
    blocks, own = np.unique(block_at[found.positions], return_inverse=True)
    log_weights, is_doubtful = importance_weights(pointwise.at(blocks)[:, :, own] / found.weights)
    return log_weights.T, int(is_doubtful.sum())

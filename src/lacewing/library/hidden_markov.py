"""Hidden Markov models, with Stan's arguments.

`log_emissions` has a row for each state and a column for each time. Row i of `transitions` holds the probabilities of
the state after state i, and `initial` holds those of the first state.
"""

import math

from lacewing.compiler.intrinsics import Matrix, Rng, Vector, computed, copy, detach, exp, is_finite, log, zeros
from lacewing.compiler.kernels import kernel
from lacewing.library.matrices.forms import spoil_unless
from lacewing.library.staging import indices, stored
from lacewing.library.vectors import dot, largest, total
from lacewing.library.weights import draw_position

LARGEST_EXPONENT = 300.0  # reached only by a state that cannot occur, where 0 × ∞ must not arise


@kernel
def _filter(log_emissions: Matrix, transitions: Matrix, initial: Vector) -> tuple[Matrix, float]:
    """For each time, the probabilities of the states given the data so far; and the log likelihood."""
    states, count = log_emissions.shape
    assert len(initial) == states == len(transitions) == transitions.shape[1], "the numbers of states do not match"
    filtered, predicted = zeros((count, states)), copy(initial)
    log_likelihood = 0.0
    for t in range(count):
        weights, log_evidence = _weigh(predicted, stored(log_emissions[:, t]))
        log_likelihood += log_evidence
        filtered[t] = weights
        for k in indices(0, states, states):
            predicted[k] = dot(weights, transitions[:, k])
    return filtered, log_likelihood


@kernel
def _weigh(prior: Vector, log_emission: Vector) -> tuple[Vector, float]:
    """Bayes' rule, scaled by the best emission among the possible states. All 0 where the datum is impossible."""
    states = len(prior)
    peak = detach(largest(computed(states, lambda k: log_emission[k] if prior[k] > 0 else -math.inf)))
    shift = peak if is_finite(peak) else 0.0
    weights = zeros(states)
    for k in indices(0, states, states):
        weights[k] = prior[k] * exp(min(log_emission[k] - shift, LARGEST_EXPONENT))
    evidence = total(weights)
    scale = 0.0 if evidence == 0 else 1 / evidence
    for k in indices(0, states, states):
        weights[k] *= scale
    return weights, shift + log(evidence)


@kernel
def hmm_marginal(log_emissions: Matrix, transitions: Matrix, initial: Vector) -> float:
    return _filter(log_emissions, stored(transitions), initial)[1]


@kernel
def hmm_hidden_state_prob(log_emissions: Matrix, transitions: Matrix, initial: Vector) -> Matrix:
    """The probabilities of the states given all the data, laid out as the emissions are."""
    moves = stored(transitions)
    smoothed, log_likelihood = _filter(log_emissions, moves, initial)
    count, states = smoothed.shape
    for t in range(count - 2, -1, -1):
        gains = zeros(states)  # by how much the later data raise each next state's probability
        for k in range(states):
            predicted = dot(smoothed[t], moves[:, k])
            gains[k] = smoothed[t + 1, k] / predicted if predicted > 0 else 0.0
        for k in range(states):
            smoothed[t, k] *= dot(moves[k], gains)
    return spoil_unless(is_finite(log_likelihood), copy(smoothed.T))


@kernel
def hmm_latent_rng(rng: Rng, log_emissions: Matrix, transitions: Matrix, initial: Vector) -> Vector:
    """A path of states, from 1 and as floats, drawn given all the data."""
    moves = stored(transitions)
    filtered, log_likelihood = _filter(log_emissions, moves, initial)
    count, states = filtered.shape
    path = zeros(count)
    for t in range(count - 1, -1, -1):
        weights = copy(filtered[t])
        if t < count - 1:
            for k in range(states):
                weights[k] *= moves[k, int(path[t + 1]) - 1]
        path[t] = draw_position(rng, weights) + 1
    return spoil_unless(is_finite(log_likelihood), path)

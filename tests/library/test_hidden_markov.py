"""Against sums over every path."""

import itertools

import numpy as np
import pytest
from library.compiled_arrays import check_compiled

from lacewing.compiler.kernels import kernel
from lacewing.compiler.native import native, value_and_gradient
from lacewing.library.hidden_markov import hmm_hidden_state_prob, hmm_latent_rng, hmm_marginal

LOG_EMISSIONS = np.random.default_rng(0).normal(size=(3, 4))
TRANSITIONS = np.array([[0.6, 0.4, 0.0], [0.1, 0.6, 0.3], [0.0, 0.0, 1.0]])
INITIAL = np.array([0.7, 0.3, 0.0])
MODEL = LOG_EMISSIONS, TRANSITIONS, INITIAL
PATHS = np.array(list(itertools.product(range(3), repeat=4)))


def path_weights(log_emissions, transitions, initial):
    moves = transitions[PATHS[:, :-1], PATHS[:, 1:]].prod(axis=1)
    return initial[PATHS[:, 0]] * moves * np.exp(log_emissions[PATHS, range(4)].sum(axis=1))


POSTERIOR = path_weights(*MODEL) / path_weights(*MODEL).sum()


@pytest.mark.parametrize("sizes", ["fixed", "run-time"])
def test_marginal(sizes):
    check_compiled(hmm_marginal, *MODEL, reference=lambda *model: np.log(path_weights(*model).sum()), sizes=sizes)


def test_state_probabilities():
    assert hmm_hidden_state_prob(*MODEL) == pytest.approx(np.array([POSTERIOR @ (k == PATHS) for k in range(3)]))
    check_compiled(hmm_hidden_state_prob, LOG_EMISSIONS, TRANSITIONS + 0.1, INITIAL + 0.1)


def test_paths():
    @kernel
    def fill(paths, rng, model):
        for k in range(len(paths)):
            paths[k] = hmm_latent_rng(rng, *model)

    paths = np.zeros((20_000, 4))
    native(fill)(paths, np.random.default_rng(0), MODEL)
    shares = np.bincount((paths - 1).astype(int) @ [27, 9, 3, 1], minlength=81) / len(paths)
    assert (abs(shares - POSTERIOR) <= 4.5 * np.sqrt(POSTERIOR / len(paths))).all()


def test_a_state_that_cannot_occur_does_not_set_the_scale():
    stay, first = np.eye(2), np.array([1.0, 0.0])
    value, gradient = value_and_gradient(lambda x: hmm_marginal(x.reshape(2, 2), stay, first), 4)([-5e3, -4e3, 0, 0])
    assert value == -9e3 and gradient.tolist() == [1, 1, 0, 0]


def test_impossible_data():
    model = np.full((3, 2), -np.inf), TRANSITIONS, INITIAL
    assert hmm_marginal(*model) == -np.inf
    assert np.isnan(hmm_hidden_state_prob(*model)).all()
    assert np.isnan(hmm_latent_rng(np.random.default_rng(0), *model)).all()

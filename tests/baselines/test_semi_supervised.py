import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.semi_supervised import LabelSpreading

from alzlearn.baselines.classical import TunedSelfTraining, TunedSpreading, TunedSVM, held_out_votes
from alzlearn.manifold.kernels import normalised_laplacian


def test_the_closed_form_equals_spreading_with_each_label_hidden_in_turn():
    X, truth = make_blobs(40, centers=3, cluster_std=4, random_state=0)
    labelled = np.arange(12)
    votes = held_out_votes(
        normalised_laplacian(rbf_kernel(X, gamma=0.1)), 0.8, labelled, truth[:12]
    )
    for row in labelled:
        y = np.where((np.arange(40) < 12) & (np.arange(40) != row), truth, -1)
        model = LabelSpreading(gamma=0.1, alpha=0.8, max_iter=999, tol=1e-10).fit(X, y)
        np.testing.assert_allclose(votes[row] / votes[row].sum(), model.label_distributions_[row])


def test_tuned_spreading_follows_two_moons_to_new_rows():
    X, moon = make_moons(400, noise=0.06, random_state=0)
    y = np.where(np.arange(300) < 12, moon[:300], -1)
    assert TunedSpreading().fit(X[:300], y).score(X[300:], moon[300:]) > 0.98


@pytest.mark.parametrize("model", [TunedSpreading(), TunedSelfTraining(0)])
@pytest.mark.parametrize("n_labelled", [3, 30])
def test_three_blobs_are_told_apart(model, n_labelled):
    truth = np.arange(150) % 3
    X = 8 * np.eye(3)[truth] + np.random.default_rng(0).normal(size=(150, 3))
    assert model.fit(X, np.where(np.arange(150) < n_labelled, truth, -1)).score(X, truth) > 0.97


def test_self_training_learns_from_the_unlabelled_rows():
    """Two round clouds in 40 columns: 20 labels place them roughly, and the other rows exactly."""
    gains = []
    for seed in range(6):
        truth = np.arange(300) % 2
        X = np.random.default_rng(seed).normal(size=(300, 40)) + 0.6 * truth[:, None]
        model = TunedSelfTraining(0).fit(X, np.where(np.arange(300) < 20, truth, -1))
        alone = TunedSVM(0).fit(X[:20], truth[:20])
        gains.append(model.score(X[20:], truth[20:]) - alone.score(X[20:], truth[20:]))
    assert np.mean(gains) > 0.005

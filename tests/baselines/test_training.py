import numpy as np
import pytest

pytest.importorskip("torch")

import torch

from alzlearn.baselines.network import orthogonalise, seeded, split_rows, train


def test_training_reaches_the_least_squares_solution():
    with seeded(np.random.RandomState(0)):
        X, y, line = torch.randn(60, 3), torch.randn(60, 1), torch.nn.Linear(3, 1, bias=False)
        train(
            line,
            lambda rows: (line(X[rows]) - y[rows]).square().mean(),
            torch.arange(60),
            epochs=200,
            learning_rate=0.1,
        )
    expected = np.linalg.lstsq(X.numpy(), y.numpy())[0]
    np.testing.assert_allclose(line.weight.detach().numpy().T, expected, atol=1e-3)


def test_early_stopping_keeps_the_best_weights_and_never_trains_on_validation_rows():
    # Training pulls the weight from 0 to 10, past the 3 that the validation row wants.
    wanted, trained_on = torch.tensor([10.0, 10.0, 3.0]), set()
    module = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(module.weight)

    def loss(rows):
        if module.training:
            trained_on.update(rows.tolist())
        return (module.weight - wanted[rows]).square().mean()

    rows, validation = torch.tensor([0, 1]), torch.tensor([2])
    curve = train(module, loss, rows, validation, epochs=100, learning_rate=0.3, patience=4)
    assert trained_on == {0, 1}
    assert len(curve) == np.argmin(curve) + 1 + 4 < 100
    assert loss(validation).item() == pytest.approx(min(curve))
    assert module.weight.item() == pytest.approx(3, abs=0.2)


@pytest.mark.parametrize("shape", [(8, 30), (30, 8)])
def test_muon_keeps_a_steps_directions_and_evens_out_their_sizes(shape):
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), full_matrices=False)
    step = torch.tensor(left * np.geomspace(1, 20, 8) @ right)
    evened = left.T @ orthogonalise(step).numpy() @ right.T
    np.testing.assert_allclose(evened, np.eye(8), atol=0.35)
    np.testing.assert_allclose(evened, np.diag(evened.diagonal()), atol=1e-8)


def test_the_split_holds_out_a_share_of_each_class_and_never_a_lone_row():
    classes = np.repeat([0, 1, 2], [50, 20, 1])
    rows, validation = split_rows(classes, 0.2)
    assert sorted(rows.tolist() + validation.tolist()) == list(range(71))
    assert np.bincount(classes[validation.numpy()], minlength=3).tolist() == [10, 4, 0]


def test_seeding_leaves_the_callers_random_stream_alone():
    before = torch.get_rng_state()
    with seeded(np.random.RandomState(0)):
        torch.rand(5)
    assert torch.equal(torch.get_rng_state(), before)

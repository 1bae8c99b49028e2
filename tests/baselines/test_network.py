import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.utils.estimator_checks import parametrize_with_checks

pytest.importorskip("torch")

import torch

from alzlearn.baselines.cnn import CNN
from alzlearn.baselines.stacked import DBN, SDAE


class OneRowCNN(CNN):
    """Reads rows of any length as images one pixel high, as the estimator checks need."""

    def _build(self, X, rows):
        twin = CNN((1, X.shape[1]), width=self.width)
        twin.classes_ = self.classes_
        return twin._build(X, rows)


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    return train_test_split(X / 16, y, random_state=0)


@parametrize_with_checks(
    [
        DBN((16,), pretrain_epochs=1, max_epochs=5, learning_rate=0.1),
        OneRowCNN(width=8, max_epochs=8),
    ],
    expected_failed_checks=lambda _: {"check_classifiers_classes": "-1 marks an unlabelled row"},
)
def test_they_follow_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("unit", [1e-6, 1, 1000])
@pytest.mark.parametrize(
    "model",
    [DBN(max_epochs=15), SDAE(max_epochs=15), CNN(width=8, max_epochs=3)],
    ids=["DBN", "SDAE", "CNN"],
)
def test_they_read_digits_that_they_have_not_seen(digits, model, unit):
    X, X_new, y, y_new = digits
    model = clone(model).set_params(random_state=0).fit(X * unit, y)
    assert model.score(X_new * unit, y_new) > 0.85


@pytest.mark.parametrize("labels_as", [np.int8, np.uint8, "U1"])
@pytest.mark.parametrize("kind", [DBN, CNN])
def test_an_unlabelled_row_is_no_class_and_no_error(digits, kind, labels_as):
    X, _, y, _ = digits
    marked = np.concatenate([y[:100], np.full(50, -1)]).astype(labels_as)
    whole, part = (kind(max_epochs=1, random_state=0).fit(X[:n], marked[:n]) for n in (150, 100))
    np.testing.assert_array_equal(whole.predict_proba(X[:20]), part.predict_proba(X[:20]))
    assert whole.score(X[:150], marked) == part.score(X[:100], marked[:100])


@pytest.mark.skipif(torch.cuda.is_available(), reason="only the CPU is deterministic")
@pytest.mark.parametrize("kind", [DBN, SDAE, CNN])
def test_the_seed_decides_the_result(digits, kind):
    X, X_new, y, _ = digits
    first, again, other = (
        kind(max_epochs=1, random_state=seed).fit(X[:200], y[:200]).predict_proba(X_new)
        for seed in (0, 0, 1)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("kind", [DBN, SDAE])
def test_the_default_layers_halve_three_times(kind):
    model = kind(max_epochs=1).fit(np.eye(4, 784), [0, 1, 0, 1])
    linear = [part for part in model.network_.modules() if isinstance(part, torch.nn.Linear)]
    assert [layer.out_features for layer in linear] == [392, 196, 98, 2]


def test_flipping_erases_left_and_right_but_not_up_and_down():
    # Each class lights one corner of a 4 x 6 image.
    y = np.arange(800) % 4
    images = np.random.default_rng(0).normal(scale=0.05, size=(800, 4, 6))
    images[np.arange(800), -(y // 2), -(y % 2)] = 1
    X = images.reshape(800, -1)
    plain, flipped = (
        CNN((4, 6), width=4, flip=flip, max_epochs=8, random_state=0).fit(X, y)
        for flip in (False, True)
    )
    assert plain.predict_proba(X)[np.arange(800), y].mean() > 0.75
    assert flipped.predict_proba(X)[np.arange(800), y].mean() < 0.55
    np.testing.assert_array_equal(flipped.predict(X) // 2, y // 2)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (CNN(), r"12 values.*shape=\(height, width\)"),
        (CNN((2, 2, 3)), "not grey images"),
        (DBN(max_epochs=0), "max_epochs"),
        (DBN(layers=()), "layers"),
        (DBN(layers=5), "layers is 5"),
        (DBN(layers=(2.5,)), "number of units"),
        (SDAE(dropout=(1, 0)), "dropout"),
        (SDAE(validation_fraction=1), "validation_fraction"),
        (SDAE(validation_fraction=np.nan), "validation_fraction"),
    ],
)
def test_settings_that_cannot_work_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(np.eye(4, 12), [0, 1, 0, 1])

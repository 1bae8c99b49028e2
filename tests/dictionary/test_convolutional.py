import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from alzlearn import ConvDictionaryClassifier
from alzlearn.dictionary.convolutional import classifier as convolutional
from alzlearn.dictionary.convolutional import patches

DIGITS, LABELS = load_digits().images, load_digits().target
X, Y, X_NEW, Y_NEW = DIGITS[:300], LABELS[:300], DIGITS[300:600], LABELS[300:600]


def small(layers=(6, 24), **parameters):
    settings = {"n_channels": 24, "n_iterations": 1, "random_state": 0}
    return ConvDictionaryClassifier(layers, **settings | parameters)


def stripes(n, shape, seed=0):
    """Noisy waves of any phase, along or across, so that no pixel tells the class."""
    rng = np.random.default_rng(seed)
    across = np.arange(n) % 2
    waves = np.sin(np.indices(shape)[across] + rng.uniform(0, 2 * np.pi, (n, 1, 1)))
    return waves + rng.normal(0, 0.3, waves.shape), np.array(["along", "across"])[across]


class OnRows(ConvDictionaryClassifier):
    """Tiles each row into an image, for scikit-learn's checks make only tables."""

    def fit(self, X, y):
        X, y = validate_data(self, X, y)
        return super().fit(self._images(X), y)

    def decision_function(self, X):
        check_is_fitted(self)
        return super().decision_function(self._images(validate_data(self, X, reset=False)))

    def _images(self, X):
        return np.tile(X[:, None, :], (1, 4, 1 if X.shape[1] >= 4 else 4))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = True, False
        return tags


@parametrize_with_checks(
    [OnRows((4, 4), n_iterations=1)],
    expected_failed_checks=lambda _: {"check_classifiers_classes": "-1 marks an unlabelled image"},
)
def test_scikit_learns_checks_pass(estimator, check):
    if check.func.__name__ == "check_methods_sample_order_invariance":
        pytest.skip("It asks for more digits than float32 has; the next test stands in for it.")
    check(estimator)


def test_an_images_scores_do_not_depend_on_the_images_beside_it(monkeypatch):
    monkeypatch.setattr(convolutional, "N_EXAMPLES", 70)
    model, chosen = small().fit(X, Y), np.random.default_rng(0).permutation(300)[:100]
    np.testing.assert_allclose(
        model.decision_function(X_NEW[chosen]), model.decision_function(X_NEW)[chosen], atol=1e-4
    )


def test_by_default_it_reads_small_digits_better_than_an_svm_on_pixels():
    svm = SVC(C=10).fit(X.reshape(-1, 64), Y).score(X_NEW.reshape(-1, 64), Y_NEW)
    assert ConvDictionaryClassifier(random_state=0).fit(X, Y).score(X_NEW, Y_NEW) > svm


@pytest.mark.parametrize("shape", [(8, 8), (9, 31), (64, 48)])
def test_textures_of_any_size_are_told_apart_from_ten_images(shape):
    model = small().fit(*stripes(10, shape))
    images, labels = stripes(40, shape, seed=1)
    assert model.score(images, labels) >= 0.95
    np.testing.assert_array_equal(model.decision_function(images) > 0, labels == "along")


@pytest.mark.parametrize("tint", [(1, 1, 1), (1, -1, 0)], ids=["brightness", "hue"])
def test_classes_that_differ_only_in_their_mean_colour_are_told_apart(tint):
    labels = np.arange(160) % 2
    noise = np.random.default_rng(0).normal(size=(160, 12, 12, 3))
    images = noise + 0.7 * labels[:, None, None, None] * np.array(tint)
    model = small((32, 24)).fit(images[:100], labels[:100])
    assert model.score(images[100:], labels[100:]) > 0.9
    assert model.atoms_.shape == (32, 3, 3, 3)


@pytest.mark.parametrize(
    "convert",
    [
        lambda images: (15 * images).astype(np.uint8),
        lambda images: (15 * images - 120).astype(np.int8),
        lambda images: 1e-30 * images,
        lambda images: 1e6 * images - 1e12,
        lambda images: np.asfortranarray(images[..., None]),
        np.ndarray.tolist,
    ],
)
def test_the_unit_and_layout_of_the_pixels_do_not_matter(convert):
    expected = small().fit(X, Y).decision_function(X_NEW)
    scores = small().fit(convert(X), Y).decision_function(convert(X_NEW))
    np.testing.assert_allclose(scores, expected, atol=0.02)


def test_images_in_another_unit_than_at_fit_are_refused_or_classed_the_same():
    model, rng = small().fit(X, Y), np.random.default_rng(0)
    expected = model.predict(X_NEW)
    gains = [1 / 255, 1 / 16, 1 / 2, 2, 16, 255, *2 ** rng.uniform(-2, 2, 20), *[1] * 10]
    offsets = [*[0] * 16, *rng.uniform(-16, 16, 20)]
    for gain, offset in zip(gains, offsets, strict=True):
        try:
            assert np.mean(model.predict(gain * X_NEW + offset) == expected) > 0.95, (gain, offset)
        except ValueError as refusal:
            assert "another unit" in str(refusal)


def test_unlabelled_images_teach_the_layers_and_are_neither_a_class_nor_errors():
    hidden = np.arange(300) % 3 > 0
    model = small().fit(X, np.where(hidden, -1, Y))
    assert model.classes_.tolist() == list(range(10)) and len(model.training_codes_) == 100
    np.testing.assert_array_equal(model.atoms_, small().fit(X, Y).atoms_)
    right = model.predict(X_NEW) == Y_NEW
    assert model.score(X_NEW, np.where(hidden, -1, Y_NEW)) == right[~hidden].mean() > 0.8
    for dtype in (np.uint8, float, "U1", object):
        retyped = small().fit(X, np.where(hidden, -1, Y).astype(dtype))
        np.testing.assert_array_equal(retyped.predict(X_NEW), model.predict(X_NEW).astype(dtype))


def test_keeping_half_of_the_codes_changes_the_scores_little(monkeypatch):
    whole = small().fit(X, Y)
    monkeypatch.setattr(patches, "FEWEST_CODES", 1)
    halved = small().fit(X, Y)
    assert halved.training_codes_.shape[1] == whole.training_codes_.shape[1] - 16 * 24 // 2
    scores = [model.decision_function(X_NEW).ravel() for model in (whole, halved)]
    assert np.corrcoef(scores)[0, 1] > 0.98


def test_the_number_of_threads_does_not_matter():
    scores = []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            scores.append(small().fit(X, Y).decision_function(X_NEW))
    np.testing.assert_allclose(*scores, atol=0.02)


def test_mirror_images_differ_by_default_and_are_the_same_with_flips():
    both, mirrored = np.concatenate([X, X[:, :, ::-1]]), np.repeat([False, True], 300)
    twos = X_NEW[Y_NEW == 2]
    assert small().fit(both, mirrored).predict(twos[:, :, ::-1]).mean() > 0.9
    model = small(flips=True).fit(X, Y)
    np.testing.assert_allclose(
        model.decision_function(twos), model.decision_function(twos[:, :, ::-1]), atol=1e-4
    )


def test_the_layers_do_not_see_the_labels():
    one, other = (small().fit(X, labels).layers_[-1] for labels in (Y, Y[::-1]))
    np.testing.assert_array_equal(one.atoms, other.atoms)
    np.testing.assert_array_equal(one.mixer, other.mixer)


def test_noisy_copies_help_on_noisy_images_and_leave_the_input_alone():
    noisy = X_NEW + np.random.default_rng(0).normal(0, 5, X_NEW.shape)
    images = X.copy()
    plain, hardened = small().fit(X, Y), small(n_copies=3, gaussian=5).fit(images, Y)
    assert hardened.score(noisy, Y_NEW) > plain.score(noisy, Y_NEW) + 0.03
    np.testing.assert_array_equal(images, X)


@pytest.mark.parametrize(
    "change",
    [
        {"layers": (6,)},
        {"layers": (6, 8, 24)},
        {"threshold": None},
        {"threshold": 0},
        {"whiten": False},
        {"damping": 1},
        {"n_iterations": 0},
        {"head": "linear"},
        {"n_copies": 1, "impulse": 0.1},
        {"n_copies": 1, "uniform": 2},
    ],
    ids=str,
)
def test_each_option_gives_another_working_model(change):
    usual, changed = small().fit(X, Y), small(**change).fit(X, Y)
    assert changed.score(X_NEW, Y_NEW) > 0.8
    assert np.abs(changed.decision_function(X_NEW) - usual.decision_function(X_NEW)).max() > 0.05


def test_blank_images_get_the_commoner_class():
    model = small().fit(np.zeros((5, 8, 8)), ["a", "b", "b", "b", "c"])
    assert model.predict(np.zeros((2, 8, 8))).tolist() == ["b", "b"]


def test_it_works_in_a_pipeline_a_search_and_a_pickle():
    search = GridSearchCV(small(), {"layers": [(1,), (6, 24)]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"layers": (6, 24)}
    reshape = FunctionTransformer(np.reshape, kw_args={"shape": (-1, 8, 8)})
    pipeline = make_pipeline(reshape, clone(search.best_estimator_)).fit(X.reshape(-1, 64), Y)
    restored = pickle.loads(pickle.dumps(pipeline))
    np.testing.assert_array_equal(restored.predict(X_NEW.reshape(-1, 64)), search.predict(X_NEW))


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (np.zeros((4, 784)), r"X.reshape\(-1, 28, 28\)"),
        (np.zeros((4, 3, 32, 32)), "colours last"),
        (np.zeros((4, 8, 8, 4)), "without alpha"),
        (np.zeros((4, 32, 3)), r"X\[None\]"),
        (np.zeros((4, 129, 8)), "4 to 128"),
        (np.full((4, 8, 8), np.nan), "NaN"),
        (np.zeros((5, 8, 8)), "inconsistent numbers"),
        (np.broadcast_to(np.uint8(0), (10**8, 32, 32)), "limit is 250,000"),
    ],
)
def test_bad_images_are_refused_with_a_remedy(images, message):
    with pytest.raises(ValueError, match=message):
        small().fit(images, [0, 1, 0, 1])


def test_copies_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr(convolutional, "MAX_IMAGES", 599)
    with pytest.raises(ValueError, match="fewer copies"):
        small(n_copies=1, gaussian=1).fit(X, Y)


def test_images_of_another_size_are_refused():
    with pytest.raises(ValueError, match=r"fitted on \(8, 8, 1\)"):
        small().fit(X, Y).predict(np.zeros((2, 9, 8)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layers": ()}, "layers is"),
        ({"layers": 64}, "layers is"),
        ({"layers": (0, 4)}, "number of atoms"),
        ({"threshold": 1}, "threshold is"),
        ({"head": "svm"}, "head must be"),
        ({"alpha": 0}, "alpha"),
        ({"alpha": np.nan}, "alpha"),
        ({"damping": np.nan}, "damping"),
        ({"impulse": 10}, "impulse"),
        ({"n_copies": 2}, "no noise"),
    ],
)
def test_bad_parameters_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        small(**change).fit(X, Y)

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from alzlearn.dictionary.convolutional import patches
from alzlearn.dictionary.convolutional.patches import PatchEncoder, gaussian_windows, learn_atoms


def learn_layer(maps, **changes):
    """An only layer, of 11 atoms and 5 channels. Its patches are 2 x 2 on maps under 12 a side."""
    settings = {"n_channels": 5, "threshold": 0.2, "n_iterations": 1} | changes
    encoder = PatchEncoder([11], **settings)
    return encoder._learn_layer(maps, 0, maps.shape[3] == 1, np.random.default_rng(0))


def smooth_maps(shape, seed=0):
    noise = np.random.default_rng(seed).normal(size=shape)
    return (1 + gaussian_filter(noise, (0, 0.7, 0.7, 0.5))).astype(np.float32)


def plain_codes(layer, maps):
    """The layer's definition, one position at a time, in double precision."""
    (n, height, width, _), (rows, columns) = maps.shape, layer.patch
    pooled = 0
    for y, x in np.ndindex(height - rows + 1, width - columns + 1):
        patch = maps[:, y : y + rows, x : x + columns].reshape(n, -1).astype(float)
        z = (patch - layer.mean_patch) @ layer.whitener
        codes = z @ np.vstack([layer.atoms, -layer.atoms]).T
        if layer.threshold is not None:
            codes = np.maximum(codes - layer.threshold * np.linalg.norm(z, axis=1)[:, None], 0)
        weights = np.outer(layer.row_windows[:, y], layer.column_windows[:, x])
        pooled = pooled + weights[None, :, :, None] * codes[:, None, None, :]
    return pooled if layer.threshold is None else np.sqrt(pooled)


@settings(max_examples=15, deadline=None)
@given(
    shape=st.tuples(st.integers(3, 7), st.integers(5, 16), st.integers(3, 16), st.integers(1, 4)),
    threshold=st.sampled_from([None, 0, 0.3]),
    block=st.sampled_from([1, 1000, 400_000]),
)
def test_the_encoder_equals_its_definition(shape, threshold, block):
    layer = learn_layer(smooth_maps(shape), threshold=threshold)
    maps = smooth_maps(shape, seed=1)
    expected = plain_codes(layer, maps)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(patches, "BLOCK", block)
        np.testing.assert_allclose(layer.pooled_codes(maps), expected, atol=1e-3)
        mixed = (expected - layer.mean_code) @ layer.mixer
        np.testing.assert_allclose(layer.encode(maps), mixed, atol=5e-3)


def test_whitened_patches_have_no_mean_and_unit_covariance_but_for_their_brightness():
    maps = smooth_maps((4000, 5, 3, 2))
    layer = learn_layer(maps, damping=0)
    z = (maps[:, 1:3, :2].reshape(4000, -1) - layer.mean_patch) @ layer.whitener
    z[:, 0] /= patches.BRIGHTNESS
    np.testing.assert_allclose(z.T @ z / len(z), np.eye(8), atol=0.25)


def test_planted_atoms_are_found_whatever_their_sign():
    rng = np.random.default_rng(0)
    planted = np.linalg.qr(rng.normal(size=(12, 4)))[0].T
    amounts = rng.choice([-1, 1], (3000, 1)) * rng.uniform(1, 2, (3000, 1))
    z = amounts * planted[rng.integers(4, size=3000)] + rng.normal(0, 0.2, (3000, 12))
    start, learnt = (learn_atoms(z, 12, rounds, np.random.default_rng(0)) for rounds in (0, 10))
    np.testing.assert_allclose(np.linalg.norm(learnt, axis=1), 1, rtol=1e-5)
    assert np.abs(learnt @ planted.T).max(axis=1).min() > 0.95
    assert np.abs(start @ planted.T).max(axis=1).min() < 0.9


def test_an_atom_drawn_as_a_patch_matches_that_atom_exactly():
    layer = learn_layer(smooth_maps((20, 12, 12, 3)))
    drawn = layer.atoms_as_patches()
    assert drawn.shape == (11, 3, 3, 3)
    np.testing.assert_allclose(drawn.reshape(11, -1) @ layer.whitener, layer.atoms, atol=1e-4)


@given(length=st.integers(1, 130), n_windows=st.integers(1, 16))
def test_windows_are_symmetric_averages_that_miss_no_position(length, n_windows):
    windows = gaussian_windows(length, n_windows)
    assert len(windows) == min(length, n_windows)
    np.testing.assert_allclose(windows.sum(axis=1), 1, rtol=1e-5)
    np.testing.assert_allclose(windows, windows[::-1, ::-1], atol=1e-6)
    assert (windows.sum(axis=0) > 0).all()


def test_the_benchmark_counts_operations_as_by_hand(monkeypatch, pytestconfig):
    monkeypatch.syspath_prepend(pytestconfig.rootpath)
    from benchmarks.dictionary import _flops

    layer = learn_layer(smooth_maps((9, 8, 4, 2)))
    # 7 x 3 patches of 8 values go to 8 directions and 11 atoms; 4 x 3 windows, 22 codes to 5.
    assert _flops(layer) == 2 * (21 * (8 * 8 + 8 * 11) + 12 * 22 * 5)

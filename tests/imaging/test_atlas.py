import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

from alzlearn.imaging.atlas import aal, load_atlas
from alzlearn.imaging.grid import AFFINE, mni_image


def test_packaged_atlas_equals_the_spm12_release(data_folder):
    folder = data_folder("aal")
    original = nib.load(folder / "ROI_MNI_V4.nii.gz")
    rows = [line.split() for line in (folder / "ROI_MNI_V4.txt").read_text().splitlines()]
    assert aal().names == tuple(row[1] for row in rows)
    np.testing.assert_array_equal(original.affine, AFFINE)
    codes = np.array([int(row[2]) for row in rows])
    np.testing.assert_array_equal(aal().paint(codes), original.get_fdata())


def test_each_pair_is_a_left_region_followed_by_its_right_one():
    atlas = aal()
    x_mm = 90 - 2 * ndimage.mean(np.indices(atlas.labels.shape)[0], atlas.labels, range(1, 117))
    assert atlas.names[:108] == tuple(f"{pair}_{side}" for pair in atlas.pairs for side in "LR")
    assert (x_mm[:108:2] < 0).all()
    assert (x_mm[1:108:2] > 0).all()


def test_own_atlas_is_named_by_its_codes_in_any_orientation(tmp_path):
    codes = np.select([aal().labels == 1, aal().labels == 68], [2001, 7]).astype(np.int16)
    nib.as_closest_canonical(mni_image(codes)).to_filename(tmp_path / "own.nii")
    atlas = load_atlas(tmp_path / "own.nii")
    assert (atlas.names, atlas.pairs) == (("7", "2001"), ())
    np.testing.assert_array_equal(atlas.paint(np.array([7, 2001])), codes)


@pytest.mark.parametrize(
    ("scale", "shift_mm", "cause"),
    [(0.37, 0, "not a label image"), (0, 0, "0 regions"), (1, 500, "no voxel")],
)
def test_unusable_label_image_is_refused(tmp_path, scale, shift_mm, cause):
    affine = AFFINE.copy()
    affine[0, 3] += shift_mm
    nib.Nifti1Image(aal().labels * np.float32(scale), affine).to_filename(tmp_path / "own.nii")
    with pytest.raises(ValueError, match=f"own.nii.*{cause}"):
        load_atlas(tmp_path / "own.nii")

import gzip
import shutil
import tarfile

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from builders.scans import write_dicom_series
from nibabel.affines import from_matvec
from scipy.spatial.transform import Rotation

from alzlearn import load_scan

TURN = Rotation.from_euler("xyz", [20, -10, 70], degrees=True).as_matrix()
OBLIQUE = from_matvec(TURN * [2.0, 3.0, 4.0], [10, -20, 30])
# Slices span six orders of magnitude, so each needs its own slope.
VALUES = (np.random.default_rng(0).uniform(1, 2, (5, 6, 7)) * 10.0 ** np.arange(-6, 1)).astype("f4")


@pytest.fixture
def series(tmp_path):
    return write_dicom_series(nib.Nifti1Image(VALUES, OBLIQUE), tmp_path / "my series")


def assert_is_the_scan(scan, affine=OBLIQUE):
    np.testing.assert_allclose(scan.get_fdata(), VALUES, rtol=1e-4)
    np.testing.assert_allclose(scan.affine, affine, atol=1e-4)


def test_real_dicom_series_equals_its_reference_nifti(data_folder, tmp_path):
    folder = data_folder("pet_dicom") / "ibsi_sts_001"
    with tarfile.open(folder / "dicom.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    scan, reference = load_scan(tmp_path / "dicom"), nib.load(folder / "PET_image.nii.gz")
    np.testing.assert_allclose(scan.affine, reference.affine, atol=1e-3)
    np.testing.assert_allclose(scan.get_fdata(), reference.get_fdata(), atol=1e-5)


def test_shuffled_oblique_slices_are_stacked_and_rescaled(series):
    (series[0].parent / "notes.txt").write_text("not a slice")
    (series[0].parent / "._slice_001.dcm").write_bytes(b"left by macOS")
    assert_is_the_scan(load_scan(series[0].parent))


def test_dicom_geometry_agrees_with_itk(series):
    theirs = sitk.ReadImage([str(path) for path in series], sitk.sitkFloat32)
    left, back, up = theirs.TransformIndexToPhysicalPoint((4, 2, 5))
    ours = load_scan(series[0].parent).affine @ (4, 2, 5, 1)
    np.testing.assert_allclose(ours[:3], (-left, -back, up), atol=1e-3)


def test_slices_need_no_suffix(tmp_path):
    write_dicom_series(nib.Nifti1Image(VALUES, OBLIQUE), tmp_path, name="IM{}")
    assert_is_the_scan(load_scan(tmp_path))


@pytest.mark.parametrize("lost", [0, 3, 6])
def test_missing_slice_is_refused(series, lost):
    series[lost].unlink()
    with pytest.raises(ValueError, match="my series has missing slices"):
        load_scan(series[0].parent)


def test_gap_is_seen_without_a_slice_count(tmp_path):
    write_dicom_series(nib.Nifti1Image(VALUES, OBLIQUE), tmp_path, NumberOfSlices=None)[2].unlink()
    with pytest.raises(ValueError, match="missing slices: they lie 4 to 8 mm"):
        load_scan(tmp_path)


def test_repeated_slice_is_refused(series):
    shutil.copy(series[2], series[2].with_name("copy.dcm"))
    with pytest.raises(ValueError, match="repeated slices"):
        load_scan(series[0].parent)


def test_slice_cut_off_anywhere_is_refused(series):
    whole = series[-1].read_bytes()
    for length in range(0, len(whole), 7):
        series[-1].write_bytes(whole[:length])
        with pytest.raises(ValueError, match="my series"):
            load_scan(series[0].parent)


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"ImageOrientationPatient": None}, "no usable orientation"),
        ({"ImageOrientationPatient": [0] * 6}, "no usable orientation"),
        ({"ImagePositionPatient": None}, "no usable orientation"),
        ({"NumberOfFrames": 6}, "several frames"),
    ],
)
def test_unreadable_dicom_is_refused_by_name(tmp_path, tags, cause):
    write_dicom_series(nib.Nifti1Image(VALUES, OBLIQUE), tmp_path, **tags)
    with pytest.raises(ValueError, match=cause):
        load_scan(tmp_path)


def test_two_series_in_one_folder_are_refused(series):
    write_dicom_series(nib.Nifti1Image(VALUES, OBLIQUE), series[0].parent, name="b{}.dcm")
    with pytest.raises(ValueError, match="2 DICOM series"):
        load_scan(series[0].parent)


def test_several_frames_are_refused_in_either_format(tmp_path):
    dynamic = nib.Nifti1Image(np.stack([VALUES] * 3, axis=-1), OBLIQUE)
    dynamic.to_filename(tmp_path / "dynamic.nii")
    write_dicom_series(dynamic, tmp_path / "dynamic")
    for name in ("dynamic.nii", "dynamic"):
        with pytest.raises(ValueError, match=f"{name} has 3 frames"):
            load_scan(tmp_path / name)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (nib.Nifti1Image, "a.nii.gz"),
        (nib.Nifti2Image, "a.nii"),
        (nib.Nifti1Pair, "a.hdr"),
        (nib.Spm2AnalyzeImage, "a.img"),
    ],
)
def test_single_volume_4d_file_loads_as_3d(tmp_path, kind, name):
    kind(VALUES[..., None], OBLIQUE).to_filename(tmp_path / name)
    assert_is_the_scan(load_scan(str(tmp_path / name)))


def test_plain_analyze_is_read_by_its_convention_and_says_so(tmp_path):
    image = nib.AnalyzeImage(VALUES, np.diag([-2.0, 2, 2, 1]))
    image.to_filename(tmp_path / "a.img")
    with pytest.warns(UserWarning, match="left is left"):
        assert nib.aff2axcodes(load_scan(tmp_path / "a.hdr").affine) == ("L", "A", "S")
    image.header["orient"] = b"\x02"
    image.to_filename(tmp_path / "a.img")
    with pytest.raises(ValueError, match="no usable orientation"):
        load_scan(tmp_path / "a.hdr")


def test_metres_become_millimetres(tmp_path):
    image = nib.Nifti1Image(VALUES, np.diag([0.002, 0.002, 0.002, 1]))
    image.header.set_xyzt_units("meter")
    image.to_filename(tmp_path / "a.nii")
    assert_is_the_scan(load_scan(tmp_path / "a.nii"), np.diag([2, 2, 2, 1]))


def test_nifti_without_orientation_is_refused(tmp_path):
    nib.Nifti1Image(VALUES, None).to_filename(tmp_path / "a.nii")
    with pytest.raises(ValueError, match="no usable orientation"):
        load_scan(tmp_path / "a.nii")


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("share", [0, 0.1, 0.8])
def test_cut_off_nifti_is_refused(tmp_path, name, share):
    path = tmp_path / name
    nib.Nifti1Image(VALUES, OBLIQUE).to_filename(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=f"{name} cannot be read"):
        load_scan(path)


def test_a_gzipped_scan_with_one_wrong_voxel_is_refused(tmp_path):
    image = nib.Nifti1Image(np.ones((40, 40, 40), "f4"), OBLIQUE)
    packed = bytearray(gzip.compress(image.to_bytes(), compresslevel=0))
    packed[-100] ^= 1
    (tmp_path / "a.nii.gz").write_bytes(packed)
    with pytest.raises(ValueError, match=r"a\.nii\.gz cannot be read"):
        load_scan(tmp_path / "a.nii.gz")


def test_a_scan_gzipped_in_blocks_is_read_whole_with_its_slope(tmp_path):
    values = np.random.default_rng(0).uniform(5, 9, (20, 20, 20))
    plain = nib.Nifti1Image(values, OBLIQUE, dtype="i2").to_bytes()
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(plain[:9000]) + gzip.compress(plain[9000:]))
    np.testing.assert_allclose(load_scan(tmp_path / "a.nii.gz").get_fdata(), values, atol=1e-3)


def test_huge_scan_is_refused_from_its_header(tmp_path):
    header = nib.Nifti1Image(VALUES, OBLIQUE).header
    header.set_data_shape((3000, 3000, 3000))
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(100))
    with pytest.raises(ValueError, match="over the limit"):
        load_scan(tmp_path / "a.nii")


def test_wrong_paths_get_a_remedy(series, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        load_scan(tmp_path / "absent.nii")
    with pytest.raises(ValueError, match="Give the folder"):
        load_scan(series[0])
    with pytest.raises(ValueError, match="no DICOM images"):
        load_scan(tmp_path)

import gzip
import json
import shutil
import subprocess
import sys
import tarfile

import nibabel as nib
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from builders.scans import drug, save_with_two_forms, write_dicom_series
from nibabel.affines import from_matvec
from scipy.spatial.transform import Rotation

from alzlearn import load_scan
from alzlearn.imaging.scans import declared_fault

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


@pytest.mark.parametrize(
    "how", [{"preamble": False}, {"compression": "jpeg_lossless"}, {"compression": "jpeg_ls"}]
)
def test_old_and_compressed_dicom_is_read(tmp_path, how):
    values = np.random.default_rng(0).uniform(-1, 2, (20, 24, 5))
    write_dicom_series(nib.Nifti1Image(values, OBLIQUE), tmp_path, name="IM{}", **how)
    scan = load_scan(tmp_path)
    np.testing.assert_allclose(scan.get_fdata(), values, atol=1e-4)
    np.testing.assert_allclose(scan.affine, OBLIQUE, atol=1e-4)


@pytest.mark.parametrize("absent", [True, False])
def test_a_slope_on_only_some_slices_is_refused(series, absent):
    header = pydicom.dcmread(series[2])
    header.RescaleSlope = None
    if absent:
        del header.RescaleSlope
    header.save_as(series[2])
    with pytest.raises(ValueError, match="no rescale slope on 1 of its 7 slices"):
        load_scan(series[0].parent)


def test_a_slope_on_no_slice_gives_the_stored_values(tmp_path):
    write_dicom_series(nib.Nifti1Image(VALUES, OBLIQUE), tmp_path, RescaleSlope=None)
    np.testing.assert_array_equal(load_scan(tmp_path).get_fdata().max(axis=(0, 1)), 32000)


def test_a_pattern_picks_one_series_of_two(series):
    write_dicom_series(nib.Nifti1Image(2 * VALUES, OBLIQUE), series[0].parent, name="b{}.dcm")
    assert_is_the_scan(load_scan(series[0].parent / "slice_*"))


@pytest.mark.parametrize(
    ("name", "start", "kind"),
    [
        ("a.v", b"", "ECAT"),
        ("a.img", b"MATRIX72v", "ECAT"),
        ("a.i.hdr", b"!INTERFILE", "Interfile"),
    ],
)
def test_older_scanner_formats_are_named(tmp_path, name, start, kind):
    (tmp_path / name).write_bytes(start + bytes(2000))
    for path in [tmp_path / name] + [tmp_path] * (name == "a.v"):
        with pytest.raises(ValueError, match=f"{name} is an {kind}.*Convert"):
            load_scan(path)


def test_forms_that_disagree_on_left_and_right_are_refused(tmp_path):
    path = save_with_two_forms(nib.Nifti1Image(VALUES, OBLIQUE), tmp_path / "a.nii.gz", flip=True)
    with pytest.raises(ValueError, match=r"a\.nii\.gz.*disagree on left and right.*copy"):
        load_scan(path)
    turned = nib.Nifti1Image(VALUES, OBLIQUE)
    turned.set_qform(np.diag([-1, -1, 1, 1]) @ OBLIQUE, code="scanner")  # no mirror, yet swapped
    turned.to_filename(path)
    with pytest.raises(ValueError, match="disagree on left and right"):
        load_scan(path)


@pytest.mark.parametrize(("shift_mm", "n_notes"), [(0, 0), (5, 1)])
def test_of_forms_that_differ_by_a_shift_the_sform_is_used(tmp_path, shift_mm, n_notes):
    image = nib.Nifti1Image(VALUES, OBLIQUE)
    scan = load_scan(save_with_two_forms(image, tmp_path / "a.nii", shift_mm=shift_mm))
    assert_is_the_scan(scan)
    assert ["sform was used" in note for note in scan.extra["notes"]] == [True] * n_notes


def dynamic_scan(root, levels, **sidecar):
    """A BIDS scan whose frames are VALUES times `levels`."""
    path = root / "sub-01" / "pet" / "sub-01_trc-FDG_pet.nii.gz"
    path.parent.mkdir(parents=True)
    nib.Nifti1Image(VALUES[..., None] * np.float32(levels), OBLIQUE).to_filename(path)
    path.with_name("sub-01_trc-FDG_pet.json").write_text(json.dumps(sidecar))
    return path


@pytest.mark.parametrize(
    ("starts", "minutes", "injection", "mean", "window"),
    [
        ([0, 30, 40, 60], [30, 10, 20, 30], 0, (10 * 2 + 20 * 4) / 30, "30 to 60"),
        ([0, 20, 35, 50], [20, 15, 15, 20], 0, (5 * 2 + 15 * 4 + 10 * 8) / 30, "30 to 60"),
        ([0, 5, 10, 15], [5, 5, 5, 5], -30, 15 / 4, "30 to 50"),
        ([60, 70, 80, 90], [10, 10, 10, 10], 0, 7 / 3, "60 to 90"),
    ],
)
def test_late_frames_are_averaged_by_duration(tmp_path, starts, minutes, injection, mean, window):
    timing = {"FrameTimesStart": [60 * m for m in starts], "InjectionStart": 60 * injection}
    path = dynamic_scan(tmp_path, [1, 2, 4, 8], FrameDuration=[60 * m for m in minutes], **timing)
    scan = load_scan(path)
    np.testing.assert_allclose(scan.get_fdata(), mean * VALUES, rtol=1e-5)
    assert f"{window} minutes" in scan.extra["notes"][0]


def test_timing_is_inherited_and_the_nearer_sidecar_wins(tmp_path):
    path = dynamic_scan(tmp_path / "study", [9, 1], FrameTimesStart=[0, 1800])
    for name, sidecar in {
        "study/pet.json": {"FrameTimesStart": [1800, 2700], "FrameDuration": [900, 900]},
        "study/sub-01/sub-01_pet.json": {"InjectionStart": 0},
        "study/trc-PIB_pet.json": {"FrameDuration": [1, 1]},  # of another tracer
        "pet.json": {"InjectionStart": 9000},  # outside the data set
    }.items():
        (tmp_path / name).write_text(json.dumps(sidecar))
    assert_is_the_scan(load_scan(path))


def timing(starts, lengths, **others):
    return {"FrameTimesStart": starts, "FrameDuration": lengths, "InjectionStart": 0} | others


@pytest.mark.parametrize(
    ("sidecar", "cause"),
    [
        ({}, "2 frames and no timing"),
        (timing([0], [3600]), "no timing that fits"),
        (timing([0, "n/a"], [60, 60]), "no timing that fits"),
        (timing([0, 600], [600, 600]), "ends 20 minutes after"),
        (timing([0, 1800], [1800, 1800], InjectionStart=None, ScanStart=0), "when the tracer"),
        (timing([1_800_000, 2_700_000], [900_000, 900_000]), "milliseconds"),
        (timing([0, 900], [900, 900], InjectionStart=-1_800_000), "milliseconds"),
        (timing([1800, 2100], [900, 900]), "overlap"),
        (timing([1800, 1800], [900, 900]), "overlap"),
        (timing([1800, 2100, 2400, 2700, 3000], [100] * 5), "pause after most"),
    ],
)
def test_frames_without_late_timing_are_refused(tmp_path, sidecar, cause):
    levels = [1] * max(2, len(sidecar.get("FrameDuration", [])))
    with pytest.raises(ValueError, match=cause):
        load_scan(dynamic_scan(tmp_path, levels, **sidecar))


@pytest.mark.parametrize(
    "clues",
    [
        {"SeriesTime": "10:30:00", "RadiopharmaceuticalStartTime": "100000.00"},
        {"TimeZero": "00:10:00", "InjectionTime": "23:40:00"},
        {"DecayCorrection": "ADMIN", "ImageDecayCorrectionTime": -1800, "ScanStart": 0},
        {"ScanStart": 1800, "FrameTimesStart": [1800, 3600]},
    ],
)
def test_the_injection_is_derived_from_the_other_times(tmp_path, clues):
    sidecar = {"FrameTimesStart": [0, 1800], "FrameDuration": [1800, 1800]} | clues
    scan = load_scan(dynamic_scan(tmp_path, [1, 9], **sidecar))
    assert_is_the_scan(scan)
    assert "30 to 60" in scan.extra["notes"][0]


def dynamic_series(folder, **tags):
    """Frames of 20, 15, 15 and 20 minutes, from an injection before midnight."""
    image = nib.Nifti1Image(VALUES[..., None] * np.float32([1, 2, 4, 8]), OBLIQUE)
    lengths = [1_200_000, 900_000, 900_000, 1_200_000]
    usual = drug(RadiopharmaceuticalStartTime="233000") | {
        "AcquisitionTime": ["233000", "235000", "000500", "002000"].__getitem__,
        "ActualFrameDuration": lengths.__getitem__,
    }
    return write_dicom_series(image, folder, **usual | tags)


@pytest.mark.parametrize(
    "tags",
    [
        {},
        {"NumberOfTimeSlices": None},
        {
            "SeriesTime": "233000",
            "AcquisitionTime": "233000",
            "FrameReferenceTime": [600_000, 1_650_000, 2_550_000, 3_600_000].__getitem__,
        },
    ],
)
def test_dynamic_dicom_has_the_window_of_bids(tmp_path, tags):
    dynamic_series(tmp_path, **tags)
    scan = load_scan(tmp_path)
    np.testing.assert_allclose(scan.get_fdata(), (5 * 2 + 15 * 4 + 10 * 8) / 30 * VALUES, rtol=1e-4)
    np.testing.assert_allclose(scan.affine, OBLIQUE, atol=1e-4)
    assert "30 to 60" in scan.extra["notes"][0]


@pytest.mark.parametrize(
    ("tags", "lost", "cause"),
    [
        (drug(), [], "when the tracer"),
        ({"ActualFrameDuration": 1_800_000}, [], "overlap"),
        ({}, [9], "27 of 28"),
        ({}, range(21, 28), "21 of 28"),
    ],
)
def test_dynamic_dicom_that_lacks_times_or_slices_is_refused(tmp_path, tags, lost, cause):
    paths = dynamic_series(tmp_path, **tags)
    for k in lost:
        paths[k].unlink()
    with pytest.raises(ValueError, match=cause):
        load_scan(tmp_path)


def test_of_a_pet_ct_export_in_one_folder_the_corrected_pet_is_read(series):
    other, folder = nib.Nifti1Image(np.ones((8, 8, 3)), np.eye(4)), series[0].parent
    write_dicom_series(other, folder, name="a{}.dcm", Modality="CT")
    write_dicom_series(other, folder, name="b{}.dcm", CorrectedImage=["DECY"])
    assert_is_the_scan(load_scan(folder))
    assert declared_fault(folder) == ""


@pytest.mark.parametrize("first", ["", "import nibabel", "import sys; sys.modules['gdcm'] = None"])
def test_neither_a_folder_named_dl_nor_the_lack_of_gdcm_stops_plain_dicom(series, tmp_path, first):
    (tmp_path / "dl").mkdir()
    (tmp_path / "dl" / "mine.py").touch()
    code = f"{first}\nimport alzlearn, dl.mine; print(alzlearn.load_scan('my series').shape)"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert done.stdout.strip() == b"(5, 6, 7)", done.stderr


def test_an_average_that_keeps_the_count_of_its_frames_is_whole(tmp_path):
    write_dicom_series(nib.Nifti1Image(VALUES, OBLIQUE), tmp_path, NumberOfTimeSlices=6)
    assert_is_the_scan(load_scan(tmp_path))


def test_compressed_dicom_without_a_decoder_says_what_to_install(tmp_path):
    write_dicom_series(nib.Nifti1Image(VALUES, OBLIQUE), tmp_path, compression="jpeg_lossless")
    code = "import sys; sys.modules['gdcm'] = None; import alzlearn; alzlearn.load_scan('.')"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert b"is compressed. Install python-gdcm" in done.stderr

import nibabel as nib
import numpy as np
from builders.adni import LEVEL_4, image_folder, write_table
from builders.scans import write_dicom_series, write_xml_stub

from alzlearn import load_scan
from alzlearn.userdata.adni.contents import read_contents

A, B = "002_S_0007", "002_S_0012"


def choose(folder):
    visit = {"VISCODE": "bl", "EXAMDATE": "2006-03-01", "DIAGNOSIS": 1}
    write_table(folder, "DXSUM", [{"PTID": subject, **visit} for subject in (A, B)])
    return read_contents(folder, False)


def write_series(folder, image_id, level=1):
    image = nib.Nifti1Image(np.full((4, 4, 3), level, "f4"), np.eye(4))
    write_dicom_series(image, folder, name=f"ADNI_{{}}_S5_I{image_id}.dcm")


def test_xml_stubs_hide_no_scan(tmp_path):
    for subject, image_id in [(A, 1), (A, 2), (B, 3)]:
        stubs = image_folder(tmp_path / "a_IDA_Metadata", subject, LEVEL_4, "2006-03-01", image_id)
        write_xml_stub(stubs, f"ADNI_{subject}_S5_I{image_id}")
    write_series(real := image_folder(tmp_path / "images", A, LEVEL_4, "2006-03-01", 1), 1)
    write_xml_stub(real, f"ADNI_{A}_S5_I9")
    chosen = choose(tmp_path)
    assert chosen.scans == {A: real}
    assert "metadata with no image" in chosen.no_scan[B]


def test_of_two_images_in_one_series_folder_the_later_is_read_alone(tmp_path):
    folder = image_folder(tmp_path, A, LEVEL_4, "2006-03-01", 5)
    folder = folder.rename(folder.with_name("S5"))
    write_series(folder, 99, level=1)
    write_series(folder, 199, level=2)
    np.testing.assert_allclose(load_scan(choose(tmp_path).scans[A]).get_fdata(), 2, rtol=1e-4)


def test_without_the_wanted_level_those_found_are_listed(tmp_path):
    levels = [(A, "Co-registered, Averaged"), (B, "Co-registered, Averaged"), (B, "Raw FDG")]
    for image_id, (subject, level) in enumerate(levels):
        write_series(image_folder(tmp_path, subject, level, "2006-03-01", image_id), image_id)
    chosen = choose(tmp_path)
    assert chosen.scans == {}
    assert chosen.missing[0].endswith("Co-registered, Averaged (2); Raw FDG (1).")
    assert chosen.no_scan[A].endswith("found: Co-registered, Averaged")

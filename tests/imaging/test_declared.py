import json

import nibabel as nib
import numpy as np
import pytest
from builders.scans import drug, write_dicom_series

from alzlearn.imaging.pipeline import process_scans
from alzlearn.imaging.scans import declared_fault

IMAGE = nib.Nifti1Image(np.ones((4, 4, 3), "f4"), np.eye(4))


def static(start, injected):
    times = {"AcquisitionTime": start, "ActualFrameDuration": 300_000}
    return times | drug(RadiopharmaceuticalStartTime=injected)


def assert_says(fault, cause):
    assert cause in fault if cause else fault == ""


@pytest.mark.parametrize(
    ("name", "sidecar", "cause"),
    [
        ("sub-01_rec-nacstat_pet", {}, "attenuation"),
        ("007_PET_NAC", {}, "attenuation"),
        ("007 non-AC", {}, "attenuation"),
        ("sub-01_pet", {"AttenuationCorrection": "None"}, "attenuation"),
        ("sub-01_acq-av45_pet", {}, "tracer is av45"),
        ("sub-01_pet", {"TracerName": "raclopride"}, "tracer is raclopride"),
        ("007_florbetapir", {}, "tracer is florbetapir"),
        ("sub-01_rec-acstat_pet", {"AttenuationCorrection": "nonlinear CT map"}, ""),
        ("sub-NAC01_acq-highres_pet", {}, ""),
        ("NAC_012", {}, ""),
        ("NACC123456", {}, ""),
        ("amyloid_study_007_fdg", {}, ""),
        ("Monaco_Gautau", {}, ""),
        ("007_PET_CT", {"Modality": "CT"}, "modality is CT"),
        ("a", {"FrameTimesStart": [0], "FrameDuration": [300], "InjectionStart": 0}, "blood flow"),
        ("a", {"FrameTimesStart": [0], "FrameDuration": [240], "InjectionStart": -2700}, ""),
        ("a", {"FrameTimesStart": [0], "FrameDuration": [300]}, ""),
        ("a", {"FrameTimesStart": "n/a", "FrameDuration": [], "InjectionStart": None}, ""),
    ],
)
def test_a_name_or_sidecar_can_rule_a_scan_out(tmp_path, name, sidecar, cause):
    (tmp_path / f"{name}.json").write_text(json.dumps(sidecar))
    assert_says(declared_fault(tmp_path / f"{name}.nii.gz"), cause)


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"CorrectedImage": ["DECY", "NORM"]}, "attenuation"),
        ({"CorrectedImage": "DECY"}, "attenuation"),
        ({"SeriesDescription": "Brain PET NAC"}, "attenuation"),
        (drug(Radiopharmaceutical="Florbetaben"), "tracer"),
        (
            {
                "CorrectedImage": ["DECY", "ATTN"],
                **drug(Radiopharmaceutical="FDG -- fluorodeoxyglucose"),
            },
            "",
        ),
        ({"CorrectedImage": "", **drug(Radiopharmaceutical="Solution")}, ""),
        ({"Modality": "CT"}, "modality is CT"),
        (drug(("456995000", "SCT", "")), "tracer is Florbetapir"),
        (drug(("C-B1042", "SRT", "Raclopride C^11^")), "tracer is Raclopride"),
        (drug(("126502", "DCM", "T807"), Radiopharmaceutical="FDG"), "tracer is T807"),
        (drug(("7", "99LOCAL", "Flutemetamol F^18^")), "tracer is Flutemetamol"),
        (drug(("C-B1031", "SRT", "")), ""),
        (drug(("0", "99LOCAL", "Unknown")), ""),
        (static("100100", injected="100000"), "ends 6 minutes after injection"),
        (static("104000", injected="100000"), ""),
        (static("002000", injected="234000"), ""),
        (static("000000", injected="000000"), ""),
    ],
)
def test_a_dicom_header_can_rule_a_scan_out(tmp_path, tags, cause):
    write_dicom_series(IMAGE, tmp_path / "series", **tags)
    assert_says(declared_fault(tmp_path / "series"), cause)


def test_the_name_counts_even_if_the_same_voxels_are_in_the_cache(tmp_path):
    scans = {name: tmp_path / f"007_{name}.nii" for name in ("ac", "nac")}
    for path in scans.values():
        IMAGE.to_filename(path)
    done = process_scans(scans, template=None, in_mni=True, cache=tmp_path / "cache")
    assert done.quality["reason"].str.contains("name or header").tolist() == [False, True]

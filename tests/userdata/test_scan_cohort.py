import pandas as pd

from alzlearn.imaging.templates import stand_in_template
from alzlearn.userdata.scan_cohort import ScanPipeline


def test_a_series_that_cannot_be_listed_is_left_out_and_the_others_go_on(tmp_path, monkeypatch):
    monkeypatch.setattr("alzlearn.imaging.dicom.MAX_FILES", 1)
    folder = tmp_path / "scans"
    (folder / "huge").mkdir(parents=True)
    for name in ("1.dcm", "2.dcm"):
        (folder / "huge" / name).touch()
    stand_in_template().to_filename(folder / "good.nii")
    pipeline = ScanPipeline({"in_mni": True}, tmp_path, tmp_path / "cache")
    cohort, _, files = pipeline.measure_folder(
        folder, None, pd.DataFrame(columns=["group", "label"])
    )
    assert list(cohort.features.index) == ["good"]
    assert cohort.left_out["reason"].item().startswith("huge holds over 1 files")
    assert files == [folder / "good.nii"]

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from builders.scans import (
    amyloid_like,
    dopamine_like,
    native_scan,
    save_with_two_forms,
    write_dicom_series,
)

from alzlearn import aal_features
from alzlearn.imaging import pipeline
from alzlearn.imaging.grid import blur, mni_image
from alzlearn.imaging.pipeline import process_scans, scan_features
from alzlearn.imaging.templates import (
    brain_mask,
    depth_mm,
    load_template,
    stand_in_template,
    tissue_uptake,
)

COARSE = {"shape": (70, 70, 56), "voxel_mm": 3}


def saved(image, path):
    image.to_filename(path)
    return path


def test_failed_scans_are_listed_and_the_others_go_on(tmp_path):
    template = stand_in_template()
    head, _ = native_scan(template, **COARSE)
    write_dicom_series(head, tmp_path / "good scan")
    write_dicom_series(head, tmp_path / "gap")[9].unlink()
    upside_down = nib.Nifti1Image(head.get_fdata()[:, :, ::-1], head.affine)
    scans = {
        "gap": tmp_path / "gap",
        "good": tmp_path / "good scan",
        "absent": tmp_path / "absent.nii",
        "upside down": saved(upside_down, tmp_path / "down.nii"),
    }
    done = process_scans(scans, template=template, cache=tmp_path / "cache")
    assert list(done.features.index) == ["good"]
    assert list(done.quality["passed"]) == [False, True, False, False]
    assert list(done.outlines) == list(done.region_coverage.index) == ["good", "upside down"]
    reasons = done.left_out.set_index("subject")["reason"]
    assert reasons["gap"].startswith("gap has missing slices")
    assert reasons["absent"].startswith("absent.nii does not exist")
    assert "fits the template poorly" in reasons["upside down"]
    np.testing.assert_allclose(done.features, aal_features(template), atol=0.08)
    # A second registration of the same scan gives the very same numbers.
    np.testing.assert_array_equal(scan_features(scans["good"], template=template), done.features)


def test_padded_and_smoothed_cut_neither_lowers_a_region_nor_skews_the_rest(data_folder, tmp_path):
    template = load_template(data_folder("fdg_template").parent)
    head, _ = native_scan(template, 3, degrees=8, shift_mm=0, noise=0, **COARSE)
    whole, cut = head.get_fdata(), head.get_fdata().copy()
    cut[..., :9] = 0
    scans = {
        name: saved(nib.Nifti1Image(blur(values, 8, 3), head.affine), tmp_path / f"{name}.nii")
        for name, values in {"whole": whole, "cut": cut}.items()
    }
    done = process_scans(scans, template=template, cache=tmp_path / "cache")
    ratio = (done.features.loc["cut"] / done.features.loc["whole"]).filter(like="mean_")
    assert done.region_coverage.loc["cut", "Cerebelum_8_L"] < 0.8
    assert np.isnan(ratio["mean_Cerebelum_8_L"])
    assert ratio.median() == pytest.approx(1, abs=0.015)
    assert ratio.min() > 0.94


def test_head_that_lies_back_to_front_is_left_out(data_folder, tmp_path):
    template = load_template(data_folder("fdg_template").parent)
    head, _ = native_scan(template, 7, degrees=8, shift_mm=5, **COARSE)
    path = saved(nib.Nifti1Image(head.get_fdata()[:, ::-1], head.affine), tmp_path / "a.nii")
    with pytest.raises(ValueError, match=r"a\.nii failed quality control.*orientation"):
        scan_features(path, template=template)


def test_scans_said_to_be_in_mni_space_are_still_checked(tmp_path):
    template = stand_in_template()
    white_matter_bright = blur(brain_mask() * (6 - tissue_uptake()), 8)
    no_top = template.get_fdata() * (np.arange(91) < 52)
    images = {
        "good": template,
        "native": native_scan(template, **COARSE)[0],
        "amyloid": mni_image(white_matter_bright),
        "no top": mni_image(no_top),
    }
    scans = {name: saved(image, tmp_path / f"{name}.nii") for name, image in images.items()}
    done = process_scans(scans, template=None, cache=tmp_path / "cache", in_mni=True)
    np.testing.assert_array_equal(done.features, aal_features(template))
    assert list(done.left_out["subject"]) == ["native", "amyloid", "no top"]
    assert "not in MNI space" in done.quality.loc["native", "reason"]
    assert "covers only" in done.quality.loc["no top", "reason"]


def test_only_a_changed_scan_or_setting_is_redone(tmp_path, monkeypatch):
    examined, examine = [], pipeline._Recipe.examine
    monkeypatch.setattr(pipeline._Recipe, "examine", lambda *a: examined.append(1) or examine(*a))
    template = stand_in_template()

    def write(name, dose):
        pair = nib.Nifti1Pair(template.get_fdata(dtype="f4") * dose, template.affine)
        return saved(pair, tmp_path / f"{name}.hdr")

    def run(reference=None):
        examined.clear()
        options = {"template": None, "cache": tmp_path / "cache", "in_mni": True}
        return process_scans(scans, reference=reference, **options).features, len(examined)

    scans = {"a": write("a", 1), "b": write("b", 2)}
    (first, n_first), (again, n_again) = run(), run()
    pd.testing.assert_frame_equal(first, again)
    write("b", 4)  # changes b.img and not b.hdr
    changed, n_changed = run()
    np.testing.assert_allclose(changed.loc["b"], 2 * first.loc["b"])
    assert (n_first, n_again, n_changed, run("global")[1]) == (2, 0, 1, 2)


def test_no_scans_give_empty_tables(tmp_path):
    done = process_scans({}, template=None, cache=tmp_path, in_mni=True)
    assert done.features.shape == (0, 286)
    assert list(done.left_out.columns) == ["subject", "reason"]


def test_native_scans_without_a_template_say_how_to_get_it(tmp_path):
    with pytest.raises(ValueError, match="make data"):
        process_scans({"a": tmp_path / "a.nii"}, template=None, cache=tmp_path)


def test_the_recipe_tells_routes_templates_atlases_and_references_apart(tmp_path):
    template = stand_in_template()
    atlas = saved(mni_image(brain_mask().astype("i2")), tmp_path / "atlas.nii")
    options = [
        {"template": template},
        {"template": mni_image(blur(template.get_fdata(), 4))},
        {"template": template, "atlas": atlas},
        {"template": template, "reference": "global"},
        {"template": template, "in_mni": True},
    ]
    recipes = [process_scans({}, cache=tmp_path, **option).recipe for option in options]
    assert len(set(recipes)) == len(options)
    on_disk = saved(template, tmp_path / "template.nii.gz")
    assert process_scans({}, template=on_disk, cache=tmp_path).recipe == recipes[0]


def test_the_report_says_which_form_was_used(tmp_path):
    scans = {
        name: save_with_two_forms(stand_in_template(), tmp_path / f"{name}.nii", shift_mm=mm)
        for name, mm in {"same": 0, "shifted": 20}.items()
    }
    done = process_scans(scans, template=None, in_mni=True, cache=tmp_path / "cache")
    assert done.quality["passed"].all()
    (note,) = done.notes
    assert "the sform was used" in note and note.endswith("concerns shifted.")


def test_another_tracer_in_mni_space_is_named_as_such(tmp_path):
    negative = amyloid_like().get_fdata(dtype="f4")
    images = {
        "amyloid": mni_image(negative),
        "amyloid, with plaques": amyloid_like(positive=True),
        "amyloid, in a bright head": mni_image(negative + 0.6 * blur(1.0 * (depth_mm() > -16), 8)),
        "dopamine": dopamine_like(2.5),
        "dopamine, and little else": dopamine_like(8),
    }
    scans = {
        name: saved(image, tmp_path / f"{k}.nii") for k, (name, image) in enumerate(images.items())
    }
    done = process_scans(scans, template=None, cache=tmp_path / "cache", in_mni=True)
    for name, reason in done.quality["reason"].items():
        assert name.split(",")[0] in reason and "Register" not in reason, name

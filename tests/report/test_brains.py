import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from alzlearn.imaging.quality import outline_planes
from alzlearn.imaging.templates import stand_in_values
from alzlearn.report import brains
from alzlearn.report.brains import plot_outlines, write_outlines


def pixels(figure):
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].astype(int)


def checked(names):
    outlines = dict.fromkeys(names, outline_planes(stand_in_values()))
    return outlines, pd.DataFrame(
        {"fit": 0.9, "coverage": 1.0, "passed": True, "reason": ""}, names
    )


def test_low_left_region_is_blue_and_left_of_a_high_right_one():
    values = pd.Series({"Angular_L": -1.0, "Angular_R": 1.0})
    picture = pixels(brains.plot_regions(values, "Title", "Effect"))[:, :980]
    redness = picture[..., 0] - picture[..., 2]
    assert np.nonzero(redness < -50)[1].mean() < np.nonzero(redness > 50)[1].mean() - 50
    with pytest.raises(ValueError, match="mean_Angular_L"):
        brains.plot_regions(values.add_prefix("mean_"), "Title", "Effect")


def test_outline_planes_have_the_left_on_the_left():
    values = stand_in_values().copy()
    values[46:] *= 2  # x < 0
    for plane in outline_planes(values)[1:]:
        assert plane[:, :45].mean() > 1.5 * plane[:, 46:].mean()


def test_sheet_shows_failures_first_and_says_what_it_omits(monkeypatch):
    monkeypatch.setattr("alzlearn.report.brains.MAX_ON_A_SHEET", 2)
    outlines, quality = checked(["a", "b", "c"])
    quality.loc["c", "passed"] = False
    figure = plot_outlines(outlines, quality, "Checks")
    assert figure.get_suptitle() == "Checks (the worst 2 of 3)"
    assert figure.axes[0].get_title() == "c: fit 0.90, coverage 100%, LEFT OUT"


def test_any_subject_name_gets_its_own_picture_inside_the_folder(tmp_path):
    names = ["../a", "..\\a", "$\\bad{$"]
    paths = write_outlines(tmp_path / "qc", *checked(names))
    assert list(paths) == names
    assert sorted(paths.values()) == sorted(tmp_path.rglob("*.png"))
    assert {path.parent for path in paths.values()} == {tmp_path / "qc"}

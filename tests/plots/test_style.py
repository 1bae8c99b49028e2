import numpy as np
import pandas as pd

from alzlearn.plots.style import as_png, draw_intervals, draw_roc, panels

ESTIMATE = {"value": [0.7], "ci_low": [0.6], "ci_high": [0.9]}
NOT_A_FORMULA = r"$\nonsense$"


def test_a_dot_and_its_interval_lie_on_the_line_that_has_their_name():
    _, (ax,) = panels(1, (3, 2))
    draw_intervals(ax, pd.DataFrame(ESTIMATE, ["b"]), ["a", "b"])
    lines, dots = ax.collections
    np.testing.assert_allclose(lines.get_segments(), [[[60, 1], [90, 1]]])
    np.testing.assert_allclose(dots.get_offsets(), [[70, 1]])
    assert [label.get_text() for label in ax.get_yticklabels()] == ["a", "b"]


def test_a_roc_curve_has_a_band_only_where_its_table_has_one():
    _, (ax,) = panels(1, (3, 3))
    curve = pd.DataFrame({"false_positive_rate": [0, 1], "sensitivity": [0.5, 1]})
    draw_roc(ax, curve, "bare")
    assert not ax.collections
    draw_roc(ax, curve.assign(ci_low=[0.4, 1], ci_high=[0.6, 1]), "banded")
    assert len(ax.collections) == 1


def test_a_users_dollar_signs_stay_text():
    figure, axes = panels(2, (3, 3))
    table = pd.DataFrame(ESTIMATE, [NOT_A_FORMULA])
    draw_intervals(axes[0], table)
    draw_roc(axes[1], table.assign(false_positive_rate=0.2, sensitivity=0.7), NOT_A_FORMULA)
    assert as_png(figure).startswith(b"\x89PNG")

import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def harness(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return import_module("benchmarks.harness")


@pytest.mark.parametrize(
    ("target", "ending"),
    [
        ({"at_least": 9}, "target at least 9x: met"),
        ({"at_least": 10}, "target at least 10x: MISSED"),
        ({"at_most": 8}, "target at most 8x: MISSED"),
        ({"at_least": 2, "equal_quality": False}, "MISSED, as the quality is not equal"),
    ],
)
def test_a_figure_is_judged_by_its_median_and_its_quality(harness, target, ending):
    text = str(harness.Figure("speed", [30, 1, 9], **target))
    assert text.startswith("speed: 9x (1 to 30), ") and text.endswith(ending)


def test_a_race_warms_up_and_then_takes_turns(harness):
    calls = []
    first, _ = harness.race(lambda: calls.append("a") or 7, lambda: calls.append("b"), rounds=2)
    assert "".join(calls) == "ababab" and len(first.seconds) == 2 and first.output == 7


def test_a_peer_timed_on_part_of_the_work_is_scaled_up(harness):
    ours, peer = (harness.Timing(np.array(seconds), None) for seconds in ([1.0, 2], [3.0, 3]))
    figure = harness.speedup(
        "peer", ours, peer, at_least=1, equal_quality=True, quality="", peer_share=0.25
    )
    assert list(figure.values) == [12, 6]


def test_a_row_without_its_data_is_not_run_and_says_how_to_get_it(tmp_path):
    command = [sys.executable, "-m", "benchmarks", f"--data={tmp_path}", "--rows=more_images"]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert "not run: mnist needs" in printed and "make data" in printed

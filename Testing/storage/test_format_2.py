import json
from pathlib import Path

import pytest
from storage.other_models import other_models
from storage.saved_reports import assert_holds, dropped_keys

from FocusPoseLib import load_result
from FocusPoseLib.storage.report import report

STORED = Path(__file__).with_name("format_2")


def test_a_result_with_the_lv_alone_opens_as_a_heart_of_that_chamber():
    measured = load_result(STORED).measurements
    heart = measured.whole_heart
    assert heart.meshes.keys() == {"lv", "lv_wall"} and not heart.segments and measured.figures["gls_percent"] is None
    assert heart.curves["lv_ml"][heart.systole] == pytest.approx(measured.figures["esv_ml"])


def test_a_result_that_an_earlier_commit_stored_opens_whole(tmp_path):
    """It is format_1/output/cines, fitted again and given landmarks and a review. It is never made again."""
    with other_models(tmp_path / "models"):
        result = load_result(STORED)
        assert_holds(report(result), json.loads((STORED / "result.json").read_text()))
    dropped = dropped_keys(STORED, result)
    assert all(key.startswith(("/result/fitted", "/result/clips/misfit")) for key in dropped)  # `reported` has both
    assert result.views["A4C"].contraction[-1] == 1 and result.views["A4C"].frame_contours.grid.shape == (192, 192)

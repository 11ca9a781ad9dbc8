import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from storage.other_models import other_models
from storage.saved_reports import assert_holds

from FocusPoseLib.scene.self_test import shownIjkToRas
from FocusPoseLib.storage.folder import load_result
from FocusPoseLib.storage.report import report

FORMAT_1 = Path(__file__).parents[1] / "storage/format_1"
PAIR = ("A4C", "PLAX")


def test_a_scene_of_format_1_opens_as_it_was_saved_under_other_models(user, tmp_path):
    saved = json.loads((FORMAT_1 / "scene.json").read_text())
    with other_models(tmp_path / "models"):
        user.host.loadScene(shutil.copy(FORMAT_1 / "scene.mrb", tmp_path))
        for _ in range(2):  # as 0.1.0 saved it, then as this release saves it again
            found = report(user.result)
            assert {name: found["measurements"][name] for name in saved["measurements"]} == saved["measurements"]
            for key in ("verdict", "doubt", "reviewed", "corrected", "warnings", "lines", "calipers"):
                assert found[key] == saved[key]
            assert found["intervals"]["ef_percent"] == np.round(saved["intervals"]["ef_percent"]).tolist()
            assert found["volume_curve"]["volume_ml"] == pytest.approx(saved["volume_curve"]["volume_ml"], abs=0.011)
            for view, entry in saved["views"].items():
                assert shownIjkToRas(user.logic, view) == pytest.approx(np.array(entry["ijk_to_ras"]), abs=1e-6)
                assert found["views"][view]["error_bound_degrees"] == entry["error_bound_degrees"]
            assert "saved with other models" in user.panel.warnings.text
            user.host.saveScene(tmp_path / "again.mrb")
            user.host.loadScene(tmp_path / "again.mrb")

        with pytest.warns(UserWarning, match="other models"):
            user.logic.edit(lambda result: result.with_line(PAIR, result.placement.line(PAIR).crossing + 2))
        assert "Changed with the models" in user.panel.warnings.text and not user.result.edits.reviewed
        assert user.result.placement.line(PAIR).residual_mm < 1 and len(user.result.edits.lines) == 4
        user.host.saveScene(tmp_path / "again.mrb")
        user.host.loadScene(tmp_path / "again.mrb")
        assert report(user.result)["earlier"][0]["measurements"]["ef_percent"] == saved["measurements"]["ef_percent"]


def test_a_scene_of_format_1_that_was_placed_by_hand_keeps_its_poses_and_bounds(user, tmp_path):
    with other_models(tmp_path / "models"):
        user.host.loadScene(shutil.copy(FORMAT_1 / "by_hand.mrb", tmp_path))
        assert_holds(report(user.result), json.loads((FORMAT_1 / "by_hand.json").read_text()))


def test_a_corrected_scene_keeps_its_figures_under_other_models(opened, tmp_path):
    opened.logic.edit(lambda result: result.with_line_off(PAIR))
    saved = report(opened.result)
    opened.host.saveScene(tmp_path / "at once.mrb")
    opened.session.postponed.run()
    opened.host.saveScene(tmp_path / "scene.mrb")
    with other_models(tmp_path / "models"):
        opened.host.loadScene(tmp_path / "scene.mrb")
        assert report(opened.result) == saved
        opened.host.loadScene(tmp_path / "at once.mrb")
        assert report(opened.result) == saved | dict.fromkeys(("volume_curve", "curves", "segments"))
    opened.host.loadScene(tmp_path / "at once.mrb")
    assert report(opened.result) == saved


def test_fitting_again_is_a_request_that_can_be_undone_or_saved(user, tmp_path):
    folder = shutil.copytree(FORMAT_1 / "output/stills", tmp_path / "stills")
    with other_models(tmp_path / "models"):
        user.logic.openResults(folder)
        user.openTab("Measure")
        user.press("Fit again with the installed models")
        assert user.logic.measurements()["edv_ml"] != 148.48 and user.session.hasUnsavedEdits
        user.logic.undo()
        assert user.logic.measurements()["edv_ml"] == 148.48 and not user.session.hasUnsavedEdits
        user.logic.redo()
        user.logic.saveResult()
        assert load_result(folder).earlier[0].figures["edv_ml"] == 148.48

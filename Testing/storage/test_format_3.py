"""format_3/ is three simulated cines and a second A4C, corrected and reviewed in 0.2.0. It is never made again."""

import json
from pathlib import Path

import pytest
from storage.other_models import other_models
from storage.saved_reports import assert_holds, dropped_keys

from FocusPoseLib import load_result
from FocusPoseLib.anatomy.meshes import enclosed_ml
from FocusPoseLib.estimation.result import ModelsChangedWarning
from FocusPoseLib.storage.archive import pack, unpack
from FocusPoseLib.storage.report import report

STORED = Path(__file__).with_name("format_3")
WRITTEN = json.loads((STORED / "result.json").read_bytes())
FIGURES = WRITTEN["measurements"]


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    with other_models(tmp_path_factory.mktemp("later") / "models"):
        yield load_result(STORED)


def assert_corrected_as_it_was(result):
    assert list(result.views) == ["A4C", "A4C_2", "A2C", "PLAX"]
    assert result.edits.border_points["A4C", "es", "lv"].tolist() == [[112, 59], [117, 71]]
    assert result.edits.landmarks["A2C", "ed"]["apex"].tolist() == [85.3, 27.3]
    assert list(result.edits.lines) == [("A4C", "PLAX")] and result.edits.rejected_figures == {"mass_g": "thin wall"}
    assert (result.body.height_cm, result.body.weight_kg, result.body.sex) == (172, 70, "female")


def test_it_opens_whole_under_other_models_and_is_saved_again_whole(result):
    assert "heart_landmarks has changed" in result.models_changed or "FocusPose 0.2.0 is now" in result.models_changed
    for opened in (result, unpack(pack(result))):
        assert_holds(report(opened), WRITTEN)
        assert_corrected_as_it_was(opened)
    assert not dropped_keys(STORED, result)


def test_its_whole_heart_is_the_one_that_was_measured(result):
    heart = result.measurements.whole_heart
    assert heart.meshes.keys() == {"lv", "lv_wall", "la", "rv", "ra"} and heart.seen.all()
    for chamber, phase, figure in (("lv", 0, "edv_ml"), ("lv", heart.systole, "esv_ml"), ("rv", 0, "rv_edv_ml")):
        mesh = heart.meshes[chamber]
        assert enclosed_ml(mesh.vertices[phase], mesh.faces) == pytest.approx(FIGURES[figure], rel=0.01)
        assert heart.curves[f"{chamber}_ml"][phase] == pytest.approx(FIGURES[figure], rel=0.01)


def test_an_edit_fits_it_again_and_keeps_its_corrections_and_old_figures(result):
    with pytest.warns(ModelsChangedWarning):
        edited = unpack(pack(result.with_landmarks("A4C_2", "ed", {"apex": (100, 25)})))
    assert_corrected_as_it_was(edited)
    [earlier] = report(edited)["earlier"]
    assert earlier["review"] == WRITTEN["review"] and not edited.edits.reviewed
    assert earlier["measurements"]["edv_ml"] == FIGURES["edv_ml"] != report(edited)["measurements"]["edv_ml"]

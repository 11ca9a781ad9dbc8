import numpy as np
import pytest
import slicer
from scipy import ndimage
from storage.colours import pixels_of

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.scene.handles import HAND_COLOUR

BORDER = "A4C", "ed", "lv"


@pytest.fixture
def correcting(opened):
    opened.openTab("Borders")
    return opened


def outwards(points, index, pixels):
    away = points[index] - points.mean(axis=0)
    return points[index] + pixels * away / np.linalg.norm(away)


def from_cavity_edge(result, view, phase, pixel):
    cavity = result.measurements.contours(view, phase) == Contour.LV
    return np.linalg.norm(np.argwhere(cavity & ~ndimage.binary_erosion(cavity))[:, ::-1] - pixel, axis=1).min()


def test_a_dragged_border_point_takes_the_outline_then_the_figures_along_through_undo_and_a_saved_scene(
    correcting, sample, tmp_path
):
    user, points = correcting, correcting.handles("A4C")
    index = int(points[:, 0].argmax())
    view, end = user.host.view("A4C"), outwards(points, index, 16)
    view.press(user.screen("A4C", points[index]))
    for place in np.linspace(points[index], end, 3)[1:]:
        view.moveTo(user.screen("A4C", place))
    outline = user.display.planes["A4C"].toPixels(slicer.util.arrayFromModelPoints(user.display.marks["A4C"].outline))
    assert np.linalg.norm(outline - end, axis=1).min() < 3 and not user.result.edits
    assert pixels_of(view.picture(), HAND_COLOUR, within=30).sum() > 200
    view.release()
    np.testing.assert_allclose(user.result.edits.border_points[BORDER], [end], atol=2)
    assert from_cavity_edge(user.result, "A4C", "ed", end) < 3
    figures = user.logic.measurements()
    assert figures["edv_ml"] > sample.figures["edv_ml"] and figures["esv_ml"] > sample.figures["esv_ml"]

    user.press("Undo")
    assert not user.result.edits
    np.testing.assert_allclose(user.handles("A4C"), points, atol=1e-3)
    user.press("Redo")
    user.host.saveScene(tmp_path / "scene.mrb")
    user.scene.Clear(0)
    user.host.loadScene(tmp_path / "scene.mrb")
    user.openTab("Borders")
    assert user.logic.measurements()["edv_ml"] == pytest.approx(figures["edv_ml"])
    np.testing.assert_allclose(user.handles("A4C")[0], end, atol=2)
    user.delete("A4C", end)
    assert not user.result.edits


def test_each_click_adds_a_point_to_the_chosen_border_of_whichever_view_and_frame(correcting):
    user = correcting
    user.press("ES")
    user.choose(user.panel.bordersTab.border, "LV wall")
    places = {view: outwards(user.handles(view), 1, 6) for view in ("PSAX", "A2C")}
    user.press("Add points")
    for view, place in places.items():
        user.click(view, place)
    user.click("A2C", places["A2C"] + 3)
    user.press("Done")
    user.click("A2C", (240, 300))
    points = user.result.edits.border_points
    assert set(points) == {("PSAX", "es", "lv_outer"), ("A2C", "es", "lv_outer")}
    np.testing.assert_allclose(points["PSAX", "es", "lv_outer"], [places["PSAX"]], atol=2)
    np.testing.assert_allclose(points["A2C", "es", "lv_outer"], [places["A2C"] + 3], atol=2)
    assert user.panel.bordersTab.frame.currentText == "A2C ES"
    user.press("Reset")
    assert set(user.result.edits.border_points) == {("PSAX", "es", "lv_outer")}


def test_a_landmark_is_dragged_placed_and_taken_back(correcting, sample):
    user, apex = correcting, correcting.logic.landmarks("A2C")["apex"]
    user.delete("A2C", apex)
    user.click("A2C", apex)
    assert not user.session.editor.canUndo and len(user.handles("A2C", "landmarks")) == 3
    user.drag("A2C", apex, apex - (0, 14))
    assert list(user.result.edits.landmarks["A2C", "ed"]) == ["apex"]
    assert from_cavity_edge(user.result, "A2C", "ed", apex - (0, 14)) < 3
    assert user.result.figures["long_axis_mm"] > sample.figures["long_axis_mm"]

    tab, hinge = user.panel.bordersTab, user.logic.landmarks("A2C")["mitral_right"] + (5, 0)
    tab.landmarks.selectRow(2)
    user.press("Place")
    assert user.nextStep == "A2C: click the anterior mitral hinge"
    user.click("A4C", hinge)
    user.click("A2C", hinge, hinge + 20)
    np.testing.assert_allclose(user.result.edits.landmarks["A2C", "ed"]["mitral_right"], hinge, atol=2)
    assert [row[1] for row in user.rows(tab.landmarks)] == ["you", "automatic", "you"]
    user.press("Reset", nth=1)
    user.delete("A2C", apex - (0, 14))
    assert not user.result.edits


def test_points_show_only_at_the_key_frames_and_clicking_stops_when_they_go(correcting):
    user = correcting
    for leave in (lambda: user.panel.phase.setValue(3), lambda: user.openTab("Lines")):
        user.press("ED")
        user.press("Add points")
        leave()
        assert not any(marks.border.display.GetVisibility() for marks in user.display.marks.values())
        assert not user.session.editor.guide.isClicking
        user.click("A4C", (20, 340))
        assert not user.result.edits

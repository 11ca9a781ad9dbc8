import numpy as np
import pytest
import slicer
from PySide6 import QtGui, QtTest
from storage.colours import pixels_of

from FocusPoseLib.geometry.views import VIEW_COLOURS
from FocusPoseLib.scene.handles import localPoints
from FocusPoseLib.scene.self_test import mostUsefulLine, sampleError, shownIjkToRas, trueLines


@pytest.fixture(scope="module")
def pair(sample):
    return mostUsefulLine(sample)


def assert_scene_matches(user):
    for view in user.result.views:
        np.testing.assert_allclose(shownIjkToRas(user.logic, view), user.result.placement.ijk_to_ras(view), atol=1e-6)


def plane_in_3d(user, view):
    model = user.host.view(view).logic.GetSliceModelNode()
    model.GetPolyDataConnection().GetProducer().Update()
    toWorld = slicer.util.arrayFromTransformMatrix(model.GetParentTransformNode(), toWorld=True)
    return slicer.util.arrayFromModelPoints(model) @ toWorld[:3, :3].T + toWorld[:3, 3]


def count_colour(picture, colour):
    return pixels_of(picture, colour, within=12).sum()


def test_a_wrong_line_dragged_onto_the_truth_lowers_the_error_through_undo_save_and_reload(
    opened, sample, pair, tmp_path
):
    truth = trueLines(sample)[pair]
    opened.dragLine(pair, truth)
    corrected = sampleError(opened.result)[0]
    assert list(opened.result.edits.lines) == [pair]
    assert corrected < sampleError(sample)[0] - 0.2
    assert_scene_matches(opened)

    for _ in range(2):
        opened.press("Undo")
    assert not opened.result.edits and not opened.panel.undo.enabled
    np.testing.assert_allclose(sampleError(opened.result), sampleError(sample))
    assert_scene_matches(opened)
    for _ in range(2):
        opened.press("Redo")
    assert sampleError(opened.result)[0] == pytest.approx(corrected)

    figures = opened.logic.measurements()
    opened.openTab("Save")
    opened.press("Save scene...", tmp_path / "scene")
    opened.scene.Clear(0)
    assert opened.session.editor is None
    opened.host.loadScene(tmp_path / "scene.mrb")
    assert sampleError(opened.result)[0] == pytest.approx(corrected)
    assert opened.logic.measurements() == pytest.approx(figures)
    assert_scene_matches(opened)

    opened.dragLine(pair[::-1], trueLines(sample)[pair[::-1]])
    assert set(opened.result.edits.lines) == {pair, pair[::-1]}
    assert opened.result.placement.line(pair[::-1]).residual_mm < 1.5
    assert_scene_matches(opened)


def test_planes_move_during_a_drag_while_the_view_under_the_mouse_stays_still(opened, sample, pair):
    view, start = opened.host.view(pair[0]), sample.placement.line(pair).points[1]
    landmarks = [(0, 0), (300, 200)]
    before, other = [opened.screen(pair[0], point) for point in landmarks], plane_in_3d(opened, pair[1])
    along = start - sample.placement.line(pair).points[0]
    end = start + 25 * np.array([-along[1], along[0]]) / np.linalg.norm(along)
    view.press(opened.screen(pair[0], start))
    for share in (0.3, 0.6, 1):
        view.moveTo(opened.screen(pair[0], start + share * (end - start)))
    assert np.abs(plane_in_3d(opened, pair[1]) - other).max() > 0.5
    np.testing.assert_allclose([opened.screen(pair[0], point) for point in landmarks], before, atol=1e-4)
    markup = opened.display.lines[pair[0]].handles[pair].node
    assert abs(markup.GetNthControlPointPosition(1)[2]) < 1e-4
    assert not opened.session.editor.canUndo

    def assert_plane_is_at(result):
        move = result.placement.ijk_to_ras(pair[1]) @ np.linalg.inv(sample.placement.ijk_to_ras(pair[1]))
        np.testing.assert_allclose(plane_in_3d(opened, pair[1]), other @ move[:3, :3].T + move[:3, 3], atol=0.05)

    assert_plane_is_at(sample.previewing_line(pair, opened.display.planes[pair[0]].toPixels(localPoints(markup))))
    view.release()
    np.testing.assert_allclose(opened.result.edits.lines[pair][1], end, atol=2)
    assert_plane_is_at(opened.result)
    assert any("corrected" in markup.GetNthControlPointLabel(index) for index in range(2))
    opened.logic.undo()
    assert not opened.session.editor.canUndo


def test_a_click_is_no_correction_and_a_line_dragged_to_a_point_springs_back(opened, sample, pair):
    points = sample.placement.line(pair).points
    opened.click(pair[0], points[0])
    opened.drag(pair[0], *points)
    assert not opened.result.edits
    markup = opened.display.lines[pair[0]].handles[pair].node
    shown = opened.display.planes[pair[0]].toPixels(slicer.util.arrayFromMarkupsControlPoints(markup))
    np.testing.assert_allclose(shown, points)
    assert_scene_matches(opened)


def test_pairs_are_offered_by_doubt_and_can_be_switched_off_drawn_and_reset(opened, sample, pair):
    opened.openTab("Lines")
    tab = opened.panel.linesTab
    assert [row[0] for row in opened.rows(tab.pairs)] == [
        " and ".join(each) for each in sample.placement.pairs_by_doubt
    ]
    degrees, millimetres = sample.placement.bounds["PLAX"]
    assert opened.rows(tab.views)[2][:2] == ["PLAX", f"{degrees:.0f}°, {millimetres:.0f} mm"]
    assert sample.placement.verdict in opened.panel.status.text

    row = [set(each) for each in sample.placement.pairs_by_doubt].index(set(pair))
    side = int(sample.placement.pairs_by_doubt[row] != pair)
    tab.pairs.selectRow(row)
    assert not any(strip.real.pixmap().isNull() for strip in tab.strips)
    tab.buttons[side]["Off"].click()
    assert opened.result.placement.line(pair).switched_off
    assert not opened.display.lines[pair[0]].handles[pair].display.GetVisibility()
    assert opened.rows(tab.pairs)[tab.pairs.currentRow()][1 + side] == "off"

    truth = trueLines(sample)[pair]
    tab.buttons[side]["Draw"].click()
    opened.click(pair[0], truth[0])
    assert opened.result.placement.line(pair).switched_off
    opened.click(pair[0], truth[1])
    np.testing.assert_allclose(opened.result.edits.lines[pair], truth, atol=2)
    assert opened.rows(tab.pairs)[tab.pairs.currentRow()][1 + side].startswith("corrected")
    tab.buttons[side]["Reset"].click()
    assert not opened.result.edits


def test_ctrl_z_undoes(opened):
    opened.logic.edit(lambda result: result.with_line_off(("A4C", "A2C")))
    window = opened.desktop.window.real
    window.activateWindow()
    opened.waitUntil(window.isActiveWindow)
    QtTest.QTest.keySequence(window, QtGui.QKeySequence("Ctrl+Z"))
    assert not opened.result.edits


def test_clicks_in_another_view_do_not_draw_a_line(opened):
    opened.session.editor.drawLine(("A4C", "A2C"))
    opened.click("PSAX", (200, 150), (260, 250))
    assert not opened.result.edits


def test_each_view_is_drawn_upright_with_lines_in_the_colours_of_the_others(opened, sample, pair):
    opened.session.editor.setOverlays(pair=pair, fitted=False)
    view, record = opened.host.view(pair[0]), sample.views[pair[0]]
    picture = view.picture().astype(int)
    probe, deeper, right = (opened.screen(pair[0], record.grid.to_pixels(mm)) for mm in ((0, 0), (0, 50), (50, 0)))
    assert probe[1] > deeper[1] and probe[0] == pytest.approx(deeper[0]) and right[0] > probe[0]
    inside = np.argwhere(record.image > 0)[::997]
    places = np.array([opened.screen(pair[0], pixel[::-1]) for pixel in inside]).round().astype(int)
    assert np.median(np.abs(picture[::-1][places[:, 1], places[:, 0], 0] - record.image[tuple(inside.T)])) < 8
    with_evidence = count_colour(picture, VIEW_COLOURS[pair[1]])
    opened.logic.edit(lambda result: result.with_line_off(pair))
    assert 30 < count_colour(view.picture(), VIEW_COLOURS[pair[1]]) < with_evidence  # the thin crossing stays
    assert count_colour(picture, VIEW_COLOURS[pair[0]]) == 0

    plain = view.picture().astype(int)
    opened.openTab("Lines")
    opened.press("Show heatmaps")
    assert 200 < (np.abs(view.picture() - plain).max(axis=-1) > 20).sum() < 0.3 * plain[..., 0].size

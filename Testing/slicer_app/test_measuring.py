from dataclasses import replace

import numpy as np
import pytest
import slicer
from scipy import ndimage

from FocusPoseLib.anatomy.calipers import caliper_lengths
from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.anatomy.lv_wall import wall_faces
from FocusPoseLib.anatomy.meshes import enclosed_ml
from FocusPoseLib.errors import InputError
from FocusPoseLib.scene import layout
from FocusPoseLib.scene.nodes import nodesOfClass
from slicer_app.user import paint, plotted, table_row

MESHING = 0.005


def shown_calipers(user):
    return user.display.planes["PLAX"].toPixels(slicer.util.arrayFromMarkupsControlPoints(user.display.calipers.node))


def model_ml(user):
    return enclosed_ml(slicer.util.arrayFromModelPoints(user.display.chambers.each["lv"].model), wall_faces())


def test_clips_calipers_and_ventricle_play_together(opened, sample):
    assert model_ml(opened) == pytest.approx(sample.measurements.figures["edv_ml"], rel=MESHING)
    opened.session.postponed.run()
    opened.press("ES")
    for view, record in sample.views.items():
        shown = slicer.util.arrayFromVolume(opened.display.planes[view].volume)[0]
        np.testing.assert_array_equal(shown, record.loop.image_of(record.systole))
    np.testing.assert_allclose(shown_calipers(opened), sample.measurements.calipers(sample.views["PLAX"].systole))
    assert model_ml(opened) == pytest.approx(sample.measurements.figures["esv_ml"], rel=MESHING)

    opened.press("Play")
    step = opened.panel.phase.value
    # The desktop's Sequences module calls this from a timer.
    opened.waitUntil(lambda: opened.host.logics["Sequences"].UpdateAllProxyNodes() or opened.panel.phase.value != step)
    opened.press("Pause")
    frame = opened.display.planes["PLAX"].frame
    assert frame == sample.views["PLAX"].loop.frames[sample.views["PLAX"].loop.index_at(opened.display.playback.phase)]
    np.testing.assert_allclose(shown_calipers(opened), sample.measurements.calipers(frame))
    assert not opened.result.edits


def test_a_dragged_caliper_updates_the_table_and_plot_and_survives_saving(opened, sample, tmp_path):
    record = sample.views["PLAX"]
    points = sample.measurements.calipers(record.frame)
    opened.drag("PLAX", points[2], points[2] + 0.2 * (points[1] - points[2]))
    lvid = caliper_lengths(record.grid.to_mm(opened.result.edits.calipers[record.frame]))[1]
    assert lvid == pytest.approx(0.8 * caliper_lengths(record.grid.to_mm(points))[1], abs=1)
    assert table_row(opened, "LVIDd")[1] == f"{lvid:.1f}"
    times, lengths = plotted(opened, "LVID")
    assert (times[record.frame], lengths[record.frame]) == pytest.approx((record.times_ms[record.frame] / 1000, lvid))
    assert lvid in plotted(opened, "End-diastole")[1]
    assert record.times_ms[record.systole] / 1000 in plotted(opened, "End-systole")[0]

    opened.press("Undo")
    np.testing.assert_allclose(shown_calipers(opened), points)
    opened.press("Redo")
    opened.host.saveScene(tmp_path / "scene.mrb")
    opened.host.loadScene(tmp_path / "scene.mrb")
    assert table_row(opened, "LVIDd")[1] == f"{lvid:.1f}"
    opened.openTab("Measure")
    opened.press("Reset")
    assert not opened.result.edits


def test_withheld_calipers_are_hidden_and_can_be_drawn_in_any_order(user, sample):
    record = replace(sample.views["PLAX"], calipers_withheld="the view is off axis")
    user.session.accept(replace(sample, views={**sample.views, "PLAX": record}))
    assert not user.display.calipers.display.GetVisibility()
    assert table_row(user, "LVIDd")[1] == "-" and "off axis" in user.panel.warnings.text
    user.openTab("Measure")
    user.press("Draw")
    user.click("PLAX", *record.grid.to_pixels([(0, 90), (0, 30), (0, 100), (0, 40)]))
    assert float(table_row(user, "LVIDd")[1]) == pytest.approx(50, abs=1)
    assert user.display.calipers.display.GetVisibility()


def test_painting_a_contour_updates_the_volumes_as_one_step_of_undo(opened, sample):
    opened.openTab("Borders")
    opened.choose(opened.panel.bordersTab.frame, "A4C ES")
    opened.press("Paint")
    editor, record = opened.desktop.widgets["SegmentEditor"], sample.views["A4C"]
    assert opened.desktop.selectedModule == "SegmentEditor"
    np.testing.assert_array_equal(slicer.util.arrayFromVolume(editor.volume)[0], record.loop.image_of(record.systole))
    assert editor.segmentation.GetDisplayNode().GetVisibility()
    assert not opened.display.contours["A4C", "ed"].display.GetVisibility()

    wider = ndimage.binary_dilation(record.contours["es"] == Contour.LV, iterations=8)
    segmentEditor = paint(opened.host, editor.segmentation, editor.volume, "LV", wider)
    opened.waitUntil(lambda: opened.session.editor.canUndo)
    np.testing.assert_array_equal(
        opened.result.edits.contours["A4C", "es"], np.where(wider, Contour.LV, record.contours["es"])
    )
    esv = opened.logic.measurements()["esv_ml"]
    assert esv > 1.03 * sample.measurements.figures["esv_ml"]
    assert table_row(opened, "ESV")[1] == f"{esv:.0f}"
    opened.waitUntil(lambda: np.isclose(plotted(opened, "LV volume")[1], esv).any())
    assert model_ml(opened) == pytest.approx(esv, rel=MESHING)

    segmentEditor.Undo()
    assert opened.logic.measurements()["esv_ml"] < esv
    opened.press("Undo")
    assert opened.logic.measurements()["esv_ml"] == pytest.approx(esv)
    opened.press("Undo")
    assert not opened.result.edits
    shown = slicer.util.arrayFromSegmentInternalBinaryLabelmap(editor.segmentation, "LV")[0]
    np.testing.assert_array_equal(shown, record.contours["es"])


def test_a_stroke_just_painted_counts_as_unsaved(opened, sample):
    nodes = opened.session.editor.showContours("PSAX", "ed")
    paint(opened.host, *nodes, "LV", sample.views["PSAX"].contours["ed"] == Contour.LV_WALL)
    with pytest.raises(InputError, match="not saved"):
        opened.session.leave()


def test_the_measure_tab_swaps_lines_for_calipers_and_chooses_the_plot(opened):
    opened.openTab("Lines")
    assert not opened.display.calipers.display.GetVisibility()
    opened.openTab("Measure")
    assert opened.display.calipers.display.GetVisibility()
    assert not any(handles.display.GetVisibility() for handles in opened.display.lines["PLAX"].handles.values())
    opened.choose(opened.panel.measureTab.plot, "LVID")
    chart = layout.plotNode(opened.scene).GetPlotChartNode()
    assert (chart.GetYAxisTitle(), chart.GetNumberOfPlotSeriesNodes()) == ("LVID (mm)", 3)


def test_an_uncalibrated_exam_shows_no_millimetres(user, sample, tmp_path):
    views = {view: replace(record, scale_source="estimated") for view, record in sample.views.items()}
    user.session.accept(replace(sample, views=views))
    user.session.postponed.run()
    assert {row[1] for row in user.rows(user.panel.measureTab.table) if row[2] in ("mm", "ml", "g")} == {"-"}
    assert table_row(user, "EF")[1] != "-"
    tab = user.panel.linesTab
    assert "mm" not in str(user.rows(tab.pairs) + user.rows(tab.views))
    assert not any(
        unit in chart.GetYAxisTitle() for unit in ("ml", "mm") for chart in user.display.charts.charts.values()
    )
    for node in (user.display.planes["A4C"].volume, user.display.calipers.node, user.display.chambers.each["lv"].model):
        assert "estimated scale" in node.GetName()
    for markup in nodesOfClass(user.scene, "vtkMRMLMarkupsNode"):
        assert not markup.GetDisplayNode().GetPropertiesLabelVisibility()
    with pytest.raises(InputError, match="calibrated"):
        user.logic.exportMeshes(tmp_path)
    assert not list(tmp_path.iterdir())

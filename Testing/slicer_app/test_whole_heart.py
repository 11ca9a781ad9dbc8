from dataclasses import replace

import numpy as np
import pytest
import slicer

from FocusPoseLib.estimation.result import Result
from FocusPoseLib.scene import layout
from FocusPoseLib.scene.chambers import ROLES
from FocusPoseLib.scene.self_test import shownIjkToRas
from FocusPoseLib.storage.bullseye import UNSEEN, segment_colours
from slicer_app.host import Host
from slicer_app.user import plotted, table_row

PAIR = ("A4C", "A2C")


def assert_models_are_at(scene, heart, index):
    for name, mesh in heart.meshes.items():
        model = scene.GetFirstNodeByName(ROLES[name])
        np.testing.assert_allclose(slicer.util.arrayFromModelPoints(model), mesh.vertices[index], atol=1e-3)
        assert model.GetDisplayNode().GetVisibility()


def test_the_four_chambers_beat_after_an_edit_and_in_a_slicer_without_the_module(opened, tmp_path, monkeypatch):
    opened.session.postponed.run()
    opened.press("ES")
    opened.logic.edit(lambda result: result.with_line(PAIR, result.placement.line(PAIR).crossing + 20))
    assert "whole_heart" not in vars(opened.result.measurements)  # the figures did not wait for it
    opened.waitUntil(lambda: opened.display.chambers.heart is vars(opened.result.measurements).get("whole_heart"))
    heart = opened.display.chambers.heart
    assert heart.meshes.keys() == ROLES.keys()
    assert_models_are_at(opened.scene, heart, heart.systole)

    opened.host.saveScene(tmp_path / "exam.mrb")
    monkeypatch.setattr(slicer, "mrmlScene", opened.scene)  # put back afterwards, since a host takes it
    stock = Host()
    stock.loadScene(tmp_path / "exam.mrb")
    stock.scene.GetFirstNodeByClass("vtkMRMLSequenceBrowserNode").SetSelectedItemNumber(3)
    stock.close()
    assert_models_are_at(stock.scene, heart, 3)


def test_curves_run_in_seconds(user, sample):
    def timed(record):
        return replace(record, beats=tuple(replace(beat, length=record.frame_count) for beat in record.beats))

    user.session.accept(replace(sample, views={clip: timed(record) for clip, record in sample.views.items()}))
    user.session.postponed.run()
    user.openTab("Heart")
    heart = user.result.measurements.whole_heart
    for plot, series, curve in (
        ("Chamber volumes", "RV", "rv_ml"),
        ("Strain", "Longitudinal", "longitudinal_strain_percent"),
    ):
        user.choose(user.panel.heartTab.plot, plot)
        chart = layout.plotNode(user.scene).GetPlotChartNode()
        np.testing.assert_allclose(plotted(user, series), [heart.times_s, heart.curves[curve]])
        assert chart.GetXAxisTitle() == "Time (s)" and chart.GetYAxisRange()[0] < heart.curves[curve].min()


def test_the_lv_has_the_bulls_eyes_colours_and_is_grey_where_no_plane_comes_near(user, sample):
    user.session.accept(Result("one", {"A4C": sample.views["A4C"]}))
    user.openTab("Heart")
    tab = user.panel.heartTab
    user.waitUntil(lambda: tab.figure.count > 0)
    user.choose(tab.figure, "Wall thickness")
    heart, lv = user.display.chambers.heart, user.display.chambers.each["lv"]
    colours = slicer.util.arrayFromModelPointData(lv.model, lv.solid.GetActiveScalarName())
    for number, (seen, value) in enumerate(zip(heart.seen, heart.segments["thickness_mm"], strict=True), 1):
        assert (
            colours[heart.vertex_segments == number] == (segment_colours("thickness_mm", value) if seen else UNSEEN)
        ).all()
    assert "grey" in tab.remark.text and not tab.picture.real.pixmap().isNull()

    user.press("Planes")
    user.press("Other chambers")
    red, green, _ = np.moveaxis(user.host.view("3D").picture().astype(int), -1, 0)
    assert (green > red + 30).sum() > 100 > (red > green + 60).sum()
    user.press("Colours")
    red, green, _ = np.moveaxis(user.host.view("3D").picture().astype(int), -1, 0)
    assert (green > red + 30).sum() < 100 < (red > green + 60).sum()


def test_height_weight_and_sex_give_indexed_figures_and_ranges_for_this_exam_only(opened, sample):
    opened.openTab("Measure")
    body = opened.panel.measureTab.body
    assert "EDV index" not in str(opened.rows(opened.panel.measureTab.table)) and table_row(opened, "EF")[4] == ""
    opened.type(body.fields["height_cm"], "1,8")
    assert "height" in opened.message and not opened.result.edits
    opened.type(body.fields["height_cm"], "180")
    opened.type(body.fields["weight_kg"], "80,0 kg")
    opened.choose(body.sex, "male")
    assert table_row(opened, "EDV index")[1::3] == [f"{sample.figures['edv_ml'] / 2:.0f}", "34 to 74"]
    opened.press("Undo")
    assert table_row(opened, "EDV index")[4] == "" and body.sex.currentText == "Sex"
    opened.session.close()
    opened.session.accept(sample)
    assert [field.text for field in body.fields.values()] == ["", ""]


def test_the_scene_follows_a_fitted_scale_while_the_image_stays_still_in_its_view(user, sample):
    record = sample.views["A2C"]
    guessed = replace(record, scale_source="estimated")
    user.session.accept(replace(sample, views=sample.views | {"A2C": guessed}))
    user.openTab("Lines")
    corners = [(0, 0), (300, 200)]
    before, spacing = [user.screen("A2C", pixel) for pixel in corners], user.result.placement.grid("A2C").spacing
    pair = ("A2C", "PSAX")
    ends = user.result.placement.line(pair).crossing
    target = 0.8 * ends + 0.2 * ends[::-1] + (0, 25)
    user.session.editor.drawLine(pair)
    user.click("A2C", *target)
    placement = user.result.placement
    assert placement.grid("A2C").spacing != pytest.approx(spacing, rel=1e-3)
    np.testing.assert_allclose(user.result.edits.lines[pair], target, atol=2)
    np.testing.assert_allclose(shownIjkToRas(user.logic, "A2C"), placement.ijk_to_ras("A2C"), atol=1e-6)
    np.testing.assert_allclose([user.screen("A2C", pixel) for pixel in corners], before, atol=1e-3)
    inWorld = slicer.util.arrayFromMarkupsControlPoints(user.display.lines["A2C"].handles[pair].node, world=True)
    pixels = np.column_stack([user.result.edits.lines[pair], [[0, 1]] * 2])
    np.testing.assert_allclose(inWorld, (pixels @ placement.ijk_to_ras("A2C").T)[:, :3], atol=1e-3)
    axes = slicer.util.arrayFromVTKMatrix(user.display.planes["A2C"].slice.node.GetSliceToRAS())[:3, :3]
    np.testing.assert_allclose(axes.T @ axes, np.eye(3), atol=1e-9)

import pytest
import slicer

from FocusPoseLib.scene import layout
from slicer_app.host import Host

FOUR_UP = slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView


def test_the_views_come_back_after_another_layout(opened):
    node = opened.host.layoutLogic.GetLayoutNode()
    for comeBack in (lambda: opened.press("Show the views"), lambda: opened.session.editor.showContours("A4C", "ed")):
        node.SetViewArrangement(FOUR_UP)
        assert node.GetSaveWithScene()
        comeBack()
        assert node.GetViewArrangement() == layout.EXAM_LAYOUT


def test_a_saved_scene_has_views_with_and_without_the_module(opened, tmp_path, monkeypatch, capfd):
    opened.host.saveScene(tmp_path / "exam.mrb")
    opened.host.layoutLogic.GetLayoutNode().SetViewArrangement(FOUR_UP)
    opened.host.loadScene(tmp_path / "exam.mrb")
    assert opened.host.layoutLogic.GetLayoutNode().GetViewArrangement() == layout.EXAM_LAYOUT

    monkeypatch.setattr(slicer, "mrmlScene", opened.scene)  # put back afterwards, since a host takes it
    stock = Host()
    stock.layoutLogic.GetLayoutNode().SetViewArrangement(FOUR_UP)
    stock.loadScene(tmp_path / "exam.mrb")
    stock.close()
    assert "Can't find layout" not in capfd.readouterr().err
    [threeD] = [view for view in stock.layoutLogic.GetViewNodes() if view.IsA(layout.THREE_D)]
    ventricle = stock.scene.GetFirstNodeByName("LV inner surface").GetDisplayNode()
    plane = stock.scene.GetSingletonNode("FocusPoseA4C", layout.SLICE)
    assert ventricle.GetVisibility(threeD.GetID())
    assert plane.GetSliceVisible() and plane.IsDisplayableInThreeDView(threeD.GetID())


@pytest.mark.parametrize("title", ["LV volume", "LVID"])
def test_a_plots_axes_hold_its_curve(opened, title):
    opened.session.postponed.run()
    chart = opened.display.charts.charts[title]
    series = chart.GetNthPlotSeriesNode(0)
    for axis in "XY":
        values = slicer.util.arrayFromTableColumn(series.GetTableNode(), getattr(series, f"Get{axis}ColumnName")())
        low, high = getattr(chart, f"Get{axis}AxisRange")()
        assert not getattr(chart, f"Get{axis}AxisRangeAuto")()
        assert low < values.min() < values.max() < high < low + 1.5 * (values.max() - values.min())

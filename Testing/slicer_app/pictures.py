"""Remakes the tutorial's pictures from the panel and scene: `PYTHONPATH=.:Testing python -m slicer_app.pictures`."""

from pathlib import Path

import numpy as np
import vtk
from PIL import Image, ImageDraw, ImageFont, ImageQt
from PySide6 import QtTest

from FocusPoseLib.anatomy.labels import FITTED_COLOUR
from FocusPoseLib.geometry.views import VIEW_COLOURS, colour_of, view_of
from FocusPoseLib.scene import layout
from FocusPoseLib.scene.charts import LVID_MARKS
from FocusPoseLib.scene.display import CALIPER_COLOUR
from FocusPoseLib.scene.handles import HAND_COLOUR
from FocusPoseLib.scene.self_test import mostUsefulLine, trueLines
from slicer_app.arranging import panes
from slicer_app.desktop_stand_in import Desktop
from slicer_app.host import capture
from slicer_app.user import User

ROOT = Path(__file__).parents[2]
VIEWS_WIDTH, HEIGHT, BAR, PANEL_WIDTH = 1080, 960, 18, 430


def panel_picture(user, height=HEIGHT):
    user.desktop.window.resize(PANEL_WIDTH, height)
    QtTest.QTest.qWait(400)
    return ImageQt.fromqpixmap(user.desktop.window.real.grab()).convert("RGB")


def plot_pixels(scene, size):
    """The plot view is a desktop widget, so the series' own plots are drawn in a plain VTK chart."""
    node, view, chart = layout.plotNode(scene).GetPlotChartNode(), vtk.vtkContextView(), vtk.vtkChartXY()
    view.GetRenderWindow().SetOffScreenRendering(True)
    view.GetRenderWindow().SetSize(*size)
    view.GetScene().AddItem(chart)
    chart.SetTitle(node.GetTitle())
    chart.SetShowLegend(node.GetLegendVisibility())
    for axis, title in enumerate((node.GetYAxisTitle(), node.GetXAxisTitle())):
        chart.GetAxis(axis).SetTitle(title)
    for series in map(node.GetNthPlotSeriesNode, range(node.GetNumberOfPlotSeriesNodes())):
        plot = chart.AddPlot(chart.POINTS if series.GetLineStyle() == series.LineStyleNone else chart.LINE)
        plot.SetInputData(series.GetTableNode().GetTable(), series.GetXColumnName(), series.GetYColumnName())
        plot.SetColorF(*series.GetColor())
        plot.SetLabel(series.GetName())
    for axis, limits in enumerate((node.GetYAxisRange(), node.GetXAxisRange())):
        chart.GetAxis(axis).SetRange(limits)
        chart.GetAxis(axis).SetBehavior(vtk.vtkAxis.FIXED)
    return capture(view.GetRenderWindow())


def window_picture(user):
    """Arranged as the module's layout arranges them."""
    panel = panel_picture(user)
    picture = Image.new("RGB", (panel.width + VIEWS_WIDTH, HEIGHT))
    picture.paste(panel)
    draw = ImageDraw.Draw(picture)
    for label, (x, y, width, height) in panes(user.host, (VIEWS_WIDTH, HEIGHT)).items():
        x, size = x + panel.width, (width, height - BAR)
        pixels = plot_pixels(user.scene, size) if label == "Plot" else user.host.view(label, size).picture()
        colour = colour_of(label) if view_of(label) in VIEW_COLOURS else (0.7, 0.7, 0.75)
        draw.rectangle((x, y, x + width - 2, y + BAR), tuple(round(255 * value) for value in colour))
        draw.text((x + 6, y + 2), label, "black", ImageFont.load_default(13))
        picture.paste(Image.fromarray(pixels), (x, y + BAR))
    return picture


def save(picture, name):
    """With a palette, to keep the checkout small. The lines' few pixels would lose their colours in a plain one."""
    pixels = np.array(picture).reshape(-1, 3)
    coloured = Image.fromarray(np.unique(pixels[np.ptp(pixels, axis=1) > 3], axis=0)[None]).quantize(180)
    marks = (
        *VIEW_COLOURS.values(),
        CALIPER_COLOUR,
        FITTED_COLOUR,
        HAND_COLOUR,
        *(colour for _, colour in LVID_MARKS.values()),
    )
    exact = [round(255 * value) for colour in marks for value in colour]
    palette = Image.new("P", (1, 1))
    palette.putpalette(
        [*np.linspace(0, 255, 64).astype(int).repeat(3).tolist(), *exact, *coloured.getpalette()[: 3 * 180]]
    )
    path = ROOT / "docs" / "images" / f"slicer-{name}.png"
    path.parent.mkdir(exist_ok=True)
    picture.quantize(palette=palette, dither=Image.Dither.NONE).save(path, optimize=True)
    print(path.name, path.stat().st_size // 1000, "kB")


def main():
    user = User(Desktop(ROOT / "FocusPose" / "FocusPose.py"))
    user.press("Sample")
    user.waitForClips()
    save(panel_picture(user, 660), "exam")
    user.press("Apply")
    user.waitForApply()
    user.openTab("Lines")
    pair = mostUsefulLine(user.result)
    user.dragLine(pair, trueLines(user.result)[pair])
    user.host.view(pair[0]).moveTo((1, 1))
    save(window_picture(user), "lines")
    user.openTab("Measure")
    user.choose(user.panel.measureTab.plot, "LVID")
    save(window_picture(user), "measure")
    user.openTab("Heart")
    save(window_picture(user), "heart")
    user.panel.cleanup()


if __name__ == "__main__":
    main()

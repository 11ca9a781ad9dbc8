"""The table of measurements, and the plots of volumes, strain and LVID over time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import slicer
import vtk

from FocusPoseLib.anatomy.labels import CONTOUR_STYLES
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.estimation.whole_heart import CHAMBERS, WholeHeart
from FocusPoseLib.scene import layout
from FocusPoseLib.scene.nodes import ExamNodes
from FocusPoseLib.storage.readouts import MEASUREMENT_COLUMNS, measurement_rows

PLOTS = VOLUME, CHAMBER_VOLUMES, STRAIN, LVID = "LV volume", "Chamber volumes", "Strain", "LVID"
LVID_MARKS = {"End-diastole": ("diastole", (0.15, 0.4, 0.8)), "End-systole": ("systole", (0.9, 0.55, 0.1))}
CURVE_COLOUR = (0.75, 0.2, 0.2)
# By the names of CURVES: the name in the legend, and a colour.
SERIES: dict[str, dict[str, tuple[str, tuple[float, ...]]]] = {
    CHAMBER_VOLUMES: {
        f"{name}_ml": (name.upper(), tuple(0.8 * part for part in CONTOUR_STYLES[CHAMBERS[name]][1]))
        for name in ("lv", "la", "rv", "ra")
    },
    STRAIN: {
        "longitudinal_strain_percent": ("Longitudinal", CURVE_COLOUR),
        "circumferential_strain_percent": ("Circumferential", (0.15, 0.4, 0.8)),
    },
}
TITLES = {LVID: "LVID (ED blue, ES orange)", STRAIN: "Strain of the fitted surface"}


def _fillTable(node: Any, columns: Mapping[str, Sequence[Any]], arrayClass: Any) -> None:
    table = vtk.vtkTable()
    for name, values in columns.items():
        column = arrayClass()
        column.SetName(name)
        for value in values:
            column.InsertNextValue(value)
        table.AddColumn(column)
    node.SetAndObserveTable(table)
    node.SetUseColumnTitleAsColumnHeader(True)
    node.SetLocked(True)


def _fitAxes(chart: Any, x: Sequence[float], y: Sequence[float], above: float = 0.0) -> None:
    """Slicer's plot view fits its axes when it is given a chart, and not when the chart's values change.

    `above` is room for a legend, as a share of the values' range.
    """
    with slicer.util.NodeModify(chart):
        for axis, values, margin in (("X", x, 0.02), ("Y", y, 0.1)):
            low, high = (min(values), max(values)) if len(values) else (0, 0)
            room = margin * (high - low) or 1
            getattr(chart, f"Set{axis}AxisRangeAuto")(False)
            getattr(chart, f"Set{axis}AxisRange")(low - room, high + room + (axis == "Y") * above * (high - low))


class Charts:
    def __init__(self, nodes: ExamNodes) -> None:
        self._nodes = nodes
        self.table = nodes.get("FocusPose measurements", "vtkMRMLTableNode")
        self.charts = {title: nodes.get(f"{title} plot", "vtkMRMLPlotChartNode") for title in PLOTS}
        for title, chart in self.charts.items():
            chart.SetTitle(TITLES.get(title, title))
            chart.SetLegendVisibility(title in SERIES)  # it covers part of the curves
            for part in ("Title", "AxisTitle", "AxisLabel", "Legend"):
                getattr(chart, f"Set{part}FontSize")(14 if part == "Title" else 11)
        self.showCurves(None)

    def choose(self, title: str) -> None:
        view = layout.plotNode(self._nodes.scene)
        view.SetDoPropagatePlotChartSelection(False)
        view.SetPlotChartNodeID(self.charts[title].GetID())

    def _plot(self, title: str, name: str, axes: tuple[str, str], x: Any, y: Any, colour: tuple[float, ...]) -> None:
        table = self._nodes.get(f"{name} values", "vtkMRMLTableNode")
        series = self._nodes.get(name, "vtkMRMLPlotSeriesNode")
        columns = axes[0] or "x", axes[1] or "y"
        with slicer.util.NodeModify(series), slicer.util.NodeModify(table):
            _fillTable(table, dict(zip(columns, (x, y), strict=True)), vtk.vtkDoubleArray)
            series.SetAndObserveTableNodeID(table.GetID())
            series.SetXColumnName(columns[0])
            series.SetYColumnName(columns[1])
            series.SetPlotType(series.PlotTypeScatter)
            series.SetColor(*colour)
            series.SetLineStyle(series.LineStyleNone if name in LVID_MARKS else series.LineStyleSolid)
            series.SetMarkerStyle(series.MarkerStyleCircle if name in LVID_MARKS else series.MarkerStyleNone)
            series.SetMarkerSize(10)
        chart = self.charts[title]
        chart.SetXAxisTitle(axes[0])
        chart.SetYAxisTitle(axes[1])
        if name == title:
            _fitAxes(chart, x, y)
        isWanted = len(x) > 0 or title not in SERIES  # a legend would name an empty one
        if isWanted != chart.HasPlotSeriesNodeID(series.GetID()):
            (chart.AddAndObservePlotSeriesNodeID if isWanted else chart.RemovePlotSeriesNodeID)(series.GetID())

    def showFigures(self, result: Result) -> None:
        columns = zip(*measurement_rows(result), strict=True)
        _fillTable(self.table, dict(zip(MEASUREMENT_COLUMNS, columns, strict=True)), vtk.vtkStringArray)
        record, curve = result.views.get("PLAX"), result.measurements.lvid_curve
        times: np.ndarray = np.zeros(0)
        axes = ("", "")
        if record is not None and curve is not None:
            times = np.arange(record.frame_count) if record.times_ms is None else record.times_ms / 1000
            axes = (
                "Frame" if record.times_ms is None else "Time (s)",
                "LVID (mm)" if record.is_calibrated else "LVID (% of end-diastole)",
            )
        lengths = np.zeros(0) if curve is None else curve
        known = np.flatnonzero(np.isfinite(lengths))
        self._plot(LVID, LVID, axes, times[known], lengths[known], CURVE_COLOUR)
        for name, (key, colour) in LVID_MARKS.items():
            frames = [beat[key] for beat in result.measurements.beats if beat[key] in known]
            self._plot(LVID, name, axes, times[frames], lengths[frames], colour)

    def showCurves(self, heart: WholeHeart | None) -> None:
        """Against the phase where no clip has frame times."""
        curves, axis, times = heart.curves if heart else {}, "Time (s)", []
        if heart is not None and heart.times_s is not None:
            times = heart.times_s.tolist()
        elif heart is not None:
            axis, times = "Phase (% of the beat)", (100 * heart.phases).tolist()

        def plot(title: str, name: str, unit: str, curve: str, colour: tuple[float, ...]) -> None:
            values = curves.get(curve, ())
            self._plot(title, name, (axis, unit), times if len(values) else (), values, colour)

        inMl = "lv_ml" in curves
        unit, curve = ("Volume (ml)", "lv_ml") if inMl else ("Volume (% of EDV)", "lv_of_edv_percent")
        plot(VOLUME, VOLUME, unit, curve, CURVE_COLOUR)
        for title, unit in ((CHAMBER_VOLUMES, "Volume (ml)" if inMl else "Needs a true scale"), (STRAIN, "Strain (%)")):
            for curve, (name, colour) in SERIES[title].items():
                plot(title, name, unit, curve, colour)
            values = [value for curve in SERIES[title] for value in curves.get(curve, ())]
            _fitAxes(self.charts[title], times if values else (), values, above=0.2 * len(SERIES[title]))

"""The lines in one view: a markup for each piece of evidence, and thin lines where the solved planes cross."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from FocusPoseLib.estimation.result import Result
from FocusPoseLib.geometry.views import Pair, colour_of
from FocusPoseLib.scene.events import Observers
from FocusPoseLib.scene.handles import Handles
from FocusPoseLib.scene.nodes import ExamNodes, displayOf, polyData
from FocusPoseLib.scene.planes import Plane

UNSELECTED_OPACITY = 0.7


def viewColours(nodes: ExamNodes, clips: Sequence[str]) -> Any:
    table = nodes.get("FocusPose view colours", "vtkMRMLColorTableNode", saved=False)
    table.SetTypeToUser()
    table.SetNumberOfColors(len(clips))
    for index, clip in enumerate(clips):
        table.SetColor(index, clip, *colour_of(clip), 1.0)
    return table


def _crossingMesh(count: int) -> Any:
    mesh = polyData(np.zeros((2 * count, 3)), np.zeros((0, 2)))
    scalars = numpy_support.numpy_to_vtk(np.arange(count, dtype=float).repeat(2), deep=True)
    scalars.SetName("view")
    mesh.GetPointData().SetScalars(scalars)
    return mesh


class ViewLines:
    def __init__(
        self,
        plane: Plane,
        views: list[str],
        colours: Any,
        observers: Observers,
        onMoved: Callable[[Pair, np.ndarray, bool], None],
    ) -> None:
        self._plane, self._views, self._observers, self._onMoved = plane, views, observers, onMoved
        self.handles: dict[Pair, Handles] = {}  # of the pairs that are on the screen
        self._made: dict[Pair, Handles] = {}
        self.crossings = plane.node(f"{plane.view} crossings", "vtkMRMLModelNode", saved=False)
        self.crossings.SetSelectable(False)
        self.crossings.SetAndObservePolyData(_crossingMesh(len(views)))
        self._cells: list[int] = []
        display = displayOf(self.crossings, plane.slice.node)
        display.SetVisibility2D(True)
        display.SetSliceDisplayModeToProjection()
        display.SetSliceIntersectionThickness(1)
        display.SetActiveScalar("view", vtk.vtkAssignAttribute.POINT_DATA)
        display.SetAndObserveColorNodeID(colours.GetID())
        display.SetScalarRangeFlag(display.UseManualScalarRange)
        display.SetScalarRange(-0.5, len(views) - 0.5)
        display.SetScalarVisibility(True)

    def keepTo(self, onScreen: Sequence[str]) -> None:
        """A dozen clips have 132 lines, and each markup slows every view, so they are made when first shown."""
        view = self._plane.view
        pairs = [(view, other) for other in self._views if other != view and view in onScreen and other in onScreen]
        for pair in self.handles.keys() - pairs:
            self.handles[pair].setWanted(False)
        for pair in (pair for pair in pairs if pair not in self._made):
            node = self._plane.node(f"{pair[1]} in {view}", "vtkMRMLMarkupsLineNode")
            onMoved = partial(self._onMoved, pair)
            self._made[pair] = Handles(node, self._plane, colour_of(pair[1]), self._observers, onMoved)
            self._made[pair].display.SetPointLabelsVisibility(True)
        self.handles = {pair: self._made[pair] for pair in pairs}

    def showCrossings(self, result: Result) -> None:
        """In place, which is several times faster than a new mesh."""
        placement, mesh = result.placement, self.crossings.GetPolyData()
        points, cells = numpy_support.vtk_to_numpy(mesh.GetPoints().GetData()), vtk.vtkCellArray()
        for pair in self.handles:
            index = self._views.index(pair[1])
            if all(map(placement.is_placed, pair)) and (ends := placement.crossing(pair)) is not None:
                points[2 * index : 2 * index + 2, :2] = self._plane.record.grid.to_mm(ends)
                cells.InsertNextCell(2, (2 * index, 2 * index + 1))
        if self._cells != (drawn := numpy_support.vtk_to_numpy(cells.GetConnectivityArray()).tolist()):
            self._cells = drawn
            mesh.SetLines(cells)
            mesh.DeleteCells()
        mesh.GetPoints().Modified()
        mesh.Modified()

    def showEvidence(self, result: Result) -> None:
        self.showCrossings(result)
        for pair, handles in self._made.items():
            line = result.placement.line(pair)
            handles.show(line.points, line.set_by_user)
            if line.points is not None:
                upper = int(self._plane.toLocal(line.points)[:, 1].argmin())
                with slicer.util.NodeModify(handles.node):
                    handles.node.SetNthControlPointLabel(upper, "")
                    handles.node.SetNthControlPointLabel(1 - upper, pair[1] + " corrected" * line.set_by_user)

    def highlight(self, selected: Pair | None, visible: bool) -> None:
        displayOf(self.crossings).SetVisibility(visible)
        for pair, handles in self.handles.items():
            isSelected = selected in (pair, pair[::-1])
            with slicer.util.NodeModify(handles.display):
                handles.setWanted(visible)
                handles.display.SetOpacity(1 if isSelected or selected is None else UNSELECTED_OPACITY)
                handles.display.SetLineThickness(0.35 if isSelected else 0.2)

"""The fitted chambers as models that beat with playback, and show where they cut each view."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from FocusPoseLib.anatomy.labels import CONTOUR_STYLES, FITTED_COLOUR
from FocusPoseLib.estimation.figures import SEGMENT_FIGURES
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.estimation.whole_heart import CHAMBERS, WholeHeart
from FocusPoseLib.scene import layout
from FocusPoseLib.scene.nodes import ExamNodes, displayOf, nodesOfClass, polyData, removeNode
from FocusPoseLib.scene.planes import ESTIMATED
from FocusPoseLib.scene.playback import Playback, phaseIndex
from FocusPoseLib.storage.bullseye import segment_colours

ROLES = {
    "lv": "LV inner surface",
    "lv_wall": "LV outer surface",
    "la": "LA surface",
    "rv": "RV surface",
    "ra": "RA surface",
}
OPACITIES = {"lv": 1.0, "lv_wall": 0.1, "la": 0.55, "rv": 0.2, "ra": 0.55}  # the RV is in front of the LV


def _smoothMesh(vertices: np.ndarray, faces: np.ndarray, arrays: list[Any]) -> Any:
    normals = vtk.vtkPolyDataNormals()
    normals.SetInputData(polyData(vertices, faces))
    normals.SplittingOff()
    normals.ConsistencyOff()
    normals.Update()
    for array in arrays:
        if array.GetNumberOfTuples() == len(vertices):
            normals.GetOutput().GetPointData().AddArray(array)
    return normals.GetOutput()


def _segmentArrays(heart: WholeHeart) -> list[Any]:
    """A colour table cannot be saved with a colour for NaN, so the vertices carry the colours themselves."""
    named = {"segment": heart.vertex_segments} if heart.segments else {}
    named |= {f"{name}_colour": segment_colours(name, heart.on_vertices(name)) for name in heart.segments}
    arrays = [numpy_support.numpy_to_vtk(values, deep=True) for values in named.values()]
    for array, name in zip(arrays, named, strict=True):
        array.SetName(name)
    return arrays


class Chamber:
    """A sequence of meshes, and the model that stands for it. One display is for 3D, the other for the views."""

    def __init__(self, nodes: ExamNodes, name: str, parent: Any, playback: Playback) -> None:
        self._role = ROLES[name]
        self.model = nodes.get(self._role, "vtkMRMLModelNode", under=parent)
        self.sequence = nodes.get(f"{self._role} through the beat", "vtkMRMLSequenceNode")
        self.solid = displayOf(self.model)
        if self.model.GetNumberOfDisplayNodes() < 2:
            self.model.AddAndObserveDisplayNodeID(nodes.scene.AddNewNodeByClass("vtkMRMLModelDisplayNode").GetID())
        self.outline = self.model.GetNthDisplayNode(1)
        with slicer.util.NodeModify(self.solid), slicer.util.NodeModify(self.outline):
            self.solid.SetColor(CONTOUR_STYLES[CHAMBERS[name]][1])
            self.solid.SetOpacity(OPACITIES[name])
            self.solid.SetVisibility2D(False)
            self.outline.SetColor(FITTED_COLOUR)
            self.outline.SetSliceIntersectionThickness(1)
            self.outline.SetVisibility2D(True)
            self.outline.SetVisibility3D(False)
        # For a model that the user deleted, the browser has made another.
        if (standIn := playback.browser.GetProxyNode(self.sequence)) not in (None, self.model):
            removeNode(standIn)
        playback.synchronise(self.sequence, self.model)

    def setMeshes(self, meshes: Mapping[str, Any], isCalibrated: bool) -> None:
        """By their index values."""
        sequence = self.sequence
        with slicer.util.NodeModify(sequence):
            if [sequence.GetNthIndexValue(at) for at in range(sequence.GetNumberOfDataNodes())] != list(meshes):
                sequence.RemoveAllDataNodes()
                item = slicer.vtkMRMLModelNode()
                item.SetAttribute(layout.ROLE, self._role)  # the model takes its item's attributes
                for value in meshes:
                    sequence.SetDataNodeAtValue(item, value)
            for at, mesh in enumerate(meshes.values()):
                sequence.GetNthDataNode(at).SetAndObservePolyData(mesh)
            sequence.StorableModified()
        if not meshes:
            self.model.SetAndObservePolyData(vtk.vtkPolyData())
        self.model.SetName(self._role if isCalibrated else self._role + ESTIMATED)

    def setVisible(self, visible: bool) -> None:
        for display in (self.solid, self.outline):
            display.SetVisibility(visible and self.sequence.GetNumberOfDataNodes() > 0)


class Chambers:
    """The LV at end-diastole follows an edit at once. The whole beat is slow, and follows with `showBeat`."""

    def __init__(self, nodes: ExamNodes, parent: Any, sliceNodes: Mapping[str, Any], playback: Playback) -> None:
        self._scene, self._sliceNodes, self._playback = nodes.scene, sliceNodes, playback
        self.each = {name: Chamber(nodes, name, parent, playback) for name in ROLES}
        self.heart: WholeHeart | None = None  # the one that is shown
        self._result: Result | None = None
        self._arrays: list[Any] = []
        self._isBehind = True  # hidden, or never shown, until the beat has been fitted

    def _showOnlyIn(self, clips: list[str]) -> None:
        """The slice view of a view that the exam lacks or rejects is nowhere in particular, so it gets no outline."""
        threeD = [layout.threeDNode(self._scene), *nodesOfClass(self._scene, layout.THREE_D)]
        for chamber in self.each.values():
            chamber.solid.SetViewNodeIDs(list(dict.fromkeys(view.GetID() for view in threeD)))
            chamber.outline.SetViewNodeIDs([self._sliceNodes[clip].GetID() for clip in clips])

    def hide(self) -> None:
        self._isBehind = True
        for chamber in self.each.values():
            chamber.setVisible(False)

    def showAtRest(self, result: Result) -> None:
        if self._result is None or self._result.kept.views.keys() != result.kept.views.keys():
            self._showOnlyIn(list(result.kept.views))
        self._result, measurements = result, result.measurements
        surfaces = measurements.surfaces()
        with slicer.util.NodeModify(self._playback.browser):
            for at, chamber in enumerate((self.each["lv"], self.each["lv_wall"])):
                sequence, meshes = chamber.sequence, {}
                if surfaces is not None:
                    for item in range(sequence.GetNumberOfDataNodes()):
                        meshes[sequence.GetNthIndexValue(item)] = sequence.GetNthDataNode(item).GetPolyData()
                    meshes[phaseIndex(0)] = _smoothMesh(surfaces[at], measurements.faces, self._arrays)
                chamber.setMeshes(meshes, measurements.is_calibrated)
            self._playback.browser.Modified()

    def showBeat(self, result: Result) -> None:
        self.heart = heart = result.measurements.whole_heart
        self._arrays, self._isBehind = _segmentArrays(heart) if heart else [], False
        with slicer.util.NodeModify(self._playback.browser):
            for name, chamber in self.each.items():
                meshes, arrays = {}, self._arrays if name in ("lv", "lv_wall") else []
                if heart is not None and (mesh := heart.meshes.get(name)) is not None:
                    for phase, vertices in zip(heart.phases, mesh.vertices, strict=True):
                        meshes[phaseIndex(phase)] = _smoothMesh(vertices, mesh.faces, arrays)
                chamber.setMeshes(meshes, result.measurements.is_calibrated)
            self._playback.browser.Modified()  # which has the models take their meshes

    @property
    def segmentFigures(self) -> list[str]:
        return [name for name in SEGMENT_FIGURES if self.heart and name in self.heart.segments]

    def segmentFigure(self, wanted: str) -> str | None:
        """That one, or else the first that the heart has."""
        return wanted if wanted in self.segmentFigures else next(iter(self.segmentFigures), None)

    def show(self, visible: bool, onlyLv: bool, colouredBy: str | None) -> None:
        for name, chamber in self.each.items():
            isAtRest = name in ("lv", "lv_wall") and self._playback.phase == 0
            chamber.setVisible(visible and (isAtRest or not self._isBehind))
            chamber.solid.SetVisibility3D(name == "lv" or not onlyLv)
        figure, solid = None if colouredBy is None else self.segmentFigure(colouredBy), self.each["lv"].solid
        with slicer.util.NodeModify(solid):
            solid.SetScalarVisibility(figure is not None)
            if figure is not None and solid.GetActiveScalarName() != f"{figure}_colour":
                solid.SetActiveScalar(f"{figure}_colour", vtk.vtkAssignAttribute.POINT_DATA)
                solid.SetScalarRangeFlag(solid.UseDirectMapping)

"""Markups whose points a person drags or places in one view, in that file's pixels."""

from collections.abc import Callable
from typing import Any

import numpy as np
import slicer

from FocusPoseLib.scene.events import Observers
from FocusPoseLib.scene.nodes import displayOf
from FocusPoseLib.scene.planes import Plane

GLYPH_SCALE = 2.6  # percent of the view


def styleMarkup(node: Any, sliceNode: Any, colour: tuple[float, ...]) -> Any:
    """Returns its display node."""
    if node.IsA("vtkMRMLMarkupsCurveNode"):
        node.SetCurveTypeToLinear()
    for index in range(node.GetNumberOfMeasurements()):  # Slicer's millimetres would be shown even without a scale
        node.GetNthMeasurement(index).SetEnabled(False)
    display = displayOf(node, sliceNode)
    with slicer.util.NodeModify(display):
        display.SetColor(colour)
        display.SetSelectedColor(colour)
        display.SetActiveColor(1, 1, 1)
        display.SetPropertiesLabelVisibility(False)
        display.SetGlyphScale(GLYPH_SCALE)
        display.SetVisibility3D(False)
    return display


def localPoints(node: Any) -> np.ndarray:
    return np.array([node.GetNthControlPointPosition(index)[:] for index in range(node.GetNumberOfControlPoints())])


def startPlacing(node: Any) -> None:
    """The next clicks add points to this markup."""
    scene = node.GetScene()
    selection = scene.GetFirstNodeByClass("vtkMRMLSelectionNode")
    selection.SetReferenceActivePlaceNodeClassName(node.GetClassName())
    selection.SetActivePlaceNodeID(node.GetID())
    scene.GetFirstNodeByClass("vtkMRMLInteractionNode").SwitchToSinglePlaceMode()


def stopPlacing(node: Any) -> None:
    scene = node.GetScene()
    if scene is not None and scene.GetFirstNodeByClass("vtkMRMLSelectionNode").GetActivePlaceNodeID() == node.GetID():
        scene.GetFirstNodeByClass("vtkMRMLInteractionNode").SwitchToViewTransformMode()


class Handles:
    """Calls `onMoved(points, isFinal)`: not final while the mouse is down, so that one drag is one edit."""

    def __init__(
        self,
        node: Any,
        plane: Plane,
        colour: tuple[float, ...],
        observers: Observers,
        onMoved: Callable[[np.ndarray, bool], None],
    ) -> None:
        self.node, self._plane, self._onMoved = node, plane, onMoved
        self.display = styleMarkup(node, plane.slice.node, colour)
        self.isHeld = self._wasMoved = self._isWriting = self._hasPoints = False
        self._isWanted = True
        self._shown: np.ndarray | None = None
        observers.add(node, node.PointStartInteractionEvent, self._onGrabbed)
        observers.add(node, node.PointModifiedEvent, self._onPointModified)
        observers.add(node, node.PointEndInteractionEvent, self._onReleased)

    def setWanted(self, wanted: bool) -> None:
        self._isWanted = wanted
        self.display.SetVisibility(wanted and self._hasPoints)

    def show(self, pixels: np.ndarray | None, byHand: bool) -> None:
        self._hasPoints = pixels is not None
        self.setWanted(self._isWanted)
        self.display.SetGlyphTypeFromString("Square2D" if byHand else "Circle2D")
        if pixels is None or self.isHeld:
            return
        self._shown = self._plane.toLocal(pixels)
        if np.array_equal(self._shown, localPoints(self.node)):
            return
        self._isWriting = True
        with slicer.util.NodeModify(self.node):
            self.node.SetFixedNumberOfControlPoints(False)
            slicer.util.updateMarkupsControlPointsFromArray(self.node, self._shown)
            self.node.SetFixedNumberOfControlPoints(True)
        self._isWriting = False

    def _onGrabbed(self) -> None:
        self.isHeld, self._wasMoved = True, False

    def _onPointModified(self) -> None:
        if self._isWriting or self._shown is None:
            return
        points = localPoints(self.node)
        if points.shape == self._shown.shape and not np.array_equal(points, self._shown):
            self._shown, self._wasMoved = points, True
            self._onMoved(self._plane.toPixels(points), not self.isHeld)

    def _onReleased(self) -> None:
        wasDragged, self.isHeld = self.isHeld and self._wasMoved, False
        if wasDragged:
            self._onMoved(self._plane.toPixels(localPoints(self.node)), True)


class Sketch:
    """Collects clicks in a view. Nothing counts as evidence until the last one."""

    def __init__(self, node: Any, observers: Observers) -> None:
        self.node = node
        self._wanted: tuple[Plane, int, Callable[[np.ndarray], None]] | None = None
        self._display = styleMarkup(node, None, (1, 1, 1))
        self._display.SetVisibility(False)
        observers.add(node, node.PointPositionDefinedEvent, self._onPlaced)
        interaction = node.GetScene().GetFirstNodeByClass("vtkMRMLInteractionNode")
        observers.add(interaction, interaction.InteractionModeChangedEvent, self._onModeChanged)

    def start(self, plane: Plane, count: int, colour: tuple[float, ...], onDone: Callable[[np.ndarray], None]) -> None:
        self.stop()
        self.node.RemoveAllControlPoints()
        self.node.SetAndObserveTransformNodeID(plane.transform.GetID())
        styleMarkup(self.node, plane.slice.node, colour).SetVisibility(True)
        startPlacing(self.node)
        self._wanted = plane, count, onDone

    def stop(self) -> None:
        if self._wanted is not None:
            self._wanted = None
            stopPlacing(self.node)
            self._display.SetVisibility(False)

    def _onModeChanged(self) -> None:
        self.stop()

    def _onPlaced(self) -> None:
        if self._wanted is not None and self.node.GetNumberOfDefinedControlPoints() == self._wanted[1]:
            plane, count, onDone = self._wanted
            points = plane.toPixels(localPoints(self.node)[:count])
            self.stop()
            onDone(points)

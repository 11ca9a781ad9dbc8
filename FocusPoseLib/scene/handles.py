"""Markups whose points a person drags or places in one view, in that file's pixels."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import slicer

from FocusPoseLib.scene.events import Callback, Observers
from FocusPoseLib.scene.nodes import displayOf
from FocusPoseLib.scene.planes import Plane

GLYPH_SCALE = 2.6  # percent of the view
HAND_COLOUR = (1.0, 0.9, 0.1)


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


def _interaction(node: Any) -> Any:
    return node.GetScene().GetFirstNodeByClass("vtkMRMLInteractionNode")


def startPlacing(node: Any) -> None:
    """The next clicks add points to this markup."""
    selection = node.GetScene().GetFirstNodeByClass("vtkMRMLSelectionNode")
    selection.SetReferenceActivePlaceNodeClassName(node.GetClassName())
    selection.SetActivePlaceNodeID(node.GetID())
    _interaction(node).SwitchToSinglePlaceMode()


def stopPlacing(node: Any) -> None:
    scene = node.GetScene()
    if scene is not None and scene.GetFirstNodeByClass("vtkMRMLSelectionNode").GetActivePlaceNodeID() == node.GetID():
        _interaction(node).SwitchToViewTransformMode()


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
        self._isWriting = True
        with slicer.util.NodeModify(self.node):
            self._write(self._plane.toLocal(pixels), isFixed=True)
        self._isWriting = False

    def _write(self, points: np.ndarray, isFixed: bool = False) -> None:
        self._shown = points
        if not np.array_equal(points, localPoints(self.node)):
            self.node.SetFixedNumberOfControlPoints(False)
            slicer.util.updateMarkupsControlPointsFromArray(self.node, points)
            self.node.SetFixedNumberOfControlPoints(isFixed)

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


class PointList(Handles):
    """Points that each stand alone. `onRemoved` is given the indices of those that a person deleted."""

    def __init__(
        self,
        node: Any,
        plane: Plane,
        observers: Observers,
        onMoved: Callable[[np.ndarray, bool], None],
        onRemoved: Callable[[list[int]], None],
    ) -> None:
        super().__init__(node, plane, HAND_COLOUR, observers, onMoved)
        self._onRemoved = onRemoved
        observers.add(node, node.PointRemovedEvent, self._onPointRemoved)

    def showEach(self, pixels: np.ndarray, byHand: Sequence[bool], labels: Sequence[str] = ()) -> None:
        if self.isHeld:
            return
        self._isWriting = True
        with slicer.util.NodeModify(self.node):
            self._write(self._plane.toLocal(pixels))
            for index, isSet in enumerate(byHand):
                self.node.SetNthControlPointSelected(index, bool(isSet))  # which gives it the other colour
                self.node.SetNthControlPointLabel(index, labels[index] if labels else "")
        self._isWriting, self._hasPoints = False, True

    def _onPointRemoved(self) -> None:
        if not self._isWriting and self._shown is not None:
            left = localPoints(self.node).tolist()
            self._onRemoved([index for index, point in enumerate(self._shown.tolist()) if point not in left])


class Pointer:
    """Reports each click in the views at once, until it is stopped or the person leaves Slicer's place mode."""

    def __init__(self, node: Any, observers: Observers) -> None:
        self.node, self._interaction = node, _interaction(node)
        self._wanted: tuple[Sequence[Plane], Callable[[Plane, np.ndarray], None], Callback] | None = None
        self._display = styleMarkup(node, None, HAND_COLOUR)
        self._display.SetVisibility(False)
        self._display.SetPointLabelsVisibility(True)
        observers.add(node, node.PointPositionDefinedEvent, self._onPlaced)
        observers.add(self._interaction, self._interaction.InteractionModeChangedEvent, self.stop)

    def start(self, planes: Sequence[Plane], onClick: Callable[[Plane, np.ndarray], None], onStop: Callback) -> None:
        self.stop()
        self.node.RemoveAllControlPoints()
        self._display.SetViewNodeIDs([plane.slice.node.GetID() for plane in planes])
        self._display.SetVisibility(True)
        startPlacing(self.node)
        self._interaction.SetPlaceModePersistence(True)
        self._wanted = planes, onClick, onStop

    def say(self, text: str) -> None:
        """Beside the mouse."""
        self.node.SetControlPointLabelFormat(text)

    def stop(self) -> None:
        if self._wanted is not None:
            onStop, self._wanted = self._wanted[2], None
            stopPlacing(self.node)
            self._interaction.SetPlaceModePersistence(False)
            self._display.SetVisibility(False)
            onStop()

    def _onPlaced(self) -> None:
        """Slicer ties a new point to the image that it was clicked on."""
        if self._wanted is None or not (count := self.node.GetNumberOfControlPoints()):
            return
        planes, onClick, _ = self._wanted
        world = self.node.GetNthControlPointPositionWorld(count - 1)
        image = self.node.GetNthControlPointAssociatedNodeID(count - 1)
        self.node.SetNthControlPointVisibility(count - 1, False)  # Slicer is not done with it, so it cannot be removed
        for plane in (plane for plane in planes if plane.volume.GetID() == image):
            local = [0.0] * 3
            plane.volume.TransformPointFromWorld(list(world), local)
            onClick(plane, plane.toPixels(np.array([local]))[0])


class Sketch:
    """Collects clicks in a view. Nothing counts as evidence until the last one."""

    def __init__(self, node: Any, observers: Observers) -> None:
        self.node = node
        self._wanted: tuple[Plane, int, Callable[[np.ndarray], None]] | None = None
        self._display = styleMarkup(node, None, (1, 1, 1))
        self._display.SetVisibility(False)
        observers.add(node, node.PointPositionDefinedEvent, self._onPlaced)
        observers.add(_interaction(node), _interaction(node).InteractionModeChangedEvent, self.stop)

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

    def _onPlaced(self) -> None:
        if self._wanted is not None and self.node.GetNumberOfDefinedControlPoints() == self._wanted[1]:
            plane, count, onDone = self._wanted
            points = plane.toPixels(localPoints(self.node)[:count])
            self.stop()
            onDone(points)

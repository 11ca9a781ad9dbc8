"""One clip's landmarks and the control points of one border, in the key frame that it shows."""

from collections.abc import Callable

import numpy as np

from FocusPoseLib.anatomy.labels import CONTOUR_STYLES
from FocusPoseLib.anatomy.landmark_words import landmark_tag, landmark_words
from FocusPoseLib.anatomy.surface_labels import SURFACE_LABELS
from FocusPoseLib.estimation.edit_checks import reach_of
from FocusPoseLib.estimation.hand_contours import BorderHandle
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.inference.records import BORDERS, KEY_PHASES
from FocusPoseLib.scene.events import Observers
from FocusPoseLib.scene.handles import HAND_COLOUR, PointList
from FocusPoseLib.scene.nodes import displayOf, polyData
from FocusPoseLib.scene.planes import Plane

BORDER_STYLES = {border: CONTOUR_STYLES[SURFACE_LABELS[surface][-1]] for border, surface in BORDERS.items()}
LANDMARK_COLOUR = (0.5, 1.0, 0.5)
POINT_SCALE, TAG_SCALE = 1.7, 2.0  # percent of the view; larger ones hide the border that they are set on
STILL_PX = 1e-3  # the way from pixels to millimetres and back moves a point by less

Change = Callable[[Result], Result]


def keyPhase(plane: Plane) -> str | None:
    """Of the frame that it shows."""
    return next((phase for phase in KEY_PHASES if plane.record.key_frame(phase) == plane.frame), None)


class Marks:
    """The border follows the mouse by itself. `onEdit` is given the clip and the change once a point is let go."""

    def __init__(self, plane: Plane, observers: Observers, onEdit: Callable[[str, Change], object]) -> None:
        self._plane, self._onEdit = plane, onEdit
        nodes = [
            plane.node(f"{plane.view} {role}", "vtkMRMLMarkupsFiducialNode", saved=False)
            for role in ("border points", "landmarks")
        ]
        self.border = PointList(nodes[0], plane, observers, self._onBorderMoved, self._onBorderRemoved)
        self.landmarks = PointList(nodes[1], plane, observers, self._onLandmarkMoved, self._onLandmarkRemoved)
        self.border.display.SetGlyphTypeFromString("Circle2D")
        self.border.display.SetGlyphScale(POINT_SCALE)
        self.landmarks.display.SetTextScale(TAG_SCALE)
        self.landmarks.display.SetGlyphTypeFromString("Diamond2D")
        self.landmarks.display.SetColor(LANDMARK_COLOUR)
        self.landmarks.display.SetPointLabelsVisibility(True)
        self.outline = plane.node(f"{plane.view} dragged border", "vtkMRMLModelNode", saved=False)
        self.outline.SetSelectable(False)
        display = displayOf(self.outline, plane.slice.node)
        display.SetVisibility(False)
        display.SetColor(HAND_COLOUR)
        display.SetVisibility2D(True)
        display.SetSliceDisplayModeToProjection()
        display.SetSliceIntersectionThickness(2)
        self._shown: tuple[Result, str, str] | None = None  # and the phase and the border

    def show(self, result: Result, border: str | None) -> None:
        """None hides them."""
        phase = keyPhase(self._plane)
        isWanted = bool(border and phase) and self._plane.view not in result.edits.rejected_clips
        if isWanted and border and phase and self._shown != (result, phase, border):
            self._fill(result, phase, border)
        self.border.setWanted(isWanted)
        self.landmarks.setWanted(isWanted)

    def _fill(self, result: Result, phase: str, border: str) -> None:
        clip, record, edits = self._plane.view, self._plane.record, result.edits
        self._shown, self._phase, self._borderName = (result, phase, border), phase, border
        self._handle = BorderHandle(result.measurements.uncorrected(clip, phase), clip, record, edits, phase, border)
        self._points, self._isSet = self._handle.control_points()
        self.border.display.SetColor(BORDER_STYLES[border][1])
        self.border.showEach(self._points, self._isSet.tolist())
        byHand = edits.landmarks.get((clip, phase), {})
        self._landmarks = {
            name: point
            for name, point in result.measurements.landmarks(clip, phase).items()
            if name in landmark_words(clip) or name in byHand
        }
        self.landmarks.showEach(
            np.reshape([*self._landmarks.values()], (-1, 2)),
            [name in byHand for name in self._landmarks],
            [landmark_tag(name) for name in self._landmarks],
        )

    def _follow(self, pixels: np.ndarray) -> None:
        corners = np.arange(len(pixels))
        self.outline.SetAndObservePolyData(
            polyData(self._plane.toLocal(pixels), np.column_stack([corners, np.roll(corners, 1)]))
        )
        self.outline.GetDisplayNode().SetVisibility(True)

    def _edit(self, change: Change) -> None:
        self._shown = None  # so that the points spring back if nothing comes of it
        self.outline.GetDisplayNode().SetVisibility(False)
        self._onEdit(self._plane.view, change)

    def _withinReach(self, pixels: np.ndarray) -> np.ndarray:
        return pixels.clip(*reach_of(self._plane.record.grid))

    def _setBorder(self, points: np.ndarray) -> None:
        self._edit(lambda result: result.with_border_points(self._plane.view, self._phase, points, self._borderName))

    def _setLandmarks(self, changes: dict) -> None:
        self._edit(lambda result: result.with_landmarks(self._plane.view, self._phase, changes))

    def _onBorderMoved(self, pixels: np.ndarray, isFinal: bool) -> None:
        points = self._withinReach(pixels[self._isSet | (np.abs(pixels - self._points) > STILL_PX).any(axis=1)])
        if isFinal:
            self._setBorder(points)
        else:
            self._follow(self._handle.outline(points))

    def _onLandmarkMoved(self, pixels: np.ndarray, isFinal: bool) -> None:
        moved = {
            name: self._withinReach(point)
            for (name, before), point in zip(self._landmarks.items(), pixels, strict=True)
            if np.abs(point - before).max() > STILL_PX
        }
        if isFinal:
            self._setLandmarks(moved)
        else:
            self._follow(self._handle.outline(landmarks=moved))

    def _onBorderRemoved(self, indices: list[int]) -> None:
        self._setBorder(np.delete(self._points, indices, axis=0)[np.delete(self._isSet, indices)])

    def _onLandmarkRemoved(self, indices: list[int]) -> None:
        self._setLandmarks(dict.fromkeys([*self._landmarks][index] for index in indices))

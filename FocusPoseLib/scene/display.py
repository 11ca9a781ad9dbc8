"""All the nodes that show one result. It reports what a person does to them, and decides nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import slicer
import vtk

from FocusPoseLib.estimation.result import Result
from FocusPoseLib.geometry.views import Pair
from FocusPoseLib.inference.records import KEY_PHASES
from FocusPoseLib.scene import layout
from FocusPoseLib.scene.chambers import Chambers
from FocusPoseLib.scene.charts import VOLUME, Charts
from FocusPoseLib.scene.contours import Contours
from FocusPoseLib.scene.drag_preview import DragPreview
from FocusPoseLib.scene.events import Observers
from FocusPoseLib.scene.handles import Handles, Pointer, Sketch
from FocusPoseLib.scene.lines import ViewLines, viewColours
from FocusPoseLib.scene.marks import Change, Marks
from FocusPoseLib.scene.nodes import ExamNodes
from FocusPoseLib.scene.panes import Panes
from FocusPoseLib.scene.planes import Plane
from FocusPoseLib.scene.playback import Playback
from FocusPoseLib.scene.slices import emptySlice

CALIPER_COLOUR = (1.0, 1.0, 0.6)
BACKGROUND = (0.13, 0.15, 0.2)
# The camera keeps to the heart, however deep the sectors are. Its other chambers lie to the right of the LV.
HEART_FROM_LV_MM = np.array([22.0, 0.0, 5.0])
CAMERA_FROM_HEART_MM = np.array([180.0, 620.0, 90.0])  # in front and a little to the right, which shows the LV side on


@dataclass(frozen=True)
class Overlays:
    pair: Pair | None = None  # the one being corrected
    clip: str | None = None  # the one whose borders are being corrected
    border: str = "lv"  # the one that has control points
    marks: bool = False  # those, and the landmarks
    lines: bool = True
    calipers: bool = True
    heatmaps: bool = False
    contours: bool = True
    fitted: bool = True  # the chambers' models, and their outlines
    planes: bool = True  # in 3D
    others: bool = True  # in 3D, the chambers around the LV's cavity
    segments: str = ""  # one of SEGMENT_FIGURES; otherwise the first that there is
    coloured: bool = True  # the LV, by that figure
    scan: Any = None  # a CT or MRI volume to blend into the views
    plot: str = VOLUME


class Listener(Protocol):
    def onLineMoved(self, pair: Pair, points: np.ndarray, isFinal: bool) -> None: ...
    def onCalipersMoved(self, points: np.ndarray, isFinal: bool) -> None: ...
    def editMarks(self, clip: str, change: Change) -> bool: ...
    def onContoursPainted(self) -> None: ...
    def onPlaybackChanged(self) -> None: ...


class ExamDisplay:
    def __init__(self, nodes: ExamNodes, result: Result, listener: Listener) -> None:
        self._scene, self._listener, self._observers = nodes.scene, listener, Observers()
        observers = self._observers
        for label in layout.sliceLabels(self._scene):
            emptySlice(self._scene, label)
        self.parent = nodes.get("FocusPose exam", "vtkMRMLLinearTransformNode")  # the user's to set, and never ours
        self.planes = {
            view: Plane(nodes, view, record, self.parent, observers) for view, record in result.views.items()
        }
        colours = viewColours(nodes, list(self.planes))
        self.lines = {
            view: ViewLines(plane, list(self.planes), colours, observers, listener.onLineMoved)
            for view, plane in self.planes.items()
        }
        self.panes = Panes(self.parent, list(self.planes))
        self._followPanes()
        self.calipers: Handles | None = None
        if plax := self.planes.get("PLAX"):
            node = plax.node("PLAX calipers", "vtkMRMLMarkupsCurveNode")
            self.calipers = Handles(node, plax, CALIPER_COLOUR, observers, listener.onCalipersMoved)
        self.sketch = Sketch(nodes.get("FocusPose sketch", "vtkMRMLMarkupsCurveNode", saved=False), observers)
        self.pointer = Pointer(nodes.get("FocusPose pointer", "vtkMRMLMarkupsFiducialNode", saved=False), observers)
        self._preview: DragPreview | None = None
        self.marks: dict[str, Marks] = {}  # made when first wanted
        self.contours: dict[tuple[str, str], Contours] = {}  # made when first wanted
        self.charts = Charts(nodes)
        self.playback = Playback(nodes, result, observers, listener.onPlaybackChanged)
        sliceNodes = {view: plane.slice.node for view, plane in self.planes.items()}
        self.chambers = Chambers(nodes, self.parent, sliceNodes, self.playback)
        observers.add(self.parent, self.parent.TransformModifiedEvent, self._followParent)
        self._followParent()
        if self.calipers:  # a dragged caliper belongs to the frame in which it was grabbed
            observers.add(node, node.PointStartInteractionEvent, lambda: self.playback.play(False))

    @property
    def onScreen(self) -> dict[str, Plane]:
        return {clip: self.planes[clip] for clip in self.panes.shown}

    def _followPanes(self) -> None:
        for lines in self.lines.values():
            lines.keepTo(self.panes.shown)

    def reveal(self, clips: Sequence[str]) -> bool:
        """Says whether the panes have changed, and so need `showEdits`, `showOverlays` and `showPhase`."""
        changed = self.panes.reveal([clip for clip in clips if clip in self.planes])
        if changed:
            self.sketch.stop()
            self.pointer.stop()
            self._followPanes()
        return changed

    def _examToWorld(self) -> np.ndarray:
        """A plane cannot follow a transform that warps."""
        matrix = vtk.vtkMatrix4x4()
        if self.parent.IsTransformToWorldLinear():
            self.parent.GetMatrixTransformToWorld(matrix)
        return slicer.util.arrayFromVTKMatrix(matrix)

    def _followParent(self) -> None:
        for plane in self.planes.values():
            plane.follow(self._examToWorld())

    def frameHeart(self, result: Result) -> None:
        view = layout.threeDNode(self._scene)
        view.SetBoxVisible(False)
        view.SetAxisLabelsVisible(False)
        view.SetBackgroundColor(BACKGROUND)
        view.SetBackgroundColor2(BACKGROUND)
        view.SetOrientationMarkerType(view.OrientationMarkerTypeAxes)
        camera = layout.cameraNode(self._scene)
        surfaces, toWorld = result.measurements.surfaces(), self._examToWorld()
        heart = HEART_FROM_LV_MM + (result.placement.to_ras.matrix[:3, 3] if surfaces is None else surfaces[0].mean(0))
        camera.SetFocalPoint(*(toWorld @ [*heart, 1])[:3])
        camera.SetPosition(*(toWorld @ [*heart + CAMERA_FROM_HEART_MM, 1])[:3])
        camera.SetViewUp(*toWorld[:3, 2])
        camera.ResetClippingRange()

    def showDrag(self, shown: Result, moved: Result) -> None:
        """All that follows a line while the mouse is still down."""
        if self._preview is None:
            self.chambers.hide()  # it is fitted again when the handle is let go
            self._preview = DragPreview(self.onScreen, shown, self._examToWorld())
        self._preview.show(moved)
        for view in self.panes.shown:
            self.lines[view].showCrossings(moved)

    def _endDrag(self) -> None:
        if self._preview is not None:
            self._preview.end()
        self._preview = None

    def showEdits(self, result: Result) -> None:
        self._endDrag()
        for plane in self.planes.values():
            plane.showPose(result)
        for lines in self.lines.values():
            lines.showEvidence(result)
        for contours in self.contours.values():
            contours.show(result)
        self.charts.showFigures(result)
        self.chambers.showAtRest(result)

    def showBeat(self, result: Result) -> None:
        """Slow: all that needs every phase."""
        self.chambers.showBeat(result)
        self.charts.showCurves(self.chambers.heart)

    def contoursOf(self, result: Result, view: str, phase: str) -> Contours:
        if (view, phase) not in self.contours:
            contours = Contours(self.planes[view], phase, self._observers, self._listener.onContoursPainted)
            contours.show(result)
            self.contours[view, phase] = contours
        return self.contours[view, phase]

    def showOverlays(self, result: Result, overlays: Overlays) -> None:
        self.charts.choose(overlays.plot)
        for view, plane in self.planes.items():
            plane.slice.node.SetSliceVisible(overlays.planes and view in self.panes.shown and view in result.kept.views)
        for view, plane in self.onScreen.items():
            self.lines[view].highlight(overlays.pair, overlays.lines)
            pairs = [pair for pair in self.lines[view].handles if overlays.heatmaps]
            if overlays.pair and view in overlays.pair:
                pairs = [pair for pair in pairs if pair[1] in overlays.pair]
            plane.showOnTop(list(filter(None, map(result.placement.heatmap, pairs))), overlays.scan)
            for phase in KEY_PHASES:
                if overlays.contours and plane.record.key_frame(phase) is not None:
                    self.contoursOf(result, view, phase)

    def showPhase(self, result: Result, overlays: Overlays) -> None:
        for plane in self.planes.values():
            plane.showPhase(self.playback.phase)
        if self.calipers:
            frame = self.planes["PLAX"].frame
            self.calipers.show(result.measurements.calipers(frame), frame in result.edits.calipers)
            self.calipers.setWanted(overlays.calipers)
        for contours in self.contours.values():
            contours.showIfAtItsFrame(overlays.contours)
        self._showMarks(result, overlays)
        self.chambers.show(
            overlays.fitted and self._preview is None,
            not overlays.others,
            overlays.segments if overlays.coloured else None,
        )

    def _showMarks(self, result: Result, overlays: Overlays) -> None:
        wanted = self.panes.shown if overlays.marks and not self.playback.isPlaying else []
        for view in (view for view in wanted if view not in self.marks):
            self.marks[view] = Marks(self.planes[view], self._observers, self._listener.editMarks)
        for view, marks in self.marks.items():
            marks.show(result, overlays.border if view in wanted else None)

    def detach(self) -> None:
        self._endDrag()
        self.sketch.stop()
        self.pointer.stop()
        self._observers.removeAll()
        self.playback.play(False)
        for view in self.planes:
            emptySlice(self._scene, view)

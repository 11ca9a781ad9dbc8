"""The open result, its history, and how what a person does in the views changes it."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from FocusPoseLib.anatomy.beats import PHASE_OF
from FocusPoseLib.errors import InputError
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.geometry.views import Pair, colour_of
from FocusPoseLib.scene import layout
from FocusPoseLib.scene.display import CALIPER_COLOUR, ExamDisplay, Overlays
from FocusPoseLib.scene.events import Postponed, Signal
from FocusPoseLib.scene.guide import Guide
from FocusPoseLib.scene.nodes import ExamNodes
from FocusPoseLib.scene.planes import Plane
from FocusPoseLib.scene.store import storeEdits, storeEvidence

UNDO_STEPS = 200


class Editor:
    """Lives as long as one exam is open. `changed` follows each edit, and `phaseChanged` each step of playback."""

    def __init__(
        self,
        scene: Any,
        result: Result,
        postponed: Postponed,
        changed: Signal,
        phaseChanged: Signal,
        savedNodes: Sequence[Any] = (),
    ) -> None:
        self.nodes, self.overlays = ExamNodes(scene), Overlays()
        self.result = result
        self._postponed, self._changed, self._phaseChanged = postponed, changed, phaseChanged
        self._past: deque[Result] = deque(maxlen=UNDO_STEPS)
        self._future: deque[Result] = deque()
        self.guide = Guide(self, changed)
        self._build(savedNodes)
        if not savedNodes:  # a saved scene brings its own camera
            self.display.frameHeart(result)
        self.showViews()

    def showViews(self) -> None:
        self.reveal()

    def reveal(self, *clips: str) -> None:
        """Shows FocusPose's layout, with these clips among its panes."""
        self._repair()
        if self.display.reveal(clips):
            self.display.showEdits(self.result)
            self.setOverlays()
        layout.showExam(self.nodes.scene, self.display.panes.shown, clips)

    def _build(self, savedNodes: Sequence[Any] = ()) -> None:
        self.nodes.offer(savedNodes)
        storeEvidence(self.nodes, self.result)
        self.display = ExamDisplay(self.nodes, self.result, self)
        self._refresh()
        self.nodes.dropSpare()

    def rebuild(self) -> None:
        self.display.detach()
        self._build()
        layout.describeExam(self.nodes.scene, self.display.panes.shown)

    def _repair(self) -> None:
        """Brings back any node that the user has deleted."""
        if not self.nodes.isWhole:
            self.rebuild()

    def _refresh(self) -> None:
        storeEdits(self.nodes, self.result, motion=False)
        self.display.showEdits(self.result)
        self.setOverlays()
        self._postponed.add(self._showBeat)

    def _showBeat(self) -> None:
        self._repair()
        self.display.showBeat(self.result)
        self.display.showPhase(self.result, self.overlays)
        storeEdits(self.nodes, self.result, motion=True)

    def _show(self, result: Result) -> None:
        hasMoved = not np.allclose(result.placement.to_ras.matrix, self.result.placement.to_ras.matrix)
        if isNewEvidence := result.views is not self.result.views:
            self.guide.stop()  # now, since the panel then looks at the result and its nodes together
        self.result = result
        if isNewEvidence or not self.nodes.isWhole:
            self.rebuild()
        else:
            self._refresh()
        if hasMoved:  # onto the patient's own heart, or off it
            self.display.frameHeart(result)
        self._changed.emit()

    def close(self) -> None:
        self._postponed.clear()
        self.display.detach()
        self.nodes.removeAll()

    def setOverlays(self, **changes: Any) -> None:
        self._repair()
        self.overlays = replace(self.overlays, **changes)
        if not set(changes.get("pair") or ()) <= set(self.display.panes.shown):
            self.reveal(*changes["pair"])
        self.display.showOverlays(self.result, self.overlays)
        self.display.showPhase(self.result, self.overlays)
        self.guide.stopUnlessInSight()

    # History

    def _commit(self, result: Result) -> None:
        before = self.result.edits
        if before.reviewed and result.edits.review is before.review and not before.fit_alike(result.edits):
            result = result.with_reviewed(False)  # what was accepted is no longer what it says
        self._past.append(replace(self.result))  # a copy holds none of what was worked out from it
        self._future.clear()
        self._show(result)

    def edit(self, change: Callable[[Result], Result]) -> None:
        """One step of undo, such as `edit(lambda result: result.with_line_off(pair))`."""
        self.takePainted()
        self._commit(change(self.result))

    @property
    def canUndo(self) -> bool:
        return bool(self._past)

    @property
    def canRedo(self) -> bool:
        return bool(self._future)

    def undo(self) -> None:
        self._step(self._past, self._future)

    def redo(self) -> None:
        self._step(self._future, self._past)

    def _step(self, source: deque[Result], target: deque[Result]) -> None:
        self.takePainted()
        if source:
            target.append(replace(self.result))
            self._show(source.pop())

    # What a person does in the views

    def onLineMoved(self, pair: Pair, points: np.ndarray, isFinal: bool) -> None:
        if isFinal:
            self.overlays = replace(self.overlays, pair=pair)
            self._editOrPutBack(lambda result: result.with_line(pair, points))
        else:
            with suppress(InputError):  # the handles are passing each other
                self.display.showDrag(self.result, self.result.previewing_line(pair, points))

    def onCalipersMoved(self, points: np.ndarray, isFinal: bool) -> None:
        if isFinal:
            self._editOrPutBack(lambda result: result.with_calipers(self.caliperFrame, points))

    def editMarks(self, clip: str, change: Callable[[Result], Result]) -> bool:
        self.overlays = replace(self.overlays, clip=clip)
        return self._editOrPutBack(change)

    def _editOrPutBack(self, change: Callable[[Result], Result]) -> bool:
        """Says whether it was allowed. One that changes nothing is no step of undo."""
        self.takePainted()
        try:
            result = change(self.result)
        except InputError:
            result = None
        if result is None or result.edits.fit_alike(self.result.edits):
            self._show(self.result)
        else:
            self._commit(result)
        return result is not None

    def onContoursPainted(self) -> None:
        self._postponed.add(self.takePainted)

    def takePainted(self) -> None:
        """One stroke changes several segments in turn, so painting is taken in after a pause or before it matters."""
        result = self.result
        for (view, phase), contours in self.display.contours.items():
            if (labels := contours.takePainted()) is not None:
                result = result.with_contours(view, phase, labels)
        if result is not self.result:
            self._commit(result)

    def onPlaybackChanged(self) -> None:
        self._repair()
        self.display.showPhase(self.result, self.overlays)
        self.guide.stopUnlessInSight()
        self._phaseChanged.emit()

    def _plane(self, view: str) -> Plane:
        self._repair()
        if view not in self.display.planes:
            raise InputError(f"This exam has no {view}")
        if view in self.result.edits.rejected_clips:
            raise InputError(f"{view} is rejected; restore it first")
        self.guide.stop()
        self.reveal(view)  # the user is about to work in it
        return self.display.planes[view]

    @property
    def caliperFrame(self) -> int:
        return self.display.planes["PLAX"].frame

    def drawLine(self, pair: Pair) -> None:
        """The next two clicks in `pair[0]` set where `pair[1]` crosses it."""
        plane = self._plane(pair[0])
        self.reveal(*pair)
        self.display.sketch.start(plane, 2, colour_of(pair[1]), lambda points: self.onLineMoved(pair, points, True))

    def drawCalipers(self) -> None:
        """The next four clicks in PLAX, in any order, set the calipers of the frame that is shown."""
        plane = self._plane("PLAX")

        def onDone(points: np.ndarray) -> None:
            self.onCalipersMoved(points[np.linalg.norm(plane.toLocal(points), axis=1).argsort()], True)

        self.display.playback.play(False)
        self.display.sketch.start(plane, 4, CALIPER_COLOUR, onDone)

    def goTo(self, view: str, phase: str) -> Plane:
        """Shows that clip at `ed` or `es`, to be corrected."""
        plane = self._plane(view)
        if plane.record.key_frame(phase) is None:
            raise InputError(f"{view} has no end-systolic frame")
        self.overlays = replace(self.overlays, clip=view)
        self.display.playback.goTo(PHASE_OF[phase])
        return self.display.planes[view]

    def showContours(self, view: str, phase: str) -> tuple[Any, Any]:
        """Goes there, and returns the segmentation and the volume for the Segment Editor."""
        self.goTo(view, phase)
        self.setOverlays(contours=True)
        return self.display.contours[view, phase].node, self.display.planes[view].volume

"""Takes a person through the next steps, and turns their clicks into landmarks and border points."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from FocusPoseLib.anatomy.landmark_words import landmark_words
from FocusPoseLib.estimation.next_steps import Step, Task, next_steps
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.scene import layout
from FocusPoseLib.scene.events import Signal
from FocusPoseLib.scene.marks import BORDER_STYLES, keyPhase
from FocusPoseLib.scene.planes import Plane

if TYPE_CHECKING:
    from FocusPoseLib.scene.editor import Editor

SAME_POINT_MM = 3.0  # a click this near to a set point corrects it; a border through both would kink


class Guide:
    """Each click is an edit of its own, so stopping halfway loses nothing."""

    def __init__(self, editor: Editor, changed: Signal) -> None:
        self._editor, self._changed = editor, changed
        self._skipped: set[Step] = set()
        self._frame = "", ""  # the clip and the phase in which clicks are awaited
        self.awaited: list[str] = []  # landmarks, the next one first
        self.isClicking = False

    @property
    def steps(self) -> list[Step]:
        return [step for step in next_steps(self._editor.result) if step not in self._skipped]

    def skip(self, step: Step) -> None:
        self._skipped.add(step)

    def begin(self, step: Step) -> None:
        """Does as much of it as is done in the views."""
        editor = self._editor
        if step.task in (Task.FRAME, Task.SCALE):  # these are set on the clip, before Apply
            return
        editor.goTo(step.clip, "ed")
        if step.task is Task.LANDMARKS:
            self.placeLandmarks(step.clip, "ed", step.landmarks)
        elif step.task is Task.BORDER:
            editor.setOverlays(border="lv")
            self.addBorderPoints(step.clip, "ed")
        elif step.task is Task.CALIPERS:
            editor.drawCalipers()
        elif step.task is Task.LINE and step.pair:
            editor.setOverlays(pair=step.pair, lines=True)
            if editor.result.placement.line(step.pair).points is None:
                editor.drawLine(step.pair)

    @property
    def prompt(self) -> tuple[str, str]:
        """What the next click should mark, and a hint."""
        clip = self._frame[0]
        if self.awaited:
            words = landmark_words(clip)[self.awaited[0]]
            return f"{clip}: click the {words.name}", words.hint[0].upper() + words.hint[1:]
        border = BORDER_STYLES[self._editor.overlays.border][0]
        return (
            f"{border}: click the border where its outline is off",
            "In any view and any order. Two points on each wall are usually enough",
        )

    def placeLandmarks(self, clip: str, phase: str, names: Sequence[str]) -> None:
        """That clip fills the screen, and the next clicks in it set these, in order."""
        self._start(clip, phase, names)

    def addBorderPoints(self, clip: str, phase: str) -> None:
        """Until `stop`, the chosen border is put through each click, in whichever view."""
        self._start(clip, phase, ())

    def _start(self, clip: str, phase: str, names: Sequence[str]) -> None:
        plane = self._editor.goTo(clip, phase)
        self._editor.setOverlays(marks=True, contours=True)
        display, kept = self._editor.display, self._editor.result.kept.views
        display.sketch.stop()
        planes = [plane] if names else [each for view, each in display.onScreen.items() if view in kept]
        display.pointer.start(planes, self._onLandmarkClick if names else self._onBorderClick, self._onStopped)
        self._frame, self.awaited, self.isClicking = (clip, phase), list(names), True
        if names:
            layout.showOneView(self._editor.nodes.scene, clip)
        self._ask()

    def _ask(self) -> None:
        name = landmark_words(self._frame[0])[self.awaited[0]].name if self.awaited else ""
        self._editor.display.pointer.say(name)
        self._changed.emit()

    def passLandmark(self) -> None:
        """Goes on to the next, as when this one cannot be seen."""
        if len(self.awaited) > 1:
            self.awaited.pop(0)
            self._ask()
        else:
            self.stop()

    def stop(self) -> None:
        if self.isClicking:
            self._editor.display.pointer.stop()

    def stopUnlessInSight(self) -> None:
        """A click in another frame, or on points that are hidden, would not be what it seems."""
        editor, (clip, phase) = self._editor, self._frame
        if self.isClicking:
            shown = keyPhase(editor.display.planes[clip])
            isAtFrame = shown == phase if self.awaited else shown is not None
            if not (isAtFrame and editor.overlays.marks and clip in editor.result.kept.views):
                self.stop()

    def _onStopped(self) -> None:
        if self.awaited:
            layout.leaveOneView(self._editor.nodes.scene, layout.EXAM_LAYOUT)
        self.awaited, self.isClicking = [], False
        self._changed.emit()

    def _onLandmarkClick(self, plane: Plane, pixel: np.ndarray) -> None:
        name, (clip, phase) = self.awaited[0], self._frame
        if self._editor.editMarks(clip, lambda result: result.with_landmarks(clip, phase, {name: pixel})):
            self.passLandmark()

    def _onBorderClick(self, plane: Plane, pixel: np.ndarray) -> None:
        if (phase := keyPhase(plane)) is None:
            return
        border, grid = self._editor.overlays.border, plane.record.grid

        def added(result: Result) -> Result:
            points = result.edits.border_points.get((plane.view, phase, border), np.zeros((0, 2)))
            isApart = np.linalg.norm(grid.to_mm(points) - grid.to_mm(pixel), axis=1) > SAME_POINT_MM
            return result.with_border_points(plane.view, phase, [*points[isApart], pixel], border)

        self._editor.editMarks(plane.view, added)

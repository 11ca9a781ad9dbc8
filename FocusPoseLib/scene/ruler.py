"""Calibrates a clip from a line of known length, which is proposed if the screen has depth marks."""

from typing import Any

import numpy as np
import slicer

from FocusPoseLib.errors import InputError
from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.reading.depth_marks import find_depth_marks
from FocusPoseLib.reading.header import Spacing
from FocusPoseLib.scene import layout
from FocusPoseLib.scene.events import Observers
from FocusPoseLib.scene.handles import localPoints, startPlacing, stopPlacing, styleMarkup
from FocusPoseLib.scene.nodes import addNode, removeNode
from FocusPoseLib.scene.slices import PinnedSlice, emptySlice, fillVolume
from FocusPoseLib.worker.inputs import Input

SHORTEST_PX = 20
SAMPLED_FRAMES = range(0, 24, 4)
COLOUR = (1.0, 0.9, 0.2)


class Ruler:
    """The depth marks are outside the sector, so this shows the whole screen, text included. It is never saved."""

    def __init__(self, scene: Any, source: Input) -> None:
        self.source, self._scene, self._observers = source, scene, Observers()
        screens = source.grey_screens([frame for frame in SAMPLED_FRAMES if frame < source.clip.header.frames])
        screen = screens[0]
        self._grid = PixelGrid(screen.shape, (1.0, source.clip.header.pixel_aspect or 1.0), (0.0, 0.0))
        self.volume = addNode(scene, "vtkMRMLScalarVolumeNode", "FocusPose screen", saved=False)
        self.line = addNode(scene, "vtkMRMLMarkupsLineNode", "Known length", saved=False)
        self.volume.SetHideFromEditors(True)
        fillVolume(self.volume, screen, self._grid, lowest=0)
        view = PinnedSlice(self.volume, layout.SCALE_VIEW, np.ones_like(screen), self._grid, self._observers)
        styleMarkup(self.line, view.node, COLOUR)
        self._layoutBefore = layout.showOneView(scene, layout.SCALE_VIEW)
        sectorRows, marks = int(source.clip.sector.mask.any(axis=1).sum()), find_depth_marks(screens)
        self.proposedMm = marks.likely_length_mm(sectorRows) if marks else None
        self.proposal = ""
        if marks is None or self.proposedMm is None:
            startPlacing(self.line)
            return
        ends = np.column_stack([self._grid.to_mm(marks.ends), np.zeros(2)])
        slicer.util.updateMarkupsControlPointsFromArray(self.line, ends)
        self.proposal = (
            f"The line spans {marks.gaps} gaps between depth marks. If each is {self.proposedMm / marks.gaps:.0f} mm, "
            f"the sector is {sectorRows * self.spacing(self.proposedMm)[1] / 10:.0f} cm deep"
        )

    def spacing(self, lengthMm: float) -> Spacing:
        if self.line.GetNumberOfDefinedControlPoints() < 2:
            raise InputError("Click both ends of the known length first")
        if not lengthMm > 0:
            raise InputError("Type the line's true length first")
        drawn = float(np.linalg.norm(np.diff(localPoints(self.line)[:, :2], axis=0)))
        if drawn < SHORTEST_PX:
            raise InputError("That line is too short to give a scale; span several depth marks")
        x, y = self._grid.spacing
        return x * lengthMm / drawn, y * lengthMm / drawn

    def close(self) -> None:
        stopPlacing(self.line)
        self._observers.removeAll()
        emptySlice(self._scene, layout.SCALE_VIEW)
        removeNode(self.line)
        removeNode(self.volume)
        layout.leaveOneView(self._scene, self._layoutBefore)

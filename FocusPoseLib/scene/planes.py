"""One view in the scene: its image under a transform, its slice view and its heatmap."""

from typing import Any

import numpy as np
import slicer

from FocusPoseLib.estimation.result import Result
from FocusPoseLib.geometry.coordinates import OnGrid
from FocusPoseLib.geometry.lines import beyond
from FocusPoseLib.inference.records import ViewRecord
from FocusPoseLib.scene.events import Observers
from FocusPoseLib.scene.nodes import ExamNodes
from FocusPoseLib.scene.slices import PinnedSlice, fillVolume

ESTIMATED = " (estimated scale)"
FAINTEST_HEAT = 12
HEATMAP_OPACITY, SCAN_OPACITY = 0.5, 0.4


class Plane:
    """Everything under `transform` is in the record's own millimetres, and so stays still in its slice view.

    The fit may change an estimated scale. That factor is in the transform too, so nothing under it has to move.
    """

    def __init__(self, nodes: ExamNodes, view: str, record: ViewRecord, parent: Any, observers: Observers) -> None:
        self.view, self.record, self._nodes = view, record, nodes
        self.frame = record.frame
        self.transform = nodes.get(f"{view} pose", "vtkMRMLLinearTransformNode", under=parent)
        self.volume = self.node(view, "vtkMRMLScalarVolumeNode")
        fillVolume(self.volume, record.image, record.grid)
        self.slice = PinnedSlice(self.volume, view, record.image > 0, record.grid, observers)
        self.slice.node.SetSliceEdgeVisibility3D(False)
        self.slice.composite.SetForegroundVolumeID(None)
        self._imageToIjk = np.linalg.inv(record.grid.ijk_to_image)
        self._examToWorld = np.eye(4)

    def node(self, role: str, className: str, saved: bool = True) -> Any:
        """A node that moves with this view."""
        name = role if self.record.is_calibrated else role + ESTIMATED
        return self._nodes.get(role, className, name, self.transform, saved)

    def toLocal(self, pixels: np.ndarray) -> np.ndarray:
        return np.column_stack([self.record.grid.to_mm(pixels), np.zeros(len(pixels))])

    def toPixels(self, local: np.ndarray) -> np.ndarray:
        return self.record.grid.to_pixels(local[:, :2])

    def showPose(self, result: Result) -> None:
        imageToRas = result.placement.ijk_to_ras(self.view) @ self._imageToIjk
        # Observers hear of neither change before both are made, so the handles never seem to leave the slice.
        with slicer.util.NodeModify(self.slice.node), slicer.util.NodeModify(self.transform):
            self.slice.moveTo(self._examToWorld @ imageToRas)
            self.transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(imageToRas))

    def follow(self, examToWorld: np.ndarray) -> None:
        """A slice view cannot be put under a transform."""
        self._examToWorld = examToWorld
        self.slice.moveTo(examToWorld @ slicer.util.arrayFromTransformMatrix(self.transform))

    def showPhase(self, phase: float) -> None:
        index = self.record.loop.index_at(phase)
        if self.record.loop.frames[index] != self.frame:
            self.frame = self.record.loop.frames[index]
            slicer.util.updateVolumeFromArray(self.volume, self.record.loop.images[index][None])

    def showOnTop(self, heatmaps: list[OnGrid], scan: Any) -> None:
        """The heatmaps if there are any, or else that CT or MRI."""
        if not heatmaps:
            self.slice.composite.SetForegroundVolumeID(scan.GetID() if scan and scan.GetScene() else None)
            self.slice.composite.SetForegroundOpacity(SCAN_OPACITY)
            return
        outline, grid = self.record.outline, heatmaps[0].grid
        places = grid.all_mm()
        heat = np.max([heatmap.at(places) for heatmap in heatmaps], axis=0)
        inSector = beyond(outline, places) <= 0
        volume = self.node(f"{self.view} heatmap", "vtkMRMLScalarVolumeNode")
        display = fillVolume(volume, heat * inSector, grid, FAINTEST_HEAT)
        display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeIron")
        self.slice.composite.SetForegroundVolumeID(volume.GetID())
        self.slice.composite.SetForegroundOpacity(HEATMAP_OPACITY)

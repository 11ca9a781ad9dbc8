"""Keeps a slice view on an image: upright, filled by it, and in its plane."""

from typing import Any

import numpy as np
import slicer

from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.scene import layout
from FocusPoseLib.scene.events import Observers
from FocusPoseLib.scene.nodes import displayOf

MARGIN = 1.04


def fillVolume(volume: Any, pixels: np.ndarray, grid: PixelGrid, lowest: int = 1) -> Any:
    """In image millimetres, and transparent below `lowest`. Returns its display node."""
    volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(grid.ijk_to_image))
    slicer.util.updateVolumeFromArray(volume, pixels[None])
    display = displayOf(volume)
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(0, 255)
    display.SetThreshold(lowest, 255)
    display.SetApplyThreshold(True)
    return display


def emptySlice(scene: Any, view: str) -> None:
    layout.sliceNode(scene, view).SetSliceVisible(False)
    composite = layout.compositeNode(scene, view)
    composite.SetBackgroundVolumeID(None)
    composite.SetForegroundVolumeID(None)


class PinnedSlice:
    """Scrolling would leave the only plane that has an image, so it is undone. Zoom and pan are left alone."""

    def __init__(self, volume: Any, view: str, shown: np.ndarray, grid: PixelGrid, observers: Observers) -> None:
        self._volume = volume
        self.node = layout.sliceNode(volume.GetScene(), view)
        self.composite = layout.compositeNode(volume.GetScene(), view)
        self.composite.SetBackgroundVolumeID(volume.GetID())
        rows, columns = (np.flatnonzero(shown.any(axis=axis))[[0, -1]] for axis in (1, 0))
        corners = grid.to_mm(np.column_stack([columns, rows]))
        self._size = np.ptp(corners, axis=0) * MARGIN
        self._sliceToImage = np.diag([1.0, -1.0, -1.0, 1.0])  # a slice's y runs up the screen
        self._sliceToImage[:2, 3] = corners.mean(axis=0)
        self._sliceToRas: list[float] = []
        self._scale = self._fittedHeight = 1.0
        self.node.SetXYZOrigin(0, 0, 0)
        self._fit()
        self.moveTo(np.eye(4))
        # First, because other observers call UpdateMatrices, and a change made from inside that call is half applied.
        observers.add(self.node, "ModifiedEvent", self._onModified, priority=100)
        observers.add(self.composite, "ModifiedEvent", self._keepImage)

    def _keepImage(self) -> None:
        """The Segment Editor puts its source volume into the view, even if that is another view's image."""
        if self._volume.GetScene() is not None and self.composite.GetBackgroundVolumeID():
            self.composite.SetBackgroundVolumeID(self._volume.GetID())

    def moveTo(self, imageToRas: np.ndarray) -> None:
        """A slice's axes are of unit length, so a scale in the matrix zooms the view, and the image stays still."""
        sliceToRas = imageToRas @ self._sliceToImage
        scale = float(np.linalg.norm(sliceToRas[:3, 0]))
        left, _, right = np.linalg.svd(sliceToRas[:3, :3])
        sliceToRas[:3, :3] = left @ right
        self._sliceToRas = sliceToRas.ravel().tolist()
        self.node.GetSliceToRAS().DeepCopy(self._sliceToRas)
        if abs((zoom := scale / self._scale) - 1) > 1e-9:
            self._scale, self._fittedHeight = scale, self._fittedHeight * zoom
            width, height, depth = self.node.GetFieldOfView()
            with slicer.util.NodeModify(self.node):
                self.node.SetXYZOrigin(*np.multiply(self.node.GetXYZOrigin(), zoom))
                self.node.SetFieldOfView(width * zoom, height * zoom, depth)
        self.node.UpdateMatrices()

    def _putBack(self) -> None:
        """A scroll is announced from inside UpdateMatrices, which cannot be entered again, so its work is done here."""
        node, sliceToRas = self.node, self.node.GetSliceToRAS()
        sliceToRas.DeepCopy(self._sliceToRas)
        sliceToRas.Multiply4x4(sliceToRas, node.GetXYToSlice(), node.GetXYToRAS())
        sliceToRas.Multiply4x4(sliceToRas, node.GetUVWToSlice(), node.GetUVWToRAS())

    def _fit(self) -> None:
        self._pixels = width, height = self.node.GetDimensions()[:2]
        step = max(self._scale * self._size / np.maximum(self._pixels, 1))
        self._fittedHeight = step * height
        self.node.SetFieldOfView(step * width, self._fittedHeight, self.node.GetFieldOfView()[2])

    def _onModified(self) -> None:
        if list(self.node.GetSliceToRAS().GetData()) != self._sliceToRas:
            self._putBack()
        if self.node.GetDimensions()[:2] != self._pixels and np.isclose(
            self.node.GetFieldOfView()[1], self._fittedHeight
        ):
            self._fit()  # the view was resized, and the user had not zoomed

"""Every conversion between a file's pixels, image millimetres, LPS and RAS."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from FocusPoseLib.geometry.pose import Pose

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
RAS_TO_LPS = LPS_TO_RAS
FLIP_SIGNS = {"none": (1.0, 1.0), "lr": (-1.0, 1.0), "ud": (1.0, -1.0), "both": (-1.0, -1.0)}


@dataclass(frozen=True)
class PixelGrid:
    """Ties (column, row) pixels to image millimetres: upright, unmirrored, and with the probe at the origin."""

    shape: tuple[int, int]  # rows, columns
    spacing: tuple[float, float]  # x, y
    origin_px: tuple[float, float]
    flip: str = "none"

    @property
    def _steps(self) -> np.ndarray:
        return np.multiply(self.spacing, FLIP_SIGNS[self.flip])

    def to_mm(self, pixels: ArrayLike) -> np.ndarray:
        return (np.asarray(pixels, float) - self.origin_px) * self._steps

    def to_pixels(self, millimetres: ArrayLike) -> np.ndarray:
        return np.asarray(millimetres, float) / self._steps + self.origin_px

    def covariance_mm(self, square_pixels: np.ndarray) -> np.ndarray:
        return square_pixels * np.outer(self._steps, self._steps)

    def resized(self, shape: tuple[int, int]) -> PixelGrid:
        """The grid of the same picture at another size."""
        factors = np.divide(self.shape, shape)[::-1]
        (across, down), (column, row) = self.spacing * factors, np.add(self.origin_px, 0.5) / factors - 0.5
        return PixelGrid(shape, (float(across), float(down)), (float(column), float(row)), self.flip)

    def scaled(self, factor: float) -> PixelGrid:
        return replace(self, spacing=(self.spacing[0] * factor, self.spacing[1] * factor))

    @property
    def centre_px(self) -> np.ndarray:
        return (np.array(self.shape[::-1]) - 1) / 2

    def all_mm(self) -> np.ndarray:
        """(rows, columns, 2): where every pixel is."""
        return self.to_mm(np.moveaxis(np.indices(self.shape)[::-1], 0, -1))

    @property
    def ijk_to_image(self) -> np.ndarray:
        """Never a mirror: a mirrored display is the same plane seen from behind, so k is reversed too."""
        steps = self._steps
        matrix = np.diag([*steps, np.sign(steps.prod()), 1.0])
        matrix[:2, 3] = self.to_mm((0, 0))
        return matrix

    def ijk_to_ras(self, image_to_ras: Pose) -> np.ndarray:
        return image_to_ras.matrix @ self.ijk_to_image

    def pose_of(self, ijk_to_ras: ArrayLike) -> Pose:
        """The inverse of `ijk_to_ras`. The matrix's own spacing is ignored."""
        matrix = np.asarray(ijk_to_ras, float)
        right, down = (matrix[:3, :2] * FLIP_SIGNS[self.flip]).T
        return Pose.from_axes(matrix[:3] @ (*self.origin_px, 0, 1), right, down)


@dataclass(frozen=True, eq=False)
class OnGrid:
    """Pictures (..., rows, columns) with the grid that ties them to their clip's image millimetres."""

    values: np.ndarray
    grid: PixelGrid

    def at(self, millimetres: np.ndarray) -> np.ndarray:
        """The nearest pixel's values for points (..., 2); beyond the grid, those at its edge."""
        pixels = self.grid.to_pixels(millimetres).round().clip(0, np.subtract(self.grid.shape[::-1], 1)).astype(int)
        return self.values[..., pixels[..., 1], pixels[..., 0]]

"""The model that is fitted to contours: each chamber's signed distance, as a mean plus linear modes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

from FocusPoseLib.anatomy.landmark_model import LandmarkModel
from FocusPoseLib.resources import MODELS

SURFACE_MODEL_FILE = "heart_surfaces.npz"
STEP_MM = 5.0
LOW = np.array([-100.0, -75.0, -75.0])
SHAPE = (33, 28, 38)  # x, y, z
BAND_MM = 20.0  # further outside the mean surface, no modes are kept
SHAPE_MODES, MOTION_MODES = 80, 24
# Of the logarithm of a factor on the whole heart. Linear modes reach only so far, and real scans often show a heart
# that is much smaller than those of CT and MRI. Without it, their planes are tilted off the axis to explain that.
SIZE_SD = 0.1
NO_LANDMARKS = LandmarkModel({})  # they are learned from the finished surfaces
NEAREST_RIDGE = 20.0  # square millimetres; large, since neighbouring entries err together
_CORNERS = np.array(list(product((0, 1), repeat=3)))
_STRIDES = np.array([SHAPE[1] * SHAPE[2], SHAPE[2], 1])


class Surface(IntEnum):
    LV_INNER = 0
    LV_OUTER = 1
    LA = 2
    RV = 3
    RA = 4
    AORTA = 5


@cache
def grid_points() -> np.ndarray:
    return LOW + STEP_MM * np.indices(SHAPE).reshape(3, -1).T


def neighbours(points: np.ndarray, surfaces: np.ndarray | int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The eight entries of a flat field around each point, their weights, and the weights' slopes (point, 8, 3)."""
    within, cell = np.modf(np.clip((points - LOW) / STEP_MM, 0, np.array(SHAPE) - 1.001))
    entries = (cell.astype(int) @ _STRIDES + np.prod(SHAPE) * surfaces)[:, None] + _CORNERS @ _STRIDES
    x, y, z = np.moveaxis(np.where(_CORNERS, within[:, None], 1 - within[:, None]), 2, 0)
    return entries, x * y * z, np.stack([y * z, x * z, x * y], axis=2) * (2 * _CORNERS - 1) / STEP_MM


@dataclass(frozen=True, eq=False)
class SurfaceModel:
    """Fields are flat over (Surface, grid point). The first modes shape the heart at end-diastole; the last
    MOTION_MODES are the change from there to any other phase."""

    mean: np.ndarray
    rows: np.ndarray  # each entry's row of `modes`; row 0, for entries outside the band, is zero
    modes: np.ndarray  # scaled to one SD
    landmarks: LandmarkModel = NO_LANDMARKS
    is_known: bool = False  # then the mean is the patient's own shape

    @property
    def size_sd(self) -> float:
        return 0.0 if self.is_known else SIZE_SD

    def field(self, weights: np.ndarray) -> np.ndarray:
        return self.mean + (self.modes[:, : len(weights)] @ weights.astype(np.float32))[self.rows]

    def nearest_weights(self, rest: np.ndarray, moved: np.ndarray | None = None) -> np.ndarray:
        """Those that best give a known heart's surfaces: its field at end-diastole, and at one other phase."""

        def solved(field: np.ndarray, start: np.ndarray, used: slice) -> np.ndarray:
            near = np.flatnonzero(np.abs(field) < STEP_MM)
            modes = self.modes[self.rows[near], used]
            ridge = NEAREST_RIDGE * np.eye(modes.shape[1])
            return np.linalg.solve(modes.T @ modes + ridge, modes.T @ (field[near] - start[near]))

        motion = np.zeros(MOTION_MODES) if moved is None else solved(moved, rest, slice(SHAPE_MODES, None))
        return np.append(solved(rest, self.mean, slice(SHAPE_MODES)), motion)

    @classmethod
    def from_examples(cls, diastoles: np.ndarray, others: np.ndarray) -> SurfaceModel:
        """From (example, entry) fields of the same hearts at end-diastole and at some other phase."""
        mean = diastoles.mean(axis=0, dtype=np.float32)
        band = np.flatnonzero(mean < BAND_MM)  # all of the inside, since a cavity may close

        def modes(changes: np.ndarray, usual: np.ndarray, count: int) -> np.ndarray:
            # The modes are spent on the surfaces themselves, and on the LV's most of all.
            importance = np.exp(-0.5 * (usual / 7) ** 2) * np.where(band < 2 * np.prod(SHAPE), 1, 0.35)
            weighted = changes * importance.astype(np.float32)
            return changes.T @ np.linalg.eigh(weighted @ weighted.T)[1][:, : -count - 1 : -1] / np.sqrt(len(changes))

        shapes, moved = diastoles[:, band].astype(np.float32), others[:, band].astype(np.float32)
        both = np.hstack(
            [
                modes(shapes - mean[band], mean[band], SHAPE_MODES),
                modes(moved - shapes, moved.mean(axis=0), MOTION_MODES),
            ]
        )
        rows = np.zeros(len(mean), np.int32)
        rows[band] = 1 + np.arange(len(band))
        return cls(mean, rows, np.pad(both, ((1, 0), (0, 0))))

    def save(self, folder: Path) -> None:
        steps = np.maximum(np.abs(self.modes).max(axis=0) / 127, 0.02)
        modes, mean = (
            np.round(self.modes / steps).astype(np.int8).T.copy(),
            np.minimum(self.mean, 3 * BAND_MM).astype(np.float16),
        )
        np.savez_compressed(folder / SURFACE_MODEL_FILE, mean=mean, in_band=self.rows > 0, modes=modes, steps=steps)

    @classmethod
    def load(cls, folder: Path) -> SurfaceModel:
        """Without its landmarks."""
        with np.load(folder / SURFACE_MODEL_FILE) as stored:
            in_band, modes = stored["in_band"], stored["modes"].T * stored["steps"].astype(np.float32)
            return cls(stored["mean"].astype(np.float32), np.cumsum(in_band) * in_band, np.ascontiguousarray(modes))


@cache
def surface_model() -> SurfaceModel:
    return replace(SurfaceModel.load(MODELS), landmarks=LandmarkModel.load(MODELS))

"""The whole-heart shape model: an atlas template and the main ways in which real hearts differ from it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from FocusPoseLib.anatomy.heart import BOX_HIGH, BOX_LOW, Heart, LabelMap
from FocusPoseLib.geometry.coordinates import LPS_TO_RAS
from FocusPoseLib.resources import MODELS

SHAPE_MODEL_FILE = "heart_shape.npz"
WARP_STEP_MM = 6.0
KERNEL_MM = 10.0  # the atlas's own
SHOOTING_STEPS = 10


@cache
def warp_grid() -> np.ndarray:
    """(z, y, x, 3): the points of the heart frame at which warps are stored."""
    x, y, z = (np.arange(low, high + 1, WARP_STEP_MM) for low, high in zip(BOX_LOW, BOX_HIGH, strict=True))
    return np.stack(np.meshgrid(z, y, x, indexing="ij")[::-1], axis=-1).astype(np.float32)


@dataclass(frozen=True)
class ShapeModel:
    template: LabelMap
    modes: np.ndarray  # (mode, z, y, x, 3): one SD of displacement from a heart back to the template

    @cached_property
    def heart(self) -> Heart:
        return Heart.from_label_map(self.template)

    def save(self, folder: Path) -> None:
        np.savez_compressed(
            folder / SHAPE_MODEL_FILE,
            labels=self.template.labels,
            ijk_to_ras=self.template.ijk_to_ras,
            modes=np.round(self.modes * 16).astype(np.int16),
        )

    @classmethod
    def load(cls, folder: Path = MODELS) -> ShapeModel:
        with np.load(folder / SHAPE_MODEL_FILE) as stored:
            return cls(LabelMap(stored["labels"], stored["ijk_to_ras"]), stored["modes"].astype(np.float32) / 16)

    @classmethod
    def from_atlas(cls, atlas: Path, leave_out: tuple[str, ...] = ()) -> ShapeModel:
        template = LabelMap.read(atlas / "template.nii.gz")
        to_heart = Heart.from_label_map(template).to_ras.inverse()
        with np.load(atlas / "momenta.npz") as stored:
            lps_to_ras = LPS_TO_RAS[:3, :3]
            controls = to_heart.apply(stored["control_points"] @ lps_to_ras)
            kept = [
                not any(name.endswith(str(subject)[-2:].zfill(2)) for name in leave_out)
                for subject in stored["subjects"]
            ]
            momenta = stored["momenta"][kept] @ lps_to_ras @ to_heart.rotation.T
        warps = np.stack([_warp_back(controls, subject).ravel() for subject in momenta])
        _, strengths, directions = np.linalg.svd(warps - warps.mean(axis=0), full_matrices=False)
        modes = (strengths[:, None] * directions)[:-1] / np.sqrt(len(warps) - 1)
        return cls(template, modes.reshape(-1, *warp_grid().shape).astype(np.float32))


def _warp_back(controls: np.ndarray, momenta: np.ndarray) -> np.ndarray:
    """Shoots the atlas's geodesic, then carries the warp grid back along it."""
    grid = warp_grid()
    axes = (grid[:, 0, 0, 2], grid[0, :, 0, 1], grid[0, 0, :, 0])
    controls, momenta = controls.astype(np.float32), momenta.astype(np.float32)
    velocities = []
    for _ in range(SHOOTING_STEPS):
        z, y, x = (np.exp(-(((axis[:, None] - controls[:, 2 - n]) / KERNEL_MM) ** 2)) for n, axis in enumerate(axes))
        velocities.append(np.stack([(z[:, None] * y * component) @ x.T for component in momenta.T]))
        kernel = np.exp(-np.minimum(cdist(controls, controls, "sqeuclidean").astype(np.float32) / KERNEL_MM**2, 30))
        pull = kernel * (momenta @ momenta.T)
        force = 2 / KERNEL_MM**2 * (pull.sum(axis=1, keepdims=True) * controls - pull @ controls)
        controls, momenta = controls + kernel @ momenta / SHOOTING_STEPS, momenta + force / SHOOTING_STEPS
    points = grid.copy()
    for velocity in reversed(velocities):
        indices = np.moveaxis((points - BOX_LOW) / WARP_STEP_MM, -1, 0)[::-1]
        step = [ndimage.map_coordinates(component, indices, order=1, mode="nearest") for component in velocity]
        points -= np.stack(step, axis=-1) / SHOOTING_STEPS
    return points - grid

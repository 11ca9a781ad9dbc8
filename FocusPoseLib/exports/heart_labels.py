"""The fitted heart at end-diastole and end-systole, as 3D segmentations."""

from functools import partial
from pathlib import Path

import numpy as np

from FocusPoseLib.estimation.result import Result
from FocusPoseLib.estimation.whole_heart import CHAMBERS, WholeHeart
from FocusPoseLib.exports.standing import heart_to_scale
from FocusPoseLib.geometry.coordinates import RAS_TO_LPS
from FocusPoseLib.geometry.voxels import enclosed_voxels
from FocusPoseLib.new_files import Writers
from FocusPoseLib.storage.posed_volumes import segment_fields, write_posed

VOXEL_MM = 1.0
MARGIN_VOXELS = 2
PAINTING_ORDER = ("ra", "rv", "la", "lv_wall", "lv")  # where surfaces overlap, the better seen one wins


def _grid(heart: WholeHeart) -> tuple[np.ndarray, tuple[int, ...]]:
    """The `ijk_to_ras` and the size of one box, along the axes of LPS, that holds the whole beat."""
    points = np.concatenate([mesh.vertices.reshape(-1, 3) for mesh in heart.meshes.values()]) @ RAS_TO_LPS[:3, :3]
    low = np.floor(points.min(axis=0) / VOXEL_MM) - MARGIN_VOXELS
    ijk_to_lps = np.diag([VOXEL_MM] * 3 + [1.0])
    ijk_to_lps[:3, 3] = low * VOXEL_MM
    size = np.ceil(points.max(axis=0) / VOXEL_MM) - low + MARGIN_VOXELS + 1
    return RAS_TO_LPS @ ijk_to_lps, tuple(size.astype(int))


def _write(heart: WholeHeart, index: int, path: Path) -> None:
    ijk_to_ras, size = _grid(heart)
    labels, to_ijk = np.zeros(size, np.uint8), np.linalg.inv(ijk_to_ras)
    painted = [name for name in PAINTING_ORDER if name in heart.meshes]
    for name in painted:
        mesh = heart.meshes[name]
        corners = (mesh.vertices[index] @ to_ijk[:3, :3].T + to_ijk[:3, 3])[mesh.faces]
        labels[enclosed_voxels(corners, size)] = CHAMBERS[name]
    write_posed(labels.T, ijk_to_ras, segment_fields(labels.T, {CHAMBERS[name] for name in painted}), path)


def files(result: Result) -> Writers:
    heart = heart_to_scale(result)
    phases = {"ed": 0, "es": heart.systole}
    return {
        f"heart_{key}.seg.nrrd": partial(_write, heart, index) for key, index in phases.items() if index is not None
    }

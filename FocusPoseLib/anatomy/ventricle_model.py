"""The LV's shape model: its inner and outer surfaces as log radii about the heart frame's origin."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from FocusPoseLib.resources import MODELS

VENTRICLE_MODEL_FILE = "ventricle_shape.npz"
RINGS, SPOKES = 28, 32
STRETCH = np.array([1.0, 1.0, 1.6])  # radii are taken in a space where the LV is roughly round
INNER, OUTER = 0, 1


@cache
def directions() -> np.ndarray:
    """(RINGS * SPOKES, 3) from base to apex: the point of the heart frame at radius 1."""
    polar, azimuth = np.meshgrid(
        (np.arange(RINGS) + 0.5) * np.pi / RINGS, np.arange(SPOKES) * 2 * np.pi / SPOKES, indexing="ij"
    )
    return (
        np.stack([np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)], axis=-1).reshape(
            -1, 3
        )
        * STRETCH
    )


def volume_shares(log_radii: np.ndarray) -> np.ndarray:
    """The millilitres that each direction's cone holds."""
    solid_angles = np.repeat(-np.diff(np.cos(np.linspace(0, np.pi, RINGS + 1))), SPOKES) * 2 * np.pi / SPOKES
    return np.exp(3 * log_radii) * solid_angles * STRETCH.prod() / 3000


def neighbours(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For points (..., 3): their log radius, and the four directions (..., 4) around each, with weights."""
    round_points = points / STRETCH
    radius = np.maximum(np.linalg.norm(round_points, axis=-1), 1e-3)
    ring = np.clip(np.arccos(np.clip(round_points[..., 2] / radius, -1, 1)) * RINGS / np.pi - 0.5, 0, RINGS - 1.001)
    spoke = np.arctan2(round_points[..., 1], round_points[..., 0]) * SPOKES / (2 * np.pi) % SPOKES
    (down, ring), (around, spoke) = np.modf(ring[..., None]), np.modf(spoke[..., None])
    next_ring, next_spoke = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])
    indices = (ring.astype(int) + next_ring) * SPOKES + (spoke.astype(int) + next_spoke) % SPOKES
    return np.log(radius), indices, np.where(next_ring, down, 1 - down) * np.where(next_spoke, around, 1 - around)


@cache
def triangles() -> np.ndarray:
    """The faces, wound outwards, of the vertices that `vertices` gives."""
    grid = np.arange(RINGS * SPOKES).reshape(RINGS, SPOKES)
    beside = np.roll(grid, -1, axis=1)
    base, apex = np.full(SPOKES, grid.size), np.full(SPOKES, grid.size + 1)
    faces = [
        (grid[:-1], grid[1:], beside[1:]),
        (grid[:-1], beside[1:], beside[:-1]),
        (base, grid[0], beside[0]),
        (apex, beside[-1], grid[-1]),
    ]
    return np.concatenate([np.stack(face, axis=-1).reshape(-1, 3) for face in faces])


def vertices(log_radii: np.ndarray) -> np.ndarray:
    """One surface in the heart frame; the last two vertices close it at the base and the apex."""
    points = directions() * np.exp(log_radii)[:, None]
    return np.vstack([points, points[:SPOKES].mean(axis=0), points[-SPOKES:].mean(axis=0)])


@dataclass(frozen=True)
class VentricleModel:
    """Each array is (surface, direction) or (surface, direction, mode), with modes scaled to one SD."""

    mean: np.ndarray
    shape_modes: np.ndarray  # at end-diastole
    motion_modes: np.ndarray  # the change from end-diastole to any other phase

    @classmethod
    def from_examples(
        cls, diastoles: np.ndarray, others: np.ndarray, shape_modes: int = 60, motion_modes: int = 24
    ) -> VentricleModel:
        def modes(rows: np.ndarray, count: int) -> np.ndarray:
            _, strengths, axes = np.linalg.svd(rows.reshape(len(rows), -1), full_matrices=False)
            return (axes[:count].T * strengths[:count] / np.sqrt(len(rows))).reshape(*rows.shape[1:], -1)

        mean = diastoles.mean(axis=0)
        return cls(mean, modes(diastoles - mean, shape_modes), modes(others - diastoles, motion_modes))

    def save(self, folder: Path) -> None:
        arrays = {
            "mean": self.mean.astype(np.float32),
            "shape_modes": self.shape_modes.astype(np.float16),
            "motion_modes": self.motion_modes.astype(np.float16),
        }
        np.savez_compressed(folder / VENTRICLE_MODEL_FILE, allow_pickle=False, **arrays)


@cache
def ventricle_model() -> VentricleModel:
    with np.load(MODELS / VENTRICLE_MODEL_FILE) as stored:
        return VentricleModel(**{name: array.astype(float) for name, array in stored.items()})

"""The LV's surfaces as meshes, found by casting rays from its middle through a field of the surface model."""

from functools import cache

import numpy as np
from scipy import ndimage

from FocusPoseLib.anatomy.surface_model import LOW, SHAPE, STEP_MM, Surface, grid_points

RINGS, SPOKES = 28, 32
STRETCH = np.array([1.0, 1.0, 1.6])  # spreads the rays evenly over a shape as long as the LV


@cache
def _rays() -> np.ndarray:
    """(RINGS * SPOKES, 3), from base to apex."""
    polar, azimuth = np.meshgrid(
        (np.arange(RINGS) + 0.5) * np.pi / RINGS, np.arange(SPOKES) * 2 * np.pi / SPOKES, indexing="ij"
    )
    return (
        np.stack([np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)], axis=-1).reshape(
            -1, 3
        )
        * STRETCH
    )


@cache
def triangles() -> np.ndarray:
    """The faces, wound outwards, of the vertices that `surface_vertices` gives."""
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


def first_exit(distances: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Along the last axis, where the distance first turns positive; NaN if it starts so or never does."""
    after = (distances > 0).argmax(axis=-1)[..., None]
    below, above = (np.take_along_axis(distances, index, axis=-1)[..., 0] for index in (after - 1, after))
    found = steps[after[..., 0]] - (steps[1] - steps[0]) * above / np.maximum(above - below, 1e-6)
    return np.where(after[..., 0] > 0, found, np.nan)


def surface_vertices(field: np.ndarray, surface: Surface) -> np.ndarray:
    """In the heart frame; the last two vertices close the mesh at the base and the apex."""
    distances = field.reshape(len(Surface), -1)[surface]
    depth = np.maximum(distances.min() + 8 - distances, 0)
    middle, steps = depth @ grid_points() / depth.sum(), np.arange(0, 66, 3.0)
    cells = (middle + _rays()[:, None] * steps[:, None] - LOW) / STEP_MM
    along = ndimage.map_coordinates(distances.reshape(SHAPE), np.moveaxis(cells, 2, 0), order=1, cval=STEP_MM)
    points = middle + _rays() * np.nan_to_num(first_exit(along, steps), nan=0.1)[:, None]
    return np.vstack([points, points[:SPOKES].mean(axis=0), points[-SPOKES:].mean(axis=0)])


def enclosed_ml(vertices: np.ndarray) -> float:
    first, second, third = np.moveaxis(vertices[triangles()], 1, 0)
    return float((np.cross(first, second) * third).sum() / 6000)

"""Lines in an image, each held as two points (2, 2) in image millimetres."""

import numpy as np
from scipy.spatial import ConvexHull

from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.geometry.pose import Pose, unit

SHORTEST_CHORD_MM = 10.0  # by judgement: a shorter line only clips a corner, and is too short to drag


def line_through(point: np.ndarray, direction: np.ndarray, half_length: float = 30.0) -> np.ndarray:
    return point + np.outer((-half_length, half_length), unit(direction))


def _normal(line: np.ndarray) -> np.ndarray:
    x, y = unit(line[1] - line[0])
    return np.array([-y, x])


def distances_to(line: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.abs((points - line[0]) @ _normal(line))


def meeting_point(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    normals = np.stack([_normal(first), _normal(second)])
    return np.linalg.lstsq(normals, (normals * (first[0], second[0])).sum(axis=1), rcond=1e-6)[0]


def crossing(own: Pose, other: Pose) -> np.ndarray | None:
    """Where the plane `other` cuts the image `own`; None if they are parallel."""
    slope = other.normal @ own.rotation[:, :2]
    if slope @ slope < 1e-12:
        return None
    nearest = slope * (other.normal @ (other.translation - own.translation)) / (slope @ slope)
    return line_through(nearest, np.array([-slope[1], slope[0]]))


def sector_outline(mask: np.ndarray, grid: PixelGrid) -> np.ndarray:
    """The sector's convex outline, as rows (a, b, c) with a x + b y + c <= 0 inside."""
    rows = np.flatnonzero(mask.any(axis=1))
    left, right = mask[rows].argmax(axis=1) - 0.5, mask.shape[1] - 0.5 - mask[rows, ::-1].argmax(axis=1)
    corners = [np.column_stack([side, rows + half]) for side in (left, right) for half in (-0.5, 0.5)]
    return ConvexHull(grid.to_mm(np.concatenate(corners))).equations


def beyond(outline: np.ndarray, points: np.ndarray) -> np.ndarray:
    """How far points (..., 2) are outside a `sector_outline`; negative inside it."""
    return (points @ outline[:, :2].T + outline[:, 2]).max(axis=-1)


def chord(line: np.ndarray | None, outline: np.ndarray) -> np.ndarray | None:
    """The part of a line inside an outline. None, a normal state, when the line misses it."""
    if line is None:
        return None
    direction = unit(line[1] - line[0])
    closing, gap = outline[:, :2] @ direction, -(outline[:, :2] @ line[0] + outline[:, 2])
    closing = np.where(np.abs(closing) < 1e-12, 1e-12, closing)
    start, end = (gap / closing)[closing < 0].max(), (gap / closing)[closing > 0].min()
    return line[0] + np.outer((start, end), direction) if end - start >= SHORTEST_CHORD_MM else None

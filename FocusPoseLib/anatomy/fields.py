"""One surface's signed distances on the model's grid, for many phases at once: (phase, x, y, z)."""

import numpy as np

from FocusPoseLib.anatomy.surface_model import LOW, SHAPE, STEP_MM, grid_points

# Two Gauss points in each cell: columns through them add up to the volume that interpolation encloses.
_GAUSS = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)


def _corners(fields: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values (2, 2, 2, phase, ...) around points (phase, ..., 3), and the points' places (3, ...) among them."""
    cells = np.moveaxis(points, -1, 0).astype(np.float32, order="C")
    for axis, cell in enumerate(cells):
        cell[...] = np.clip((cell - np.float32(LOW[axis])) / np.float32(STEP_MM), 0, SHAPE[axis] - 1.001)
    whole = np.floor(cells)
    phase = np.arange(len(fields), dtype=np.float32).reshape(-1, *[1] * (points.ndim - 2))
    first = (((phase * SHAPE[0] + whole[0]) * SHAPE[1] + whole[1]) * SHAPE[2] + whole[2]).astype(np.intp)
    flat = fields.ravel()
    around = [flat[offset:].take(first) for offset in np.ravel_multi_index(np.indices((2, 2, 2)), SHAPE).ravel()]
    return np.reshape(around, (2, 2, 2, *first.shape)), cells - whole


def _between(pair: np.ndarray, share: np.ndarray) -> np.ndarray:
    return pair[0] + share * (pair[1] - pair[0])


def distances_at(fields: np.ndarray, points: np.ndarray) -> np.ndarray:
    around, (x, y, z) = _corners(fields, points)
    return _between(_between(_between(around, x), y), z)


def gradients_at(fields: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distances, and their gradients (phase, ..., 3)."""
    around, (x, y, z) = _corners(fields, points)
    face = _between(around, x)
    edge = _between(face, y)
    slopes = _between(_between(around[1] - around[0], y), z), _between(face[1] - face[0], z), edge[1] - edge[0]
    return _between(edge, z), np.stack(slopes, axis=-1) / np.float32(STEP_MM)


def _cropped(fields: np.ndarray) -> tuple[np.ndarray, tuple[slice, ...]]:
    """To what is inside at any phase, with one entry around it."""
    inside = np.argwhere(fields.min(axis=0) < 0)
    low, high = inside.min(axis=0, initial=max(SHAPE)), inside.max(axis=0, initial=0)
    box = tuple(slice(max(start - 1, 0), end + 2) for start, end in zip(low, high, strict=True))
    return fields[:, *box], box


def share_inside(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Of straight steps, from the distances at their two ends."""
    return -(np.minimum(starts, 0) + np.minimum(ends, 0)) / (np.abs(starts) + np.abs(ends) + np.float32(1e-9))


def volumes_ml(fields: np.ndarray) -> np.ndarray:
    near, _ = _cropped(fields)
    lengths = np.zeros(len(fields))
    for x in _GAUSS.astype(np.float32):
        sheets = near[:, :-1] + x * np.diff(near, axis=1)
        for y in _GAUSS.astype(np.float32):
            columns = sheets[:, :, :-1] + y * np.diff(sheets, axis=2)
            lengths += share_inside(columns[..., :-1], columns[..., 1:]).sum(axis=(1, 2, 3))
    return lengths * STEP_MM**3 / 4000


def on_border(distances: np.ndarray, step_mm: float) -> np.ndarray:
    """Per millimetre: a narrow peak about zero, by which a sum over samples becomes one over the border."""
    return np.maximum(1 - np.abs(distances) / step_mm, 0) / step_mm


def ellipsoids(fields: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centres (phase, 3), and symmetric matrices that stretch a unit ball to the same spread as the inside."""
    near, box = _cropped(fields)
    points = grid_points().reshape(*SHAPE, 3)[box].reshape(-1, 3)
    inside = np.clip(0.5 - near.reshape(len(near), len(points)) / STEP_MM, 1e-6, 1)
    inside /= inside.sum(axis=1, keepdims=True)
    centres = inside @ points
    products = (inside @ (points[:, :, None] * points[:, None]).reshape(-1, 9)).reshape(-1, 3, 3)
    variances, axes = np.linalg.eigh(products - centres[:, :, None] * centres[:, None])
    return centres, axes * np.sqrt(5 * np.maximum(variances, 0.1))[:, None] @ axes.transpose(0, 2, 1)

"""Moves images between pixel grids. `placement` maps the target's millimetres to the source's."""

from dataclasses import replace

import cv2
import numpy as np

from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.geometry.pose import Pose


def _matrix(source: PixelGrid, target: PixelGrid, placement: Pose | None) -> np.ndarray:
    corners = target.to_mm([(0, 0), (1, 0), (0, 1)])
    origin, across, down = source.to_pixels(placement.apply(corners)[:, :2] if placement else corners)
    return np.column_stack([across - origin, down - origin, origin])


def _warp(image: np.ndarray, matrix: np.ndarray, target: PixelGrid, border: int) -> np.ndarray:
    return cv2.warpAffine(
        image, matrix, target.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=border
    )


def resample_image(
    image: np.ndarray, source: PixelGrid, target: PixelGrid, placement: Pose | None = None
) -> np.ndarray:
    """Samples on a finer grid and averages, so that speckle does not alias."""
    factor = int(np.clip(np.ceil(max(target.spacing) / min(source.spacing) / 1.5), 1, 4))
    fine = target.resized((target.shape[0] * factor, target.shape[1] * factor))
    sampled = _warp(image, _matrix(source, fine, placement), fine, cv2.BORDER_CONSTANT)
    return cv2.resize(sampled, target.shape[::-1], interpolation=cv2.INTER_AREA)


def resample_scores(
    scores: np.ndarray, source: PixelGrid, target: PixelGrid, placement: Pose | None = None
) -> np.ndarray:
    matrix = _matrix(source, target, placement)
    return np.stack([_warp(plane, matrix, target, cv2.BORDER_REPLICATE) for plane in scores])


def best_labels(scores: np.ndarray) -> np.ndarray:
    """The argmax over the first axis, which NumPy's own is several times slower at."""
    labels, best = np.zeros(scores.shape[1:], np.uint8), scores[0].copy()
    for label, plane in enumerate(scores[1:], 1):
        np.maximum(labels, (plane > best).view(np.uint8) * label, out=labels)
        np.maximum(best, plane, out=best)
    return labels


def resample_labels(scores: np.ndarray, source: PixelGrid, target: PixelGrid) -> np.ndarray:
    """Interpolates (label, rows, columns) scores before choosing, so borders fall between the source's pixels."""
    best, labels = best_labels(scores), np.zeros(target.shape, np.uint8)
    left, top, columns, rows = cv2.boundingRect(best)
    # Only the labels that win somewhere, and only around them, since a file has many more pixels than the heart.
    corners = target.to_pixels(source.to_mm([(left - 1, top - 1), (left + columns, top + rows)]))
    low, high = (np.sort(corners, axis=0) + np.array([[-1], [2]])).clip(0, target.shape[::-1]).astype(int)
    if columns and (high > low).all():
        window = replace(target, shape=tuple((high - low)[::-1].tolist()), origin_px=tuple(target.origin_px - low))
        present = np.union1d(0, np.flatnonzero(np.bincount(best.ravel()))).astype(np.uint8)
        chosen = best_labels(resample_scores(scores[present], source, window))
        labels[low[1] : high[1], low[0] : high[0]] = cv2.LUT(chosen, np.resize(present, 256))
    return labels


def sample_at(
    image: np.ndarray, grid: PixelGrid, millimetres: np.ndarray, interpolation: int = cv2.INTER_LINEAR
) -> np.ndarray:
    """The image at points (rows, columns, 2); zero beyond its edges."""
    columns, rows = np.moveaxis(grid.to_pixels(millimetres), -1, 0).astype(np.float32, order="C")
    return cv2.remap(image, columns, rows, interpolation)

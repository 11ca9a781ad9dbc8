"""Moves images between pixel grids that share the same image millimetres."""

import cv2
import numpy as np

from FocusPoseLib.geometry.coordinates import PixelGrid


def _warp(image: np.ndarray, source: PixelGrid, target: PixelGrid, border: int) -> np.ndarray:
    corner, step = source.to_pixels(target.to_mm([(0, 0), (1, 1)]))
    matrix = np.column_stack([np.diag(step - corner), corner])
    return cv2.warpAffine(
        image, matrix, target.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=border
    )


def resample_image(image: np.ndarray, source: PixelGrid, target: PixelGrid) -> np.ndarray:
    """Averages before it thins out, so that speckle does not alias."""
    factors = np.maximum(np.divide(target.spacing, source.spacing) / 1.5, 1)
    size = np.maximum(np.round(np.divide(source.shape[::-1], factors)), 1).astype(int)
    small = cv2.GaussianBlur(cv2.resize(image, tuple(size), interpolation=cv2.INTER_AREA), (3, 3), 0.45)
    return _warp(small, source.resized((size[1], size[0])), target, cv2.BORDER_CONSTANT)


def resample_labels(logits: np.ndarray, source: PixelGrid, target: PixelGrid) -> np.ndarray:
    """Interpolates (label, rows, columns) scores before choosing, so borders fall between the source's pixels."""
    best, labels = _warp(logits[0], source, target, cv2.BORDER_REPLICATE), np.zeros(target.shape, np.uint8)
    for label in np.unique(logits.argmax(axis=0)).tolist():
        if label:
            score = _warp(logits[label], source, target, cv2.BORDER_REPLICATE)
            np.putmask(labels, score > best, label)
            np.maximum(best, score, out=best)
    return labels

"""Points on the LV's inner and outer borders, from one frame's contours."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.anatomy.ventricle_model import INNER, OUTER
from FocusPoseLib.geometry.coordinates import PixelGrid

POINT_GAP_MM = 4.0
SMALLEST_AREA_MM2 = 40.0


@dataclass(frozen=True)
class Borders:
    points: np.ndarray  # (n, 2) in image millimetres
    surfaces: np.ndarray  # (n,) INNER or OUTER


def largest_part(mask: np.ndarray) -> np.ndarray:
    parts, count = ndimage.label(mask)
    return mask if count < 2 else ndimage.binary_fill_holes(parts == np.bincount(parts.ravel())[1:].argmax() + 1)


def find_borders(labels: np.ndarray, grid: PixelGrid, outline: np.ndarray) -> Borders:
    """Where a contour ends only because the sector does, there is no border."""
    ventricle = (labels == Contour.LV) | (labels == Contour.LV_WALL)
    rows, columns = np.flatnonzero(ventricle.any(axis=1)), np.flatnonzero(ventricle.any(axis=0))
    points, surfaces = [np.zeros((0, 2))], [np.zeros(0, int)]
    if len(rows):
        top, left = max(rows[0] - 1, 0), max(columns[0] - 1, 0)
        window = np.s_[top : rows[-1] + 2, left : columns[-1] + 2]
        for surface, whole in ((INNER, labels[window] == Contour.LV), (OUTER, ventricle[window])):
            mask = largest_part(whole)
            if mask.sum() * np.prod(grid.spacing) < SMALLEST_AREA_MM2:
                continue
            edges = [
                np.argwhere(np.diff(mask, axis=axis))[:, ::-1] + step for axis, step in ((0, (0, 0.5)), (1, (0.5, 0)))
            ]
            found = grid.to_mm(np.concatenate(edges) + np.array([left, top]))
            _, cell = np.unique(np.floor(found / POINT_GAP_MM) @ (1, 4096), return_inverse=True)
            found = np.stack([np.bincount(cell, axis) for axis in found.T], axis=1) / np.bincount(cell)[:, None]
            found = found[(found @ outline[:, :2].T + outline[:, 2]).max(axis=1) < -2.5]
            points.append(found)
            surfaces.append(np.full(len(found), surface))
    return Borders(np.concatenate(points), np.concatenate(surfaces))

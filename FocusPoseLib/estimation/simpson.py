"""Simpson's method of disks."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.anatomy.long_axis import long_axis
from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.geometry.outlines import main_piece
from FocusPoseLib.geometry.pose import unit

DISKS = 20  # the usual number in echo software
SAMPLE_MM = 0.2
TIP_MM = 3.0
FURTHEST_RATIO = 1.5  # by judgement: about twice what foreshortening usually takes


def are_far_apart(by_disks: float, fitted: float, edv: float) -> bool:
    """A share of EDV is added to both volumes, since a few millilitres double those of a cavity that nearly closes."""
    return bool(abs(np.log((by_disks + edv / 5) / (fitted + edv / 5))) > np.log(FURTHEST_RATIO))


def _longest_chord(labels: np.ndarray, grid: PixelGrid) -> tuple[np.ndarray, np.ndarray] | None:
    """The long axis of a cavity whose plane misses the mitral annulus."""
    points = grid.to_mm(np.argwhere(labels == Contour.LV)[:, ::-1])
    if len(points) < DISKS:
        return None
    middle, direction = points.mean(axis=0), np.linalg.eigh(np.cov(points.T))[1][:, -1]
    direction *= np.copysign(1, direction[1])
    reach = (points - middle) @ direction
    return middle + reach.min() * direction, middle + reach.max() * direction


def _without_specks(labels: np.ndarray) -> np.ndarray:
    """A stray pixel of paint must not become the apex, or a part of the annulus."""
    cavity, atrium = (main_piece(labels == label) for label in (Contour.LV, Contour.LA))
    return np.where(cavity, np.uint8(Contour.LV), atrium * np.uint8(Contour.LA))


def _diameters(labels: np.ndarray, grid: PixelGrid, tip_mm: float) -> tuple[np.ndarray, float] | None:
    labels = _without_specks(labels)
    ends = long_axis(labels, grid) or _longest_chord(labels, grid)
    if ends is None:
        return None
    apex, base = ends
    along, length = unit(apex - base), float(np.linalg.norm(apex - base))
    across = np.outer(np.arange(-70, 70, SAMPLE_MM), (-along[1], along[0]))

    def widths(levels_mm: np.ndarray) -> np.ndarray:
        samples = grid.to_pixels((base + np.outer(levels_mm, along))[:, None] + across)
        covered = ndimage.map_coordinates((labels == Contour.LV).view(np.uint8), samples.T[::-1], float, order=1)
        return covered.sum(axis=0) * SAMPLE_MM

    # The tip counts by its width, or one stray pixel would lengthen every disk.
    tip = np.arange(SAMPLE_MM / 2 - tip_mm, tip_mm, SAMPLE_MM)
    length += np.minimum(widths(length + tip) / TIP_MM, 1).sum() * SAMPLE_MM - tip_mm
    return widths((np.arange(DISKS) + 0.5) / DISKS * length), length


def disk_volume_ml(views: Sequence[tuple[np.ndarray, PixelGrid]], tip_mm: float = TIP_MM) -> float | None:
    """From the contours of A4C and A2C, or of one of them, whose disks are round. None if either shows no cavity."""
    planes = [_diameters(labels, grid, tip_mm) for labels, grid in views]
    first, second = planes[0], planes[-1]
    if first is None or second is None:
        return None
    return float(np.pi / 4 * (first[0] @ second[0]) * max(first[1], second[1]) / DISKS / 1000)

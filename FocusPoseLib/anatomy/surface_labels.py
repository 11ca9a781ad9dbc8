"""The contours that lie inside each surface of the heart."""

import numpy as np

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.anatomy.surface_model import Surface

SURFACE_LABELS = {
    Surface.LV_INNER: [Contour.LV],
    Surface.LV_OUTER: [Contour.LV, Contour.LV_WALL],
    Surface.LA: [Contour.LA],
    Surface.RV: [Contour.RV],
    Surface.RA: [Contour.RA],
    Surface.AORTA: [Contour.AORTA],
}


def contours_of(distances: np.ndarray) -> np.ndarray:
    """From signed distances (Surface, ...). Where surfaces overlap, the earlier one wins."""
    labels = [np.uint8(inside[-1]) for inside in SURFACE_LABELS.values()]
    return np.select([distances[surface] < 0 for surface in SURFACE_LABELS], labels, np.uint8(0))

"""The named points of an image, and where contours put them."""

from dataclasses import replace

import cv2
import numpy as np

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.anatomy.long_axis import long_axis
from FocusPoseLib.geometry.coordinates import PixelGrid

# Left and right are as seen with the ventricle above its valve: in A4C, `mitral_left` is the septal hinge.
MITRAL = ("mitral_left", "mitral_right")
TRICUSPID = ("tricuspid_left", "tricuspid_right")
AORTIC = ("aortic_left", "aortic_right")
RV_INSERTIONS = ("rv_insertion_anterior", "rv_insertion_inferior")
PAPILLARY = ("papillary_anterolateral", "papillary_posteromedial")
CALIPERS = ("septum_rv_side", "septum_lv_side", "posterior_wall_inner", "posterior_wall_outer")
LANDMARKS = ("apex", *MITRAL, *TRICUSPID, *AORTIC, *RV_INSERTIONS, *PAPILLARY, *CALIPERS)

SHORTEST_CONTACT_MM = 8.0  # a plane that cuts less of a valve only grazes it
_REACH = np.ones((5, 5), np.uint8)  # experts' contours may leave a gap of a pixel at a valve


def contact_ends(labels: np.ndarray, grid: PixelGrid, above: Contour, below: Contour) -> np.ndarray | None:
    """The left and right ends of where two labels touch, as seen with the first above the second."""
    masks = [(labels == label).view(np.uint8) for label in (above, below)]
    sides = [cv2.findNonZero(own & cv2.dilate(other, _REACH)) for own, other in (masks, masks[::-1])]
    if any(side is None for side in sides):
        return None
    upper, lower = (grid.to_mm(side.reshape(-1, 2)) for side in sides)
    x, y = upper.mean(axis=0) - lower.mean(axis=0)
    points = np.concatenate([upper, lower])
    direction = np.linalg.eigh(np.cov(points.T))[1][:, -1]
    along = points @ direction * np.copysign(1, direction @ (-y, x))
    if np.ptp(along) < SHORTEST_CONTACT_MM:
        return None
    return np.stack([points[np.abs(along - end) < 1.5].mean(axis=0) for end in (along.min(), along.max())])


def landmarks_in(labels: np.ndarray, grid: PixelGrid, is_short_axis: bool) -> dict[str, np.ndarray]:
    """Those that contours alone fix, in image millimetres. Where the sector cuts a contour, they are false."""
    left, top, columns, rows = cv2.boundingRect(labels)
    if not rows:
        return {}
    labels = labels[top : top + rows, left : left + columns]
    grid = replace(grid, shape=labels.shape, origin_px=(grid.origin_px[0] - left, grid.origin_px[1] - top))
    contacts: dict[tuple[str, str], tuple[Contour, Contour]] = (
        {RV_INSERTIONS: (Contour.LV_WALL, Contour.RV)}
        if is_short_axis
        else {
            MITRAL: (Contour.LV, Contour.LA),
            TRICUSPID: (Contour.RV, Contour.RA),
            AORTIC: (Contour.LV, Contour.AORTA),
        }
    )
    found: dict[str, np.ndarray] = {}
    for names, touching in contacts.items():
        if (ends := contact_ends(labels, grid, *touching)) is not None:
            found.update(zip(names, ends, strict=True))
    if MITRAL[0] in found and (axis := long_axis(labels, grid)):
        found["apex"] = axis[0]
    return found

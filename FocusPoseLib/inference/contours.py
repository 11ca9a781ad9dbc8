"""From the network's contour scores to one piece of each chamber."""

import cv2
import numpy as np

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.anatomy.surface_labels import SURFACE_LABELS
from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.networks.resampling import best_labels, resample_image

RULED_OUT = 12.0  # logits
LOGISTIC_SD = 1.81  # pi over the root of three
SPREAD_PIXELS = 64


def _largest(mask: np.ndarray) -> np.ndarray:
    if not mask.any():
        return mask
    count, parts = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)  # OpenCV's statistics cost far more
    return mask if count < 3 else parts == int(np.bincount(parts[mask]).argmax())


def _around(mask: np.ndarray, reach: int) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8)).view(bool)


def sector_on(sector: np.ndarray, own: PixelGrid, grid: PixelGrid) -> np.ndarray:
    return resample_image(sector.astype(np.uint8) * 255, own, grid) > 127


def without_islands(scores: np.ndarray, sector: np.ndarray) -> np.ndarray:
    """Rules each label out away from its largest piece. Beyond the sector the network was never taught anything."""
    labels, scores, reach = best_labels(scores) * sector, scores.copy(), max(len(sector) // 64, 2)
    pieces: dict[int, np.ndarray] = {
        label: _largest(labels == label) for label in list(Contour)[1:] if label != Contour.LV_WALL
    }
    # Where a wall drops out, its pieces are joined only by the cavity.
    pieces[Contour.LV_WALL] = _largest((labels == Contour.LV_WALL) | _around(pieces[Contour.LV], 2 * reach))
    for label, piece in pieces.items():
        scores[label] -= np.float32(RULED_OUT) * ~_around(piece, reach)
    return scores


def _chances(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(axis=0))
    return odds / odds.sum(axis=0)


def cavity_area(scores: np.ndarray, sector: np.ndarray) -> float:
    """In pixels, each counted by its chance, which makes the area a smooth function of the image."""
    return float(_chances(scores)[Contour.LV][sector].sum())


def border_spreads(scores: np.ndarray, sector: np.ndarray) -> np.ndarray:
    """(Surface, SPREAD_PIXELS, SPREAD_PIXELS): the SD of the nearby border, in pixels of the scores, from how
    gradually its chance falls."""
    chances, spreads = _chances(scores), []
    for inside in (chances[labels].sum(axis=0) for labels in SURFACE_LABELS.values()):
        doubt, length = (
            cv2.blur(cv2.resize(part * sector, (SPREAD_PIXELS,) * 2, interpolation=cv2.INTER_AREA), (5, 5))
            for part in (inside * (1 - inside), cv2.magnitude(*np.gradient(inside)))
        )
        spreads.append(LOGISTIC_SD * (doubt + 1e-3) / (length + 1e-3))
    return np.stack(spreads)

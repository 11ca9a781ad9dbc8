"""What real ventricles have near their walls and the simulator lacks, drawn onto caliper crops."""

from collections.abc import Callable

import cv2
import numpy as np

from FocusPoseLib.geometry.pose import unit
from FocusPoseLib.networks.calipers import CROP

Clutter = Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]  # of a crop and its four true points
ALONG, ACROSS = np.moveaxis(CROP.all_mm().astype(np.float32), 2, 0)


def with_chordae(image: np.ndarray, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Bright strands near the walls."""
    strands = np.zeros(image.shape, np.uint8)
    for _ in range(rng.poisson(0.9)):
        across = points[0, 1] - rng.uniform(3, 10) if rng.random() < 0.3 else points[2, 1] - rng.uniform(4, 18)
        middle, reach = np.array([rng.normal(0, 12), across]), rng.uniform(5, 18) * np.array([1, rng.normal(-0.1, 0.2)])
        start, end = (CROP.to_pixels(middle + sign * reach).astype(int).tolist() for sign in (-1, 1))
        cv2.line(strands, start, end, (rng.uniform(0.6, 1.4) * float(image.max()),), 1, cv2.LINE_AA)
    return np.maximum(image, cv2.GaussianBlur(strands, (3, 3), 0.7)) * (image > 0)


def with_valve_apparatus(image: np.ndarray, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Single strands, or a papillary muscle with its fan of chordae over a posterior wall that may be dimmer."""
    if rng.random() < 0.55:
        return with_chordae(image, points, rng)
    cavity, wall = np.linalg.norm(np.diff(points[1:], axis=0), axis=1).tolist()
    (across, down), (x, y) = unit(points[3] - points[0]).tolist(), points[2].tolist()
    height = (x - ALONG) * across + (y - ACROSS) * down  # above the posterior wall's inner border
    along = (ALONG - x) * down - (ACROSS - y) * across
    tip, lift, slope = rng.normal(-6, 9), min(rng.uniform(6, 18), 0.4 * cavity), rng.uniform(0, 0.3)
    girth = np.minimum((tip - along) * rng.uniform(0.3, 0.8), lift * 0.7)
    echo = np.clip((girth - np.abs(height - lift - slope * along)) / 2, 0, 1) * rng.uniform(0.3, 0.9)
    for _ in range(rng.integers(2, 6)):
        course = lift + slope * tip + rng.normal(0, 3.5) + (slope + rng.normal(0, 0.12)) * (along - tip)
        length = np.clip((rng.uniform(10, 26) - np.abs(along - tip - 10)) / 4, 0, 1)
        strand = np.exp(-np.minimum(((height - course) / rng.uniform(0.9, 2.2)) ** 2, 30))
        echo = np.maximum(echo, strand * length * rng.uniform(0.5, 1.1))
    speckle = cv2.GaussianBlur(rng.exponential(1, image.shape), (0, 0), sigmaX=1.2, sigmaY=0.5).clip(0, 1.3)
    dimmed = image * (1 - rng.uniform(0, 0.6) * np.clip((height + wall - 1) / 3, 0, 1) * (height < lift))
    drawn = np.maximum(dimmed, echo * speckle * (height > 0) * np.percentile(image, 97))
    return drawn.clip(1, 255).astype(np.uint8) * (image > 0)

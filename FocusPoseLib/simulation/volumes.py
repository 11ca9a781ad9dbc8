"""Fast look-ups in the 3D grids that a simulated patient is made of."""

from functools import cache

import numpy as np
import torch
from scipy import ndimage

from FocusPoseLib.anatomy.heart import BOX_HIGH, BOX_LOW

NOISE_SIZE = 48
NOISE_STEP_MM = 2.5
NOISE_GRAINS_MM = (1.2, 3.0, 7.0, 7.0)


def _interpolate(volume: np.ndarray, unit_points: np.ndarray, padding: str) -> np.ndarray:
    values = torch.nn.functional.grid_sample(
        torch.from_numpy(volume).permute(3, 0, 1, 2)[None],
        torch.from_numpy(np.asarray(unit_points, np.float32).reshape(1, 1, 1, -1, 3)),
        padding_mode=padding,
        align_corners=True,
    )
    return values.numpy().reshape(-1, *unit_points.shape[:-1])


def sample_box(volume: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(channel, ...) values of a (z, y, x, channel) grid over the heart's box, at points (..., 3)."""
    scale = (2 / (BOX_HIGH - BOX_LOW)).astype(np.float32)
    return _interpolate(volume, (points - ((BOX_HIGH + BOX_LOW) / 2).astype(np.float32)) * scale, "border")


@cache
def _noise() -> np.ndarray:
    white = np.random.default_rng(0).standard_normal((len(NOISE_GRAINS_MM), *[NOISE_SIZE] * 3))
    smooth = [
        ndimage.gaussian_filter(w, grain / NOISE_STEP_MM) for w, grain in zip(white, NOISE_GRAINS_MM, strict=True)
    ]
    return np.stack([channel / channel.std() for channel in smooth], axis=-1).astype(np.float32)


def sample_noise(points: np.ndarray) -> np.ndarray:
    """(4, ...) smooth unit noise, from fine to coarse, defined everywhere."""
    return _interpolate(_noise(), points * np.float32(2 / (NOISE_SIZE * NOISE_STEP_MM)), "reflection")

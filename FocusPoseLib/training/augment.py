"""What can differ between two displays of the same plane: framing and the grey-scale style."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from FocusPoseLib.geometry.pose import Pose, turn


@dataclass(frozen=True)
class Framing:
    """Maps the network's millimetres to the image's. A zoom shows as a larger heart."""

    placement: Pose
    zoom: float

    @classmethod
    def random(cls, rng: np.random.Generator, roll_degrees: float = 3.0) -> Framing:
        unscaled = rng.random() < 0.15  # a picture with no calibration or no visible probe
        shift = rng.normal((0, 6, 0), (10, 9, 0)) if unscaled else rng.normal(0, (2, 2, 0))
        zoom = np.exp(rng.normal(0.08, 0.2) if unscaled else rng.normal(0, 0.04))
        return cls(Pose(turn((0, 0, 1), rng.normal(0, roll_degrees)), shift), float(zoom))

    def to_image(self, millimetres: np.ndarray) -> np.ndarray:
        matrix = self.placement.matrix[:2, (0, 1, 3)] / (self.zoom, self.zoom, 1)
        return cv2.transform(millimetres.astype(np.float32), matrix)

    def pose(self, image_pose: Pose) -> Pose:
        framed = image_pose @ self.placement
        return Pose(framed.rotation, framed.translation * self.zoom)


def restyle(image: np.ndarray, rng: np.random.Generator, crop_chance: float = 0.1) -> np.ndarray:
    """The same random styles go on real and simulated frames, so that a look says nothing about the view."""
    sector = image > 0
    if not sector.any():
        return image
    grey: np.ndarray = image.astype(np.float32) / 255
    if rng.random() < 0.3:
        grey = cv2.medianBlur(grey, 3) if rng.random() < 0.5 else cv2.GaussianBlur(grey, (0, 0), rng.uniform(0.4, 0.9))
    if rng.random() < 0.25:
        grey += (grey - cv2.GaussianBlur(grey, (0, 0), 2)) * rng.uniform(0, 1.2)
    if rng.random() < 0.5:
        shading = cv2.resize(
            rng.normal(0, 0.22, (5, 5)).astype(np.float32), image.shape[::-1], interpolation=cv2.INTER_CUBIC
        )
        grey *= np.exp(shading)
    if rng.random() < 0.35:  # a hard contrast setting: blood goes black and bright tissue saturates
        black, white = np.percentile(grey[sector][::7], (rng.uniform(0, 45), rng.uniform(88, 100)))
        grey = (grey - black) / max(white - black, 0.1)
    grey = np.clip(grey, 0, 1) ** np.float32(np.exp(rng.normal(0.05, 0.25)))
    if rng.random() < 0.3:
        grey += rng.standard_normal(image.shape, np.float32) * rng.uniform(0, 0.04)
    if rng.random() < crop_chance:
        rows, columns = image.shape
        left, right = (rng.uniform(0.15, 0.36, 2) * columns).astype(int)
        sector[:, :left] = sector[:, columns - right :] = False
        sector[: int(rng.uniform(0, 0.12) * rows)] = sector[int(rng.uniform(0.58, 1) * rows) :] = False
    return np.clip(grey * 255, 1, 255).astype(np.uint8) * sector

"""The 3D curves on which an image's landmarks lie, as linear functions of the surface model's weights."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

LANDMARK_MODEL_FILE = "heart_landmarks.npz"
ANNULI = ("mitral", "tricuspid", "aortic")


@dataclass(frozen=True, eq=False)
class Curve:
    """In the heart frame. Annuli are closed, the other curves run from base to apex, and the apex is one point."""

    mean: np.ndarray  # (point, 3)
    modes: np.ndarray  # (point, 3, weight)
    is_closed: bool
    spread_mm: float  # the SD, in any one direction across the curve, of what the weights do not tell

    def at(self, weights: np.ndarray) -> np.ndarray:
        return self.mean + self.modes[..., : len(weights)] @ weights


@dataclass(frozen=True, eq=False)
class LandmarkModel:
    curves: Mapping[str, Curve]

    def save(self, folder: Path) -> None:
        arrays: dict = {"names": list(self.curves), "spreads_mm": [curve.spread_mm for curve in self.curves.values()]}
        for name, curve in self.curves.items():
            arrays |= {f"{name}/mean": curve.mean.astype(np.float32), f"{name}/modes": curve.modes.astype(np.float16)}
        np.savez_compressed(folder / LANDMARK_MODEL_FILE, **arrays)

    @classmethod
    def load(cls, folder: Path) -> LandmarkModel:
        with np.load(folder / LANDMARK_MODEL_FILE) as stored:
            return cls(
                {
                    name: Curve(
                        stored[f"{name}/mean"].astype(float),
                        stored[f"{name}/modes"].astype(float),
                        name in ANNULI,
                        spread,
                    )
                    for name, spread in zip(stored["names"].tolist(), stored["spreads_mm"].tolist(), strict=True)
                }
            )


def curve_of(landmark: str) -> str:
    """The name of the curve that an image's landmark lies on; both hinges of a valve lie on its annulus."""
    return landmark.removesuffix("_left").removesuffix("_right")

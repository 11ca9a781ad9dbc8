"""A person's real ventricles and their contraction, held as two warps of a donor's whole heart."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import torch
from scipy import fft
from torch import Tensor

from FocusPoseLib.anatomy.shape_model import warp_grid

COSINES = (18, 16, 17)  # along z, y and x: detail down to about 12 mm
COSINE_STEP = 0.5  # coefficients are stored as multiples of this, which moves a point by under 0.1 mm
THINNEST_REAL_WALL_MM = 3.0
VALVE_FADE_MM = 18.0  # changes to the wall's thickness die away over this distance from the valves


@cache
def _cosines() -> list[Tensor]:
    return [
        torch.tensor(fft.dct(np.eye(size), norm="ortho", axis=0)[:count], dtype=torch.float32)
        for size, count in zip(warp_grid().shape, COSINES, strict=False)
    ]


def from_cosines(coefficients: Tensor) -> Tensor:
    """A (z, y, x, channel) warp from its lowest cosine coefficients."""
    z, y, x = _cosines()
    along_y = y.T @ (x.T @ coefficients).flatten(2)
    return (z.T @ along_y.flatten(1)).reshape(*warp_grid().shape[:3], -1)


def to_cosines(warp: np.ndarray) -> np.ndarray:
    return fft.dctn(warp, axes=(0, 1, 2), norm="ortho")[tuple(slice(count) for count in COSINES)]


@dataclass(frozen=True)
class Ventricles:
    """A warp has four channels: the displacement from the person's heart back to the donor's, and how far the
    donor's endocardium then moves inwards. So walls thicken without squeezing what lies in the cavity."""

    cosines: np.ndarray  # (2, *COSINES, 4) integers: the warp at end-diastole, and its change by end-systole
    apex: np.ndarray  # where the person's LV apex is in the donor
    ejection_fraction: float
    lv_width: float  # as factors on the donor's
    rv_size: float

    @cached_property
    def warps(self) -> np.ndarray:
        """(2, z, y, x, 4) at end-diastole and end-systole."""
        totals = torch.tensor(np.cumsum(self.cosines, axis=0) * COSINE_STEP, dtype=torch.float32)
        return np.stack([from_cosines(total).numpy() for total in totals])

    def as_arrays(self, prefix: str = "") -> dict[str, Any]:
        figures = np.array([self.ejection_fraction, self.lv_width, self.rv_size])
        return {f"{prefix}cosines": self.cosines, f"{prefix}apex": self.apex, f"{prefix}figures": figures}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str = "") -> Ventricles:
        return cls(arrays[f"{prefix}cosines"], arrays[f"{prefix}apex"], *arrays[f"{prefix}figures"].tolist())


def pack_ventricles(named: Mapping[str, Ventricles]) -> dict[str, Any]:
    return {key: array for name, each in named.items() for key, array in each.as_arrays(f"{name}/").items()}


def unpack_ventricles(arrays: Mapping[str, np.ndarray]) -> dict[str, Ventricles]:
    names = [key.removesuffix("/cosines") for key in arrays if key.endswith("/cosines")]
    return {name: Ventricles.from_arrays(arrays, f"{name}/") for name in names}

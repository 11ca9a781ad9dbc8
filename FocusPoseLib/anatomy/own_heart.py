"""A patient's own heart, from CT or MRI, in the place of the mean shape. Nothing here needs the label map."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from FocusPoseLib.anatomy.landmark_model import LandmarkModel
from FocusPoseLib.anatomy.surface_model import SHAPE_MODES, STEP_MM, Surface, SurfaceModel, surface_model
from FocusPoseLib.geometry.pose import Pose

STEPS_PER_MM = 16  # of the stored distances

# These are chosen on validation exams.
SHAPE_SHARE = 0.05  # of the SD between people, by which the heart that an echo shows may differ from its map
FILLING_SHARE = 0.2  # of a usual contraction: a scan is seldom timed at end-diastole, nor filled as on another day
KNOWN_RIDGE = 40.0  # square millimetres; the larger, the less that the mapped surfaces say about the others
TRACED_SPREAD_MM = 1.5


@dataclass(frozen=True, eq=False)
class OwnHeart:
    digest: str  # of the label map
    to_ras: Pose  # from the heart frame to the label map's
    surfaces: Mapping[str, np.ndarray]  # those that the map has, by name: whole distances on the model's grid
    curves: Mapping[str, np.ndarray]  # landmark curves, with NaN for points that the map does not fix

    @cached_property
    def field(self) -> np.ndarray:
        """Flat, with NaN for the surfaces that the map lacks."""
        lacking = np.full(next(iter(self.surfaces.values())).size, np.nan)
        parts = [self.surfaces.get(surface.name.lower(), lacking).ravel() for surface in Surface]
        return np.concatenate(parts, dtype=np.float32) / STEPS_PER_MM

    @cached_property
    def likeness(self) -> np.ndarray:
        """The weights of the installed model's nearest shape."""
        return surface_model().nearest_weights(self.field)

    @cached_property
    def model(self) -> SurfaceModel:
        """What the map lacks is the installed model's guess from the rest, and stays as free as the rest leaves it."""
        usual, change = surface_model(), self._change_of_modes()
        curves = {}
        for name, curve in usual.landmarks.curves.items():
            guess = curve.at(self.likeness)
            traced = self.curves.get(name, guess * np.nan)
            is_traced = np.isfinite(traced)
            curves[name] = replace(
                curve,
                mean=np.where(is_traced, traced, guess),
                modes=curve.modes @ change,
                spread_mm=min(TRACED_SPREAD_MM, curve.spread_mm) if is_traced.all() else curve.spread_mm,
            )
        mean = np.where(np.isnan(self.field), usual.field(self.likeness), self.field)
        return SurfaceModel(
            mean, usual.rows, usual.modes @ change.astype(np.float32), LandmarkModel(curves), is_known=True
        )

    def _change_of_modes(self) -> np.ndarray:
        """From this heart's weights to the installed model's. Motion is as free as in any heart."""
        usual = surface_model()
        known = usual.modes[usual.rows[np.abs(self.field) < STEP_MM], :SHAPE_MODES]
        told, axes = np.linalg.eigh(known.T @ known)
        change = np.eye(usual.modes.shape[1])
        change[:SHAPE_MODES, :SHAPE_MODES] = axes * np.hypot(SHAPE_SHARE, (1 + told / KNOWN_RIDGE) ** -0.5) @ axes.T
        # The least mode of shape makes way for the first of motion, which is the usual contraction.
        change[:, SHAPE_MODES - 1] = FILLING_SHARE * change[:, SHAPE_MODES]
        return change

"""What the trusted clips show of the fitted heart. The rest of it is only the shape model's guess."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from FocusPoseLib.anatomy.beats import SYSTOLE_PHASE, phases_apart
from FocusPoseLib.anatomy.surface_model import Surface
from FocusPoseLib.estimation.heart_fit import HeartFit

# By judgement. A view shows several times this much of a chamber or none, so a small change seldom crosses it.
FEWEST_POINTS = 2.0  # by their shares, near one phase: about 25 mm of border
NEAR_PHASES = 0.15  # of a beat
SEGMENT_REACH_MM = 15.0  # from its middle, so a plane that passes along its edge still counts


@dataclass(frozen=True)
class Coverage:
    fit: HeartFit
    in_systole: bool = False

    def _near(self, clip: str, surface: Surface) -> np.ndarray:
        borders = self.fit.borders[clip]
        apart = phases_apart(borders.phases, SYSTOLE_PHASE * self.in_systole)
        return (borders.surfaces == surface) & (apart < NEAR_PHASES)

    def _shows(self, clip: str, surface: Surface) -> bool:
        return bool(self.fit.borders[clip].shares[self._near(clip, surface)].sum() >= FEWEST_POINTS)

    def shows(self, surfaces: Iterable[Surface]) -> bool:
        """Whether one clip shows them all."""
        return any(all(self._shows(clip, surface) for surface in surfaces) for clip in self.fit.measured)

    def reaches(self, surface: Surface, places: np.ndarray) -> np.ndarray:
        """For each place (n, 3) of the model, whether that border is traced near it."""
        reached = np.zeros(len(places), bool)
        for clip in self.fit.measured:
            points = self.fit.borders_in_model(clip, self._near(clip, surface))
            reached |= (np.linalg.norm(places[:, None] - points, axis=-1) < SEGMENT_REACH_MM).any(axis=1)
        return reached

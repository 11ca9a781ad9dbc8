"""One beating heart and the clips' places in it, as they were fitted."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from FocusPoseLib.anatomy.beats import SYSTOLE_PHASE
from FocusPoseLib.anatomy.motion import by_unknowns, courses, mode_weights, size_of
from FocusPoseLib.anatomy.surface_model import SHAPE_MODES, STEP_MM, Surface, SurfaceModel
from FocusPoseLib.estimation.borders import Borders
from FocusPoseLib.geometry.pose import Pose
from FocusPoseLib.geometry.solver import Solution

COUNTS = 0.5  # the trust from which a clip is said to be measured


@dataclass(frozen=True)
class Standing:
    """How a clip fares in the fit. Each number runs from 0 to 1."""

    automatic: float  # the trust in what the network saw there
    by_hand: float  # how far a person's points show the heart there by themselves
    recognised: float  # how far the picture passes for its view without the support of the others
    fault: str  # what counts most against it

    @property
    def trust(self) -> float:
        return max(self.automatic, self.by_hand)

    @property
    def is_its_view(self) -> bool:
        """A clip may suit the heart in 3D and yet not be the plane that a 2D figure is defined in."""
        return max(self.recognised, self.by_hand) >= COUNTS


@dataclass(frozen=True, eq=False)
class HeartFit:
    model: SurfaceModel
    unknowns: np.ndarray  # of the heart; see anatomy/motion.py
    covariance: np.ndarray  # of those. Hand-set lines move the heart, but do not narrow this
    solution: Solution  # from each image's millimetres, times its scale, to the heart frame
    without_lines: Solution  # what the images alone say of those poses
    scales: Mapping[str, float]  # factors on the records' grids; 1 for a calibrated clip
    standings: Mapping[str, Standing]
    trust: Mapping[str, float]  # how far each clip is measured, which a withheld one is not
    borders: Mapping[str, Borders]  # at the fitted scale, each share times the trust in it
    has_systole: bool
    chi_squares: Mapping[str, float]  # how ill each clip's automatic evidence suits the rest; about 1 if well
    most_shape_chi_square: float
    beat_departures: np.ndarray  # (beat, unknown): what each beat by itself would change
    objection: str | None = None  # why the clips cannot be of the heart that was given

    def weights(self, phase: float) -> np.ndarray:
        return mode_weights(self.unknowns, courses(np.array([phase * self.has_systole])))[0]

    @property
    def size(self) -> float:
        return size_of(self.model, self.unknowns)

    def in_model(self, clip: str) -> tuple[Pose, float]:
        """A clip's pose in the model's own millimetres, and the factor from its record's to those."""
        pose = self.solution.poses[clip]
        return Pose(pose.rotation, pose.translation / self.size), self.scales[clip] / self.size

    def borders_in_model(self, clip: str, chosen: np.ndarray) -> np.ndarray:
        return self.solution.poses[clip].apply(self.borders[clip].points[chosen]) / self.size

    def field(self, phase: float = 0.0) -> np.ndarray:
        """In the model's own millimetres."""
        return self.model.field(self.weights(phase))

    def sized(self, value: float, by_mode: np.ndarray, phase: float, dimension: int) -> np.ndarray:
        """From a length, area or volume of the model and its slopes by the weights at a phase, to that of this heart
        followed by its slopes by the unknowns. Sums of such figures carry their slopes along."""
        slopes = by_unknowns(by_mode[None], courses(np.array([phase])), dimension * self.model.size_sd * value)
        return np.append(value, slopes) * self.size**dimension

    def spread(self, slopes: np.ndarray) -> np.ndarray:
        return np.sqrt(((slopes @ self.covariance) * slopes).sum(axis=-1))

    def spread_between_beats(self, slopes: np.ndarray) -> np.ndarray | None:
        return (slopes @ self.beat_departures.T).std(axis=-1, ddof=1) if len(self.beat_departures) > 1 else None

    @property
    def measured(self) -> list[str]:
        return [clip for clip, trust in self.trust.items() if trust >= COUNTS]

    @property
    def shape_chi_square(self) -> float:
        """Squared SDs from the mean heart."""
        return float(np.square(self.unknowns[:SHAPE_MODES]).sum())

    @property
    def is_a_heart(self) -> bool:
        """Whether some clip is measured, and they do not make a shape that no heart has."""
        is_vouched_for = any(standing.by_hand >= COUNTS for standing in self.standings.values())
        has_shape = is_vouched_for or self.shape_chi_square <= self.most_shape_chi_square
        return bool(self.measured) and has_shape and not self.objection

    def cavity_doubt(self, is_calibrated: bool) -> float:
        """The larger of the SDs of the LV's EF and, if it has a scale, of its volume, both as shares of that volume."""
        rows, volumes = self.model.rows.reshape(len(Surface), -1)[Surface.LV_INNER], []
        for phase in (0, SYSTOLE_PHASE):
            inside = (0.5 - self.field(phase)[: len(rows)] / STEP_MM).clip(0, 1)
            slopes = -self.model.modes[rows[(inside > 0) & (inside < 1)]].sum(axis=0) / STEP_MM
            volumes.append(self.sized(max(inside.sum(), 1), slopes, phase * self.has_systole, 3))
        (edv, by_edv), (esv, by_esv) = ((each[0], each[1:]) for each in volumes)
        return float(max(self.spread(by_edv) * is_calibrated, self.spread(by_esv - esv / edv * by_edv)) / edv)

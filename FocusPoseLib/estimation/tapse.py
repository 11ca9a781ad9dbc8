"""TAPSE, from the tricuspid hinge in the images. The fitted annulus moves only half as far as a real one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from FocusPoseLib.estimation.borders import HAND_SPREAD_MM
from FocusPoseLib.estimation.heart_fit import HeartFit
from FocusPoseLib.geometry.pose import unit
from FocusPoseLib.inference.records import KEY_PHASES, Edits, ViewRecord

LATERAL_HINGE = "tricuspid_left"  # in A4C and SX alike
FOUR_CHAMBER_VIEWS = ("A4C", "SX")


@dataclass(frozen=True)
class Travel:
    """Of the hinge in one calibrated clip, from end-diastole to end-systole, in image millimetres."""

    clip: str
    ends: np.ndarray
    covariance: np.ndarray
    by_hand: bool


def hinge_travel(
    clip: str, record: ViewRecord, edits: Edits, seen: Iterable[Mapping[str, np.ndarray]]
) -> Travel | None:
    """`seen` holds the landmarks of each key phase, in the file's pixels."""
    points = [landmarks[LATERAL_HINGE] for landmarks in seen if LATERAL_HINGE in landmarks]
    if len(points) < len(KEY_PHASES):
        return None
    covariance, by_hand = np.zeros((2, 2)), False
    for phase in KEY_PHASES:
        if LATERAL_HINGE in edits.landmarks.get((clip, phase), {}):
            covariance, by_hand = covariance + HAND_SPREAD_MM**2 * np.eye(2), True
        elif found := record.landmarks.get(phase, {}).get(LATERAL_HINGE):
            covariance = covariance + record.grid.covariance_mm(found.covariance)
        else:
            return None
    return Travel(clip, record.grid.to_mm(points), covariance, by_hand)


def tapse_mm(fit: HeartFit, apex: np.ndarray, travels: list[Travel]) -> tuple[float, float]:
    """Towards the apex, and its SD. The clearer clips count more, and a corrected one is never outvoted."""
    values, variances = [], []
    for travel in [each for each in travels if each.by_hand] or travels:
        start, end = travel.ends
        towards = unit(fit.solution.poses[travel.clip].inverse().apply(apex)[:2] - start)
        values.append((end - start) @ towards)
        variances.append(towards @ travel.covariance @ towards / fit.trust[travel.clip])
    weights = 1 / np.array(variances)
    return float(np.average(values, weights=weights)), float(weights.sum() ** -0.5)

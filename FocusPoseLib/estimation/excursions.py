"""TAPSE and MAPSE, from the valves' hinges in the images. The fitted annuli move less far than real ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from FocusPoseLib.estimation.borders import HAND_SPREAD_MM
from FocusPoseLib.estimation.heart_fit import HeartFit
from FocusPoseLib.geometry.pose import unit
from FocusPoseLib.geometry.views import VIEW_TABLE, VIEWS
from FocusPoseLib.inference.records import KEY_PHASES, Edits, ViewRecord

# The hinges whose middle each figure follows, and the views that show them.
HINGES = {
    "tapse_mm": (("tricuspid_left",), ("A4C", "SX")),
    "mapse_mm": (("mitral_left", "mitral_right"), tuple(view for view in VIEWS if not VIEW_TABLE[view].short_axis)),
}


@dataclass(frozen=True)
class Travel:
    """Of the hinges' middle in one calibrated clip, from end-diastole to end-systole, in image millimetres."""

    clip: str
    ends: np.ndarray
    covariance: np.ndarray
    by_hand: bool


def hinge_travel(
    hinges: Sequence[str], clip: str, record: ViewRecord, edits: Edits, seen: Sequence[Mapping[str, np.ndarray]]
) -> Travel | None:
    """`seen` holds the landmarks of each key phase, in the file's pixels."""
    if not all(hinge in landmarks for landmarks in seen for hinge in hinges):
        return None
    covariance, by_hand = np.zeros((2, 2)), False
    for phase, hinge in product(KEY_PHASES, hinges):
        if hinge in edits.landmarks.get((clip, phase), {}):
            covariance, by_hand = covariance + HAND_SPREAD_MM**2 * np.eye(2), True
        elif found := record.landmarks.get(phase, {}).get(hinge):
            covariance = covariance + record.grid.covariance_mm(found.covariance)
        else:
            return None
    middles = np.mean([[landmarks[hinge] for hinge in hinges] for landmarks in seen], axis=1)
    return Travel(clip, record.grid.to_mm(middles), covariance / len(hinges) ** 2, by_hand)


def excursion_mm(fit: HeartFit, apex: np.ndarray, travels: Sequence[Travel]) -> tuple[float, float]:
    """Towards the apex, and its SD. The clearer clips count more, and a corrected one is never outvoted."""
    values, variances = [], []
    for travel in [each for each in travels if each.by_hand] or travels:
        start, end = travel.ends
        towards = unit(fit.solution.poses[travel.clip].inverse().apply(apex)[:2] - start)
        values.append((end - start) @ towards)
        variances.append(towards @ travel.covariance @ towards / fit.trust[travel.clip])
    weights = 1 / np.array(variances)
    return float(np.average(values, weights=weights)), float(weights.sum() ** -0.5)

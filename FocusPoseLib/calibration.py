"""The thresholds and factors that depend on the networks, and so belong to a model folder and to its evidence."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from FocusPoseLib.errors import InputError
from FocusPoseLib.files import write_whole

CALIBRATION_FILE = "calibration.json"
RETIRED = ("doubtful_chi_square", "least_lvid_ratio", "most_lvid_ratio")  # older model folders still hold these


def spread_key(figure: str, beats: bool) -> str:
    """Into `shared_spreads`. Stills err more than cines, so they have their own."""
    return figure if beats else f"{figure}_of_stills"


@dataclass(frozen=True)
class Calibration:
    """`focuspose train calibration` fits all that are not marked as judgement. The names are a stored format.

    The defaults are those of the networks of format 1, whose model folders and results carry none.
    """

    # The `refusal_score` above which a file that nobody named is refused.
    most_other_chance: float = 0.5

    # Each is passed by about one sound view in a hundred; the trust in a view is halved there.
    least_confidence: float = 0.02  # `ViewRecord.confidence`
    widest_border_mm: float = 5.0  # the median spread of the LV cavity's border, at the usual depth
    most_chi_square: float = 2.5  # `HeartFit.chi_squares`

    # Likewise for PLAX's calipers, which are then withheld.
    least_caliper_confidence: float = 0.1
    widest_caliper_mm: float = 5.0  # their mean spread in the key frames

    # The `ViewRecord.contraction` above which a still is plainly not end-diastole: at least halfway to end-systole.
    most_contraction: float = 0.5
    # For the stills that tell their phase best: what one in thirty passes at end-diastole, and what one in four does.
    doubtful_contraction: float = 1.0
    usual_contraction: float = 1.0

    # What the mean of an exam's `chi_squares` usually is. Above it, automatic contours are trusted less.
    usual_chi_square: float = 0.9
    # No sound exam's `HeartFit.shape_chi_square` reaches this. Above it, the shape is taken for no heart.
    most_shape_chi_square: float = 110.0

    # By judgement. The network's poses, like the paper's lines, already allow for the prior. These widen their
    # spreads so that the same evidence does not count twice, and the bounds are fitted with them in place.
    pose_widening: float = 1.25
    line_widening: float = 1.5
    misfit_widening: float = 2.0

    # The solver takes its evidence as independent. With these factors its bounds hold nine times in ten.
    degrees_factor: float = 2.45
    millimetres_factor: float = 2.8
    landmark_factor: float = 1.0  # of their SDs, so that the 90% ellipses hold

    # By judgement: the `Placement.doubt` at which the verdict becomes `check` and `poor`. `focuspose evaluate
    # corrections` gives the error under each verdict.
    doubtful_degrees: float = 18.0
    poor_degrees: float = 30.0

    # Errors that all views share do not show in the fit's covariance. With these SDs added, as shares of each figure
    # or in the unit of an excursion, the intervals hold nine times in ten.
    shared_spreads: Mapping[str, float] = field(
        default_factory=lambda: {
            "edv_ml": 0.085,
            "esv_ml": 0.085,
            "stroke_volume_ml": 0.05,
            "mass_g": 0.105,
            "long_axis_mm": 0.055,
        }
    )

    @classmethod
    def load(cls, folder: Path) -> Calibration:
        if not (folder / CALIBRATION_FILE).exists():
            return cls()
        try:
            stored = dict(json.loads((folder / CALIBRATION_FILE).read_bytes()).items())
            loaded = cls(**{name: value for name, value in stored.items() if name not in RETIRED})
            numbers = asdict(loaded)
            numbers |= numbers.pop("shared_spreads")
            for name, value in numbers.items():
                if not (isinstance(value, int | float) and 0 <= value < math.inf):
                    raise ValueError(f"{name} must be a number that is not negative")
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"The {CALIBRATION_FILE} of {folder.name} cannot be used: {error}") from error
        return loaded

    def save(self, folder: Path) -> None:
        write_whole(folder / CALIBRATION_FILE, (json.dumps(asdict(self), indent=2) + "\n").encode())

"""Holds the calipers' diameter against the LV that the other views show."""

import numpy as np

from FocusPoseLib.anatomy.lv_wall import first_exit
from FocusPoseLib.anatomy.surface_model import Surface, neighbours
from FocusPoseLib.estimation.placement import Placement
from FocusPoseLib.geometry.pose import unit
from FocusPoseLib.geometry.views import view_of

# A plane that misses the axis by half the radius cuts this much of the diameter. One on the axis gives 0.87 to 1.02
# on validation exams.
LEAST_SHARE = 0.85
FEWEST_OTHER_VIEWS = 3  # with fewer, the fitted LV is less sure than the calipers
_STEPS_MM = np.arange(60.0)


def _across(field: np.ndarray, centre: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The two ends of the cavity's chord through a point inside it."""
    rays = np.stack([direction, -direction])
    entries, shares, _ = neighbours((centre + rays[:, None] * _STEPS_MM[:, None]).reshape(-1, 3), Surface.LV_INNER)
    return centre + rays * first_exit((field[entries] * shares).sum(axis=1).reshape(2, -1), _STEPS_MM)[:, None]


def why_no_diameter(placement: Placement) -> str | None:
    """A smaller heart's PLAX fits about as well as a cut beside the axis, and neither gives this heart's diameter."""
    fit, plax = placement.fit, placement.views.get("PLAX")
    others = {view_of(clip) for clip in fit.measured} - {"PLAX"}
    if plax is None or plax.calipers is None or len(others) < FEWEST_OTHER_VIEWS:
        return None
    pose, scale = fit.in_model("PLAX")
    ends = pose.apply(plax.grid.to_mm(plax.calipers[plax.frame, 1:3]) * scale)
    field, direction = fit.field(), unit((ends[1] - ends[0]) * (1, 1, 0) + 1e-9)
    sideways = _across(field, ends.mean(axis=0) * (0, 0, 1), np.cross(direction, (0, 0, 1)))
    if np.isnan(sideways).any():
        return None
    diameter = np.linalg.norm(np.subtract(*_across(field, sideways.mean(axis=0), direction)))
    share = np.linalg.norm(ends[1] - ends[0]) / diameter
    if not share < LEAST_SHARE:
        return None
    return (
        f"PLAX is {100 * (1 - share):.0f}% narrower than the LV that the other views show, "
        "so it passes beside the long axis or shows another heart"
    )

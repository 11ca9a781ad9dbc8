"""The two pose errors of Freitas et al."""

from collections.abc import Mapping

import numpy as np

from FocusPoseLib.geometry.pose import Pose
from FocusPoseLib.geometry.views import REFERENCE_VIEW


def pose_errors(
    estimate: Mapping[str, Pose],
    truth: Mapping[str, Pose],
    centres_mm: Mapping[str, np.ndarray],
    reference: str = REFERENCE_VIEW,
) -> dict[str, tuple[float, float]]:
    """Per view, relative to the reference: the angle in degrees, and how far the image's centre is off."""
    errors = {}
    for view in truth:
        if view != reference:
            found, true = (poses[reference].inverse() @ poses[view] for poses in (estimate, truth))
            errors[view] = (
                found.degrees_to(true),
                float(np.linalg.norm(found.apply(centres_mm[view]) - true.apply(centres_mm[view]))),
            )
    return errors

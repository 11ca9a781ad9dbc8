"""The heart's own frame.

The origin is midway between the LV apex and the mitral centre. z runs from apex to base, x away from the
tricuspid valve, and y towards the inferior wall.
"""

import numpy as np

from FocusPoseLib.geometry.pose import Pose

TYPICAL_LV_LENGTH_MM = 88.0

# How the heart lies in a supine patient, taken from the atlas template.
HEART_TO_RAS = Pose.from_axes(origin=(0, 0, 0), right=(-0.80, -0.52, 0.30), down=(0.12, -0.62, -0.77))


def heart_frame(apex: np.ndarray, mitral: np.ndarray, tricuspid: np.ndarray) -> Pose:
    """The pose that maps the heart frame into the landmarks' frame."""
    long_axis = mitral - apex
    inferior = np.cross(long_axis, mitral - tricuspid)
    return Pose.from_axes((apex + mitral) / 2, right=np.cross(inferior, long_axis), down=inferior)

"""The shipped heart as a user's label map, lying anyhow in its scanner."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from FocusPoseLib.anatomy.heart import LabelMap
from FocusPoseLib.anatomy.shape_model import ShapeModel
from FocusPoseLib.geometry.coordinates import LPS_TO_RAS
from FocusPoseLib.geometry.pose import Pose, turn

TOTAL_SEGMENTATOR = {1: 3, 2: 1, 3: 5, 4: 2, 5: 4, 6: 6, 7: 7}  # from our numbers


def renumbered(label_map, numbers):
    """Labels that have no new number are dropped."""
    return replace(label_map, labels=np.array([numbers.get(old, 0) for old in range(256)], np.uint8)[label_map.labels])


def write_map(label_map, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    image, to_lps = sitk.GetImageFromArray(label_map.labels), LPS_TO_RAS @ label_map.ijk_to_ras
    spacing = np.linalg.norm(to_lps[:3, :3], axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((to_lps[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(to_lps[:3, 3].tolist())
    sitk.WriteImage(image, path)
    return path


_TEMPLATE, _MOVED = ShapeModel.load().template, Pose(turn((1, 2, 3), 40), np.array([30.0, -120.0, 400.0]))
# With no valves, so there is a gap at each.
CHAMBERS = renumbered(LabelMap(_TEMPLATE.labels, _MOVED.matrix @ _TEMPLATE.ijk_to_ras), {n: n for n in range(1, 8)})

"""The pipeline of Freitas et al. written plainly, as the baseline for speed.

It is spared what FocusPose has to find out: it is told the views, and where the probe is.
"""

from collections.abc import Mapping
from pathlib import Path

import pydicom

from FocusPoseLib.anatomy.prior import pose_prior
from FocusPoseLib.geometry.canvas import canvas_grid
from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.geometry.extraction import search_line
from FocusPoseLib.geometry.pose import Pose
from FocusPoseLib.geometry.triplets import solve_triplets
from FocusPoseLib.networks.models import Models
from FocusPoseLib.networks.resampling import resample_image


def plain_poses(exam: Path, grids: Mapping[str, PixelGrid], models: Models) -> dict[str, Pose]:
    """At its fastest setting: lines are searched for on the network's small canvas, not on the file's pixels."""
    canvases = {
        view: resample_image(pydicom.dcmread(exam / f"{view}.dcm").pixel_array, grid, canvas_grid())
        for view, grid in grids.items()
    }
    heatmaps = models.paper_heatmaps(canvases)
    lines = {pair: canvas_grid().to_mm(search_line(heatmap)) for pair, heatmap in heatmaps.items()}
    return solve_triplets(lines, {view: pose_prior()[view].pose for view in grids})

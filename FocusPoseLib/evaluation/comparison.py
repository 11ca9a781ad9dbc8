"""A result's poses against a truth.json, which gives each view's `ijk_to_ras`."""

from dataclasses import replace
from typing import Any

from FocusPoseLib.anatomy.prior import pose_prior
from FocusPoseLib.estimation.known_poses import true_poses
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.geometry.pose import Pose
from FocusPoseLib.geometry.scoring import pose_errors
from FocusPoseLib.geometry.views import view_of

Errors = dict[str, tuple[float, float]]


def errors_against(
    result: Result, truth: dict[str, Any], poses: dict[str, Pose] | None = None, reference: str | None = None
) -> Errors:
    """Degrees and millimetres per view, relative to `reference` or the first. `poses` stand in for the result's own."""
    true = true_poses(result, truth)
    centres = {view: record.centre_mm for view, record in result.views.items()}
    return pose_errors(poses or result.placement.solution.poses, true, centres, reference or next(iter(true)))


def mean_pose_errors(result: Result, truth: dict[str, Any]) -> Errors:
    """The baseline is not blamed for an image that FocusPose turned the wrong way round."""
    mean = {clip: pose_prior()[view_of(clip)].pose for clip in result.views}
    as_shown = {view: replace(record, grid=replace(record.grid, flip="none")) for view, record in result.views.items()}
    turned, unturned = (errors_against(each, truth, mean) for each in (result, replace(result, views=as_shown)))
    return {view: min(turned[view], unturned[view]) for view in turned}

"""Where the views usually lie in the heart frame, and how they stray: those that share a window do so together."""

import json
from functools import cache
from pathlib import Path

import numpy as np
from scipy.linalg import block_diag

from FocusPoseLib.geometry.pose import Pose, PoseBelief
from FocusPoseLib.geometry.solver import Solution
from FocusPoseLib.geometry.views import VIEWS, view_of
from FocusPoseLib.resources import MODELS

PRIOR_FILE = "pose_prior.json"


def save_prior(exams: list[dict[str, Pose]], folder: Path) -> None:
    means = {view: Pose.mean([poses[view] for poses in exams]) for view in VIEWS}
    offsets = [np.concatenate([poses[view].offset_from(means[view]) for view in VIEWS]) for poses in exams]
    stored = {
        "poses": {view: pose.matrix.tolist() for view, pose in means.items()},
        "covariance": np.cov(offsets, rowvar=False).round(8).tolist(),
    }
    (folder / PRIOR_FILE).write_text(json.dumps(stored) + "\n", encoding="utf-8")


@cache
def joint_prior(views: tuple[str, ...]) -> Solution:
    stored = json.loads((MODELS / PRIOR_FILE).read_bytes())
    rows = [6 * VIEWS.index(view) + row for view in views for row in range(6)]
    poses = {view: Pose.from_matrix(stored["poses"][view]) for view in views}
    return Solution(poses, np.array(stored["covariance"])[np.ix_(rows, rows)])


@cache
def pose_prior() -> dict[str, PoseBelief]:
    """Each view by itself."""
    return {view: PoseBelief(joint_prior(VIEWS).poses[view], joint_prior((view,)).covariance) for view in VIEWS}


def usual_poses(clips: tuple[str, ...]) -> Solution:
    """The prior ties the first clips of the views together. A further clip strays by itself."""
    firsts = tuple(clip for clip in clips if clip == view_of(clip))
    if firsts == clips:
        return joint_prior(clips)
    further = {clip: pose_prior()[view_of(clip)] for clip in clips if clip not in firsts}
    parts = [*([joint_prior(firsts)] if firsts else []), Solution.of(further)]
    poses = {clip: pose for part in parts for clip, pose in part.poses.items()}
    rows = [6 * list(poses).index(clip) + row for clip in clips for row in range(6)]
    covariance = block_diag(*(part.covariance for part in parts))
    return Solution({clip: poses[clip] for clip in clips}, covariance[np.ix_(rows, rows)])

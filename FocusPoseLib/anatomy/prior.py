"""Where the views usually lie in the heart frame, and how they stray: those that share a window do so together."""

import json
from functools import cache
from pathlib import Path

import numpy as np

from FocusPoseLib.geometry.pose import Pose, PoseBelief
from FocusPoseLib.geometry.solver import Solution
from FocusPoseLib.geometry.views import VIEWS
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

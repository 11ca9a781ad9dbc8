"""Where each view usually lies in the heart frame, and how far it strays."""

import json
from functools import cache
from pathlib import Path

import numpy as np

from FocusPoseLib.geometry.pose import Pose, PoseBelief
from FocusPoseLib.resources import MODELS

PRIOR_FILE = "pose_prior.json"


def fit_prior(poses: list[Pose]) -> PoseBelief:
    mean = Pose.mean(poses)
    return PoseBelief(mean, np.cov(np.stack([pose.offset_from(mean) for pose in poses]).T))


def save_prior(prior: dict[str, PoseBelief], folder: Path) -> None:
    rows = {
        view: {"pose": belief.pose.matrix.tolist(), "covariance": belief.covariance.tolist()}
        for view, belief in prior.items()
    }
    (folder / PRIOR_FILE).write_text(json.dumps(rows) + "\n", encoding="utf-8")


@cache
def pose_prior() -> dict[str, PoseBelief]:
    rows = json.loads((MODELS / PRIOR_FILE).read_text(encoding="utf-8"))
    return {view: PoseBelief(Pose.from_matrix(row["pose"]), np.array(row["covariance"])) for view, row in rows.items()}

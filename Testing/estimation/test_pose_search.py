import numpy as np
import pytest

from FocusPoseLib.anatomy.motion import HEART_UNKNOWNS
from FocusPoseLib.anatomy.prior import pose_prior
from FocusPoseLib.anatomy.surface_model import Surface, neighbours, surface_model
from FocusPoseLib.estimation.borders import Borders
from FocusPoseLib.estimation.pose_search import beating_field, likeliest_pose


@pytest.mark.parametrize("view", ["A4C", "A2C", "PLAX"])
def test_exact_borders_lead_back_to_their_plane_from_far_off(view):
    field, belief = beating_field(surface_model(), np.zeros(HEART_UNKNOWNS)), pose_prior()[view]
    offset = 1.5 * np.linalg.cholesky(belief.covariance) @ np.random.default_rng(1).normal(size=6)
    true, wrong = belief.pose.offset_by(offset), belief.pose.offset_by(-offset)
    image = np.mgrid[-80:80:0.7, 0:180:0.7].reshape(2, -1).T
    traced = []
    for surface in Surface:
        entries, shares, _ = neighbours(true.apply(image), surface)
        traced.append(image[np.abs((field[entries] * shares).sum(axis=1)) < 0.1])
    surfaces = np.repeat(list(Surface), [len(points) for points in traced])
    borders = Borders.of(np.concatenate(traced), surfaces, np.full(len(surfaces), 0.5))
    assert wrong.degrees_to(true) > 20
    assert likeliest_pose(field, borders, 1.0, [belief], wrong).degrees_to(true) < 2

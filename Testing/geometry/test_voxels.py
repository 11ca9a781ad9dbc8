import numpy as np
import pytest
from scipy.spatial import ConvexHull, Delaunay

from FocusPoseLib.geometry.voxels import enclosed_voxels

SIZE = (24, 21, 27)


def hull_corners(points):
    hull = ConvexHull(points)
    corners = points[hull.simplices]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    return np.where(((normals * hull.equations[:, :3]).sum(axis=1) > 0)[:, None, None], corners, corners[:, ::-1])


@pytest.mark.parametrize("seed", range(5))
def test_the_voxels_of_two_overlapping_solids_are_those_inside_either(seed):
    solids = np.random.default_rng(seed).uniform(0, np.subtract(SIZE, 1), (2, 12, 3))
    centres = np.moveaxis(np.indices(SIZE), 0, -1)
    expected = np.any([Delaunay(points).find_simplex(centres) >= 0 for points in solids], axis=0)
    assert np.array_equal(enclosed_voxels(np.concatenate([*map(hull_corners, solids)]), SIZE), expected)


def test_a_box_with_its_edges_on_the_voxels_centres_has_its_volume():
    box = 3.0 + 10 * np.indices((2, 2, 2)).reshape(3, -1).T
    assert enclosed_voxels(hull_corners(box), SIZE).sum() == 1000

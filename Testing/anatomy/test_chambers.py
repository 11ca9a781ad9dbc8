import numpy as np
import pytest
from scipy import ndimage

from FocusPoseLib.anatomy.beating_heart import BeatingHeart
from FocusPoseLib.anatomy.fields import distances_at, gradients_at, volumes_ml
from FocusPoseLib.anatomy.heart import FIELD_STEP_MM, signed_distance
from FocusPoseLib.anatomy.lv_wall import CIRCUMFERENTIAL, LONGITUDINAL, Wall, segment_means, wall_faces
from FocusPoseLib.anatomy.meshes import enclosed_ml, follow, sphere, wrap
from FocusPoseLib.anatomy.segments import SEGMENT_NAMES, are_neighbours
from FocusPoseLib.anatomy.surface_model import SHAPE, Surface, grid_points, surface_model
from FocusPoseLib.anatomy.usual_motion import beyond_usual

POINTS = grid_points().reshape(*SHAPE, 3)


def ball(centre, radius):
    return (np.linalg.norm(POINTS - centre, axis=-1) - radius).astype(np.float32)


@pytest.mark.parametrize("seed", range(5))
def test_a_ball_has_its_volume_and_its_gradients_point_outwards(seed):
    rng = np.random.default_rng(seed)
    centre, radius = rng.uniform(-15, 15, 3), rng.uniform(25, 40)
    fields = ball(centre, radius)[None]
    assert volumes_ml(fields) == pytest.approx(4 / 3 * np.pi * radius**3 / 1000, rel=0.025)
    distances, gradients = gradients_at(fields, centre + radius * sphere()[0][None])
    assert distances == pytest.approx(0, abs=0.3) and gradients[0] == pytest.approx(sphere()[0], abs=0.12)


def test_a_cavity_that_closes_has_no_volume():
    assert volumes_ml(ball(0, -2)[None]) == [0]


def test_a_mesh_wraps_a_crescent_and_its_vertices_go_with_it():
    fields = np.stack([np.maximum(ball((0, 0, z), 42), -ball((32, 0, z), 45)) for z in (0, 12)])
    vertices = follow(fields, wrap(fields[:1])[0])
    assert np.percentile(np.abs(distances_at(fields, vertices)), 95) < 0.5
    assert enclosed_ml(vertices, sphere()[1]) == pytest.approx(volumes_ml(fields), rel=0.06)
    assert np.median(vertices[1] - vertices[0], axis=0) == pytest.approx((0, 0, 12), abs=0.3)


def ellipsoidal_wall(sizes, thickness_mm=(8, 12)):
    """By phase; its apex stays still."""
    sizes = np.array(sizes, float)
    centres = (sizes - sizes[0]) * (0, 0, 1)

    def distances(surface, points):
        parts = zip(
            points, centres, sizes + np.outer(thickness_mm, (1, 1, 1)) * (surface == Surface.LV_OUTER), strict=True
        )
        return np.stack([size[0] * (np.linalg.norm((at - centre) / size, axis=-1) - 1) for at, centre, size in parts])

    return Wall.cast(distances, centres - sizes * (0, 0, 1), centres + sizes * (0, 0, 1), np.array([-1.0, 0, 0]))


def test_a_ventricle_that_shrinks_by_a_fifth_has_that_strain():
    wall = ellipsoidal_wall([(25, 25, 45), (20, 20, 36)])
    assert enclosed_ml(wall.inner[0], wall_faces()) == pytest.approx(4 / 3 * np.pi * 25 * 25 * 45 / 1000, rel=0.03)
    assert [wall.strain_percent(edges)[1] for edges in (LONGITUDINAL, CIRCUMFERENTIAL)] == pytest.approx(
        [-20, -20], abs=0.5
    )
    figures = wall.segment_figures()
    assert figures["thickness_mm"] == pytest.approx(8, abs=0.4)
    assert figures["thickening_percent"] == pytest.approx(50, abs=3)


def test_a_base_that_closes_does_not_pass_for_a_longer_wall():
    def distances(surface, points):
        barrel = np.maximum(np.linalg.norm(points[..., :2], axis=-1) - 22, -40 - points[..., 2])
        floors = np.reshape((40, 28), (2, *[1] * (points.ndim - 2)))  # the second is past the first ring
        return np.maximum(barrel, points[..., 2] - floors) - 8 * (surface == Surface.LV_OUTER)

    ends = np.array([[0, 0, 40.0]] * 2)
    assert -10 < Wall.cast(distances, -ends, ends, np.array([-1.0, 0, 0])).strain_percent(LONGITUDINAL)[1] < 0


def test_segments_lie_where_their_names_say():
    """In the heart frame, x is lateral, y inferior and z basal."""
    middles = segment_means(ellipsoidal_wall([(25, 25, 45)] * 2).inner[0])
    for name, (x, y, z) in zip(SEGMENT_NAMES, middles, strict=True):
        assert (x < -5, x > 5) == ("septal" in name, "lateral" in name), name
        assert (y < -5, y > 5, z > 12) == ("anter" in name, "infer" in name, "basal" in name), name


def test_neighbours_share_an_edge():
    around = {number: {other for other in range(1, 18) if are_neighbours(number, other)} for number in (1, 8, 13, 17)}
    assert around == {
        1: {1, 2, 6, 7},
        8: {2, 7, 8, 9, 13, 14},
        13: {7, 8, 12, 13, 14, 16, 17},
        17: {13, 14, 15, 16, 17},
    }


def test_slopes_foretell_what_a_change_of_the_weights_does():
    def measures(weights):
        heart = BeatingHeart(surface_model(), weights[None])
        wall = heart.wall([0])
        lengths = [heart.length(edges, 0, wall.inner[0], wall.rays[0]) for edges in (LONGITUDINAL, CIRCUMFERENTIAL)]
        return [*lengths, *(heart.volume(Surface(surface), 0) for surface in range(5))]

    steps = np.random.default_rng(0).normal(0, 0.1, (6, surface_model().modes.shape[1]))
    changes = [[up[0] - down[0] for up, down in zip(measures(step), measures(-step), strict=True)] for step in steps]
    foretold = 2 * steps @ np.transpose([slopes for _, slopes in measures(0 * steps[0])])
    assert (np.linalg.norm(changes - foretold, axis=0) < 0.15 * np.linalg.norm(changes, axis=0)).all()


def test_motion_beyond_the_usual_names_a_weak_free_wall_and_not_the_septum():
    usual = np.ones(17) - beyond_usual(np.ones(17))
    motion = 25 * usual
    assert beyond_usual(motion) == pytest.approx(0, abs=1e-6)
    motion[10] /= 2  # mid inferolateral
    assert "septal" in SEGMENT_NAMES[motion.argmin()] and beyond_usual(motion).argmin() == 10


@pytest.mark.parametrize("seed", range(3))
def test_signed_distances_agree_with_scipy(seed):
    mask = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(30, 25, 20)), 4) > 0.02
    outside = ndimage.gaussian_filter(ndimage.distance_transform_edt(~mask), 0.8)
    far = ~ndimage.maximum_filter(mask, 7)
    assert signed_distance(mask)[far] == pytest.approx((outside[far] - 0.5) * FIELD_STEP_MM, abs=0.001)
    assert ((signed_distance(mask) < 0) == mask).mean() > 0.95

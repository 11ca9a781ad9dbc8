import numpy as np
import pytest
from estimation.changed_records import true_record

from FocusPoseLib.anatomy.calipers import beat_indices
from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.anatomy.lv_wall import Wall, wall_faces
from FocusPoseLib.estimation.advice import plane_advice
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.estimation.simpson import disk_volume_ml
from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.geometry.pose import Pose, turn
from FocusPoseLib.simulation.truth import true_volumes


@pytest.fixture(scope="module")
def ellipsoid():
    def distances(_, points):
        return 25 * (np.linalg.norm(points / (25, 25, 45), axis=-1) - 1)

    return Wall.cast(distances, *np.array([[(0, 0, -45)], [(0, 0, 45)]]), np.array([-1, 0, 0])).inner[0], wall_faces()


def test_advice_says_how_a_plane_misses(ellipsoid):
    through, beside = (Pose.from_axes((0, miss, -60), (1, 0, 0), (0, 0, 1)) for miss in (0.01, 15))
    assert plane_advice("A4C", through, *ellipsoid)["foreshortening_percent"] < 1
    advice = plane_advice("A4C", beside, *ellipsoid)
    assert advice == pytest.approx({"foreshortening_percent": 10, "apex_miss_mm": 15}, abs=1)
    advice = plane_advice("PSAX", Pose(turn((1, 0, 0), 20), np.zeros(3)), *ellipsoid)
    assert advice == pytest.approx({"tilt_degrees": 20, "level_percent": 50}, abs=1)


def test_simpson_gives_the_volume_of_half_an_ellipsoid():
    grid = PixelGrid((500, 260), (0.3, 0.25), (130, 0))
    x, y = np.moveaxis(grid.all_mm(), 2, 0)

    def section(radius):
        inside = (x / radius) ** 2 + ((y - 100) / 85) ** 2 < 1
        return (inside * np.where(y < 100, Contour.LV, Contour.LA)).astype(np.uint8), grid

    assert disk_volume_ml([section(25), section(30)]) == pytest.approx(2 / 3 * np.pi * 25 * 30 * 85 / 1000, rel=0.01)
    assert disk_volume_ml([section(25)]) == pytest.approx(2 / 3 * np.pi * 25 * 25 * 85 / 1000, rel=0.01)


def test_linear_indices_follow_their_formulae():
    diastole, systole = (np.outer(depths, (0.6, 0.8)) for depths in ([0, 10, 60, 70], [0, 14, 44, 58]))
    indices = beat_indices(diastole, systole)
    assert list(indices.values()) == pytest.approx([50, 30, 10, 10, 40, 0.4, 182.0], abs=0.05)


def fitted(exam, views):
    """From true contours at true poses."""
    records = {view: true_record(exam.views[view], view) for view in views}
    return Result("true", records).measurements.intervals


def test_true_contours_give_true_volumes_and_fewer_views_give_wider_intervals(cohort):
    for exam in cohort.exams(4, seed=9):
        truth, whole, single = true_volumes(exam.patient), fitted(exam, exam.views), fitted(exam, ["A4C"])
        assert whole["edv_ml"].value == pytest.approx(truth["edv_ml"], rel=0.06)
        assert whole["ef_percent"].value == pytest.approx(truth["ef_percent"], abs=4)
        widths = [(each["edv_ml"].high - each["edv_ml"].low) / each["edv_ml"].value for each in (whole, single)]
        assert widths[0] < widths[1]

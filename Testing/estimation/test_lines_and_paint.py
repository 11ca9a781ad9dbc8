import numpy as np
import pytest
from scipy import ndimage

from FocusPoseLib import InputError
from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.evaluation.comparison import errors_against
from FocusPoseLib.storage.report import report

PAIR = ("PLAX", "PSAX")


def test_true_lines_set_by_hand_give_the_true_poses(sample, sample_truth):
    result = sample
    for line in (line for line in sample_truth["lines"] if line["points"]):
        result = result.with_line((line["view"], line["other"]), line["points"])
    assert np.max(list(errors_against(result, sample_truth).values())) < 1
    assert all(result.placement.bounds[view] < sample.placement.bounds[view] for view in sample.placement.bounds)


def test_a_reset_line_gives_the_automatic_poses_back(sample):
    reset = sample.with_line(PAIR, [(10, 10), (90, 200)]).with_line_reset(PAIR)
    assert not reset.edits
    assert report(reset) == report(sample)


def test_a_wider_contour_gives_a_larger_volume(sample):
    result = sample
    for view, record in sample.views.items():
        labels = record.contours["ed"].copy()
        labels[ndimage.binary_dilation(labels == Contour.LV, iterations=5) & (labels == Contour.LV_WALL)] = Contour.LV
        result = result.with_contours(view, "ed", labels)
    assert result.measurements.figures["edv_ml"] > 1.1 * sample.measurements.figures["edv_ml"]


@pytest.mark.parametrize("points", [[(1, 1), (1, 1)], [(1, 1), (np.nan, 4)], [(1, 2, 3)]])
def test_a_line_that_is_no_line_is_refused(sample, points):
    with pytest.raises(InputError):
        sample.with_line(PAIR, points)

from types import SimpleNamespace

import numpy as np
import pytest

from FocusPoseLib.estimation.figures import SEGMENT_FIGURES
from FocusPoseLib.storage.bullseye import RAMP, SCALES, UNSEEN, bullseye, segment_colours


def test_every_figure_of_the_segments_has_a_scale_whose_ends_hold_what_lies_beyond():
    assert SCALES.keys() == SEGMENT_FIGURES.keys()
    for name, (low, high) in SCALES.items():
        colours = segment_colours(name, [low - 5, high + 5, np.nan])
        assert list(map(tuple, colours)) == [RAMP[0], RAMP[-1], UNSEEN]


@pytest.mark.parametrize(
    ("number", "x", "y"), [(1, 0, -0.3), (9, -0.18, 0.1), (5, 0.26, 0.15), (14, -0.11, 0), (17, 0, 0)]
)
def test_a_segment_lies_where_the_aha_puts_it(number, x, y):
    values = np.full(17, np.nan)
    values[number - 1] = 99
    picture = np.asarray(bullseye(SimpleNamespace(segments={"motion_mm": values}), "motion_mm", 400))
    rows, columns = np.nonzero((picture[:360] == RAMP[-1]).all(axis=-1))
    assert (columns.mean() / 400 - 0.5, rows.mean() / 400 - 0.5) == pytest.approx((x, y), abs=0.03)

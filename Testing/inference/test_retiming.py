import numpy as np
import pytest

from FocusPoseLib.anatomy.beats import SYSTOLE_PHASE
from FocusPoseLib.errors import InputError
from FocusPoseLib.storage.archive import pack, unpack


def test_another_end_systole_is_measured_and_the_old_frame_keeps_its_correction(sample):
    old = sample.views["PLAX"].systole
    point = np.argwhere(sample.views["PLAX"].contours["es"] == 1)[:1, ::-1]
    moved = sample.with_border_points("PLAX", "es", point, "lv").with_systole("PLAX", old - 3)
    assert list(moved.edits.border_points) == [("PLAX", f"frame {old}", "lv")]
    assert moved.figures["lvids_mm"] > sample.figures["lvids_mm"] + 1
    record = unpack(pack(moved)).views["PLAX"]
    assert (
        record.systole == record.chosen["systole"] == record.loop.frames[record.loop.index_at(SYSTOLE_PHASE)] == old - 3
    )
    assert record.frame_phases[old - 3] == pytest.approx(SYSTOLE_PHASE)
    assert list(moved.with_systole("PLAX", old).edits.border_points) == [("PLAX", "es", "lv")]
    with pytest.raises(InputError, match="run the exam again"):
        sample.with_systole("PLAX", 500)

from dataclasses import replace

import numpy as np
import pytest

from FocusPoseLib.anatomy.beats import SYSTOLE_PHASE
from FocusPoseLib.errors import InputError
from FocusPoseLib.estimation.carried_edits import under_earlier_names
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


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("cab", {"A4C": "a", "A4C_2": "b", "A4C_3": "c"}),
        ("ac", {"A4C": "a", "A4C_3": "c"}),
        ("cb", {"A4C": "c", "A4C_2": "b"}),
        ("dac", {"A4C": "a", "A4C_3": "c", "A4C_4": "d"}),
    ],
)
def test_a_file_keeps_its_name_however_the_clips_are_ranked_again(sample, after, expected):
    def clips(files):
        names = ("A4C", "A4C_2", "A4C_3")
        return {name: replace(sample.views["A4C"], file=file) for name, file in zip(names, files, strict=False)}

    named = under_earlier_names(clips("abc"), clips(after))
    assert [(name, record.file) for name, record in named.items()] == list(expected.items())

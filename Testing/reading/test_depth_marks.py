import numpy as np
import pytest
from reading.made_files import Screen, with_text
from reading.scanner_files import LOSSLESS_JPEG, PHILIPS, SONOSITE
from reading.screen_marks import with_marks

from FocusPoseLib.reading.clip import open_clip
from FocusPoseLib.reading.depth_marks import find_depth_marks
from FocusPoseLib.reading.formats.readers import read_frames


@pytest.mark.parametrize("seed", range(8))
def test_a_row_is_found_at_any_slant_with_marks_missing_among_stray_dots(seed):
    rng = np.random.default_rng(seed)
    gap, slant = rng.uniform(18, 40), rng.uniform(-0.8, 0.8)
    row = np.add((350, 20), np.outer(np.arange(12) * gap, (np.sin(slant), np.cos(slant))))
    shown = [*np.delete(row, rng.choice(range(1, 11), 2, replace=False), axis=0), *rng.uniform(0, 480, (15, 2))]
    marks = find_depth_marks(with_marks(np.zeros((1, 480, 700), np.uint8), shown))
    assert np.linalg.norm(marks.ends[1] - marks.ends[0]) / marks.gaps == pytest.approx(gap, rel=0.005)


def test_speckle_text_and_a_time_axis_are_not_depth_marks():
    frames, _ = with_text(Screen().frames(), (4, 4), "\n".join(["MI 1.3 TIS 0.4"] * 3))
    assert find_depth_marks(with_marks(frames, [(x, 232) for x in range(10, 310, 20)])) is None
    assert find_depth_marks(np.zeros((1, 8, 8), np.uint8)) is None


@pytest.mark.parametrize("path", [SONOSITE, LOSSLESS_JPEG, PHILIPS], ids=lambda path: path.name)
def test_the_proposal_agrees_with_a_scanners_own_scale(path):
    clip = open_clip(path)
    marks = find_depth_marks(np.stack(list(read_frames(clip.header, range(0, min(clip.header.frames, 24), 4)))))
    length_mm = marks.likely_length_mm(clip.sector.mask.any(axis=1).sum())
    assert length_mm / np.linalg.norm(marks.ends[1] - marks.ends[0]) == pytest.approx(
        clip.header.spacing_mm[0], rel=0.01
    )

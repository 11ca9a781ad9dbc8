import numpy as np
import pytest

from FocusPoseLib.anatomy.beats import Beat
from FocusPoseLib.errors import InputError
from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.inference.records import Loop, ViewRecord
from FocusPoseLib.inference.timing import Timing

BEATS = tuple(Beat(start, start + 8, 20) for start in (2, 22, 42))
FOUND = Timing(22, BEATS[1], BEATS, steady=range(55))


def record(**fields):
    loop = Loop((22, 30), np.array([0, 0.4]), np.ones((2, 4, 4), np.uint8))
    return ViewRecord("a", PixelGrid((4, 4), (1, 1), (0, 0)), "file", loop, 60, np.arange(60) * 40.0, 30, **fields)


def test_only_the_frames_of_measured_beats_have_a_phase():
    clip = record(beats=BEATS[1:], other_beats=BEATS[:1], steady_frames=(0, 54))
    assert np.flatnonzero(np.isfinite(clip.frame_phases)).tolist() == list(range(22, 55))
    assert clip.frame_phases[[22, 30, 42, 50]] == pytest.approx([0, 0.4, 0, 0.4])
    assert clip.frame_beats[[21, 22, 41, 42, 55]].tolist() == [-1, 1, 1, 2, -1]
    assert clip.cycle_ms == pytest.approx(800)


def test_a_record_that_was_stored_without_lengths_has_phases_too():
    clip = record(beats=(Beat(2, 10), Beat(22, 30)))
    assert clip.frame_phases[2:31] == pytest.approx(np.arange(29) % 20 / 20)
    assert clip.cycle_ms == pytest.approx(800) and record(beats=(Beat(22, 30),)).cycle_ms is None


def test_the_automatic_frames_given_back_change_nothing():
    assert FOUND.with_choices("a", {"frame": 22, "systole": 30}) == FOUND


def test_a_corrected_end_systole_moves_that_of_every_beat():
    timing = FOUND.with_choices("a", {"systole": 12})
    assert timing.beat == Beat(2, 12) and timing.beats == (Beat(2, 12), Beat(22, 32), Beat(42, 52))


def test_a_chosen_beat_is_measured_alone_and_keeps_its_number():
    timing = FOUND.with_choices("a", {"beat": 2, "systole": 51})
    assert timing.beats == (Beat(42, 51),) and timing.all_beats[2] == timing.beat


def test_both_ends_make_a_beat_where_none_was_found():
    assert Timing(0, withheld="no beat").with_choices("a", {"frame": 3, "systole": 9}).beats == (Beat(3, 9),)


@pytest.mark.parametrize(
    ("timing", "chosen", "words"),
    [
        (FOUND, {"beat": 3}, "beats are 0 to 2"),
        (FOUND, {"frame": 2, "systole": 30}, "more than a beat apart"),
        (Timing(0, withheld="no beat"), {"systole": 5}, "give that frame too"),
    ],
)
def test_an_impossible_choice_says_why(timing, chosen, words):
    with pytest.raises(InputError, match=words):
        timing.with_choices("a", chosen)

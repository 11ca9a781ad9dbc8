"""Beats from a simulated clip's pictures and its true areas, which the tests spoil as a tracing might."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from simulated_beat import BEAT, simulated_beat

from FocusPoseLib.anatomy.beats import Beat
from FocusPoseLib.errors import InputError
from FocusPoseLib.inference.evidence import view_evidence
from FocusPoseLib.inference.key_frames import key_frames, timing_at_rate
from FocusPoseLib.inference.one_patient import check_one_heartbeat
from FocusPoseLib.inference.recognition import recognise
from FocusPoseLib.inference.rhythm import IRREGULAR, UNMATCHED, matched_between_clips
from FocusPoseLib.reading.clip import clip_from_array
from FocusPoseLib.reading.options import FileOptions

SYSTOLE = 8


@pytest.fixture(scope="module")
def heart(cohort):
    return simulated_beat(cohort, screen=(150, 200))


def clip_of(heart, order, frame_ms=43.0):
    return clip_from_array(heart[0][order], "clip", None, frame_ms * np.arange(len(order)))


def timing_of(heart, order, spoilt=1.0, frame_ms=43.0):
    return key_frames(clip_of(heart, order, frame_ms), heart[1][order] * spoilt, FileOptions())


def cycles(*lengths):
    """A short cycle ends before the LV has filled, and its successor starts some way into ejection."""
    order = []
    for before, length in zip((BEAT, *lengths), lengths, strict=False):
        first = 2 * (before < 16)
        filled = BEAT - 1 if length >= 16 else 15
        order += [*range(first, SYSTOLE), *np.linspace(SYSTOLE, filled, length - SYSTOLE + first).round()]
    return np.array(order, int)


@pytest.mark.parametrize("frame_ms", [43.0, 21.0], ids=["70 a minute", "143 a minute"])
@pytest.mark.parametrize("start", [0, 4, 8, 12, 16])
def test_a_clip_of_one_cycle_counts_wherever_it_starts(heart, start, frame_ms):
    order = (start + np.arange(BEAT)) % BEAT
    beat = timing_of(heart, order, frame_ms=frame_ms).beat
    assert (order[beat.diastole], order[beat.systole], beat.length) == (0, SYSTOLE, BEAT)


@pytest.mark.parametrize("count", [22, 25, 28, 33])
@pytest.mark.parametrize("start", [3, 13])
def test_a_little_more_than_one_cycle_gives_the_true_rate(heart, start, count):
    assert timing_of(heart, (start + np.arange(count)) % BEAT).beat.length == pytest.approx(BEAT, abs=0.5)


@pytest.mark.parametrize(("frames", "factor"), [([12], 1.6), ([4], 0.3), ([10, 11], 1.5), ([20, 21], 0.7)])
def test_frames_that_are_traced_badly_move_neither_end(heart, frames, factor):
    order, spoilt = (15 + np.arange(45)) % BEAT, np.ones(45)
    spoilt[np.add(frames, 5)] = factor
    assert timing_of(heart, order, spoilt).beats == (Beat(5, 13), Beat(25, 33))


def test_a_tracing_that_drifts_hides_no_beat(heart):
    timing = timing_of(heart, (15 + np.arange(85)) % BEAT, np.linspace(0.6, 1.4, 85))
    assert [beat.diastole for beat in timing.beats] == [5, 25, 45, 65]
    assert [beat.length for beat in timing.beats] == pytest.approx([BEAT] * 4, abs=0.5)


@pytest.mark.parametrize(
    ("lengths", "kept"),
    [((20, 20, 21, 20), None), ((20, 20, 13, 28, 20, 20, 20), [20, 40, 101, 121]), ((13, 22, 13, 22, 14), [35, 70])],
    ids=["regular", "one early beat", "fibrillation"],
)
def test_beats_that_follow_cycles_of_like_length_are_measured(heart, lengths, kept):
    timing = timing_of(heart, cycles(*lengths))
    assert (IRREGULAR in timing.remarks) == bool(kept)
    assert not kept or [beat.diastole for beat in timing.beats] == pytest.approx(kept, abs=1)


def test_a_cavity_that_hardly_changes_has_beats_if_the_pictures_do(heart):
    order = (15 + np.arange(45)) % BEAT
    stiff = 1000 + heart[1] / heart[1].max() * 40
    assert timing_of((heart[0], stiff), order).beats == (Beat(5, 13), Beat(25, 33))


def test_the_other_clips_rate_finds_a_beat_but_never_in_less_than_a_cycle(heart):
    def at_rate(count):
        order = (15 + np.arange(count)) % BEAT
        return timing_at_rate(clip_of(heart, order), np.c_[heart[1][order]], 860)

    assert at_rate(30).beats == (Beat(5, 13),) and at_rate(18) is None


def test_irregular_clips_are_matched_with_each_other(heart):
    alone = {"long": timing_of(heart, cycles(20, 28, 13, 28, 20)), "short": timing_of(heart, cycles(20, 13, 20, 20))}
    matched = matched_between_clips(alone)

    def before(timing):
        return [timing.cycle_before[beat] / 43 for beat in timing.beats]

    assert min(before(alone["long"])) > 25
    assert all(before(timing) == pytest.approx([20] * len(timing.beats), abs=2) for timing in matched.values())
    early = replace(alone["short"], cycle_before=dict.fromkeys(alone["short"].cycle_before, 500.0))
    assert matched_between_clips({"long": alone["long"], "early": early})["early"].withheld == UNMATCHED


@pytest.mark.parametrize(
    ("frame_ms", "added", "sign"),
    [(40.0, 0.1, None), (28.0, 0, "different rates"), (43.0, 3, "empty very differently")],
)
def test_nameless_clips_with_no_scale_are_refused_if_two_views_beat_unlike(heart, models, frame_ms, added, sign):
    order = (15 + np.arange(65)) % BEAT
    found = recognise(clip_of(heart, order), FileOptions(), models)
    other = timing_of((heart[0], heart[1] + added * heart[1].max()), order, frame_ms=frame_ms)
    clips = [(replace(found, view=view), each) for view in ("A4C", "PLAX") for each in (timing_of(heart, order), other)]
    check_one_heartbeat(clips[:3])
    with pytest.raises(InputError, match=sign) if sign else nullcontext():
        check_one_heartbeat(clips)


def test_a_long_clip_is_traced_only_where_it_is_measured(heart, models, monkeypatch):
    for module in ("timing", "frame_tracing"):
        monkeypatch.setattr(f"FocusPoseLib.inference.{module}.TRACED_FRAMES", 30)
    clip = clip_of(heart, (15 + np.arange(125)) % BEAT)
    plain, late = (
        view_evidence(recognise(clip, FileOptions("A4C", beat=beat), models), "clip", models).record
        for beat in (None, 4)
    )
    assert [beat.diastole for beat in plain.beats] == pytest.approx(range(5, 125, BEAT), abs=1)
    assert set(plain.frame_beats) == {-1, 0, 1} and not plain.is_traced(50)
    assert set(late.frame_beats) == {-1, 4} and not late.is_traced(50)
    assert all(each.is_traced(frame) for each in (plain, late) for frame in np.flatnonzero(each.frame_beats >= 0))


@pytest.mark.parametrize(("start", "is_measured"), [(0, True), (2, False), (4, False)])
def test_a_few_frames_give_end_diastole_if_they_last_a_whole_systole(heart, start, is_measured):
    timing = timing_of(heart, np.arange(start, SYSTOLE + 1, 2), frame_ms=86.0)
    assert (timing.diastole, timing.withheld is None) == (0, is_measured)

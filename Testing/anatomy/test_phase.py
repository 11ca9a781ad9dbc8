from itertools import product

import numpy as np
import pytest

from FocusPoseLib.anatomy.beats import Beat, CavityCurve, beat_phases, best_beat


def cavity(frames, period, start=0):
    """Ejection, rapid filling, diastasis and the atrial kick; largest where (frame + start) % period is 0."""
    phase = (np.arange(frames) + start) / period % 1
    return np.interp(phase, [0, 0.05, 0.3, 0.4, 0.6, 0.82, 1], [100, 98, 64, 60, 86, 89, 100])


def whole_beats(*curve):
    return CavityCurve(*curve).whole_beats()


def test_end_diastole_is_within_a_frame_in_noisy_clips_of_any_length():
    random = np.random.default_rng(0)
    hits = []
    for _ in range(200):
        period = int(random.integers(12, 45))
        frames, start = int(period * random.uniform(1.5, 5)), int(random.integers(period))
        area = cavity(frames, period, start) + random.normal(0, 0.8, frames)
        area[random.integers(frames)] *= random.choice([1, 1, 0, np.nan, 1.6, 0.4])
        curve = CavityCurve(area, np.arange(frames) * 900 / period)
        beats = curve.whole_beats()
        assert len(beats) <= frames / period + 1
        beat = best_beat(beats, curve.area)
        systole = (beat.systole - beat.diastole) / period % 1
        hits.append((beat.diastole + start + 1) % period <= 2 and 0.25 < systole < 0.5)
    assert np.mean(hits) > 0.93


def test_r_waves_win_over_the_cavity():
    assert whole_beats(cavity(45, 20), np.arange(45) * 40.0, (45, 838, 5000)) == [Beat(1, 8), Beat(21, 28)]


@pytest.mark.parametrize("period", [10, 20, 43])
@pytest.mark.parametrize("timed", [True, False])
def test_any_piece_of_a_clip_gives_the_true_ends_of_the_beat_or_none(period, timed):
    for start, frames in product(range(period), range(2, 2 * period)):
        area = cavity(frames, period, start)
        curve = CavityCurve(area, np.arange(frames) * 860 / period if timed else None)
        beats, diastole = curve.whole_beats(), curve.plain_diastole()
        assert all(area[beat.diastole] > 95 and area[beat.systole] < 63 for beat in beats), (start, frames)
        assert diastole is None or area[diastole] > 95, (start, frames)
        assert beats or frames < 1.3 * period, (start, frames)
        assert not beats or frames > 0.55 * period, (start, frames)


@pytest.mark.parametrize("beat_ms", [400, 860, 1300])
def test_a_loop_of_one_beat_from_r_wave_to_r_wave_is_whole(beat_ms):
    assert whole_beats(cavity(20, 20), np.arange(20) * beat_ms / 20) == [Beat(0, 8)]


@pytest.mark.parametrize("area", [[], [50], [50] * 20, [0, np.nan], [50, 50.5, 49.7, 50.4, 49.6, 50.5] * 5])
def test_a_still_or_frozen_cavity_has_no_beats(area):
    assert whole_beats(np.array(area)) == []


def test_the_best_beat_is_whole_and_typical():
    area = cavity(105, 20)
    area[35:55] *= 1.1
    assert best_beat(whole_beats(area), area).diastole in (20, 60, 80)


def test_phase_is_linear_in_time_between_the_ends_of_the_beat():
    frames, phases = beat_phases(Beat(2, 6, 16), range(30))
    assert frames.tolist() == list(range(2, 18)) and phases[[0, 2, 4, 10]] == pytest.approx([0, 0.2, 0.4, 0.7])
    assert beat_phases(Beat(0, 2), range(3), np.array([0, 75, 100.0]))[1] == pytest.approx([0, 0.3, 0.4])
    assert beat_phases(Beat(3, 0), range(4))[1] == pytest.approx([0.4, 0.6, 0.8, 0])


@pytest.mark.parametrize("diastole", range(20))
def test_a_clip_of_one_cycle_has_every_phase_wherever_it_starts(diastole):
    frames, phases = beat_phases(Beat(diastole, (diastole + 8) % 20, 20), range(20))
    assert phases == pytest.approx((frames - diastole) % 20 / 20) and len(frames) == 20

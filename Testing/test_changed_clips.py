"""A clip that was cut, padded, resized or overlaid gives the figures of the clean clip, or none."""

from functools import partial

import cv2
import numpy as np
import pytest
from reading.made_files import as_rgb, jpeg
from simulated_beat import BEAT, simulated_beat

from FocusPoseLib.errors import InputError
from FocusPoseLib.evaluation.masking import planted_names
from FocusPoseLib.inference.key_frames import key_frames
from FocusPoseLib.inference.view_records import view_record
from FocusPoseLib.pipeline import Source, analyse_sources
from FocusPoseLib.reading.clip import clip_from_array, open_clip
from FocusPoseLib.reading.options import FileOptions
from FocusPoseLib.resources import SAMPLE_EXAM
from FocusPoseLib.simulation.export import record

FRAME_MS = 43.0


@pytest.fixture(scope="module")
def heart(cohort):
    return simulated_beat(cohort, screen=(240, 320))


def recorded(frames, areas, frame=None, frame_ms=FRAME_MS):
    clip = clip_from_array(np.asarray(frames), "clip", None, frame_ms and frame_ms * np.arange(len(frames)))
    options = FileOptions(frame=frame)
    return view_record(clip, "clip", options, timing=key_frames(clip, np.asarray(areas, float), options))


def moved(frame, probe, scale=1.0, degrees=0.0):
    return cv2.warpAffine(frame, cv2.getRotationMatrix2D(probe, degrees, scale), frame.shape[::-1]) * (frame > 0)


def assert_true_beat(found, areas, true):
    assert (areas[found.frame], areas[found.systole]) == pytest.approx((true.max(), true.min()), rel=0.04)


@pytest.mark.parametrize("scale", [0.75, 0.88, 0.93, 1.07, 1.15])
def test_frames_after_a_change_of_depth_are_not_used(heart, scale):
    frames, true, probe = heart
    areas = np.concatenate([true, true[:5], scale**2 * np.tile(true, 2)[5:]])
    found = recorded([*frames, *frames[:5], *(moved(each, probe, scale) for each in [*frames[5:], *frames])], areas)
    assert_true_beat(found, areas, true)
    assert max(found.loop.frames) < 25 and "steady only in frames 0 to 24" in found.notes[0]


def test_a_sliding_probe_gives_no_beat_but_the_steady_part_before_it_does(heart):
    frames, true, probe = heart
    sliding = [moved(frames[index % BEAT], probe, degrees=index) for index in range(2 * BEAT)]
    areas = np.tile(true, 2) * np.linspace(1, 0.6, 2 * BEAT)
    assert recorded(sliding, areas).systole is None
    areas = np.concatenate([true, true, areas])
    assert_true_beat(recorded([*frames, *frames, *sliding], areas), areas, true)


def test_a_frozen_frame_is_a_still_and_repeated_frames_do_no_harm(heart):
    frames, true, _ = heart
    wobble = true[0] * np.random.default_rng(0).normal(1, 0.02, 30)
    frozen = recorded([frames[0]] * 30, wobble)
    assert frozen.systole is None and "does not move" in frozen.notes[0]
    order = np.concatenate([np.tile(np.arange(BEAT), 2).repeat(2), [BEAT - 1] * 60])
    assert_true_beat(recorded(frames[order], true[order], frame_ms=FRAME_MS / 2), true[order], true)


def test_a_clip_that_freezes_during_ejection_gives_no_systole(heart):
    frames, true, _ = heart
    order = [*range(12, BEAT), *range(4), *[4] * 25, *range(13, BEAT)]
    assert recorded(frames[order], true[order]).systole is None


def test_part_of_a_beat_is_measured_only_at_an_end_diastole_that_is_seen_or_given(heart):
    frames, true, _ = heart
    assert "no whole, steady heartbeat" in recorded(frames[3:14], true[3:14]).withheld
    for found in (recorded(frames[:10], true[:10]), recorded(frames[:4], true[:4], frame=0)):
        assert (found.frame, found.systole, found.withheld) == (0, None, None)


def test_two_frames_are_the_ends_of_a_beat_only_if_they_are_far_apart(heart):
    frames, true, _ = heart
    ends = recorded(frames[[8, 0]], [60, 100], frame_ms=None)
    assert (ends.frame, ends.systole) == (1, 0)
    assert recorded(frames[[0, 8]], [100, 90], frame=0, frame_ms=None).systole == 1
    assert recorded(frames[2:4], true[2:4], frame_ms=None).withheld and recorded(frames[[0, 8]], [100, 60]).withheld


def with_flow(frames):
    coloured, (rows, columns) = as_rgb(frames), frames.shape[1:3]
    coloured[1::2, rows // 2 : rows * 5 // 8, columns * 7 // 16 : columns * 9 // 16] = (230, 40, 0)
    return coloured


def test_colour_flow_is_not_measured_but_a_tint_is(heart):
    frames, true, _ = heart
    assert "colour flow" in recorded(with_flow(frames), true).withheld
    assert recorded(as_rgb(frames, (1, 0.7, 0.3)), true).withheld is None


def test_planted_names_cannot_be_read_and_no_wall_is_cut(cohort):
    outcomes = list(planted_names(cohort, 20, seed=0))
    assert sum(each.legible_before for each in outcomes) > 15
    assert not any(each.legible or each.wall_cut for each in outcomes)


def sample_clip(view):
    clip = open_clip(SAMPLE_EXAM / f"{view}.dcm")
    return np.stack(list(clip.frames())), np.array(clip.header.spacing_mm), clip.header.frame_ms


def source(name, frames, spacing, frame_ms=None, view=None):
    times = frame_ms and frame_ms * np.arange(len(frames))
    return Source(partial(clip_from_array, frames, name, tuple(spacing), times), FileOptions(view))


def test_a_plain_whole_clip_is_chosen_before_a_coloured_or_zoomed_one(models):
    frames, spacing, _ = sample_clip("PLAX")
    frames, (rows, columns) = frames[:4], frames.shape[1:]
    middle = frames[:, rows // 4 : rows * 3 // 4, columns * 5 // 16 : columns * 11 // 16]
    sources = {
        "colour": source("plax colour", with_flow(frames), spacing),
        "zoomed": source("plax zoomed", middle.repeat(2, axis=1).repeat(2, axis=2), spacing / 2),
        "whole": source("plax", frames[:1], spacing),
    }
    result = analyse_sources("three", sources, models=models)
    assert result.views["PLAX"].file == "whole"
    assert "no colour flow" in result.passed_over["colour"]
    with pytest.raises(InputError, match="colour Doppler"):
        analyse_sources(
            "nameless", {"IM_1": source("IM_1", with_flow(frames[:2].repeat(2, 0)), spacing)}, models=models
        )


def test_a_picture_that_is_only_named_as_a_view_gives_no_figures(cohort, models):
    nothing = record(next(cohort.exams(1, 3, ["no heart"])).views["no heart"])
    result = analyse_sources("named", {"a4c": source("a4c", nothing.frames, nothing.grid.spacing)}, models=models)
    assert not any(result.figures.values())
    assert any("named A4C but shows none of the views" in warning for warning in result.warnings)


def test_nameless_clips_of_hearts_of_two_sizes_are_refused(models):
    clips = {view: sample_clip(view) for view in ("A4C", "PLAX")}
    sources = {
        f"{view} {size}": source(view, frames[:1], size * spacing)
        for view, (frames, spacing, _) in clips.items()
        for size in (0.75, 1.1)
    }
    with pytest.raises(InputError, match="several patients"):
        analyse_sources("mixed", sources, models=models)


def test_short_axes_of_two_sizes_and_one_poor_retake_are_still_one_heart(models):
    clips = {view: sample_clip(view) for view in ("A4C", "PLAX", "PSAX")}
    sources = {
        f"{view} {size}": source(view, frames[index : index + 1], (1 if view == "A4C" else size) * spacing)
        for view, (frames, spacing, _) in clips.items()
        for index, size in enumerate((0.75, 1.1))
    }
    assert {"A4C", "PLAX", "PSAX"} <= analyse_sources("levels", sources, models=models).views.keys()


def changed(frames, spacing, random, trims):
    first = random.integers(len(frames)) if trims else 0
    count = int(len(frames) * random.uniform(0.3, 1.4)) if trims else len(frames)
    frames = frames[(first + np.arange(count)) % len(frames)]
    size = (np.array(frames.shape[:0:-1]) * random.uniform(0.75, 1.3)).astype(int)
    spacing, quality = spacing * frames.shape[:0:-1] / size, int(random.integers(65, 95))
    padding = random.integers(120, size=(2, 2))
    resized = (np.pad(cv2.resize(each, size, interpolation=cv2.INTER_CUBIC), padding) for each in frames)
    return np.stack([cv2.imdecode(np.frombuffer(jpeg(each, quality), np.uint8), 0) for each in resized]), spacing


def test_padding_resizing_encoding_and_trimming_keep_a_figure_or_withhold_it(models):
    def figures(view, frames, spacing, frame_ms):
        sources = {view: source(view, frames, spacing, frame_ms, view)}
        return analyse_sources("changed", sources, models=models).measurements.figures

    random = np.random.default_rng(0)
    for view, tolerances in (
        ("A4C", {"edv_ml": {"rel": 0.1}, "ef_percent": {"abs": 6}}),
        ("PLAX", {"lvidd_mm": {"rel": 0.05}, "lvids_mm": {"rel": 0.07}, "ivsd_mm": {"abs": 1.5}}),
    ):
        frames, spacing, frame_ms = sample_clip(view)
        clean = figures(view, frames, spacing, frame_ms)
        for trims in (False, True, True, True):
            found = figures(view, *changed(frames, spacing, random, trims), frame_ms)
            for name, tolerance in tolerances.items():
                assert clean[name] is not None
                assert (trims and found[name] is None) or found[name] == pytest.approx(clean[name], **tolerance), name

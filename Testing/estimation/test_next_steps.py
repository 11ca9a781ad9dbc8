from dataclasses import replace

import numpy as np
import pytest
from estimation.changed_records import with_clip, with_scale_source
from slicer_app.mistracing import mistraced

from FocusPoseLib.anatomy.landmark_words import key_landmarks, landmark_tag, landmark_words
from FocusPoseLib.estimation.next_steps import Task, next_steps
from FocusPoseLib.geometry.views import VIEWS
from FocusPoseLib.inference.records import HAND_LANDMARKS


def asked(result):
    return [(step.task, step.clip) for step in next_steps(result)]


def changed(result, clip, **changes):
    return with_clip(result, clip, replace(result.views[clip], **changes))


@pytest.fixture(scope="module")
def astray(sample):
    return mistraced(sample, "SX")


@pytest.mark.parametrize("view", VIEWS)
def test_every_view_names_landmarks_that_can_be_set(view):
    words = landmark_words(f"{view}_2")
    assert set(key_landmarks(view)[1]) <= set(words) <= set(HAND_LANDMARKS)
    assert len({each.name for each in words.values()}) == len(words) and all(map(landmark_tag, words))


def test_a_mistraced_view_gets_its_landmarks_and_then_its_border(sample, astray):
    first = next_steps(astray)[0]
    assert first.text == "SX: click the apex and the mitral hinges"
    found = sample.measurements.landmarks("SX", "ed")
    placed = astray.with_landmarks("SX", "ed", {name: found[name] for name in first.landmarks})
    assert asked(placed)[0] == (Task.BORDER, "SX") and first not in next_steps(placed)
    assert (Task.BORDER, "SX") not in asked(placed.with_contours("SX", "ed", sample.views["SX"].contours["ed"]))


def test_a_wrong_frame_comes_before_points_that_would_be_lost_with_it(astray):
    assert asked(changed(astray, "A2C", withheld="shows the heart in systole"))[0] == (Task.FRAME, "A2C")


def test_nothing_is_asked_of_what_is_rejected_or_accepted(astray):
    assert "SX" not in [clip for _, clip in asked(astray.with_rejection("liver", "SX"))]
    assert not next_steps(astray.with_reviewed()) and not next_steps(astray.with_rejection("hopeless"))


def test_what_keeps_a_figure_from_being_given_is_asked_for(sample):
    assert (Task.CALIPERS, "PLAX") in asked(changed(sample, "PLAX", calipers_withheld="they are unclear"))
    videos = with_scale_source(sample, "estimated")
    assert [clip for task, clip in asked(videos) if task is Task.SCALE] == ["A4C", "PLAX"]


def test_hand_set_lines_that_cannot_all_hold_are_pointed_out(sample):
    result = sample
    for other, shift in (("A2C", 90), ("PLAX", -90), ("PSAX", 90), ("SX", -90)):
        for pair in (("A4C", other), (other, "A4C")):
            result = result.with_line(pair, np.array([[240 + shift, 50], [240, 300]]))
    result = result.with_line(("A2C", "PLAX"), [[100, 100], [400, 120]]).with_line(
        ("PLAX", "A2C"), [[50, 90], [60, 300]]
    )
    assert any(step.pair in result.edits.lines and "cannot hold" in step.why for step in next_steps(result))

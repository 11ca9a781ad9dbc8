from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from FocusPoseLib import load_result
from FocusPoseLib.anatomy.landmarks import LANDMARKS
from FocusPoseLib.errors import InputError
from FocusPoseLib.estimation.carried_edits import under_earlier_names
from FocusPoseLib.inference.records import HAND_LANDMARKS, Edits
from FocusPoseLib.storage.archive import pack, unpack
from FocusPoseLib.storage.report import report

POINTS = [[100.5, 120.0], [110.0, 90.25]]


@pytest.fixture(scope="module")
def stored():
    return load_result(Path(__file__).parents[1] / "storage/format_2").refitted()


@pytest.fixture(scope="module")
def plain(stored):
    return replace(stored, edits=Edits())


@pytest.fixture(scope="module")
def edited(plain):
    return plain.with_border_points("A4C", "es", POINTS, "la").with_landmarks("A4C", "ed", {"apex": (120, 40)})


def test_points_are_stored_and_reported(edited):
    opened = unpack(pack(edited))
    assert opened.edits.corrected and opened.edits.fit_alike(edited.edits)
    assert report(opened)["views"]["A4C"]["set_by_user"] == {
        "ed": {"painted": False, "border_points": {}, "landmarks": {"apex": [120, 40]}},
        "es": {"painted": False, "border_points": {"la": POINTS}, "landmarks": {}},
    }
    assert not edited.edits.in_clips(["PLAX"]) and set(HAND_LANDMARKS) <= set(LANDMARKS)


def test_landmarks_add_up_and_none_removes(edited):
    both = edited.with_landmarks("A4C", "ed", {"mitral_left": (100, 150)})
    assert list(both.edits.landmarks["A4C", "ed"]) == ["apex", "mitral_left"]
    assert both.with_landmarks("A4C", "ed", {"mitral_left": None}).edits.fit_alike(edited.edits)
    assert not edited.with_landmarks("A4C", "ed", {"apex": (121, 40)}).edits.fit_alike(edited.edits)
    for nothing in (None, []):
        assert not both.with_landmarks("A4C", "ed", None).with_border_points("A4C", "es", nothing, "la").edits


@pytest.mark.parametrize(
    ("edit", "arguments", "cause"),
    [
        ("with_border_points", ("ed", [1, 2]), "list of points"),
        ("with_border_points", ("ed", [(1, 2), (3,)]), "list of points"),
        ("with_border_points", ("ed", [(1, np.nan)]), "list of points"),
        ("with_border_points", ("ed", [(9000, 2)]), "outside A4C"),
        ("with_border_points", ("ed", np.ones((2001, 2))), "at most 2000"),
        ("with_border_points", ("ed", POINTS, "septum"), "lv_outer"),
        ("with_border_points", ("mid", POINTS), "no frame"),
        ("with_landmarks", ("ed", {"tip": (1, 2)}), "apex"),
        ("with_landmarks", ("ed", {"apex": "top"}), "one point"),
        ("with_landmarks", ("ed", {"apex": (5, -900)}), "outside A4C"),
        ("with_landmarks", ("ed", POINTS), "each name"),
        ("with_contours", ("ed", np.zeros((3, 3))), "rows and columns"),
    ],
)
def test_a_bad_correction_is_refused_with_its_cause(plain, edit, arguments, cause):
    with pytest.raises(InputError, match=cause):
        getattr(plain, edit)("A4C", *arguments)


def test_a_mask_of_255_is_not_taken_for_contours(plain):
    with pytest.raises(InputError, match="labels 0 to 6"):
        plain.with_contours("A4C", "ed", np.full(plain.views["A4C"].grid.shape, 255))


def test_points_follow_their_file_and_frame_into_a_new_run(plain, edited):
    record = plain.views["A4C"]
    renamed, lost = replace(plain, views={"A2C": record}, lines={}).with_edits_of(edited)
    assert renamed.edits.redrawn == {("A2C", "ed"), ("A2C", "es")} and not lost
    assert replace(plain, views={"A4C": replace(record, file="other.dcm")}, lines={}).with_edits_of(edited)[1] == [
        "the ES la border points of A4C",
        "the ED landmarks of A4C",
    ]


def test_a_correction_outlasts_another_choice_of_end_systole(plain, edited):
    record = plain.views["A4C"]
    other = replace(record, systole=None, beats=(), contours={"ed": record.contours["ed"]})
    moved, lost = replace(plain, views={**plain.views, "A4C": other}).with_edits_of(edited)
    stored, frame = unpack(pack(moved)), f"frame {record.systole}"
    assert not lost and any(frame in warning and "is kept" in warning for warning in stored.warnings)
    assert report(stored)["views"]["A4C"]["set_by_user"][frame]["border_points"] == {"la": POINTS}
    assert plain.with_edits_of(stored)[0].edits.fit_alike(edited.edits)
    assert not moved.with_border_points("A4C", frame, None, "la").edits.border_points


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

import numpy as np
import pytest
from reading.made_files import Screen, region, write_dicom, write_picture

from FocusPoseLib.reading.clip import clip_from_array, open_clip
from FocusPoseLib.reading.discovery import find_exams

CINE = Screen().frames(12)
OTHER_VIEW = np.ascontiguousarray(Screen(origin=(160.0, -60.0), depth=290.0).frames(12)[:, ::-1])
SERIES = {"PatientID": "7", "StudyInstanceUID": "1.2", "SeriesInstanceUID": "1.2.3"}


def clips(path):
    [exam] = find_exams([path])
    return {file.relative_to(exam.root).as_posix(): open_clip(file) for file in exam.clips}


def assert_same(clip, frames):
    assert np.array_equal(list(clip.frames()), list(clip_from_array(frames, "whole").frames()))


def test_numbered_pictures_are_a_cine_for_each_view(tmp_path):
    for number, frame in enumerate([*CINE, *OTHER_VIEW], 1):
        write_picture(tmp_path / f"frame{number}.png", frame)
    found = clips(tmp_path)
    assert set(found) == {"frame1.png", "frame13.png"}
    assert_same(found["frame1.png"], CINE)
    assert len(find_exams([tmp_path / "frame1.png"])[0].files) == 12


def test_a_folder_of_frames_that_is_named_after_a_view_is_a_clip_of_the_exam_above(tmp_path):
    for view, frames in (("A4C", CINE), ("plax", OTHER_VIEW)):
        for number, frame in enumerate(frames):
            write_picture(tmp_path / "exam" / view / f"{number:03}.png", frame)
    assert set(clips(tmp_path / "exam")) == {"A4C/000.png", "plax/000.png"}


def test_a_dicom_series_is_a_cine_in_the_order_of_its_instances(tmp_path):
    scale = [region((0, 0, 319, 239))]
    for number, frame in enumerate(CINE):
        tags = {"InstanceNumber": number + 1, "ContentTime": f"101500.{40 * number:03}", **SERIES}
        write_dicom(tmp_path / f"{7 * number % 12:x}.dcm", frame[None], SequenceOfUltrasoundRegions=scale, **tags)
    [clip] = clips(tmp_path).values()
    assert_same(clip, CINE)
    assert (clip.header.frame_ms, *clip.header.spacing_mm) == pytest.approx((40, 0.3, 0.3))


def test_stills_that_were_stored_one_by_one_stay_stills(tmp_path):
    for number, frame in enumerate(CINE):
        write_dicom(tmp_path / f"a/IM_{number}", frame[None], ContentTime=f"1015{5 * number:02}", **SERIES)
        write_picture(tmp_path / f"b/IMG_{number}.png", (CINE, OTHER_VIEW)[number % 2][number])
    assert len(clips(tmp_path / "a")) == len(clips(tmp_path / "b")) == 12


def test_files_that_are_written_over_are_looked_at_again(tmp_path):
    for frames, firsts in (
        ([*CINE, *OTHER_VIEW], {"01.png", "13.png"}),
        ([*CINE[:9], *[OTHER_VIEW[0]] * 15], {"01.png", "10.png"}),
    ):
        for number, frame in enumerate(frames, 1):
            write_picture(tmp_path / f"{number:02}.png", frame)
        assert set(clips(tmp_path)) == firsts

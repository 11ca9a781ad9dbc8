import numpy as np
import pytest
from pydicom import uid
from reading.made_files import Screen, as_rgb, region, with_text, write_dicom, write_picture, write_video

from FocusPoseLib.errors import InputError
from FocusPoseLib.reading.clip import Clip, clip_from_array, open_clip

SCREEN = Screen()
CINE, INK = with_text(SCREEN.frames(4), (8, 8))


def test_dicom_video_and_array_give_the_same_masked_clip(tmp_path):
    for clip in (
        open_clip(write_dicom(tmp_path / "a.dcm", as_rgb(CINE, (1, 0.85, 0.6)), uid.JPEGBaseline8Bit)),
        open_clip(write_video(tmp_path / "a.mp4", CINE)),
        clip_from_array(CINE / 255 * (255 / CINE[2].max()), "in memory"),
    ):
        frames = np.stack(list(clip.frames()))
        assert ((frames > 0) == clip.sector.mask).all() and not frames[:, INK].any()
        assert np.abs(frames.astype(int) - CINE)[:, SCREEN.mask()].mean() < 8
        assert clip.sector.origin_px == pytest.approx(SCREEN.origin, abs=1)


def test_kept_frames_are_not_decoded_again_and_the_rest_still_are(monkeypatch):
    pixels, asked = np.random.default_rng(0).integers(40, 200, (6, 64, 64), np.uint8), []

    def decode(indices):
        asked.extend(indices)
        return iter(pixels[indices])

    monkeypatch.setattr("FocusPoseLib.reading.clip._KEPT_PIXELS", 2 * pixels[0].size)
    clip = Clip(clip_from_array(pixels, "clip").header, decode)
    plain, keeping = np.stack(list(clip.frames())), clip.keeping_frames()
    assert np.array_equal(list(keeping.frames([1, 1, 3, 4])), plain[[1, 1, 3, 4]])
    asked.clear()
    assert np.array_equal(list(keeping.frames()), plain)
    assert asked == [0, 2, 4, 5]


def test_a_still_is_decoded_only_once(tmp_path):
    path = write_picture(tmp_path / "a.png", CINE[0])
    clip = open_clip(path)
    path.unlink()
    assert next(clip.frames()).any()


@pytest.mark.parametrize("level", [0, 90])
def test_a_blank_image_is_refused(level):
    with pytest.raises(InputError, match="empty is blank"):
        clip_from_array(np.full((3, 60, 80), level, np.uint8), "empty")


def test_a_blank_opening_is_looked_past():
    frames = np.concatenate([np.zeros((30, *SCREEN.shape), np.uint8), CINE])
    assert clip_from_array(frames, "late").sector.is_fan


def test_an_image_enlarged_after_calibration_loses_its_scale(tmp_path):
    clip = open_clip(write_dicom(tmp_path / "a.dcm", CINE, SequenceOfUltrasoundRegions=[region((0, 0, 159, 119))]))
    assert clip.header.spacing_mm is None and "resized" in clip.header.warnings[0]


def test_an_array_carries_its_scale_and_times():
    header = clip_from_array(CINE, "a", (0.3, 0.4), np.array([100, 120, 140, 160])).header
    assert (header.spacing_mm, header.frame_ms, header.times_ms[0]) == ((0.3, 0.4), 20, 0)
    with pytest.raises(InputError, match="not a 2D image"):
        clip_from_array(np.zeros(5), "a")


def test_a_colour_boxs_outline_is_filled_from_beside_it():
    plain = SCREEN.frames(4)
    column, top = plain.shape[2] // 2, plain.shape[1] // 2
    boxed = plain // 2 + (plain > 0)
    boxed[:, top - 50 : top + 50, column : column + 2] = 230
    assert next(clip_from_array(boxed, "boxed").frames())[top - 40 : top + 40, column : column + 2].max() < 140
    assert not clip_from_array(plain, "plain").sector.marks.any()


def test_a_clip_without_its_near_field_is_zoomed():
    frames = SCREEN.frames(2)
    assert (
        not clip_from_array(frames, "whole").is_zoomed and not clip_from_array(frames[:, ::-1], "apex down").is_zoomed
    )
    assert (
        clip_from_array(frames[:, 90:], "deep").is_zoomed
        and clip_from_array(frames[:, 110:190, 100:220], "box").is_zoomed
    )

import numpy as np
import pytest
from reading.scanner_files import LOSSLESS_JPEG, PHILIPS, PYDICOM, SONOSITE, STORE

from FocusPoseLib.reading.clip import open_clip
from FocusPoseLib.reading.discovery import find_exams
from FocusPoseLib.reading.formats.readers import read_frames, read_header

PALETTES = [STORE / f"OBXXXX1A{variant}.dcm" for variant in ("", "_rle", "_expb")]


def first_frame(path):
    return next(read_frames(read_header(path), [0]))


@pytest.mark.parametrize(
    ("path", "frames", "spacing_mm", "frame_ms"),
    [
        (SONOSITE, 120, 0.5105, 33.33),
        (PYDICOM / "examples_ybr_color.dcm", 30, None, 33.33),
        (PHILIPS, 30, 0.3076, 54.24),
        *((path, 1, 0.2623, None) for path in PALETTES),
        *((path.with_stem(f"{path.stem}_2frame"), 2, 0.2623, None) for path in PALETTES),
        (LOSSLESS_JPEG, 1, 0.2548, None),
        (STORE / "gdcm-US-ALOKA-16.dcm", 1, 0.3827, None),
        *((STORE / f"{name}.dcm", 1, None, None) for name in ("US1_J2KI", "US1_J2KR", "color-pl", "color-px")),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_reading(path, frames, spacing_mm, frame_ms):
    clip = open_clip(path)
    assert clip.header.frames == frames
    assert clip.header.spacing_mm == (spacing_mm and pytest.approx((spacing_mm, spacing_mm), abs=1e-4))
    assert clip.header.frame_ms == (frame_ms and pytest.approx(frame_ms, abs=0.01))
    assert next(clip.frames([0])).max() > 100


def test_stale_tags_and_two_panes_are_explained():
    assert "exceeds the image" in read_header(PYDICOM / "examples_ybr_color.dcm").warnings[0]
    assert "side by side" in read_header(STORE / "gdcm-US-ALOKA-16.dcm").refusal


@pytest.mark.parametrize(
    "paths",
    [
        PALETTES,
        [STORE / "color-pl.dcm", STORE / "color-px.dcm"],
        [STORE / "US1_J2KR.dcm", STORE / "US1_UNCR.dcm"],
        [STORE / "gdcm-US-ALOKA-16.dcm", STORE / "gdcm-US-ALOKA-16_big.dcm"],
        [PYDICOM / "MR_small.dcm", PYDICOM / "MR_small_jpeg_ls_lossless.dcm"],
    ],
)
def test_encodings_of_one_image_agree(paths):
    assert all(np.array_equal(first_frame(path), first_frame(paths[0])) for path in paths[1:])


def test_the_probe_is_found_at_full_and_half_size():
    full, half = open_clip(SONOSITE).sector, open_clip(PYDICOM / "examples_ybr_color.dcm").sector
    assert full.origin_px == pytest.approx((339.5, 18.5), abs=2)  # the middle of its ultrasound region
    assert 2 * np.array(half.origin_px) + 0.5 == pytest.approx(full.origin_px, abs=2)
    assert not full.mask[420:].any() and not full.mask[:, :70].any() and not full.mask[:, 608:].any()


def test_a_colour_box_stays_in_the_sector_and_the_scales_do_not():
    sector = open_clip(PHILIPS).sector
    assert sector.origin_px == pytest.approx((399.5, 62), abs=3)
    assert sector.mask[300:460, 360:480].all() and not sector.mask[:, 760:].any()


def test_a_banner_just_above_a_dark_fan_is_outside():
    sector = open_clip(PALETTES[0]).sector
    assert sector.is_fan and not sector.mask[:58].any()


def test_a_dicomdir_export_splits_by_study():
    exams = find_exams([PYDICOM / "dicomdirtests"])
    studies = [{read_header(file).study for file in exam.files} for exam in exams if "TINY" not in str(exam.files[0])]
    assert all(len(found) == 1 for found in studies) and len(set.union(*studies)) == len(studies) > 3

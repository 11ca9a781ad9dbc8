from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from FocusPoseLib import load_result
from FocusPoseLib.anatomy.labels import CONTOUR_STYLES, Contour
from FocusPoseLib.storage.tiles import BEAT_FRAMES, TILE, ClipTiles, rgb

STORED = Path(__file__).with_name("format_2")


def cavity_outline(picture):
    """(n, 2), as shares of the picture's width and height."""
    rows, columns = np.nonzero((np.asarray(picture) == rgb(CONTOUR_STYLES[Contour.LV][1])).all(axis=-1))
    return np.column_stack([columns, rows]) / picture.size


def test_the_fitted_cavity_beats_where_the_contours_are(sample):
    tiles = ClipTiles(sample, "A4C")
    beat = tiles.beat()
    height = beat.height // BEAT_FRAMES
    for key_frame, step in zip(tiles.key_frames, (0, 6), strict=True):
        traced = cavity_outline(key_frame)
        fitted = cavity_outline(beat.crop((0, step * height, beat.width, (step + 1) * height)))
        assert np.median(np.linalg.norm(fitted[:, None] - traced, axis=-1).min(axis=1)) < 0.015


def test_the_sector_fills_the_picture(sample):
    for clip in sample.views:
        lit = np.asarray(ClipTiles(sample, clip).key_frames[0]).any(axis=-1)
        assert lit.any(axis=1).mean() > 0.85 and lit.mean() > 0.45


@pytest.mark.parametrize(("flip", "axes"), [("lr", (-1,)), ("ud", (-2,)), ("both", (-1, -2))])
def test_a_flipped_file_is_shown_upright(flip, axes):
    result = load_result(STORED)
    record = result.views["A2C"]
    origin = np.where(
        [-1 in axes, -2 in axes], 2 * record.grid.centre_px - record.grid.origin_px, record.grid.origin_px
    )
    flipped = replace(
        record,
        grid=replace(record.grid, origin_px=tuple(origin), flip=flip),
        loop=replace(record.loop, images=np.flip(record.loop.images, axes)),
        contours={phase: np.flip(labels, axes) for phase, labels in record.contours.items()},
    )
    first, second = (
        ClipTiles(each, "A2C") for each in (result, replace(result, views=result.views | {"A2C": flipped}))
    )
    for one, other in ((first.key_frames[1], second.key_frames[1]), (first.beat(), second.beat())):
        assert cavity_outline(one).mean(axis=0) == pytest.approx(cavity_outline(other).mean(axis=0), abs=4 / TILE[0])

"""An exam's pictures: the overview, and those that the cohort's page shows.

They hold masked images and numbers only: no file name or tag.
"""

import textwrap
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
from PIL import Image

from FocusPoseLib.estimation.figures import SEGMENT_FIGURES, SHOWN_FIGURES
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.estimation.standing_heart import standing_heart
from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.geometry.pose import Pose
from FocusPoseLib.geometry.views import VIEW_COLOURS, view_of
from FocusPoseLib.storage.bullseye import bullseye
from FocusPoseLib.storage.tiles import TILE, WHITE, ClipTiles, rgb, write

PICTURE = "overview.png"
KEY_FRAMES, BEAT, PLANES = "page_{}.jpg", "page_{}_beat.jpg", "page_planes.jpg"
CAMERA = Pose.from_axes((0, 0, 5), right=(0.85, -0.5, 0), down=(0.3, 0.5, 0.8))  # in the heart frame, apex up
_PLANES_MM = 230  # across the tile
_COLUMNS = 4
_FOOTER_LINE = 24


def _resampled(pixels: np.ndarray, corners: np.ndarray) -> Image.Image:
    """A tile whose pixels (0, 0), (1, 0) and (0, 1) lie at `corners` of the source."""
    across, down = corners[1:] - corners[0]
    matrix = np.column_stack([across, down, corners[0] + 0.5 - (across + down) / 2])
    return Image.fromarray(pixels).transform(TILE, Image.Transform.AFFINE, tuple(matrix.ravel()))


def _planes_tile(result: Result) -> Image.Image:
    screen = PixelGrid(TILE[::-1], (_PLANES_MM / TILE[0],) * 2, (TILE[0] / 2, TILE[1] / 2))
    tile, nearest = Image.new("RGB", TILE), np.full(screen.shape, np.inf, np.float32)
    rows, columns = (np.arange(count, dtype=np.float32) for count in screen.shape)
    for view, record in result.views.items():
        camera = result.placement.solution.poses[view].inverse() @ CAMERA
        if not result.placement.is_placed(view) or abs(camera.normal[2]) < 0.02:
            continue
        starts = camera.apply(screen.to_mm([(0, 0), (1, 0), (0, 1)]))
        depths = -starts[:, 2] / camera.normal[2]
        corners = result.placement.grid(view).to_pixels((starts + np.outer(depths, camera.normal))[:, :2])
        grey = _resampled(record.image, corners)
        first, right, below = depths.tolist()
        depth = first + columns * (right - first) + rows[:, None] * (below - first)
        shown = (np.asarray(grey) > 0) & (depth < nearest)
        np.copyto(nearest, depth, where=shown)
        tints = np.outer(np.arange(256) * 0.8 + 50, 0.3 + 0.7 * np.array(VIEW_COLOURS[view_of(view)]))
        grey.putpalette(tints.astype(np.uint8).tobytes())
        tile.paste(grey.convert("RGB"), mask=Image.fromarray(shown))
    return tile


def _sheet(tiles: Sequence[Image.Image], columns: int, footer: int = 0) -> Image.Image:
    (width, height), rows = TILE, -(-len(tiles) // columns)
    sheet = Image.new("RGB", (columns * width, rows * height + footer))
    for index, tile in enumerate(tiles):
        sheet.paste(tile, (index % columns * width + (width - tile.width) // 2, index // columns * height))
    return sheet


def _footer(result: Result) -> list[str]:
    figures, intervals = result.figures, result.intervals
    parts = ["Rejected" if result.edits.is_rejected else f"Placement: {result.placement.verdict}"]
    for name, figure in SHOWN_FIGURES.items():
        if figure.on_picture and (value := figures[name]) is not None:
            interval = f" ({' to '.join(map(figure.number, intervals[name][1:]))})" if name in intervals else ""
            parts.append(f"{figure.label} {figure.text(value)}{interval}")
    parts += [*["90% intervals"] * bool(intervals), "Research use only"]
    unbroken = "     ".join(part.replace(" ", "_") for part in parts)
    return [line.replace("_", " ") for line in textwrap.wrap(unbroken, 170)]


class ExamPictures:
    """Each part is drawn once, and only if it is asked for."""

    def __init__(self, result: Result):
        self._result, self._clips = result, {clip: ClipTiles(result, clip) for clip in result.views}
        self._has_planes = any(map(result.placement.is_placed, result.views))

    @cached_property
    def _planes(self) -> Image.Image:
        return _planes_tile(self._result)

    def _bullseyes(self) -> list[Image.Image]:
        if (heart := standing_heart(self._result)) is None:
            return []
        names = [name for name in SEGMENT_FIGURES if name in heart.segments]
        return [bullseye(heart, name, min(TILE), (0, 0, 0), rgb(WHITE)) for name in names[:1]]

    def overview(self) -> Image.Image:
        # Those with both phases come first, so that each pair shares a row.
        clips = sorted((tiles.key_frames for tiles in self._clips.values()), key=len, reverse=True)
        tiles = [
            *(tile for clip in clips for tile in clip),
            *([self._planes] if self._has_planes else []),
            *self._bullseyes(),
        ]
        lines = _footer(self._result)
        picture = _sheet(tiles, _COLUMNS, _FOOTER_LINE * len(lines) + 8)
        for row, line in enumerate(lines, -len(lines)):
            write(picture, (6, picture.height + row * _FOOTER_LINE), line, size=16)
        return picture

    def _key_frames(self, clip: str) -> Image.Image:
        return _sheet(self._clips[clip].key_frames, 1)

    def for_page(self) -> dict[str, Callable[[], Image.Image]]:
        """How to draw each, by its file's name."""
        pictures: dict[str, Callable[[], Image.Image]] = {}
        for clip, record in self._result.views.items():
            pictures[KEY_FRAMES.format(clip)] = partial(self._key_frames, clip)
            if record.systole is not None:
                pictures[BEAT.format(clip)] = self._clips[clip].beat
        if self._has_planes:
            pictures[PLANES] = lambda: self._planes
        return pictures

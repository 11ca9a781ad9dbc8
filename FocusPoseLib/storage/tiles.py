"""One clip as small upright pictures: its key frames with all that was found in them, and its beat."""

from collections.abc import Iterator
from functools import cache, cached_property

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from FocusPoseLib.anatomy.labels import CONTOUR_STYLES, Contour
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.geometry.coordinates import FLIP_SIGNS, PixelGrid
from FocusPoseLib.geometry.cuts import mesh_cut
from FocusPoseLib.geometry.views import VIEW_COLOURS, VIEW_TABLE, view_of
from FocusPoseLib.inference.records import KEY_PHASES

TILE = (352, 308)  # across and down
BEAT_FRAMES = 15  # end-systole is one of them
PHASE_NAMES = {"ed": "end-diastole", "es": "end-systole"}
WHITE = (0.95, 0.95, 0.95)
_MARGIN = 1.03
_DASH_PX = 8
_LARGEST_BEAT_TILE = (264, 231)
_ALONG_PIECE = np.linspace((1, 0), (0, 1), 6)  # weights of its two ends
# Where two regions meet, the border has the colour of the later one.
_PAINT_ORDER = (Contour.AORTA, Contour.RA, Contour.RV, Contour.LA, Contour.LV_WALL, Contour.LV)
_RANKS = [_PAINT_ORDER.index(label) + 1 if label in _PAINT_ORDER else 0 for label in range(256)]


def rgb(colour: tuple[float, ...]) -> tuple[int, ...]:
    return tuple(round(255 * channel) for channel in colour)


@cache
def _lettering(text: str, size: int) -> Image.Image:
    """The same few words are on every tile, and setting them takes longer than the rest of it."""
    font = ImageFont.load_default(size)
    mask = Image.new("L", (round(font.getlength(text)) + 4, size + 4))
    ImageDraw.Draw(mask).text((2, 0), text, 255, font)
    return mask


def write(
    picture: Image.Image, place: tuple[float, float], text: str, colour: tuple[float, ...] = WHITE, size: int = 15
) -> None:
    """On black, and moved if need be so that all of it shows."""
    mask = _lettering(text, size)
    x, y = np.clip(place, 0, np.subtract(picture.size, mask.size)).astype(int).tolist()
    box = (x, y, x + mask.width, y + mask.height)
    picture.paste("black", box)
    picture.paste(rgb(colour), box, mask)


def _bounds(mask: np.ndarray) -> np.ndarray:
    """The first and the last (column, row) that is not 0, or those of the whole picture."""
    left, top, right, bottom = Image.fromarray(mask).getbbox() or (0, 0, *mask.shape[::-1])
    return np.array([(left, top), (right - 1, bottom - 1)])


def _outline(picture: Image.Image, labels: Image.Image) -> None:
    """Two pixels wide, one on each side of the border."""
    highest = lowest = np.pad(np.asarray(labels.point(_RANKS)), 1, "edge")
    for _ in range(2):
        highest = np.maximum(np.maximum(highest[:-2], highest[2:]), highest[1:-1]).T
        lowest = np.minimum(np.minimum(lowest[:-2], lowest[2:]), lowest[1:-1]).T
    paint = Image.fromarray(highest)
    paint.putpalette([0, 0, 0, *(channel for label in _PAINT_ORDER for channel in rgb(CONTOUR_STYLES[label][1]))])
    picture.paste(paint.convert("RGB"), mask=Image.fromarray(highest != lowest))


def _dashed(draw: ImageDraw.ImageDraw, ends: np.ndarray, colour: tuple[float, ...]) -> None:
    count = round(float(np.linalg.norm(ends[1] - ends[0])) / _DASH_PX / 2) + 1
    for dash in np.linspace(ends[0], ends[1], 2 * count).reshape(-1, 4).tolist():
        draw.line(dash, rgb(colour), 3)


def _is_telling(clip: str, other: str) -> bool:
    """Clips of one view lie nearly in one plane, but for the levels of the short axis. All their lines would hide the
    heart."""
    view = view_of(other)
    return view != view_of(clip) and (other == view or VIEW_TABLE[view].short_axis)


class ClipTiles:
    def __init__(self, result: Result, clip: str):
        self._result, self._clip, self._record = result, clip, result.views[clip]
        self._contours = {
            phase: result.measurements.contours(clip, phase)
            for phase in KEY_PHASES
            if self._record.key_frame(phase) is not None
        }

    @cached_property
    def _box(self) -> np.ndarray:
        """The first and the last (column, row) that are shown: the sector's whole depth, and all that is traced.
        A wide sector loses its two corners, which would leave most of the picture black."""
        spacing, sector = np.array(self._record.grid.spacing), _bounds(self._record.image)
        traced = [_bounds(labels) for labels in self._contours.values() if labels is not None and labels.any()]
        down_the_middle = np.column_stack([np.full(2, sector[:, 0].mean()), sector[:, 1]])
        needed = np.vstack([down_the_middle, *traced] if traced else [sector])
        low, high = needed.min(axis=0), needed.max(axis=0)
        half = _MARGIN * ((high - low + 1) * spacing / TILE).max() * np.array(TILE) / spacing / 2
        nearest = np.minimum(np.maximum(sector.mean(axis=0), high - half / _MARGIN), low + half / _MARGIN)
        return np.array([nearest - half, nearest + half]).round().astype(int)

    def _to_tile(self, pixels: np.ndarray, size: tuple[int, int] = TILE) -> np.ndarray:
        grid = self._record.grid
        low, high = np.sort(grid.to_mm(self._box + np.array([[-0.5], [0.5]])), axis=0)
        (across, down), (x, y) = (high - low) / size, -low / (high - low) * size - 0.5
        return PixelGrid(size[::-1], (across, down), (x, y)).to_pixels(grid.to_mm(pixels))

    def _cropped(self, pixels: np.ndarray) -> Image.Image:
        (left, top), (right, bottom) = self._box.tolist()
        return Image.fromarray(pixels).crop((left, top, right + 1, bottom + 1))

    def _resized(self, pixels: np.ndarray, resampling: Image.Resampling) -> Image.Image:
        return self._upright(self._cropped(pixels).resize(TILE, resampling))

    def _upright(self, tile: Image.Image) -> Image.Image:
        mirrors = Image.Transpose.FLIP_LEFT_RIGHT, Image.Transpose.FLIP_TOP_BOTTOM
        for sign, mirror in zip(FLIP_SIGNS[self._record.grid.flip], mirrors, strict=True):
            tile = tile.transpose(mirror) if sign < 0 else tile
        return tile

    def _draw_lines(self, tile: Image.Image) -> None:
        placement, draw = self._result.placement, ImageDraw.Draw(tile)
        for other in (other for other in self._result.views if other != self._clip):
            line, colour = placement.line((self._clip, other)), VIEW_COLOURS[view_of(other)]
            if line.set_by_user and line.points is not None:
                draw.line(self._to_tile(line.points).ravel().tolist(), rgb(colour), 5)
            is_shown = line.set_by_user or _is_telling(self._clip, other)
            if line.crossing is not None and is_shown and all(map(placement.is_placed, (self._clip, other))):
                _dashed(draw, self._to_tile(line.crossing), colour)

    def _key_frame(self, phase: str, frame: int) -> Image.Image:
        result, clip = self._result, self._clip
        tile = self._resized(self._record.loop.image_of(frame), Image.Resampling.BILINEAR).convert("RGB")
        self._draw_lines(tile)
        if (labels := self._contours[phase]) is not None:
            _outline(tile, self._resized(labels, Image.Resampling.NEAREST))
        if clip == "PLAX" and (calipers := result.measurements.calipers(frame)) is not None:
            draw, points = ImageDraw.Draw(tile), self._to_tile(calipers)
            draw.line(points.ravel().tolist(), "white", 2)
            for x, y in points:
                draw.ellipse((x - 4, y - 4, x + 4, y + 4), "white", "black")
        write(tile, (4, 4), clip, VIEW_COLOURS[view_of(clip)], 17)
        write(tile, (4, 25), PHASE_NAMES[phase] if self._record.systole is not None else "one frame")
        remarks = ["scale estimated"] * (not self._record.is_calibrated)
        remarks += ["does not fit"] * (clip in result.placement.misfits)
        remarks += ["rejected"] * (clip in result.edits.rejected_clips)
        for row, remark in enumerate(remarks):
            write(tile, (TILE[0], 4 + 19 * row), remark)
        return tile

    @cached_property
    def key_frames(self) -> list[Image.Image]:
        """End-diastole, then end-systole if the clip has one."""
        return [self._key_frame(*each) for each in zip(KEY_PHASES, self._record.key_frames, strict=False)]

    def _fitted_cavity(self, phases: np.ndarray, size: tuple[int, int]) -> Iterator[np.ndarray]:
        """At each phase, points close together on the line in which the clip's plane cuts the fitted LV."""
        result, clip = self._result, self._clip
        is_measured = clip in result.kept.views and clip not in result.placement.misfits
        if not is_measured or "ef_percent" not in result.measurements.intervals:
            return
        to_file = np.linalg.inv(result.placement.ijk_to_ras(clip))
        for phase in phases.tolist():
            if (surfaces := result.measurements.surfaces(phase)) is not None:
                pieces = mesh_cut(surfaces[0] @ to_file[:3, :3].T + to_file[:3, 3], result.measurements.faces)
                yield self._to_tile(_ALONG_PIECE @ pieces, size).reshape(-1, 2)

    def beat(self) -> Image.Image:
        """BEAT_FRAMES frames from the top down, with the fitted cavity that EF comes from. They are shrunk by whole
        factors, which is several times faster, and the page stretches them to a tile's shape."""
        loop = self._record.loop
        indices = [loop.index_at(step / BEAT_FRAMES) for step in range(BEAT_FRAMES)]
        across, down = np.ceil((np.ptp(self._box, axis=0) + 1) / _LARGEST_BEAT_TILE).astype(int).tolist()
        frames = [self._upright(self._cropped(loop.images[index]).reduce((across, down))) for index in indices]
        width, height = frames[0].size
        strip = Image.new("RGB", (width, BEAT_FRAMES * height))
        for step, frame in enumerate(frames):
            strip.paste(frame, (0, step * height))
        for step, points in enumerate(self._fitted_cavity(loop.phases[indices], (width, height))):
            corners = np.floor(points[((points >= 0) & (points < (width - 1, height - 1))).all(axis=1)])
            dots = corners[:, None] + np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) + (0, step * height)
            ImageDraw.Draw(strip).point(dots.ravel().tolist(), rgb(CONTOUR_STYLES[Contour.LV][1]))
        return strip

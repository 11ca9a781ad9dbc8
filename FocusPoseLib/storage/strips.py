"""Two views along the line where they cross, marked so that a person can see whether they agree."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from FocusPoseLib.anatomy.labels import CONTOUR_STYLES, FITTED_COLOUR, Contour
from FocusPoseLib.anatomy.landmark_model import ANNULI
from FocusPoseLib.anatomy.landmark_words import CURVE_TAGS, landmark_tag
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.geometry.lines import crossing, line_through
from FocusPoseLib.geometry.pose import Pose
from FocusPoseLib.geometry.views import VIEW_TABLE, Pair, colour_of, view_of
from FocusPoseLib.storage.tiles import rgb

HALF_WIDTH_MM = 24.0
PIXEL_MM = 0.4
TICK_PX = 14
NEAR_PLANE_MM = 6.0  # about a beam's thickness: a landmark this near to the other plane should show in it too
DIAL = PixelGrid((124, 140), (0.8, 0.8), (84.0, 56.0))  # the right heart lies to the left


def _mark(draw: ImageDraw.ImageDraw, place: np.ndarray, colour: tuple[float, ...], is_filled: bool) -> None:
    radius = 3 if is_filled else 5
    draw.ellipse((*place - radius, *place + radius), rgb(colour) if is_filled else None, rgb(colour))


def _write(draw: ImageDraw.ImageDraw, place: np.ndarray, text: str, colour: tuple[float, ...]) -> None:
    draw.text(tuple(place), text, rgb(colour), ImageFont.load_default(12), "mm", stroke_width=1, stroke_fill="black")


def _landmarks(result: Result, clip: str) -> dict[str, np.ndarray]:
    """At end-diastole, in the heart frame."""
    pose, grid = result.placement.solution.poses[clip], result.placement.grid(clip)
    return {name: pose.apply(grid.to_mm(point)) for name, point in result.measurements.landmarks(clip, "ed").items()}


def _strip_frames(result: Result, pair: Pair) -> tuple[dict[str, Pose], PixelGrid] | None:
    """For each view, a frame in its plane whose x runs along the crossing, away from the first view's probe."""
    placement = result.placement
    poses, chords = placement.solution.poses, {side[0]: placement.line(side).crossing for side in (pair, pair[::-1])}
    if chords[pair[0]] is None:
        return None
    ends = np.vstack(
        [poses[view].apply(placement.grid(view).to_mm(chord)) for view, chord in chords.items() if chord is not None]
    )
    along = (ends[1] - ends[0]) * np.copysign(1, (ends[1] - ends[0]) @ poses[pair[0]].rotation[:, 1])
    start, end = ends[np.argsort(ends @ along)[[0, -1]]]
    frames = {view: Pose.from_axes(start, along, np.cross(along, poses[view].normal)) for view in pair}
    half = round(HALF_WIDTH_MM / PIXEL_MM)
    return frames, PixelGrid((2 * half + 1, int(np.linalg.norm(end - start) / PIXEL_MM)), (PIXEL_MM,) * 2, (0, half))


def marked_strips(result: Result, pair: Pair) -> list[np.ndarray] | None:
    """RGB, at end-diastole, with the crossing along the middle row. Each has its traced borders and, as dots, its
    landmarks; rings are the other's landmarks that lie in this plane too. On both, a tick in each view's colour shows
    where the line meets that view's LV border: the first's above, the second's below."""
    if (found := _strip_frames(result, pair)) is None:
        return None
    frames, grid = found
    images, labels = {}, {}
    for view, frame in frames.items():
        in_image = (result.placement.solution.poses[view].inverse() @ frame).apply(grid.all_mm())[..., :2]
        pixels = np.moveaxis(result.placement.grid(view).to_pixels(in_image), -1, 0)[::-1]
        image, traced = result.views[view].image, result.measurements.contours(view, "ed")
        images[view] = ndimage.map_coordinates(image, pixels, order=1)
        labels[view] = ndimage.map_coordinates(0 * image if traced is None else traced, pixels, order=0)
    landmarks = {view: _landmarks(result, view) for view in pair}
    middle, strips = grid.shape[0] // 2, []
    for own, frame in frames.items():
        strip = np.repeat(images[own][..., None], 3, axis=2)
        strip[middle, ::4] = 255
        for label, (_, colour) in reversed(CONTOUR_STYLES.items()):
            inside = labels[own] == label
            strip[inside & ~ndimage.binary_erosion(inside, border_value=1)] = rgb(colour)
        picture = Image.fromarray(strip)
        draw = ImageDraw.Draw(picture)
        for view, top in zip(pair, (middle - TICK_PX, middle), strict=True):
            for name, point in landmarks[view].items():
                local = frame.inverse().apply(point)
                if abs(local[2]) < NEAR_PLANE_MM:
                    place = grid.to_pixels(local[:2])
                    _mark(draw, place, colour_of(view), view == own)
                    if view == own:
                        _write(draw, np.add(place, (18, 0)), landmark_tag(name), colour_of(view))
            is_seen = ndimage.binary_erosion(images[view][middle] > 0, iterations=4)  # a sector's edge is no border
            for border in np.flatnonzero(np.diff(labels[view][middle] == Contour.LV) & is_seen[1:]).tolist():
                draw.rectangle((border - 1, top, border + 1, top + TICK_PX - 1), rgb(colour_of(view)))
        strips.append(np.array(picture))
    return strips


def turn_dial(result: Result, pair: Pair) -> np.ndarray | None:
    """RGB: the fitted heart's valves, RV insertions and papillary muscles, seen from the apex as in PSAX.

    The LV is nearly round, so only these fix a view's turn about the long axis. A long-axis view is a line across
    them, and each view's own landmarks are dots in its colour."""
    if (fit := result.measurements.fit) is None:
        return None
    curves = {
        name: fit.size * curve.at(fit.weights(0))
        for name, curve in fit.model.landmarks.curves.items()
        if name != "apex"
    }
    picture = Image.new("RGB", DIAL.shape[::-1])
    draw = ImageDraw.Draw(picture)
    level = Pose(np.eye(3), np.array([0, 0, np.mean([curve[:, 2].mean() for curve in curves.values()])]))
    for view in pair:
        line = crossing(level, result.placement.solution.poses[view])
        if line is not None and not VIEW_TABLE[view_of(view)].short_axis:
            ends = DIAL.to_pixels(line_through(line.mean(axis=0), line[1] - line[0], 100))
            draw.line(ends.ravel().tolist(), rgb(colour_of(view)), 2)
    for name, curve in curves.items():
        places = DIAL.to_pixels(curve[:, :2])
        centre = places.mean(axis=0)
        if name in ANNULI:
            draw.polygon(
                places.ravel().tolist(), outline=rgb(tuple(np.multiply(FITTED_COLOUR, 1 if name == "aortic" else 0.4)))
            )
        else:
            draw.line(places.ravel().tolist(), rgb(FITTED_COLOUR))
            _mark(draw, centre, FITTED_COLOUR, False)
        _write(draw, np.add(centre, (0, 0 if name in ANNULI else 12)), CURVE_TAGS[name], FITTED_COLOUR)
    for view in pair:
        for name, point in _landmarks(result, view).items():
            if name != "apex":
                _mark(draw, DIAL.to_pixels(point[:2]), colour_of(view), True)
    return np.array(picture)

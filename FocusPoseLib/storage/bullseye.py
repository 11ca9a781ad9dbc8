"""The LV's 17 segments as a bull's-eye, and the colours that the page, the pictures and the 3D surface share."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from FocusPoseLib.anatomy.segments import SEGMENTS, Segment
from FocusPoseLib.estimation.figures import SEGMENT_FIGURES
from FocusPoseLib.estimation.whole_heart import WholeHeart

Colour = tuple[int, ...]
# Fixed, so that a colour means the same in every exam.
SCALES = {
    "motion_mm": (0, 12),
    "motion_percent": (0, 45),
    "relative_motion_percent": (-15, 15),
    "thickening_percent": (0, 80),
    "thickness_mm": (4, 16),
}
RAMP = ((68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37))  # viridis, from low to high
UNSEEN = (150, 150, 150)
WALLS = {"anterior": 90, "septal": 180, "inferior": 270, "lateral": 0}  # by their direction in degrees
_RADII = (1.0, 0.73, 0.46, 0.19, 0.0)  # between the rings
_OVERSAMPLING = 2  # Pillow draws no smooth edges


class Wedge(NamedTuple):
    name: str
    colour: Colour
    number: str  # empty where the segment is unseen
    ink: str  # a colour in which the number can be read


def segment_colours(name: str, values: ArrayLike) -> np.ndarray:
    """uint8 (..., 3) for values of a figure in SEGMENT_FIGURES; grey for NaN."""
    values, stops = np.asarray(values, float), np.linspace(*SCALES[name], len(RAMP))
    colours = np.stack([np.interp(values, stops, channel) for channel in zip(*RAMP, strict=True)], axis=-1)
    return np.where(np.isnan(values)[..., None], UNSEEN, colours).round().astype(np.uint8)


def wedges(name: str, values: ArrayLike) -> list[Wedge]:
    values, figure = np.asarray(values, float), SEGMENT_FIGURES[name]
    return [
        Wedge(
            segment.name,
            (red, green, blue),
            "" if np.isnan(value) else figure.number(value),
            "black" if green > 140 else "white",
        )
        for segment, value, (red, green, blue) in zip(
            SEGMENTS, values, segment_colours(name, values).tolist(), strict=True
        )
    ]


def at_angle(degrees: ArrayLike, radius: float) -> np.ndarray:
    """(..., 2), to the right and downwards, in a bull's-eye of radius 1."""
    return radius * np.stack([np.cos(np.radians(degrees)), -np.sin(np.radians(degrees))], axis=-1)


@cache
def outline(segment: Segment) -> np.ndarray:
    degrees = segment.start_degrees + np.linspace(0, segment.span_degrees, round(segment.span_degrees / 5) + 1)
    outer, inner = _RADII[segment.ring : segment.ring + 2]
    return np.vstack([at_angle(degrees, outer), at_angle(degrees[::-1], inner)]) if inner else at_angle(degrees, outer)


def centre(segment: Segment) -> np.ndarray:
    outer, inner = _RADII[segment.ring : segment.ring + 2]
    return at_angle(segment.start_degrees + segment.span_degrees / 2, (outer + inner) / 2 if inner else 0.0)


def bullseye(
    heart: WholeHeart, name: str, size: int = 360, paper: Colour = (255, 255, 255), ink: Colour = (0, 0, 0)
) -> Image.Image:
    """A square RGB picture of one figure in `heart.segments`, with its title, scale and the names of the walls."""
    side, figure = size * _OVERSAMPLING, SEGMENT_FIGURES[name]
    middle, radius = np.array([0.5, 0.505]) * side, 0.345 * side
    picture = Image.new("RGB", (side, side), paper)
    draw = ImageDraw.Draw(picture)
    for segment, wedge in zip(SEGMENTS, wedges(name, heart.segments[name]), strict=True):
        corners = (middle + radius * outline(segment)).ravel().tolist()
        draw.polygon(corners, wedge.colour)
        draw.line(corners + corners[:2], paper, max(side // 180, 1))
    picture = picture.reduce(_OVERSAMPLING)
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(max(size // 26, 8))

    def write(place: ArrayLike, text: str, anchor: str = "mm", colour: Colour | str = ink) -> None:
        x, y = np.asarray(place) / _OVERSAMPLING
        draw.text((x, y), text, colour, font, anchor)

    for segment, wedge in zip(SEGMENTS, wedges(name, heart.segments[name]), strict=True):
        write(middle + radius * centre(segment), wedge.number, colour=wedge.ink)
    for (wall, degrees), anchor in zip(WALLS.items(), ("md", "rm", "ma", "lm"), strict=True):
        write(middle + at_angle(degrees, 1.03 * radius), wall, anchor)
    write((side / 2, 0.05 * side), f"{figure.label} ({figure.unit})")
    low, high = SCALES[name]
    ramp = Image.fromarray(segment_colours(name, np.linspace(low, high, size // 3)[None]))
    picture.paste(ramp.resize((size // 3, size // 30)), (size // 6, round(0.935 * size)))
    write((0.15 * side, 0.95 * side), str(low), "rm")
    write((0.52 * side, 0.95 * side), str(high), "lm")
    draw.rectangle([share * size for share in (0.68, 0.935, 0.713, 0.966)], UNSEEN)
    write((0.73 * side, 0.95 * side), "unseen", "lm")
    return picture

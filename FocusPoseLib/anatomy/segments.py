"""The 17 segments of the LV (Cerqueira et al., Circulation 2002, doi:10.1161/hc0402.102975)."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Segment:
    name: str
    ring: int  # 0 basal, 1 mid, 2 apical, 3 the apex
    # Anticlockwise from three o'clock in a bull's-eye, which has the anterior wall on top and the septum on the left.
    start_degrees: float
    span_degrees: float


def _ring(ring: int, level: str, walls: tuple[str, ...]) -> list[Segment]:
    span = 360 / len(walls)
    return [Segment(f"{level} {wall}", ring, (90 + span * (turn - 0.5)) % 360, span) for turn, wall in enumerate(walls)]


_SIX_WALLS = ("anterior", "anteroseptal", "inferoseptal", "inferior", "inferolateral", "anterolateral")
SEGMENTS = (  # segment 1 comes first
    *_ring(0, "basal", _SIX_WALLS),
    *_ring(1, "mid", _SIX_WALLS),
    *_ring(2, "apical", ("anterior", "septal", "inferior", "lateral")),
    Segment("apex", 3, 0.0, 360.0),
)
SEGMENT_NAMES = tuple(segment.name for segment in SEGMENTS)


def are_neighbours(first: int, second: int) -> bool:
    """Whether the segments with these numbers share an edge, or are the same."""
    one, other = SEGMENTS[first - 1], SEGMENTS[second - 1]
    between_middles = one.start_degrees - other.start_degrees + (one.span_degrees - other.span_degrees) / 2
    overlap = (one.span_degrees + other.span_degrees) / 2 - abs((between_middles + 180) % 360 - 180)
    return overlap >= 0 if one.ring == other.ring else abs(one.ring - other.ring) == 1 and overlap > 0

"""The five views of an exam."""

from itertools import combinations, permutations

VIEWS = ("A4C", "A2C", "PLAX", "PSAX", "SX")
REFERENCE_VIEW = "A4C"
OTHER = "other"  # an image that is none of the five

Pair = tuple[str, str]  # ordered: the image that a line is drawn in, then the view that crosses it
ORDERED_PAIRS: tuple[Pair, ...] = tuple(permutations(VIEWS, 2))
CROSSINGS: tuple[Pair, ...] = tuple(combinations(VIEWS, 2))

VIEW_COLOURS = {
    "A4C": (0.90, 0.36, 0.30),
    "A2C": (0.95, 0.78, 0.25),
    "PLAX": (0.30, 0.78, 0.50),
    "PSAX": (0.34, 0.68, 0.95),
    "SX": (0.80, 0.52, 0.90),
}

"""The table of views. Slicer loads this at start-up, so it imports nothing heavy."""

from dataclasses import dataclass
from itertools import permutations


@dataclass(frozen=True)
class View:
    name: str
    window: str  # where the probe is: apical, parasternal or subcostal
    colour: tuple[float, float, float]
    spelling: str  # a pattern over lower-case words that are parted by single spaces
    short_axis: bool = False
    biplane: bool = False  # one of the two planes of Simpson's method


def chamber_spelling(digit: str, word: str) -> str:
    return (
        rf"(apical|ap|a) ?({digit}|{word}) ?(chambers?|ch|c)|({digit}|{word}) ?(chambers?|ch|cv|c(?= |$))|ap ?{digit}"
    )


_FOUR_CHAMBER = chamber_spelling("4", "four")
_SUBCOSTAL = rf"(sub ?(costal|xiphoid|xyphoid|xiph|x)|sx|sc(?= ?4))( ?({_FOUR_CHAMBER}))?|s4c"

# The networks' outputs and the pose prior are in this order, so a new view goes last.
_ROWS = (
    View("A4C", "apical", (0.90, 0.36, 0.30), _FOUR_CHAMBER, biplane=True),
    View("A2C", "apical", (0.95, 0.78, 0.25), chamber_spelling("2", "two"), biplane=True),
    View("PLAX", "parasternal", (0.30, 0.78, 0.50), r"plax|psla|pslax|parasternal ?long( ?axis)?"),
    View("PSAX", "parasternal", (0.34, 0.68, 0.95), r"psax|pssa|pssax|parasternal ?short( ?axis)?", short_axis=True),
    View("SX", "subcostal", (0.80, 0.52, 0.90), _SUBCOSTAL),
    View("A3C", "apical", (1.00, 0.55, 0.72), chamber_spelling("3", "three") + r"|aplax|alax|apical ?long( ?axis)?"),
)
VIEW_TABLE = {view.name: view for view in _ROWS}
VIEWS = tuple(VIEW_TABLE)
VIEW_COLOURS = {view.name: view.colour for view in _ROWS}
BIPLANE_VIEWS = tuple(view.name for view in _ROWS if view.biplane)
REFERENCE_VIEW = "A4C"
OTHER = "other"  # an image that shows none of these


def view_of(clip: str) -> str:
    """A clip is named for its view, and further clips of that view are numbered: PSAX, PSAX_2, PSAX_3."""
    return clip.partition("_")[0]


def clip_name(view: str, number: int) -> str:
    return view if number == 1 else f"{view}_{number}"


def colour_of(clip: str) -> tuple[float, ...]:
    """Its view's, which further clips have paler and deeper in turn."""
    view, _, number = clip.partition("_")
    if not number:
        return VIEW_COLOURS[view]
    return tuple(0.7 * part if int(number) % 2 else 0.5 + 0.5 * part for part in VIEW_COLOURS[view])


Pair = tuple[str, str]  # ordered: the image that a line is drawn in, then the view that crosses it

# The network and the equations of Freitas et al. are for these five, whatever the table holds.
PAPER_VIEWS = ("A4C", "A2C", "PLAX", "PSAX", "SX")
PAPER_PAIRS: tuple[Pair, ...] = tuple(permutations(PAPER_VIEWS, 2))

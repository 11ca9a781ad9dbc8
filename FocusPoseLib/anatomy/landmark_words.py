"""What a person calls each view's landmarks, and how to find them."""

from typing import NamedTuple

from FocusPoseLib.anatomy.landmark_model import curve_of
from FocusPoseLib.geometry.views import view_of


class Words(NamedTuple):
    name: str
    hint: str


CURVE_TAGS = {
    "apex": "apex",
    "mitral": "MV",
    "tricuspid": "TV",
    "aortic": "AV",
    "rv_insertion_anterior": "RV",
    "rv_insertion_inferior": "RV",
    "papillary_anterolateral": "PM",
    "papillary_posteromedial": "PM",
}

_APEX = {"apex": Words("apex", "the tip of the LV's cavity, on the inside of the wall")}
_FOUR_CHAMBER = _APEX | {
    "mitral_left": Words("septal mitral hinge", "where the leaflet meets the septum"),
    "mitral_right": Words("lateral mitral hinge", "where the other leaflet meets the LV's free wall"),
    "tricuspid_right": Words("septal tricuspid hinge", "where the leaflet meets the septum"),
    "tricuspid_left": Words("lateral tricuspid hinge", "where the other leaflet meets the RV's free wall"),
}
_TWO_CHAMBER = _APEX | {
    "mitral_left": Words("inferior mitral hinge", "on the side of the coronary sinus, usually the left"),
    "mitral_right": Words("anterior mitral hinge", "on the side of the appendage, usually the right"),
}
_LONG_AXIS = _APEX | {
    "mitral_left": Words("posterior mitral hinge", "where the short leaflet meets the posterior wall"),
    "mitral_right": Words("anterior mitral hinge", "where the long leaflet meets the aortic root"),
    "aortic_right": Words("septal aortic hinge", "where the cusp meets the septum"),
    "aortic_left": Words("posterior aortic hinge", "where the other cusp starts, beside the mitral valve"),
}
_SHORT_AXIS = {
    "rv_insertion_anterior": Words("anterior RV insertion", "where the RV's wall joins the LV, near the probe"),
    "rv_insertion_inferior": Words("inferior RV insertion", "where it joins the LV far from the probe"),
    "papillary_anterolateral": Words("anterolateral papillary muscle", "its centre, at about 3 o'clock"),
    "papillary_posteromedial": Words("posteromedial papillary muscle", "its centre, at about 7 o'clock"),
}

_APEX_AND_HINGES = "the apex and the mitral hinges", ("apex", "mitral_left", "mitral_right")
# Each view's landmarks, and the fewest of them that say where the LV lies. A true PLAX does not show the apex.
_VIEWS = {
    "A4C": (_FOUR_CHAMBER, _APEX_AND_HINGES),
    "SX": (_FOUR_CHAMBER, _APEX_AND_HINGES),
    "A2C": (_TWO_CHAMBER, _APEX_AND_HINGES),
    "A3C": (_LONG_AXIS, _APEX_AND_HINGES),
    "PLAX": (_LONG_AXIS, ("the mitral hinges and the septal aortic hinge", tuple(_LONG_AXIS)[1:4])),
    "PSAX": (_SHORT_AXIS, ("the RV's insertions and the papillary muscles", tuple(_SHORT_AXIS))),
}


def landmark_words(clip: str) -> dict[str, Words]:
    """Of the landmarks that its view shows."""
    return _VIEWS[view_of(clip)][0]


def key_landmarks(clip: str) -> tuple[str, tuple[str, ...]]:
    """In words, and by name in the order in which they are clicked."""
    return _VIEWS[view_of(clip)][1]


def landmark_tag(name: str) -> str:
    """Short enough to stand beside the point."""
    return CURVE_TAGS[curve_of(name)]

"""Label numbers: those of the 3D label maps, and those of the contours that FocusPose draws."""

from enum import IntEnum


class MapLabel(IntEnum):
    """A heart's 3D label map. Only the four chambers must be present."""

    LV = 1
    LV_WALL = 2
    RV = 3
    LA = 4
    RA = 5
    AORTA = 6
    PULMONARY_ARTERY = 7
    RV_WALL = 8
    AORTIC_WALL = 11
    MITRAL = 13
    TRICUSPID = 14
    AORTIC = 15
    PULMONARY = 16
    PAPILLARY = 21


CHAMBER_NAMES = {
    MapLabel.LV: "left ventricle",
    MapLabel.RV: "right ventricle",
    MapLabel.LA: "left atrium",
    MapLabel.RA: "right atrium",
}


class Contour(IntEnum):
    """Papillary muscles and trabeculae count as cavity."""

    BACKGROUND = 0
    LV = 1
    LV_WALL = 2
    LA = 3
    RV = 4
    RA = 5
    AORTA = 6


CONTOUR_STYLES = {
    Contour.LV: ("LV cavity", (0.95, 0.45, 0.45)),
    Contour.LV_WALL: ("LV wall", (0.95, 0.75, 0.55)),
    Contour.LA: ("Left atrium", (0.55, 0.8, 0.8)),
    Contour.RV: ("Right ventricle", (0.45, 0.55, 0.9)),
    Contour.RA: ("Right atrium", (0.6, 0.75, 0.45)),
    Contour.AORTA: ("Aorta", (0.8, 0.6, 0.8)),
}
FITTED_COLOUR = (0.1, 0.95, 0.95)  # of the fitted heart, where the tracing has each chamber's own colour

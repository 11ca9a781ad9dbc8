"""Figures indexed to body surface, and the adult reference ranges of the ASE and EACVI.

Lang et al., J Am Soc Echocardiogr 2015, doi:10.1016/j.echo.2014.10.003.
"""

from collections.abc import Mapping

from FocusPoseLib.anatomy.body import SEXES, Body
from FocusPoseLib.estimation.figures import Estimate

Range = tuple[float | None, float | None]

INDEXED_FROM = {
    "edv_index_ml_m2": "edv_ml",
    "esv_index_ml_m2": "esv_ml",
    "mass_index_g_m2": "mass_g",
    "la_volume_index_ml_m2": "la_volume_ml",
    "rv_edv_index_ml_m2": "rv_edv_ml",
    "ra_volume_index_ml_m2": "ra_volume_ml",
}
SMALLEST_ADULT_M2 = 1.2  # by judgement; a child's heart is not to be read against these ranges

_RANGES: dict[str, tuple[Range, Range]] = {  # in the order of SEXES
    "lvidd_mm": ((38, 52), (42, 58)),
    "lvids_mm": ((22, 35), (25, 40)),
    "ivsd_mm": ((6, 9), (6, 10)),
    "lvpwd_mm": ((6, 9), (6, 10)),
    "relative_wall_thickness": ((0.22, 0.42), (0.24, 0.42)),
    "linear_mass_g": ((67, 162), (88, 224)),
    **dict.fromkeys(("edv_ml", "simpson_edv_ml"), ((46, 106), (62, 150))),
    **dict.fromkeys(("esv_ml", "simpson_esv_ml"), ((14, 42), (21, 61))),
    **dict.fromkeys(("ef_percent", "simpson_ef_percent"), ((54, 74), (52, 72))),
    "mass_g": ((66, 150), (96, 200)),
    "rv_fac_percent": ((35, None), (35, None)),
    "tapse_mm": ((17, None), (17, None)),
    "edv_index_ml_m2": ((29, 61), (34, 74)),
    "esv_index_ml_m2": ((8, 24), (11, 31)),
    "mass_index_g_m2": ((44, 88), (50, 102)),
    "la_volume_index_ml_m2": ((16, 34), (16, 34)),
    "rv_edv_index_ml_m2": ((32, 74), (35, 87)),
    "ra_volume_index_ml_m2": ((9, 33), (11, 39)),  # two SDs about its means, since it states no range
}


def reference_ranges(body: Body) -> dict[str, Range]:
    if body.sex is None or (body.surface_m2 or SMALLEST_ADULT_M2) < SMALLEST_ADULT_M2:
        return {}
    return {name: by_sex[SEXES.index(body.sex)] for name, by_sex in _RANGES.items()}


def indexed(intervals: Mapping[str, Estimate], body: Body) -> dict[str, Estimate]:
    if (surface := body.surface_m2) is None:
        return {}
    return {
        name: Estimate(*(value / surface for value in intervals[whole]))
        for name, whole in INDEXED_FROM.items()
        if whole in intervals
    }

"""The fitted heart without what would give a rejected figure away."""

from collections.abc import Iterable
from dataclasses import replace

from FocusPoseLib.estimation.figures import SEGMENT_FIGURES
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.estimation.whole_heart import WholeHeart

_LV = ("lv", "lv_wall", "lv_ml", "lv_of_edv_percent", *SEGMENT_FIGURES)
# The meshes, curves and segment figures from which a rejected figure could be worked out again.
_GO_WITH = {
    "edv_ml": _LV,
    "esv_ml": _LV,
    "ef_percent": _LV,
    "stroke_volume_ml": _LV,
    "mass_g": ("lv_wall", "thickness_mm", "thickening_percent"),
    "gls_percent": ("longitudinal_strain_percent",),
    "gcs_percent": ("circumferential_strain_percent",),
    "la_volume_ml": ("la", "la_ml"),
    "rv_edv_ml": ("rv", "rv_ml"),
    "ra_volume_ml": ("ra", "ra_ml"),
}


def parts_going_with(rejected: Iterable[str]) -> set[str]:
    return {part for figure in rejected for part in _GO_WITH.get(figure, ())}


def standing_heart(result: Result) -> WholeHeart | None:
    if (heart := result.measurements.whole_heart) is None:
        return None
    gone = parts_going_with(figure for figure in _GO_WITH if not result.stands(figure))
    meshes, curves, segments = (
        {name: part for name, part in parts.items() if name not in gone}
        for parts in (heart.meshes, heart.curves, heart.segments)
    )
    return replace(heart, meshes=meshes, curves=curves, segments=segments)  # type: ignore[arg-type]

"""The parts of a result that may be handed on."""

from dataclasses import replace

from FocusPoseLib.estimation.figures import SEGMENT_FIGURES
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.estimation.whole_heart import WholeHeart
from FocusPoseLib.exports.kinds import NothingToExport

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


def is_trusted(result: Result, clip: str) -> bool:
    """Whether its automatic contours are."""
    return not (result.views[clip].withheld or clip in result.placement.misfits)


def standing_heart(result: Result) -> WholeHeart | None:
    """Without what goes with a rejected figure."""
    if (heart := result.measurements.whole_heart) is None:
        return None
    gone = {part for figure, parts in _GO_WITH.items() if not result.stands(figure) for part in parts}
    meshes, curves, segments = (
        {name: part for name, part in parts.items() if name not in gone}
        for parts in (heart.meshes, heart.curves, heart.segments)
    )
    return replace(heart, meshes=meshes, curves=curves, segments=segments)  # type: ignore[arg-type]


def heart_to_scale(result: Result) -> WholeHeart:
    """A surface is a measurement, since whatever opens it gives millilitres. So it moves only if ESV is known."""
    heart = standing_heart(result)
    if heart is None:
        raise NothingToExport("no heart was fitted")
    if not heart.is_calibrated:
        raise NothingToExport("no measured view is calibrated, so the heart's size is unknown")
    if not heart.meshes or result.measurements.figures["edv_ml"] is None:
        raise NothingToExport("its volumes are withheld or rejected")
    if result.measurements.figures["esv_ml"] is not None:
        return heart
    at_rest = {name: replace(mesh, vertices=mesh.vertices[:1]) for name, mesh in heart.meshes.items()}
    return replace(heart, phases=heart.phases[:1], systole=None, meshes=at_rest)

"""The table of figures."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

Value = TypeVar("Value")
CALIPERS, FIT, SIMPSON, TIMING, INDEXED = "calipers", "fit", "simpson", "timing", "indexed"
ADVICE, CURVE, SEGMENT = "advice", "curve", "segment"
NINETY_PERCENT = 1.645  # SDs of a normal distribution


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Figure:
    name: str
    source: str
    label: str  # of advice, a phrase with {} for the value
    unit: str
    needs_scale: bool
    digits: int = 0
    on_picture: bool = False

    def number(self, value: float) -> str:
        return f"{value:z.{self.digits}f}"

    def text(self, value: float) -> str:
        return self.number(value) + (f" {self.unit}" if self.unit[:1].isalpha() else self.unit)


_ROWS = (
    Figure("lvidd_mm", CALIPERS, "LVIDd", "mm", needs_scale=True, digits=1, on_picture=True),
    Figure("lvids_mm", CALIPERS, "LVIDs", "mm", needs_scale=True, digits=1, on_picture=True),
    Figure("ivsd_mm", CALIPERS, "IVSd", "mm", needs_scale=True, digits=1, on_picture=True),
    Figure("lvpwd_mm", CALIPERS, "LVPWd", "mm", needs_scale=True, digits=1, on_picture=True),
    Figure("fractional_shortening_percent", CALIPERS, "Fractional shortening", "%", needs_scale=False, on_picture=True),
    Figure("relative_wall_thickness", CALIPERS, "Relative wall thickness", "", needs_scale=False, digits=2),
    Figure("linear_mass_g", CALIPERS, "LV mass, linear", "g", needs_scale=True),
    Figure("edv_ml", FIT, "EDV", "ml", needs_scale=True, on_picture=True),
    Figure("esv_ml", FIT, "ESV", "ml", needs_scale=True, on_picture=True),
    Figure("stroke_volume_ml", FIT, "Stroke volume", "ml", needs_scale=True),
    Figure("ef_percent", FIT, "EF", "%", needs_scale=False, on_picture=True),
    Figure("mass_g", FIT, "LV mass", "g", needs_scale=True),
    Figure("long_axis_mm", FIT, "Long axis", "mm", needs_scale=True, digits=1),
    Figure("gls_percent", FIT, "Longitudinal strain", "%", needs_scale=False, digits=1),
    Figure("gcs_percent", FIT, "Circumferential strain", "%", needs_scale=False, digits=1),
    Figure("mapse_mm", FIT, "MAPSE", "mm", needs_scale=True),
    Figure("la_volume_ml", FIT, "LA volume", "ml", needs_scale=True),
    Figure("rv_edv_ml", FIT, "RV EDV", "ml", needs_scale=True),
    Figure("rv_lv_ratio", FIT, "RV EDV over LV EDV", "", needs_scale=False, digits=2),
    Figure("rv_fac_percent", FIT, "RV fractional area change", "%", needs_scale=False),
    Figure("tapse_mm", FIT, "TAPSE", "mm", needs_scale=True),
    Figure("ra_volume_ml", FIT, "RA volume", "ml", needs_scale=True),
    Figure("heart_rate_bpm", TIMING, "Heart rate", "bpm", needs_scale=False),
    Figure("simpson_edv_ml", SIMPSON, "EDV, Simpson's", "ml", needs_scale=True),
    Figure("simpson_esv_ml", SIMPSON, "ESV, Simpson's", "ml", needs_scale=True),
    Figure("simpson_ef_percent", SIMPSON, "EF, Simpson's", "%", needs_scale=False),
    Figure("bsa_m2", INDEXED, "Body surface area", "m²", needs_scale=False, digits=2),
    Figure("edv_index_ml_m2", INDEXED, "EDV index", "ml/m²", needs_scale=True),
    Figure("esv_index_ml_m2", INDEXED, "ESV index", "ml/m²", needs_scale=True),
    Figure("mass_index_g_m2", INDEXED, "LV mass index", "g/m²", needs_scale=True),
    Figure("la_volume_index_ml_m2", INDEXED, "LA volume index", "ml/m²", needs_scale=True),
    Figure("rv_edv_index_ml_m2", INDEXED, "RV EDV index", "ml/m²", needs_scale=True),
    Figure("ra_volume_index_ml_m2", INDEXED, "RA volume index", "ml/m²", needs_scale=True),
    Figure("foreshortening_percent", ADVICE, "foreshortened {}", "%", needs_scale=False),
    Figure("apex_miss_mm", ADVICE, "misses the apex by {}", "mm", needs_scale=True),
    Figure("tilt_degrees", ADVICE, "tilted {}", "°", needs_scale=False),
    Figure("level_percent", ADVICE, "{} of the way to the apex", "%", needs_scale=False),
    Figure("lv_ml", CURVE, "LV volume", "ml", needs_scale=True),
    Figure("la_ml", CURVE, "LA volume", "ml", needs_scale=True),
    Figure("rv_ml", CURVE, "RV volume", "ml", needs_scale=True),
    Figure("ra_ml", CURVE, "RA volume", "ml", needs_scale=True),
    Figure("lv_of_edv_percent", CURVE, "LV volume, of EDV", "%", needs_scale=False),
    Figure("longitudinal_strain_percent", CURVE, "Longitudinal strain", "%", needs_scale=False, digits=1),
    Figure("circumferential_strain_percent", CURVE, "Circumferential strain", "%", needs_scale=False, digits=1),
    Figure("motion_mm", SEGMENT, "Inward motion", "mm", needs_scale=True, digits=1),
    Figure("motion_percent", SEGMENT, "Inward motion, of the LV's radius", "%", needs_scale=False),
    Figure("relative_motion_percent", SEGMENT, "Motion beyond its usual share", "%", needs_scale=False),
    Figure("thickening_percent", SEGMENT, "Wall thickening", "%", needs_scale=False),
    Figure("thickness_mm", SEGMENT, "Wall thickness", "mm", needs_scale=True, digits=1),
)
FIGURE_TABLE = {figure.name: figure for figure in _ROWS}


def figures_from(*sources: str) -> dict[str, Figure]:
    return {figure.name: figure for source in sources for figure in _ROWS if figure.source == source}


FIGURES = figures_from(CALIPERS, FIT, SIMPSON, TIMING, INDEXED)  # of an exam; advice is for each view
SHOWN_FIGURES = figures_from(FIT, TIMING, SIMPSON, CALIPERS, INDEXED)  # the same, in the order that people read them
CURVES, SEGMENT_FIGURES = figures_from(CURVE), figures_from(SEGMENT)  # of a WholeHeart


def reportable(figures: Mapping[str, Value], calibrated: bool) -> dict[str, Value | None]:
    return {
        name: value if calibrated or not FIGURE_TABLE[name].needs_scale else None for name, value in figures.items()
    }

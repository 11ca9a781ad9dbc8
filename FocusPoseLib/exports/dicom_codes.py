"""The standard's codes for each figure, taken from pydicom's copy of its tables."""

from typing import NamedTuple

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from FocusPoseLib.estimation.reference_ranges import INDEXED_FROM

LN, SCT, DCM = codes.LN, codes.SCT, codes.DCM
LV = SCT.LeftVentricle


class Coded(NamedTuple):
    concept: Code
    site: Code = LV
    derivation: Code | None = None


# The standard has no concept for relative wall thickness or for the ratio of the ventricles, so those are left out.
CODED_FIGURES = {
    "lvidd_mm": Coded(LN.LeftVentricularInternalDiastolicDimension2D),
    "lvids_mm": Coded(LN.LeftVentricularInternalSystolicDimension2D),
    "ivsd_mm": Coded(LN.InterventricularSeptumDiastolicDimension2D),
    "lvpwd_mm": Coded(LN.LeftVentriclePosteriorWallDiastolicThickness),
    "fractional_shortening_percent": Coded(LN.LeftVentricularFractionalShorteningOfMinorAxis2D),
    "linear_mass_g": Coded(LN.LeftVentricularMassDimensionMethod2D),
    "edv_ml": Coded(LN.LeftVentricularEndDiastolicVolume),
    "esv_ml": Coded(LN.LeftVentricularEndSystolicVolume),
    "stroke_volume_ml": Coded(SCT.StrokeVolume),
    "ef_percent": Coded(LN.LeftVentricularEjectionFractionByUS),
    "mass_g": Coded(LN.LeftVentricleMass),
    "long_axis_mm": Coded(LN.LeftVentricleDiastolicMajorAxis),
    "gls_percent": Coded(DCM.LongitudinalLagrangianStrain),
    "gcs_percent": Coded(DCM.CircumferentialLagrangianStrain),
    "mapse_mm": Coded(DCM.ExcursionDistance, SCT.MitralAnnulus),
    "la_volume_ml": Coded(DCM.LeftAtrialESVolume, SCT.LeftAtrium),
    "rv_edv_ml": Coded(LN.RightVentricularEDVolume, SCT.RightVentricle),
    "rv_fac_percent": Coded(LN.RightVentricularFractionalAreaChange, SCT.RightVentricle),
    "tapse_mm": Coded(LN.TricuspidAnnularPlaneSystolicExcursionTAPSE, SCT.TricuspidAnnulus),
    "ra_volume_ml": Coded(SCT.Volume, SCT.RightAtrium, SCT.Maximum),
    "heart_rate_bpm": Coded(LN.HeartRate, SCT.Heart),
    "simpson_edv_ml": Coded(LN.LeftVentricularEndDiastolicVolume),
    "simpson_esv_ml": Coded(LN.LeftVentricularEndSystolicVolume),
    "simpson_ef_percent": Coded(LN.LeftVentricularEjectionFractionByUS),
}
CODED_FIGURES |= {name: CODED_FIGURES[plain]._replace(derivation=DCM.Indexed) for name, plain in INDEXED_FROM.items()}
CODED_SEGMENT_FIGURES = {
    "thickness_mm": LN.Thickness,
    "thickening_percent": LN.PercentThickening,
    "motion_mm": DCM.ExcursionDistance,
}


def unit_code(unit: str) -> Code:
    """In UCUM."""
    spelt = "{H.B.}/min" if unit == "bpm" else unit.replace("²", "2")
    return Code(spelt, "UCUM", "BPM" if unit == "bpm" else spelt)


def segment_site(name: str) -> Code:
    """Of one of the LV's 17 segments."""
    keyword = "ApexOfLeftVentricle" if name == "apex" else f"LeftVentricle{name.title().replace(' ', '')}Segment"
    return getattr(codes.CID3717, keyword)

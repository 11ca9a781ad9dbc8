"""The fit to a patient's own heart, and whether the clips can be of that heart."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from FocusPoseLib.anatomy.fields import volumes_ml
from FocusPoseLib.anatomy.own_heart import OwnHeart
from FocusPoseLib.anatomy.surface_model import SHAPE, Surface, surface_model
from FocusPoseLib.estimation.fitting import fit_heart
from FocusPoseLib.estimation.heart_fit import HeartFit
from FocusPoseLib.inference.records import Edits, ViewRecord

MOST_SIZE_RATIO = 1.6  # by judgement: an echo may well show a third less than a CT of the same LV
MOST_SIZE_SDS = 2.5


def _cavity_ml(field: np.ndarray) -> float:
    return max(float(volumes_ml(field.reshape(len(Surface), 1, *SHAPE)[Surface.LV_INNER])[0]), 1.0)


def fit_own_heart(views: Mapping[str, ViewRecord], edits: Edits, heart: OwnHeart) -> HeartFit:
    """The fit keeps the heart's size whatever the clips show, so they are also fitted without it, to check that."""
    fit = fit_heart(views, edits, heart.model)
    alone = fit_heart(views, edits, surface_model())
    if not (alone.is_a_heart and any(views[clip].is_calibrated for clip in alone.measured)):
        return fit
    shown, given = _cavity_ml(alone.field()) * alone.size**3, _cavity_ml(heart.field)
    if abs(np.log(shown / given)) < max(np.log(MOST_SIZE_RATIO), MOST_SIZE_SDS * alone.cavity_doubt(True)):
        return fit
    return replace(
        fit,
        objection=f"the given heart's LV holds {given:.0f} ml, and the clips by themselves show about {shown:.0f} ml; "
        "check that it is this patient's, and of diastole",
    )

"""Takes from a label map what the fit needs of a patient's own heart."""

import numpy as np
from scipy import ndimage

from FocusPoseLib.anatomy.fields import volumes_ml
from FocusPoseLib.anatomy.heart import BOX_LOW, FIELD_STEP_MM, Heart, surface_distances
from FocusPoseLib.anatomy.labels import MapLabel
from FocusPoseLib.anatomy.landmark_curves import trace_curves
from FocusPoseLib.anatomy.landmarks import RV_INSERTIONS
from FocusPoseLib.anatomy.own_heart import STEPS_PER_MM, OwnHeart
from FocusPoseLib.anatomy.surface_labels import contours_of
from FocusPoseLib.anatomy.surface_model import BAND_MM, SHAPE, Surface, grid_points, surface_model

FARTHEST_MM = 40.0
FARTHEST_TRACED_MM = 10.0  # from where the shape model expects it; further off, a contact is broken by a gap
GROWTHS_MM = (0.0, 0.5, 1.0)
MIRRORED_ODDNESS = 0.9  # of 18 hearts, each was at most 0.85 times as far from the mean as its mirror image
# What a map need not have, and the surface and curves that go with it.
_OPTIONAL = {MapLabel.LV_WALL: (Surface.LV_OUTER, RV_INSERTIONS), MapLabel.AORTA: (Surface.AORTA, ("aortic",))}


def _distances(heart: Heart, points: np.ndarray) -> np.ndarray:
    cells = np.moveaxis((points - BOX_LOW) / FIELD_STEP_MM, -1, 0)[::-1]
    fields = [ndimage.map_coordinates(each, cells, order=1, mode="nearest") for each in np.moveaxis(heart.fields, 3, 0)]
    return surface_distances(np.stack(fields))


def _has(heart: Heart, label: MapLabel) -> bool:
    return bool((heart.source.labels == label).any())


def is_mirrored(heart: Heart) -> bool:
    """The aorta lies in front. Without one, the chambers' shapes must tell."""
    if _has(heart, MapLabel.AORTA):
        return bool(heart.aortic.centre[1] > 0)

    def oddness(side: int) -> float:
        distances = _distances(heart, grid_points() * (1, side, 1))
        distances[[Surface.LV_OUTER, Surface.AORTA]] = np.nan
        return float(np.square(surface_model().nearest_weights(distances.ravel())).sum())

    return oddness(-1) < MIRRORED_ODDNESS * oddness(1)


def _model_field(heart: Heart) -> np.ndarray:
    """(Surface, grid point)."""
    field, source = _distances(heart, grid_points()), heart.source
    # CT has the arch and the descending aorta too, of which the model knows nothing.
    usual_aorta = surface_model().mean.reshape(len(Surface), -1)[Surface.AORTA]
    field[Surface.AORTA] = np.maximum(field[Surface.AORTA], usual_aorta - BAND_MM)
    # Smoothing and so coarse a grid cut corners off the LV, which cost it about 3% of its volume.
    cavity, wall = (
        np.isin(source.labels, labels).sum() * abs(np.linalg.det(source.ijk_to_ras)) / 1000
        for labels in ((MapLabel.LV, MapLabel.PAPILLARY), MapLabel.LV_WALL)
    )
    for surface, wanted_ml in ((Surface.LV_INNER, cavity), (Surface.LV_OUTER, cavity + wall)):
        volumes = volumes_ml(np.stack([field[surface].reshape(SHAPE) - growth for growth in GROWTHS_MM]))
        field[surface] -= np.interp(wanted_ml, volumes, GROWTHS_MM)
    return np.minimum(field, FARTHEST_MM)


def own_heart(heart: Heart) -> OwnHeart:
    digest, lacking = heart.source.digest, [parts for label, parts in _OPTIONAL.items() if not _has(heart, label)]
    surfaces = {
        surface.name.lower(): np.round(distances * STEPS_PER_MM).astype(np.int16)
        for surface, distances in zip(Surface, _model_field(heart), strict=True)
        if all(surface != absent for absent, _ in lacking)
    }
    untraced = OwnHeart(digest, heart.to_ras, surfaces, {})
    curves = {}
    for name, points in trace_curves(lambda at: contours_of(_distances(heart, at)), heart.apex, heart.valves).items():
        if all(name not in absent for _, absent in lacking):
            expected = surface_model().landmarks.curves[name].at(untraced.likeness)
            is_near = np.linalg.norm(points - expected, axis=1, keepdims=True) < FARTHEST_TRACED_MM
            curves[name] = np.where(is_near, points, np.nan)
    return OwnHeart(digest, heart.to_ras, surfaces, curves)

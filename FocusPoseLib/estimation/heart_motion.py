"""Makes the WholeHeart of a fit: its meshes, curves and segments, as far as the views show them."""

import numpy as np

from FocusPoseLib.anatomy.lv_wall import (
    CIRCUMFERENTIAL,
    LONGITUDINAL,
    Wall,
    segment_means,
    vertex_segments,
    wall_faces,
)
from FocusPoseLib.anatomy.meshes import enclosing, follow, sphere, wrap
from FocusPoseLib.anatomy.surface_model import Surface
from FocusPoseLib.anatomy.usual_motion import beyond_usual
from FocusPoseLib.estimation.coverage import Coverage
from FocusPoseLib.estimation.cycle import Cycle
from FocusPoseLib.estimation.figures import reportable
from FocusPoseLib.estimation.fitted_figures import SYSTOLE, FittedFigures
from FocusPoseLib.estimation.local_motion import wall_as_traced
from FocusPoseLib.estimation.whole_heart import Mesh, WholeHeart
from FocusPoseLib.geometry.pose import Pose

_OTHER_CHAMBERS = {"la": Surface.LA, "rv": Surface.RV, "ra": Surface.RA}
_MOTIONS = ("motion_mm", "motion_percent", "relative_motion_percent")
_CURVE_FIGURES = {  # a curve is given only if its figure is
    "lv_ml": "esv_ml",
    "la_ml": "la_volume_ml",
    "rv_ml": "rv_fac_percent",
    "ra_ml": "ra_volume_ml",
    "lv_of_edv_percent": "ef_percent",
    "longitudinal_strain_percent": "gls_percent",
    "circumferential_strain_percent": "gcs_percent",
}


def _mesh(figures: FittedFigures, surface: Surface, vertices: np.ndarray, faces: np.ndarray, to_ras: Pose) -> Mesh:
    volumes = figures.heart.volumes_ml(surface)[: len(vertices)]
    return Mesh.rounded(to_ras.apply(figures.fit.size * enclosing(vertices, faces, volumes)), faces)


def lv_at_rest(figures: FittedFigures, to_ras: Pose) -> tuple[np.ndarray, np.ndarray]:
    """The inner and outer vertices of the WholeHeart's first phase, without the work of the rest."""
    wall = figures.key_wall
    inner, outer = (
        _mesh(figures, surface, vertices[:1], wall_faces(), to_ras).vertices[0].astype(float)
        for surface, vertices in ((Surface.LV_INNER, wall.inner), (Surface.LV_OUTER, wall.outer))
    )
    return inner, outer


def _meshes(figures: FittedFigures, wall: Wall, to_ras: Pose) -> dict[str, Mesh]:
    meshes = {
        "lv": _mesh(figures, Surface.LV_INNER, wall.inner, wall_faces(), to_ras),
        "lv_wall": _mesh(figures, Surface.LV_OUTER, wall.outer, wall_faces(), to_ras),
    }
    fields = figures.heart.fields
    starts = wrap(np.stack([fields[surface][0] for surface in _OTHER_CHAMBERS.values()]))
    for (name, surface), start in zip(_OTHER_CHAMBERS.items(), starts, strict=True):
        if Coverage(figures.fit).shows([surface]):
            meshes[name] = _mesh(figures, surface, follow(fields[surface], start), sphere()[1], to_ras)
    return meshes


def _curves(figures: FittedFigures, wall: Wall) -> dict[str, np.ndarray]:
    chambers = {"lv": Surface.LV_INNER} | _OTHER_CHAMBERS
    curves = {f"{name}_ml": figures.volumes_ml(surface) for name, surface in chambers.items()}
    curves["lv_of_edv_percent"] = 100 * curves["lv_ml"] / max(curves["lv_ml"][0], 1e-3)
    curves["longitudinal_strain_percent"] = wall.strain_percent(LONGITUDINAL)
    curves["circumferential_strain_percent"] = wall.strain_percent(CIRCUMFERENTIAL)
    return {name: curve for name, curve in curves.items() if _CURVE_FIGURES[name] not in figures.doubts}


def _segments(figures: FittedFigures) -> tuple[dict[str, np.ndarray], np.ndarray]:
    wall, beats = figures.key_wall, "ef_percent" not in figures.doubts

    def seen(surface: Surface, in_systole: bool) -> np.ndarray:
        vertices = wall.inner if surface == Surface.LV_INNER else wall.outer
        return Coverage(figures.fit, in_systole).reaches(surface, segment_means(vertices[int(in_systole)]))

    inner = seen(Surface.LV_INNER, False)
    masks = {"thickness_mm": inner & seen(Surface.LV_OUTER, False)}
    if beats:
        masks |= dict.fromkeys(_MOTIONS, inner & seen(Surface.LV_INNER, True))
        masks["thickening_percent"] = masks["thickness_mm"] & masks["motion_mm"] & seen(Surface.LV_OUTER, True)
    wall, size = wall_as_traced(figures) if beats else wall, figures.fit.size
    values = Wall(size * wall.inner, size * wall.outer, wall.rays).segment_figures()
    if beats:
        values["relative_motion_percent"] = beyond_usual(values["motion_percent"], masks["motion_percent"])
    return {name: np.where(mask, values[name], np.nan) for name, mask in masks.items() if mask.any()}, inner


def whole_heart_of(figures: FittedFigures, cycle: Cycle | None, to_ras: Pose) -> WholeHeart:
    def scaled(values: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {name: each for name, each in reportable(values, figures.is_calibrated).items() if each is not None}

    beats = figures.fit.has_systole
    wall, (segments, seen), cycle = figures.heart.wall(slice(None)), _segments(figures), cycle if beats else None
    return WholeHeart(
        phases=figures.phases,
        systole=SYSTOLE if beats else None,
        cycle_s=cycle.length_s if cycle else None,
        times_s=cycle.seconds(figures.phases) if cycle else None,
        is_calibrated=figures.is_calibrated,
        meshes=_meshes(figures, wall, to_ras),
        curves=scaled(_curves(figures, wall)),
        segments=scaled(segments),
        seen=seen,
        vertex_segments=vertex_segments(),
    )

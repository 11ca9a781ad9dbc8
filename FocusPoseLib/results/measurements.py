"""An exam's LV measurements, and the rules for when a figure may be reported."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from FocusPoseLib.anatomy.frame import HEART_TO_RAS
from FocusPoseLib.anatomy.ventricle_model import INNER, vertices, volume_shares
from FocusPoseLib.exam.phase import SYSTOLE_PHASE, Beat
from FocusPoseLib.measure.borders import Borders, find_borders
from FocusPoseLib.measure.calipers import INDICES, beat_indices, caliper_lengths, median_indices
from FocusPoseLib.measure.simpson import biplane_volume_ml
from FocusPoseLib.measure.surface_fit import SurfaceFit, fit_phase, fit_surfaces
from FocusPoseLib.measure.volumes import Estimate, plane_advice, ventricle_estimates
from FocusPoseLib.results.placement import Placement
from FocusPoseLib.results.records import FRAME_CONTOUR_GRID

CYCLE_PHASES = tuple(step / 20 for step in range(20))
VENTRICLE_FIGURES = ("edv_ml", "esv_ml", "stroke_volume_ml", "ef_percent", "mass_g", "long_axis_mm")
SIMPSON_FIGURES = ("simpson_edv_ml", "simpson_esv_ml", "simpson_ef_percent")
FIGURES = (*INDICES, *VENTRICLE_FIGURES, *SIMPSON_FIGURES)
FEWEST_BORDER_POINTS = 12
LEAST_TRUST = 0.25
POOR_FIT_MM = 3.5


def _needs_scale(name: str) -> bool:
    return name.endswith(("_mm", "_ml", "_g"))


def _reportable(figures: dict, calibrated: bool) -> dict:
    return {name: value if calibrated or not _needs_scale(name) else None for name, value in figures.items()}


class Measurements:
    """Each part is worked out when it is first asked for."""

    def __init__(self, placement: Placement):
        self._placement, self._views, self._edits = placement, placement.views, placement.edits

    def contours(self, view: str, phase: str) -> np.ndarray | None:
        """At `ed` or `es`, on the file's pixels, with any edit in place."""
        return self._edits.contours.get((view, phase), self._views[view].contours.get(phase))

    @cached_property
    def _borders(self) -> dict[str, dict[str, Borders]]:
        """By key phase and view. If any view is calibrated, only such views count."""
        found: dict[str, dict[str, Borders]] = {"ed": {}, "es": {}}
        for view, record in self._views.items():
            for phase, borders_by_view in found.items():
                labels = self.contours(view, phase)
                if labels is None or (view in self._placement.misfits and (view, phase) not in self._edits.contours):
                    continue
                borders = find_borders(labels, record.grid, record.outline)
                if (borders.surfaces == INNER).sum() >= FEWEST_BORDER_POINTS:
                    borders_by_view[view] = borders
        used = [view for view in found["ed"] if self._views[view].is_calibrated] or list(found["ed"])
        return {phase: {view: by_view[view] for view in used if view in by_view} for phase, by_view in found.items()}

    @property
    def measured_views(self) -> list[str]:
        return list(self._borders["ed"])

    @property
    def is_calibrated(self) -> bool:
        """Whether the 3D surface has a true scale."""
        return any(self._views[view].is_calibrated for view in self.measured_views)

    @property
    def _trust(self) -> dict[str, float]:
        edited = {view for view, _ in self._edits.contours}
        return {
            view: 1.0 if view in edited else max(record.confidence, LEAST_TRUST) for view, record in self._views.items()
        }

    @cached_property
    def fit(self) -> SurfaceFit | None:
        if not self.measured_views:
            return None
        return fit_surfaces(self._placement.solution, self._borders["ed"], self._borders["es"], self._trust)

    @cached_property
    def intervals(self) -> dict[str, Estimate]:
        estimates = ventricle_estimates(self.fit) if self.fit else {}
        return {name: estimate for name, estimate in estimates.items() if self.is_calibrated or not _needs_scale(name)}

    def _log_radii(self, phase: float) -> np.ndarray | None:
        if self.fit is None:
            return None
        if phase == 0 or self.fit.systole is None:
            return self.fit.diastole
        if np.isclose(phase, SYSTOLE_PHASE):
            return self.fit.systole
        borders = {}
        for view in self._borders["es"]:
            record = self._views[view]
            if record.frame_contours is not None:
                frame = record.loop.frames[record.loop.index_at(phase)]
                borders[view] = find_borders(record.frame_contours[frame], FRAME_CONTOUR_GRID, record.outline)
        return fit_phase(self.fit, borders, self._trust) if borders else self.fit.diastole

    def surfaces(self, phase: float = 0.0) -> tuple[np.ndarray, np.ndarray] | None:
        """The inner and outer vertices in RAS; `ventricle_model.triangles` are their faces."""
        log_radii = self._log_radii(phase)
        if log_radii is None:
            return None
        inner, outer = (HEART_TO_RAS.apply(vertices(surface)) for surface in log_radii)
        return inner, outer

    @cached_property
    def volume_curve(self) -> dict[str, list[float] | None] | None:
        if self.fit is None or self.fit.systole is None:
            return None
        volumes = np.array([volume_shares(np.asarray(self._log_radii(phase))[INNER]).sum() for phase in CYCLE_PHASES])
        curve = {
            "phase": list(CYCLE_PHASES),
            "volume_ml": volumes.tolist(),
            "of_edv_percent": (100 * volumes / volumes[0]).tolist(),
        }
        return _reportable(curve, self.is_calibrated)

    def advice(self, view: str) -> dict[str, float | None]:
        if self.fit is None or view in self._placement.misfits:
            return {}
        advice = plane_advice(view, self.fit.solution.poses[view], self.fit.diastole)
        return _reportable(advice, self.is_calibrated and self._views[view].is_calibrated)

    @cached_property
    def simpson(self) -> dict[str, float | None]:
        apical = [view for view in ("A4C", "A2C") if view in self._views and view not in self._placement.misfits]

        def volume(phase: str) -> float | None:
            planes = [
                (labels, self._views[view].grid)
                for view in apical
                if (labels := self.contours(view, phase)) is not None
            ]
            return biplane_volume_ml(planes) if len(planes) == 2 else None

        edv, esv = volume("ed"), volume("es")
        figures = dict(zip(SIMPSON_FIGURES, (edv, esv, 100 * (1 - esv / edv) if edv and esv else None), strict=True))
        return _reportable(figures, all(self._views[view].is_calibrated for view in apical))

    def calipers(self, frame: int) -> np.ndarray | None:
        """(4, 2) in the pixels of PLAX, with any edit in place; None where they are withheld."""
        record = self._views.get("PLAX")
        if record is None or frame in self._edits.calipers:
            return self._edits.calipers.get(frame)
        return None if record.calipers is None or record.calipers_withheld else record.calipers[frame]

    def _calipers_mm(self, frame: int | None) -> np.ndarray | None:
        points = None if frame is None else self.calipers(frame)
        return None if points is None else self._views["PLAX"].grid.to_mm(points)

    @cached_property
    def lvid_curve(self) -> np.ndarray | None:
        """Per frame of PLAX, NaN where withheld: millimetres if it is calibrated, else percent of end-diastole."""
        record = self._views.get("PLAX")
        if record is None:
            return None
        frames = (self._calipers_mm(frame) for frame in range(record.frame_count))
        curve = np.array([np.nan if points is None else caliper_lengths(points)[1] for points in frames])
        curve = curve if record.is_calibrated else 100 * curve / curve[record.frame]
        return None if np.isnan(curve).all() else curve

    @cached_property
    def beats(self) -> list[dict]:
        """The linear measurements of each beat of PLAX."""
        record = self._views.get("PLAX")
        rows: list[dict] = []
        if record is None:
            return rows
        for beat in record.beats or (Beat(record.frame, record.frame),):
            systole = beat.systole if record.beats else None
            if (at_diastole := self._calipers_mm(beat.diastole)) is not None:
                by_hand = bool({beat.diastole, systole} & set(self._edits.calipers))
                figures = _reportable(beat_indices(at_diastole, self._calipers_mm(systole)), record.is_calibrated)
                rows.append({"diastole": beat.diastole, "systole": systole, "set_by_user": by_hand} | figures)
        return rows

    @property
    def linear(self) -> dict[str, float | None]:
        """The median over beats, or over the corrected beats only, so that a correction is never outvoted."""
        return median_indices([beat for beat in self.beats if beat["set_by_user"]] or self.beats)

    @property
    def figures(self) -> dict[str, float | None]:
        """Every name in FIGURES, None when it cannot be measured."""
        volumes = {name: estimate.value for name, estimate in self.intervals.items()}
        return dict.fromkeys(FIGURES) | self.linear | volumes | self.simpson

    @property
    def warnings(self) -> list[str]:
        warnings = []
        if "PLAX" in self._views and (reason := self._views["PLAX"].calipers_withheld):
            warnings.append(f"The automatic calipers are withheld: {reason}")
        if self.fit is not None:
            if len(self.measured_views) == 1:
                warnings.append(
                    f"The 3D measurements rest on {self.measured_views[0]} alone, and on the shape model for the rest"
                )
            if far := [view for view, miss in self.fit.misses_mm.items() if miss > POOR_FIT_MM]:
                warnings.append(f"The contours of {', '.join(far)} do not fit the LV that the other views show")
        return warnings

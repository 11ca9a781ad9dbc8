"""An exam's LV measurements, and the rules for when a figure may be reported."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from FocusPoseLib.anatomy.beats import Beat
from FocusPoseLib.anatomy.calipers import beat_indices, caliper_lengths
from FocusPoseLib.anatomy.surface_model import Surface
from FocusPoseLib.anatomy.ventricle_model import enclosed_ml, surface_vertices, triangles
from FocusPoseLib.estimation.clip_evidence import PHASE_OF
from FocusPoseLib.estimation.figures import CALIPERS, FIGURES, Estimate, figures_from, reportable
from FocusPoseLib.estimation.hand_borders import corrected_contours
from FocusPoseLib.estimation.heart_fit import COUNTS, HeartFit
from FocusPoseLib.estimation.placement import Placement
from FocusPoseLib.estimation.sections import landmarks_in_plane, section
from FocusPoseLib.estimation.simpson import biplane_volume_ml
from FocusPoseLib.estimation.volumes import plane_advice, ventricle_estimates
from FocusPoseLib.geometry.views import BIPLANE_VIEWS
from FocusPoseLib.inference.records import calibration_of

CYCLE_PHASES = tuple(step / 20 for step in range(20))
SYSTOLIC_FIGURES = ("esv_ml", "stroke_volume_ml", "ef_percent")


class Measurements:
    """Each part is worked out when it is first asked for."""

    def __init__(self, placement: Placement):
        self._placement, self._views, self._edits = placement, placement.views, placement.edits
        self._limits = calibration_of(self._views)
        self._contours: dict[tuple[str, str], np.ndarray | None] = {}

    def section(self, view: str, phase: str) -> np.ndarray:
        """The fitted heart in that clip's plane, on the file's pixels."""
        fit, record = self._placement.fit, self._views[view]
        cut = section(fit.field(PHASE_OF[phase]), fit.solution.poses[view], record.grid.scaled(fit.scales[view]))
        return cut * (record.image > 0)

    def is_retraced(self, view: str) -> bool:
        """Whether a person's points, with the fitted heart, have taken the place of the network's tracing."""
        if not any(clip == view for clip, _ in self._edits.redrawn):
            return False
        standing = self._placement.fit.standings[view]
        return standing.automatic < COUNTS <= standing.by_hand

    def uncorrected(self, view: str, phase: str) -> np.ndarray | None:
        record = self._views[view]
        if record.key_frame(phase) is not None and self.is_retraced(view):
            return self.section(view, phase)
        return record.contours.get(phase)

    def contours(self, view: str, phase: str) -> np.ndarray | None:
        """At `ed` or `es`, on the file's pixels, with any edit in place. A rejected clip has none."""
        if view in self._views and (view, phase) not in self._contours:
            labels = self.uncorrected(view, phase)
            self._contours[view, phase] = corrected_contours(labels, view, self._views[view], self._edits, phase)
        return self._contours.get((view, phase))

    def landmarks(self, view: str, phase: str) -> dict[str, np.ndarray]:
        """In the file's pixels: a person's, and for the rest the network's, or the fit's where the clip is retraced."""
        if (record := self._views.get(view)) is None or record.key_frame(phase) is None:
            return {}
        found = {name: landmark.point for name, landmark in record.landmarks.get(phase, {}).items()}
        if self.is_retraced(view):
            fit = self._placement.fit
            cuts = landmarks_in_plane(fit.model, fit.weights(PHASE_OF[phase]), view, fit.solution.poses[view])
            seen = {name: point / fit.scales[view] for name, point in cuts.items()}
            inside = {name for name, point in seen.items() if (record.outline @ (*point, 1)).max() < 0}
            found = {name: record.grid.to_pixels(point) for name, point in seen.items() if name in inside}
        return found | dict(self._edits.landmarks.get((view, phase), {}))

    @property
    def measured_views(self) -> list[str]:
        return self._placement.fit.measured

    @property
    def is_calibrated(self) -> bool:
        """Whether the 3D surface has a true scale."""
        return any(self._views[view].is_calibrated for view in self.measured_views)

    @property
    def fit(self) -> HeartFit | None:
        return self._placement.fit if self._placement.fit.is_a_heart else None

    @cached_property
    def _estimates(self) -> dict[str, Estimate]:
        return ventricle_estimates(self.fit, self._limits.shared_spreads) if self.fit else {}

    @property
    def _grows_in_systole(self) -> bool:
        return "ef_percent" in self._estimates and self._estimates["ef_percent"].value <= 0

    @cached_property
    def intervals(self) -> dict[str, Estimate]:
        withheld = SYSTOLIC_FIGURES if self._grows_in_systole else ()
        return {
            name: estimate
            for name, estimate in self._estimates.items()
            if name not in withheld and (self.is_calibrated or not FIGURES[name].needs_scale)
        }

    def surfaces(self, phase: float = 0.0) -> tuple[np.ndarray, np.ndarray] | None:
        """The inner and outer vertices in RAS; see also `faces`."""
        if self.fit is None:
            return None
        field, to_ras = self.fit.field(phase), self._placement.to_ras
        return to_ras.apply(surface_vertices(field, Surface.LV_INNER)), to_ras.apply(
            surface_vertices(field, Surface.LV_OUTER)
        )

    @property
    def faces(self) -> np.ndarray:
        return triangles()

    @cached_property
    def cavity(self) -> np.ndarray | None:
        """The inner vertices at end-diastole, in the heart frame."""
        return None if self.fit is None else surface_vertices(self.fit.field(), Surface.LV_INNER)

    @cached_property
    def volume_curve(self) -> dict[str, list[float] | None] | None:
        if self.fit is None or "ef_percent" not in self.intervals:
            return None
        volumes = np.array(
            [enclosed_ml(surface_vertices(self.fit.field(phase), Surface.LV_INNER)) for phase in CYCLE_PHASES]
        )
        return {
            "phase": list(CYCLE_PHASES),
            "volume_ml": volumes.tolist() if self.is_calibrated else None,
            "of_edv_percent": (100 * volumes / volumes[0]).tolist(),
        }

    def advice(self, view: str) -> dict[str, float | None]:
        if self.fit is None or self.cavity is None or view not in self._views or view in self._placement.misfits:
            return {}
        advice = plane_advice(view, self.fit.solution.poses[view], self.cavity)
        return reportable(advice, self.is_calibrated and self._views[view].is_calibrated)

    @cached_property
    def simpson(self) -> dict[str, float | None]:
        apical = [view for view in BIPLANE_VIEWS if view in self._views and view not in self._placement.misfits]

        def volume(phase: str) -> float | None:
            planes = [
                (labels, self._views[view].grid)
                for view in apical
                if (labels := self.contours(view, phase)) is not None
                and (not self._views[view].withheld or view in self.measured_views)
            ]
            return biplane_volume_ml(planes) if len(planes) == 2 else None

        edv, esv = volume("ed"), volume("es")
        ef = 100 * (1 - esv / edv) if edv and esv else None
        figures = {"simpson_edv_ml": edv, "simpson_esv_ml": esv, "simpson_ef_percent": ef}
        return reportable(figures, all(self._views[view].is_calibrated for view in apical))

    def calipers(self, frame: int) -> np.ndarray | None:
        """(4, 2) in the pixels of PLAX, with any edit in place; None where they are withheld."""
        record = self._views.get("PLAX")
        if record is None or frame in self._edits.calipers:
            return self._edits.calipers.get(frame)
        if record.calipers is None or record.calipers_withheld or record.withheld:
            return None
        if self._placement.fit.standings["PLAX"].automatic < COUNTS:
            return None
        return record.calipers[frame]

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
                figures = reportable(beat_indices(at_diastole, self._calipers_mm(systole)), record.is_calibrated)
                rows.append({"diastole": beat.diastole, "systole": systole, "set_by_user": by_hand} | figures)
        return rows

    @property
    def linear(self) -> dict[str, float | None]:
        """The median over beats, or over the corrected beats only, so that a correction is never outvoted."""
        beats = [beat for beat in self.beats if beat["set_by_user"]] or self.beats
        known = {name: [beat[name] for beat in beats if beat[name] is not None] for name in figures_from(CALIPERS)}
        return {name: float(np.median(values)) if values else None for name, values in known.items()}

    @property
    def figures(self) -> dict[str, float | None]:
        """Every name in FIGURES, None when it cannot be measured."""
        volumes = {name: estimate.value for name, estimate in self.intervals.items()}
        return dict.fromkeys(FIGURES) | self.linear | volumes | self.simpson

    @property
    def warnings(self) -> list[str]:
        warnings = [
            f"{view} ({record.file}) {record.withheld}, so it is not measured"
            for view, record in self._views.items()
            if record.withheld
        ]
        if "PLAX" in self._views and (reason := self._views["PLAX"].calipers_withheld):
            warnings.append(f"The automatic calipers are withheld: {reason}")
        if self._grows_in_systole:
            warnings.append("ESV and EF are withheld: the traced cavity does not shrink in systole")
        if self.fit is None and self.measured_views:
            warnings.append("The 3D measurements are withheld: the contours do not make the shape of a heart")
        if self.fit is not None:
            if len(self.measured_views) == 1:
                warnings.append(
                    f"The 3D measurements rest on {self.measured_views[0]} alone, and on the shape model for the rest"
                )
            most = self._limits.most_chi_square
            traced = [view for view in self.measured_views if not self.is_retraced(view)]
            if far := [view for view in traced if self.fit.chi_squares[view] > most]:
                warnings.append(f"The contours of {', '.join(far)} do not fit the LV that the other views show")
        return warnings

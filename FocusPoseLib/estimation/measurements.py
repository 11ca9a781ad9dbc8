"""An exam's measurements, and the rules for when a figure may be reported."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from FocusPoseLib.anatomy.long_axis import long_axis
from FocusPoseLib.anatomy.lv_wall import wall_faces
from FocusPoseLib.anatomy.surface_model import Surface
from FocusPoseLib.estimation.advice import plane_advice
from FocusPoseLib.estimation.caliper_figures import CaliperFigures
from FocusPoseLib.estimation.cycle import Cycle
from FocusPoseLib.estimation.excursions import HINGES, Travel, hinge_travel
from FocusPoseLib.estimation.figures import CALIPERS, FIGURES, FIT, SIMPSON, Estimate, figures_from, reportable
from FocusPoseLib.estimation.fitted_figures import NO_EMPTYING, NO_SCALE, SYSTOLE, TOO_VAGUE, FittedFigures
from FocusPoseLib.estimation.hand_contours import corrected_contours
from FocusPoseLib.estimation.heart_fit import COUNTS, HeartFit
from FocusPoseLib.estimation.heart_motion import lv_at_rest, whole_heart_of
from FocusPoseLib.estimation.placement import Placement
from FocusPoseLib.estimation.sections import landmarks_in_plane, section
from FocusPoseLib.estimation.simpson import are_far_apart, disk_volume_ml
from FocusPoseLib.estimation.whole_heart import WholeHeart
from FocusPoseLib.geometry.lines import beyond
from FocusPoseLib.geometry.views import BIPLANE_VIEWS, VIEW_TABLE, view_of
from FocusPoseLib.inference.records import KEY_PHASES, calibration_of

NO_APICAL_BEAT = "an apical clip shows no beat"
OFF_AXIS = "the apical contours are far from the LV that all views show, as when a plane passes beside it"
NO_HEART = "the contours do not make the shape of a heart"


class Measurements:
    """Each part is worked out when it is first asked for."""

    def __init__(self, placement: Placement):
        self._placement, self._views, self._edits = placement, placement.views, placement.edits
        self._limits, self._calipers = calibration_of(self._views), CaliperFigures(placement)
        self._contours: dict[tuple[str, str], np.ndarray | None] = {}

    def section(self, view: str, phase: str) -> np.ndarray:
        """The fitted heart in that clip's plane, on the file's pixels."""
        fit, record = self._placement.fit, self._views[view]
        pose, scale = fit.in_model(view)
        cut = section(fit.field(np.nan_to_num(record.place_in_beat(phase)[0])), pose, record.grid.scaled(scale))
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
        if "apex" not in found and VIEW_TABLE[view_of(view)].window == "apical" and phase in record.contours:
            axis = long_axis(record.contours[phase], record.grid)  # or there would be no apex to drag
            found |= {"apex": record.grid.to_pixels(axis[0])} if axis else {}
        if self.is_retraced(view):
            fit = self._placement.fit
            pose, scale = fit.in_model(view)
            cuts = landmarks_in_plane(fit.model, fit.weights(np.nan_to_num(record.place_in_beat(phase)[0])), view, pose)
            seen = {name: point / scale for name, point in cuts.items()}
            inside = {name for name, point in seen.items() if beyond(record.outline, point) < 0}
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

    @property
    def _why_no_heart(self) -> str:
        return self._placement.fit.objection or NO_HEART

    @cached_property
    def _fitted(self) -> FittedFigures | None:
        if self.fit is None:
            return None
        travels = {name: self._travels(*shown) for name, shown in HINGES.items()}
        return FittedFigures(self.fit, self.is_calibrated, self._limits.shared_spreads, travels)

    def _travels(self, hinges: Sequence[str], views: Sequence[str]) -> list[Travel]:
        travels = (
            hinge_travel(hinges, clip, record, self._edits, [self.landmarks(clip, phase) for phase in KEY_PHASES])
            for clip in self.measured_views
            if view_of(clip) in views and self._is_its_view(clip) and (record := self._views[clip]).is_calibrated
        )
        return list(filter(None, travels))

    @cached_property
    def _cycle(self) -> Cycle | None:
        return Cycle.of(self._views[view] for view in self.measured_views)

    @cached_property
    def intervals(self) -> dict[str, Estimate]:
        fitted = self._fitted.intervals if self._fitted else {}
        return fitted | ({"heart_rate_bpm": self._cycle.rate} if self._cycle else {})

    @cached_property
    def beat_spreads(self) -> dict[str, float]:
        """The SD over beats of each figure that rests on several."""
        spreads: dict[str, float | None] = dict(self._fitted.beat_spreads) if self._fitted else {}
        spreads["heart_rate_bpm"] = self._cycle.rate_spread if self._cycle else None
        for name, values in self._calipers.by_beat.items():
            spreads[name] = float(np.std(values, ddof=1)) if len(values) > 1 else None
        return {name: spread for name, spread in spreads.items() if spread is not None}

    @cached_property
    def withheld(self) -> dict[str, str]:
        """The reason for each figure that is None, other than those that are indexed to the body."""
        plax, measured = self._views.get("PLAX"), self.figures
        lacks = {
            FIT: None if self._fitted else self._why_no_heart if self.measured_views else "no clip is measured",
            SIMPSON: OFF_AXIS if self._disks_astray else None if self.simpson_views else "no A4C or A2C is measured",
            CALIPERS: None if self.beats else self._calipers.withheld or "no PLAX is measured",
        }
        scaled = {SIMPSON: self._simpson_is_calibrated, CALIPERS: plax and plax.is_calibrated}
        unmoved = {
            SIMPSON: NO_EMPTYING if all(self._views[view].beats for view in self.simpson_views) else NO_APICAL_BEAT,
            CALIPERS: "the calipers do not shorten in systole" if plax and plax.beats else "PLAX shows no beat",
        }
        reasons = dict(self._fitted.withheld) if self._fitted else {}
        reasons["heart_rate_bpm"] = "no measured clip has frame times through a whole beat"
        for name, figure in figures_from(*lacks).items():
            if name not in reasons and measured[name] is None:
                unscaled = figure.needs_scale and not scaled.get(figure.source)
                reasons[name] = lacks[figure.source] or (NO_SCALE if unscaled else unmoved[figure.source])
        return {name: reason for name, reason in reasons.items() if measured[name] is None}

    @cached_property
    def whole_heart(self) -> WholeHeart | None:
        return whole_heart_of(self._fitted, self._cycle, self._placement.to_ras) if self._fitted else None

    def surfaces(self, phase: float = 0.0) -> tuple[np.ndarray, np.ndarray] | None:
        """The LV's inner and outer vertices in RAS at the nearest phase; see also `faces`. End-diastole is quick."""
        if phase:
            return self.whole_heart.lv_surfaces(phase) if self.whole_heart else None
        return lv_at_rest(self._fitted, self._placement.to_ras) if self._fitted else None

    @property
    def faces(self) -> np.ndarray:
        return wall_faces()

    @cached_property
    def cavity(self) -> np.ndarray | None:
        """The inner vertices at end-diastole, in the heart frame."""
        surfaces = self.surfaces()
        return None if surfaces is None else self._placement.to_ras.inverse().apply(surfaces[0])

    @cached_property
    def volume_curve(self) -> dict[str, list[float] | None] | None:
        if self._fitted is None or "ef_percent" not in self.intervals:
            return None
        volumes = self._fitted.volumes_ml(Surface.LV_INNER)
        return {
            "phase": self._fitted.phases.tolist(),
            "volume_ml": volumes.tolist() if self.is_calibrated else None,
            "of_edv_percent": (100 * volumes / volumes[0]).tolist(),
        }

    def advice(self, view: str) -> dict[str, float | None]:
        if self.fit is None or self.cavity is None or view not in self._views or view in self._placement.misfits:
            return {}
        advice = plane_advice(view, self.fit.solution.poses[view], self.cavity, self.faces)
        return reportable(advice, self.is_calibrated and self._views[view].is_calibrated)

    def _is_its_view(self, clip: str) -> bool:
        return self._placement.fit.standings[clip].is_its_view

    @cached_property
    def simpson_views(self) -> list[str]:
        """The best measured clip of each apical plane. With just one, the method is single-plane."""
        usable = [
            clip for clip in self.measured_views if self._is_its_view(clip) and self.contours(clip, "ed") is not None
        ]
        best = (next((clip for clip in usable if view_of(clip) == view), None) for view in BIPLANE_VIEWS)
        return [clip for clip in best if clip]

    @property
    def _simpson_is_calibrated(self) -> bool:
        return all(self._views[view].is_calibrated for view in self.simpson_views)

    @cached_property
    def _disk_volumes(self) -> dict[str, float]:
        """By key phase, where each of the planes shows a cavity."""
        volumes = {}
        for phase in KEY_PHASES:
            planes = [
                (labels, self._placement.grid(view))
                for view in self.simpson_views
                if (labels := self.contours(view, phase)) is not None
            ]
            if planes and len(planes) == len(self.simpson_views) and (volume := disk_volume_ml(planes)):
                volumes[phase] = volume
        return volumes

    @cached_property
    def _disks_astray(self) -> set[str]:
        """The key phases whose volumes are far from the fitted LV's. Only other views can tell."""
        if self._fitted is None or set(self.measured_views) == set(self.simpson_views):
            return set()
        volumes = self._fitted.volumes_ml(Surface.LV_INNER)
        fitted = dict(zip(KEY_PHASES, volumes[::SYSTOLE], strict=False))
        compared = fitted.keys() & self._disk_volumes.keys()
        return {phase for phase in compared if are_far_apart(self._disk_volumes[phase], fitted[phase], volumes[0])}

    @cached_property
    def simpson(self) -> dict[str, float | None]:
        edv, esv = (None if phase in self._disks_astray else self._disk_volumes.get(phase) for phase in KEY_PHASES)
        esv = esv if edv and esv and esv < edv else None
        ef = 100 * (1 - esv / edv) if edv and esv else None
        figures = {"simpson_edv_ml": edv, "simpson_esv_ml": esv, "simpson_ef_percent": ef}
        return reportable(figures, self._simpson_is_calibrated)

    def calipers(self, frame: int) -> np.ndarray | None:
        return self._calipers.points(frame)

    @cached_property
    def lvid_curve(self) -> np.ndarray | None:
        return self._calipers.lvid_curve

    @cached_property
    def beats(self) -> list[dict]:
        return self._calipers.beats

    @property
    def linear(self) -> dict[str, float | None]:
        known = self._calipers.by_beat
        return {name: float(np.median(values)) if values else None for name, values in known.items()}

    @property
    def figures(self) -> dict[str, float | None]:
        """Every name in FIGURES, None when it cannot be measured."""
        estimated = {name: estimate.value for name, estimate in self.intervals.items()}
        return dict.fromkeys(FIGURES) | self.linear | estimated | self.simpson

    @property
    def warnings(self) -> list[str]:
        warnings = []
        for view, record in self._views.items():
            if record.withheld and view not in self.measured_views:
                warnings.append(f"{view} ({record.file}) {record.withheld}, so it is not measured")
            elif record.withheld and not self._is_its_view(view):
                warnings.append(f"{view} ({record.file}) {record.withheld}, so it counts only in the 3D fit")
        if self._calipers.withheld:
            warnings.append(f"The automatic calipers are withheld: {self._calipers.withheld}")
        if self.withheld.get("ef_percent") == NO_EMPTYING:
            warnings.append(f"ESV and EF are withheld: {NO_EMPTYING}")
        if vague := [FIGURES[name].label for name, reason in self.withheld.items() if reason == TOO_VAGUE]:
            warnings.append(f"Too uncertain to report: {', '.join(vague)}")
        if self.fit is None and self.measured_views:
            warnings.append(f"The 3D measurements are withheld: {self._why_no_heart}")
        if len(self.simpson_views) == 1 and any(self.simpson.values()):
            warnings.append(f"Simpson's figures are single-plane, from {self.simpson_views[0]}")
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

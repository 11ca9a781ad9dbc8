"""What a result reported when it was saved. It opens with these numbers, whatever models are installed by then."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations

import numpy as np

from FocusPoseLib.anatomy.beats import SYSTOLE_PHASE, nearest_phase
from FocusPoseLib.anatomy.own_heart import OwnHeart
from FocusPoseLib.anatomy.segments import SEGMENTS
from FocusPoseLib.estimation.figures import CALIPERS, FIGURES, SIMPSON, Estimate, figures_from
from FocusPoseLib.estimation.measurements import Measurements
from FocusPoseLib.estimation.placement import LineState, Placement
from FocusPoseLib.estimation.provenance import Provenance, installed_fit
from FocusPoseLib.estimation.whole_heart import Mesh, WholeHeart
from FocusPoseLib.geometry.pose import Pose
from FocusPoseLib.geometry.solver import Solution
from FocusPoseLib.geometry.views import BIPLANE_VIEWS, Pair
from FocusPoseLib.inference.records import KEY_PHASES, AutomaticLine, Edits, Review, ViewRecord


@dataclass(frozen=True, eq=False)
class ReportedView:
    image_to_ras: Pose
    is_placed: bool
    fits: bool
    bounds: tuple[float, float] | None
    advice: Mapping[str, float | None]
    fault: str | None = None
    scale: float = 1.0


@dataclass(frozen=True, eq=False)
class Surfaces:
    """The LV alone: all that earlier releases kept, and what is kept while a person is still correcting."""

    phases: np.ndarray
    vertices: np.ndarray  # (phase, inner or outer, vertex, 3) in RAS
    faces: np.ndarray

    @classmethod
    def at_rest(cls, measurements: Measurements) -> Surfaces | None:
        surfaces = measurements.surfaces()
        return None if surfaces is None else cls(np.zeros(1), np.array([surfaces], np.float32), measurements.faces)

    def as_whole_heart(self, curve: Mapping[str, list[float] | None] | None, is_calibrated: bool) -> WholeHeart:
        beats = len(self.phases) > 1
        curves = {"lv_ml": curve["volume_ml"], "lv_of_edv_percent": curve["of_edv_percent"]} if curve and beats else {}
        return WholeHeart(
            phases=self.phases,
            systole=nearest_phase(self.phases, SYSTOLE_PHASE) if beats else None,
            cycle_s=None,
            times_s=None,
            is_calibrated=is_calibrated,
            meshes={name: Mesh(self.vertices[:, at], self.faces) for at, name in enumerate(("lv", "lv_wall"))},
            curves={name: np.array(values) for name, values in curves.items() if values},
            segments={},
            seen=np.zeros(len(SEGMENTS), bool),
            vertex_segments=np.zeros(self.vertices.shape[2], np.uint8),
        )


@dataclass(frozen=True, eq=False)
class Reported:
    fitted_by: Provenance
    verdict: str
    doubt: float
    warnings: tuple[str, ...]
    views: Mapping[str, ReportedView]
    covariance: np.ndarray  # of the poses, as in `Solution`
    lines: Mapping[Pair, LineState]
    figures: Mapping[str, float | None]
    intervals: Mapping[str, Estimate]
    is_calibrated: bool
    volume_curve: Mapping[str, list[float] | None] | None
    surfaces: Surfaces | None
    calipers: Mapping[int, np.ndarray]  # by frame of PLAX
    lvid_curve: np.ndarray | None
    beats: tuple[dict, ...]
    sections: Mapping[tuple[str, str], np.ndarray] = field(default_factory=dict)  # of retraced clips, by key phase
    whole_heart: WholeHeart | None = None
    withheld: Mapping[str, str] = field(default_factory=dict)
    beat_spreads: Mapping[str, float] = field(default_factory=dict)
    simpson_views: tuple[str, ...] = BIPLANE_VIEWS  # earlier releases knew no other

    @classmethod
    def of(cls, placement: Placement, measurements: Measurements, warnings: list[str], motion: bool = True) -> Reported:
        views = {
            view: ReportedView(
                placement.to_ras @ pose,
                placement.is_placed(view),
                view not in placement.misfits,
                placement.bounds.get(view),
                measurements.advice(view),
                placement.fault(view),
                placement.scale(view),
            )
            for view, pose in placement.solution.poses.items()
        }
        frames = range(placement.views["PLAX"].frame_count if "PLAX" in views else 0)
        return cls(
            fitted_by=installed_fit(),
            verdict=placement.verdict,
            doubt=placement.doubt,
            warnings=tuple(warnings),
            views=views,
            covariance=placement.solution.covariance,
            lines={pair: placement.line(pair) for pair in permutations(placement.views, 2)},
            figures=measurements.figures,
            intervals=measurements.intervals,
            is_calibrated=measurements.is_calibrated,
            volume_curve=measurements.volume_curve if motion else None,
            surfaces=None if motion else Surfaces.at_rest(measurements),
            whole_heart=measurements.whole_heart if motion else None,
            withheld=measurements.withheld,
            beat_spreads=measurements.beat_spreads,
            simpson_views=tuple(measurements.simpson_views),
            calipers={frame: points for frame in frames if (points := measurements.calipers(frame)) is not None},
            lvid_curve=measurements.lvid_curve,
            beats=tuple(measurements.beats),
            sections={
                (view, phase): measurements.section(view, phase)
                for view in filter(measurements.is_retraced, views)
                for phase in KEY_PHASES
                if placement.views[view].key_frame(phase) is not None
            },
        )


@dataclass(frozen=True)
class EarlierFigures:
    """What a result said before other models fitted it."""

    fitted_by: Provenance
    verdict: str
    figures: Mapping[str, float | None]
    intervals: Mapping[str, Estimate]
    review: Review | None

    @classmethod
    def of(cls, reported: Reported, review: Review | None) -> EarlierFigures:
        figures = dict.fromkeys(FIGURES) | dict(reported.figures)
        return cls(reported.fitted_by, reported.verdict, figures, reported.intervals, review)

    def changes_to(self, figures: Mapping[str, float | None]) -> list[str]:
        """Those that are large enough to show."""
        changes = []
        for name, figure in FIGURES.items():
            values = self.figures.get(name), figures.get(name)
            old, new = ("none" if value is None else figure.text(value) for value in values)
            changes += [f"{figure.label} from {old} to {new}"] * (old != new)
        return changes


class SavedPlacement(Placement):
    """Answers from what was reported, without solving."""

    def __init__(
        self,
        views: Mapping[str, ViewRecord],
        automatic: Mapping[Pair, AutomaticLine],
        edits: Edits,
        method: str,
        saved: Reported,
        heart: OwnHeart | None = None,
    ):
        super().__init__(views, automatic, edits, method, heart)
        self._saved = saved

    @cached_property
    def misfits(self) -> list[str]:
        return [view for view, entry in self._saved.views.items() if not entry.fits]

    @cached_property
    def solution(self) -> Solution:
        poses = {view: self.to_ras.inverse() @ entry.image_to_ras for view, entry in self._saved.views.items()}
        return Solution(poses, self._saved.covariance)

    def fault(self, view: str) -> str | None:
        return (self._saved.views[view].fault or "does not fit") if view in self.misfits else None

    def scale(self, view: str) -> float:
        return self._saved.views[view].scale

    @cached_property
    def reference(self) -> str:
        return next((view for view in self.views if view not in self.bounds), next(iter(self.views)))

    def is_placed(self, view: str) -> bool:
        return self._saved.views[view].is_placed

    def ijk_to_ras(self, view: str) -> np.ndarray:
        return self.grid(view).ijk_to_ras(self._saved.views[view].image_to_ras)

    def line(self, pair: Pair) -> LineState:
        return self._saved.lines[pair]

    @cached_property
    def bounds(self) -> dict[str, tuple[float, float]]:
        return {view: entry.bounds for view, entry in self._saved.views.items() if entry.bounds}

    @cached_property
    def doubt(self) -> float:
        return self._saved.doubt

    @property
    def verdict(self) -> str:
        return self._saved.verdict


class SavedMeasurements(Measurements):
    """Answers from what was reported. Only `fit`, which is not reported, uses the installed models."""

    def __init__(self, placement: Placement, saved: Reported):
        super().__init__(placement)
        self._saved = saved

    def is_retraced(self, view: str) -> bool:
        return (view, "ed") in self._saved.sections

    def section(self, view: str, phase: str) -> np.ndarray:
        saved = self._saved.sections.get((view, phase))
        return super().section(view, phase) if saved is None else saved

    @property
    def is_calibrated(self) -> bool:
        return self._saved.is_calibrated

    @cached_property
    def intervals(self) -> dict[str, Estimate]:
        return dict(self._saved.intervals)

    @cached_property
    def withheld(self) -> dict[str, str]:
        return dict(self._saved.withheld)

    @cached_property
    def beat_spreads(self) -> dict[str, float]:
        return dict(self._saved.beat_spreads)

    @cached_property
    def simpson_views(self) -> list[str]:
        return [view for view in self._saved.simpson_views if view in self._views]

    @cached_property
    def whole_heart(self) -> WholeHeart | None:
        saved = self._saved
        return (
            saved.surfaces.as_whole_heart(saved.volume_curve, saved.is_calibrated)
            if saved.surfaces
            else saved.whole_heart
        )

    def surfaces(self, phase: float = 0.0) -> tuple[np.ndarray, np.ndarray] | None:
        return self.whole_heart.lv_surfaces(phase) if self.whole_heart else None

    @property
    def faces(self) -> np.ndarray:
        return self.whole_heart.meshes["lv"].faces if self.whole_heart else super().faces

    @cached_property
    def volume_curve(self) -> dict[str, list[float] | None] | None:
        return None if self._saved.volume_curve is None else dict(self._saved.volume_curve)

    def advice(self, view: str) -> dict[str, float | None]:
        return dict(self._saved.views[view].advice) if view in self._saved.views else {}

    @cached_property
    def simpson(self) -> dict[str, float | None]:
        return {name: self.figures[name] for name in figures_from(SIMPSON)}

    def calipers(self, frame: int) -> np.ndarray | None:
        return self._saved.calipers.get(frame)

    @cached_property
    def lvid_curve(self) -> np.ndarray | None:
        return self._saved.lvid_curve

    @cached_property
    def beats(self) -> list[dict]:
        return [dict(beat) for beat in self._saved.beats]

    @property
    def linear(self) -> dict[str, float | None]:
        return {name: self.figures[name] for name in figures_from(CALIPERS)}

    @property
    def figures(self) -> dict[str, float | None]:
        return dict.fromkeys(FIGURES) | dict(self._saved.figures)

"""Where an exam's views are, given its evidence and edits, and how far that can be trusted."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from FocusPoseLib.anatomy.frame import HEART_TO_RAS
from FocusPoseLib.anatomy.own_heart import OwnHeart
from FocusPoseLib.anatomy.prior import usual_poses
from FocusPoseLib.anatomy.surface_model import surface_model
from FocusPoseLib.estimation.fitter import hand_lines
from FocusPoseLib.estimation.fitting import fit_heart
from FocusPoseLib.estimation.heart_fit import COUNTS, HeartFit
from FocusPoseLib.estimation.own_fit import fit_own_heart
from FocusPoseLib.geometry.coordinates import OnGrid, PixelGrid
from FocusPoseLib.geometry.heatmaps import crossing_heatmap, crossing_spread, line_confidence
from FocusPoseLib.geometry.lines import chord, crossing, distances_to
from FocusPoseLib.geometry.pose import Pose
from FocusPoseLib.geometry.solver import LineEvidence, Solution, solve_poses
from FocusPoseLib.geometry.triplets import solve_triplets
from FocusPoseLib.geometry.uncertainty import error_bounds, rank_pairs
from FocusPoseLib.geometry.views import Pair, view_of
from FocusPoseLib.inference.records import AutomaticLine, Edits, ViewRecord, calibration_of

LEFTOVER_WARNING_MM = 2.0  # by judgement: a gap that is plain to see beside the line
HANDLE_SHARE = 0.8  # of a crossing's length, so that the ends of an automatic line lie inside the sector
# Long-axis planes cut each other along nearly one line, where one handle would cover another.
HANDLE_STAGGERS = (0.0, -0.1, 0.1, -0.2)
DEGREES_PER_CAVITY_DOUBT = 200.0  # by judgement: an SD of 9% in the LV's volume or EF is `check`, and of 15% `poor`


@dataclass(frozen=True)
class LineState:
    """An ordered pair's line. Points are (2, 2) in the file's pixels."""

    points: np.ndarray | None  # what a person drags; None if there is none or it is switched off
    crossing: np.ndarray | None  # where the solved planes really cross; None if that misses the sector
    confidence: float
    residual_mm: float | None  # between the two
    set_by_user: bool
    switched_off: bool


class Placement:
    """`automatic` are the lines of the paper's method. Ours are where the fit's planes cross."""

    def __init__(
        self,
        views: Mapping[str, ViewRecord],
        automatic: Mapping[Pair, AutomaticLine],
        edits: Edits,
        method: str,
        heart: OwnHeart | None = None,
    ):
        self.views, self.automatic, self.edits, self.method = views, automatic, edits, method
        self._limits = calibration_of(views)
        self.heart, self.to_ras = heart, heart.to_ras if heart else HEART_TO_RAS

    @cached_property
    def fit(self) -> HeartFit:
        if self.heart:
            return fit_own_heart(self.views, self.edits, self.heart)
        return fit_heart(self.views, self.edits, surface_model())

    @cached_property
    def misfits(self) -> list[str]:
        standings = self.fit.standings
        return [view for view, record in self.views.items() if record.contours and standings[view].trust < COUNTS]

    def fault(self, view: str) -> str | None:
        return self.fit.standings[view].fault if view in self.misfits else None

    def scale(self, view: str) -> float:
        """What the fit makes of an estimated scale, as a factor on the record's."""
        return self.fit.scales[view] if self.method == "joint" else 1.0

    def grid(self, view: str) -> PixelGrid:
        return self.views[view].grid.scaled(self.scale(view))

    def outline(self, view: str) -> np.ndarray:
        return self.views[view].outline * (1, 1, self.scale(view))

    @property
    def _grids(self) -> dict[str, PixelGrid]:
        return {view: self.grid(view) for view in self.views}

    def by_lines_alone(self, weighted: bool) -> Solution:
        """The paper's lines and any hand-set ones, by its equations or by our solver, in the fitted heart's frame."""
        usual, lines = usual_poses(tuple(self.views)), hand_lines(self.edits.lines, self._grids)
        lines += [
            LineEvidence(*pair, self.grid(pair[0]).to_mm(line.points), line.spread_mm * self._limits.line_widening)
            for pair, line in self.automatic.items()
            if line.points is not None and pair not in self.edits.lines
        ]
        if weighted:
            solved = solve_poses([usual], lines)
        else:
            points = {(line.view, line.other): line.points for line in lines}
            solved = Solution(solve_triplets(points, usual.poses), usual.covariance)
        to_heart = Pose.mean([self.fit.solution.poses[view] @ pose.inverse() for view, pose in solved.poses.items()])
        return Solution({view: to_heart @ pose for view, pose in solved.poses.items()}, solved.covariance)

    @cached_property
    def solution(self) -> Solution:
        """In the heart frame."""
        # The paper's equations have no weights, so a hand-set line could not outweigh the rest in them.
        return self.fit.solution if self.method == "joint" else self.by_lines_alone(weighted=bool(self.edits.lines))

    def with_lines(self, edits: Edits) -> Placement:
        """Quick, for the frames of a drag: the planes follow these edits' lines, and the heart stays as it is."""
        moved, fit = Placement(self.views, self.automatic, edits, self.method, self.heart), self.fit
        moved.fit = replace(fit, solution=solve_poses([fit.without_lines], hand_lines(edits.lines, self._grids)))
        return moved

    def _is_seen(self, view: str) -> bool:
        """Whether its image, and not only its lines, says where it lies."""
        record = self.views[view]
        return bool(record.predicted or record.contours) or self.fit.standings[view].by_hand >= COUNTS

    def is_placed(self, view: str) -> bool:
        """False while nothing but the textbook ties a view to the others, or to the patient's own heart."""
        has_line = any(view in pair and points is not None for pair, points in self.edits.lines.items())
        return (len(self.views) > 1 or self.heart is not None) and (has_line or self._is_seen(view))

    def ijk_to_ras(self, view: str) -> np.ndarray:
        """Even a view that is not placed has somewhere to be shown."""
        return self.grid(view).ijk_to_ras(self.to_ras @ self.solution.poses[view])

    def _crossing(self, pair: Pair) -> np.ndarray | None:
        return crossing(*(self.solution.poses[view] for view in pair))

    def _chord(self, pair: Pair) -> np.ndarray | None:
        return chord(self._crossing(pair), self.outline(pair[0]))

    def crossing(self, pair: Pair) -> np.ndarray | None:
        """`line(pair).crossing` alone, which is several times quicker."""
        return None if (ends := self._chord(pair)) is None else self.grid(pair[0]).to_pixels(ends)

    def _spread_mm(self, pair: Pair, ends: np.ndarray) -> float:
        return self._limits.millimetres_factor * crossing_spread(self.solution, pair, ends.mean(axis=0))

    def _has_derived_line(self, pair: Pair) -> bool:
        return self.method == "joint" and all(self.views[view].predicted for view in pair)

    def line(self, pair: Pair) -> LineState:
        grid, whole, by_hand = self.grid(pair[0]), self._crossing(pair), pair in self.edits.lines
        ends, points, confidence = chord(whole, self.outline(pair[0])), None, 0.0
        if by_hand:
            points, confidence = self.edits.lines[pair], 1.0
        elif self.method == "triplets":
            points, confidence = self.automatic[pair].points, self.automatic[pair].confidence
        elif ends is not None and self._has_derived_line(pair):
            place = [view for view in self.views if view != pair[0]].index(pair[1])
            share = HANDLE_SHARE + HANDLE_STAGGERS[place % len(HANDLE_STAGGERS)]
            points = grid.to_pixels(ends.mean(axis=0) + share * (ends - ends.mean(axis=0)))
            confidence = line_confidence(self._spread_mm(pair, ends))
        gap = None if points is None or whole is None else float(distances_to(whole, grid.to_mm(points)).mean())
        return LineState(
            points=points,
            crossing=None if ends is None else grid.to_pixels(ends),
            confidence=0.0 if points is None else confidence,
            residual_mm=gap,
            set_by_user=by_hand,
            switched_off=by_hand and points is None,
        )

    def heatmap(self, pair: Pair) -> OnGrid | None:
        """Where `pair[1]` may cross the image of `pair[0]`, in that record's millimetres."""
        if pair in self.automatic:
            return self.automatic[pair].heatmap
        if not self._has_derived_line(pair):
            return None
        record, ends = self.views[pair[0]], self._chord(pair)
        if ends is None:
            return crossing_heatmap(record.grid, record.outline, None, 0)
        return crossing_heatmap(record.grid, record.outline, ends / self.scale(pair[0]), self._spread_mm(pair, ends))

    @property
    def _centres(self) -> dict[str, np.ndarray]:
        return {view: record.centre_mm * self.scale(view) for view, record in self.views.items()}

    @cached_property
    def reference(self) -> str:
        """The view that errors are relative to: the first that fits."""
        return next((view for view in self.views if view not in self.misfits), next(iter(self.views)))

    def _bounds_of(self, solution: Solution) -> dict[str, tuple[float, float]]:
        factors = self._limits.degrees_factor, self._limits.millimetres_factor
        bounds = error_bounds(solution, self._centres, factors, self.reference) if self.method == "joint" else {}
        # A view that is in conflict with the rest, and yet counts, may have slid to meet them.
        return {
            view: (degrees, millimetres / max(self.fit.standings[view].trust, COUNTS) ** 0.5)
            for view, (degrees, millimetres) in bounds.items()
        }

    @cached_property
    def bounds(self) -> dict[str, tuple[float, float]]:
        """90% error bounds in degrees and millimetres, relative to `reference`. The paper's method has none."""
        return self._bounds_of(self.solution)

    def reportable_bounds(self, view: str) -> tuple[float | None, float | None]:
        """Millimetres need a true scale in the view and in the reference."""
        degrees, millimetres = self.bounds.get(view, (None, None))
        calibrated = self.views[view].is_calibrated and self.views[self.reference].is_calibrated
        return degrees, millimetres if calibrated else None

    @cached_property
    def doubt(self) -> float:
        """For sorting exams, in degrees: the mean bound and more for each view that does not fit, or what the LV's
        volume is in doubt by. Lines have no say where there are images to go by, since moving one proves nothing."""
        fit, limits, seen = self.fit, self._limits, [view for view in self.views if self._is_seen(view)]
        bounds = (
            self._bounds_of(fit.without_lines) if self.edits.lines and len(seen) == len(self.views) else self.bounds
        )
        doubt = float(np.mean([bound[0] for bound in bounds.values()] or [limits.poor_degrees]))
        if not seen:
            return doubt
        lost = {view_of(clip) for clip in self.misfits} - {view_of(clip) for clip in seen if clip not in self.misfits}
        doubt = max(doubt, limits.doubtful_degrees * bool(self.misfits)) + limits.poor_degrees * len(lost)
        is_calibrated = any(self.views[view].is_calibrated for view in fit.measured)
        figures = DEGREES_PER_CAVITY_DOUBT * fit.cavity_doubt(is_calibrated) if fit.is_a_heart else limits.poor_degrees
        return max(doubt, figures)

    @property
    def verdict(self) -> str:
        if not all(map(self.is_placed, self.views)):
            return "not placed"
        if self.doubt >= self._limits.poor_degrees:
            return "poor"
        return "check" if self.doubt >= self._limits.doubtful_degrees else "good"

    @cached_property
    def pairs_by_doubt(self) -> list[Pair]:
        """Each pair once. First comes the one whose correction would help most; last, those that do not cross."""
        pairs = list(combinations(self.views, 2))
        visible = {
            pair: [LineEvidence(*side, line) for side in (pair, pair[::-1]) if (line := self._chord(side)) is not None]
            for pair in pairs
        }
        visible = {pair: lines for pair, lines in visible.items() if lines}
        ranked = rank_pairs(self.solution, self._centres, visible, self.reference) if visible else []
        return ranked + [pair for pair in pairs if pair not in visible]

    @property
    def warnings(self) -> list[str]:
        warnings = [
            f"{view} ({self.views[view].file}) {self.fault(view)}: its pose is a guess and it is not measured"
            for view in self.misfits
        ]
        if len(self.views) == 1 and not self.heart:
            warnings.append("There is only one view, so nothing is placed")
        elif unplaced := [view for view in self.views if not self.is_placed(view)]:
            warnings.append(f"No line ties {', '.join(unplaced)} to another view")
        if estimated := [view for view, record in self.views.items() if not record.is_calibrated]:
            warnings.append(
                f"The scale of {', '.join(estimated)} is estimated, so no length or volume comes from there"
            )
        leftovers = [pair for pair in self.edits.lines if (self.line(pair).residual_mm or 0) > LEFTOVER_WARNING_MM]
        if leftovers:
            warnings.append(
                "These hand-set lines cannot all hold: " + ", ".join(f"{other} in {view}" for view, other in leftovers)
            )
        return warnings

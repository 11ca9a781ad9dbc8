"""What six points from a cardiologist's border do for the worst automatic contours, on CAMUS."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.spatial import KDTree

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.estimation.border_curve import spline_through
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.evaluation.tables import dice, share, table
from FocusPoseLib.evaluation.trial import Trial
from FocusPoseLib.geometry.outlines import evenly_spaced, filled, main_piece, outline_of
from FocusPoseLib.inference.records import ViewRecord
from FocusPoseLib.training.camus import CamusFrame

POINTS, WORST_FRAMES, TARGET_DICE = 6, 10, 0.95
STARTS = 5  # of the evenly spaced points, so that no lucky one decides


class Retracing:
    """One frame, corrected as a user would do it. Points are in image millimetres."""

    def __init__(self, frame: CamusFrame, record: ViewRecord):
        self._view, self._grid, self._result = frame.view, record.grid, Result("trial", {frame.view: record})
        self.expert = frame.labels == Contour.LV
        self._border = self._border_of(self.expert)

    def _border_of(self, cavity: np.ndarray) -> np.ndarray:
        return self._grid.to_mm(outline_of(main_piece(cavity)))

    def corrected(self, points: np.ndarray) -> np.ndarray:
        result = self._result.with_border_points(self._view, "ed", self._grid.to_pixels(points))
        labels = result.measurements.contours(self._view, "ed")
        return np.zeros_like(self.expert) if labels is None else labels == Contour.LV

    def spline(self, points: np.ndarray) -> np.ndarray:
        outline = spline_through(points)
        return (
            np.zeros_like(self.expert) if outline is None else filled(self._grid.to_pixels(outline), self._grid.shape)
        )

    def evenly_spaced(self) -> list[np.ndarray]:
        return [evenly_spaced(self._border, POINTS, start / STARTS) for start in range(STARTS)]

    def worst_first(self) -> list[np.ndarray]:
        points = self._border[:0]
        for _ in range(POINTS):
            cavity = self.corrected(points)
            shown = self._border_of(cavity) if cavity.any() else np.vstack([self._border.mean(axis=0), points])
            points = np.vstack([points, self._border[KDTree(shown).query(self._border)[0].argmax()]])
        return [points]


def border_point_tables(trial: Trial) -> Iterator[str]:
    def overlap(frame: CamusFrame, record: ViewRecord | None) -> float:
        return dice(frame.labels == Contour.LV, record.contours["ed"] == Contour.LV) if record else 0.0

    worst = sorted(trial.camus_stills, key=lambda still: overlap(*still))[:WORST_FRAMES]
    retracings = [Retracing(frame, record) for frame, record in worst if record]
    refused = [0.0] * (len(worst) - len(retracings))
    scores = {("None", "The automatic contour"): [overlap(*still) for still in worst]}
    choices: dict[str, Callable[[Retracing], list[np.ndarray]]] = {
        "Evenly spaced": Retracing.evenly_spaced,
        "Each where the contour is then furthest off": Retracing.worst_first,
    }
    for choice, choose in choices.items():
        chosen = [(each, choose(each)) for each in retracings]
        for method, draw in (("`with_border_points`", Retracing.corrected), ("Baseline: a spline", Retracing.spline)):
            found = [np.mean([dice(draw(each, points), each.expert) for points in sets]) for each, sets in chosen]
            scores[choice, method] = [*map(float, found), *refused]
    yield table(
        f"Dice of the LV cavity with {POINTS} points from the expert's border, on the {len(worst)} worst of "
        f"{len(trial.camus_stills)} real CAMUS `val` frames. Evenly spaced points are averaged over {STARTS} starts.",
        ["Points", "Contour", "Mean", "Median", "Least", f"At least {TARGET_DICE}"],
        [
            [*labels, np.mean(each), np.median(each), min(each), share(np.array(each) >= TARGET_DICE)]
            for labels, each in scores.items()
        ],
        digits=3,
    )

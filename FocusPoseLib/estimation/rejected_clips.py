"""A rejected clip is fitted as if it were absent. It stays in the result, to be looked at and brought back."""

from collections.abc import Mapping
from functools import cached_property

from scipy.linalg import block_diag

from FocusPoseLib.anatomy.prior import usual_poses
from FocusPoseLib.estimation.heart_fit import HeartFit
from FocusPoseLib.estimation.placement import LineState, Placement
from FocusPoseLib.geometry.coordinates import OnGrid
from FocusPoseLib.geometry.solver import Solution
from FocusPoseLib.geometry.views import Pair
from FocusPoseLib.inference.records import ViewRecord

NO_LINE = LineState(None, None, confidence=0.0, residual_mm=None, set_by_user=False, switched_off=False)


class PlacementAmongRejected(Placement):
    """Answers from the placement of the kept clips. The others are not placed, and have no lines."""

    def __init__(self, views: Mapping[str, ViewRecord], kept: Placement):
        super().__init__(views, kept.automatic, kept.edits, kept.method, kept.heart)
        self._kept = kept

    @cached_property
    def fit(self) -> HeartFit:
        return self._kept.fit

    def fault(self, view: str) -> str | None:
        return self._kept.fault(view)

    def scale(self, view: str) -> float:
        return self._kept.scale(view) if view in self._kept.views else 1.0

    def heatmap(self, pair: Pair) -> OnGrid | None:
        return self._kept.heatmap(pair) if self._kept.views.keys() >= set(pair) else None

    @cached_property
    def reference(self) -> str:
        return self._kept.reference

    @cached_property
    def misfits(self) -> list[str]:
        return self._kept.misfits

    @cached_property
    def solution(self) -> Solution:
        kept = self._kept.solution
        rest = usual_poses(tuple(view for view in self.views if view not in kept.poses))
        return Solution(kept.poses | rest.poses, block_diag(kept.covariance, rest.covariance))

    def is_placed(self, view: str) -> bool:
        return view in self._kept.views and self._kept.is_placed(view)

    def line(self, pair: Pair) -> LineState:
        return self._kept.line(pair) if self._kept.views.keys() >= set(pair) else NO_LINE

    @cached_property
    def bounds(self) -> dict[str, tuple[float, float]]:
        return self._kept.bounds

    def reportable_bounds(self, view: str) -> tuple[float | None, float | None]:
        return self._kept.reportable_bounds(view) if view in self._kept.views else (None, None)

    @cached_property
    def doubt(self) -> float:
        return self._kept.doubt

    @property
    def verdict(self) -> str:
        return self._kept.verdict

    @cached_property
    def pairs_by_doubt(self) -> list[Pair]:
        return self._kept.pairs_by_doubt

    @property
    def warnings(self) -> list[str]:
        return self._kept.warnings

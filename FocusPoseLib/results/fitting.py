"""Which views' contours a heart is fitted to, and how much each counts."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from FocusPoseLib.anatomy.surface_model import Surface
from FocusPoseLib.geometry.solver import Solution
from FocusPoseLib.measure.borders import Borders, find_borders
from FocusPoseLib.measure.surface_fit import SurfaceFit, fit_surfaces
from FocusPoseLib.results.records import KEY_PHASES, ViewRecord

FEWEST_CAVITY_POINTS = 8
LEAST_TRUST = 0.25


@dataclass(frozen=True)
class UsableBorders:
    diastole: dict[str, Borders]
    systole: dict[str, Borders]
    trust: dict[str, float]

    @classmethod
    def of(cls, views: Mapping[str, ViewRecord], edits: Mapping[tuple[str, str], np.ndarray]) -> "UsableBorders":
        """What a person drew always counts; the network's contours do unless their view does not fit."""
        found: dict[str, dict[str, Borders]] = {phase: {} for phase in KEY_PHASES}
        trust = {view: max(record.confidence, LEAST_TRUST) for view, record in views.items()}
        for view, record in views.items():
            for phase in KEY_PHASES:
                if (view, phase) in edits:
                    borders, trust[view] = find_borders(edits[view, phase], record.grid, record.outline), 1.0
                elif phase in record.contours and not record.is_misfit:
                    borders = find_borders(
                        record.contours[phase], record.grid, record.outline, record.border_spreads_mm[phase]
                    )
                else:
                    continue
                if (borders.surfaces == Surface.LV_INNER).sum() >= FEWEST_CAVITY_POINTS:
                    found[phase][view] = borders
        return cls(found["ed"], {view: borders for view, borders in found["es"].items() if view in found["ed"]}, trust)

    def fit(self, solution: Solution) -> SurfaceFit | None:
        return fit_surfaces(solution, self.diastole, self.systole, self.trust) if self.diastole else None

"""The LA's area and the LV's shortening in length, against cardiologists' contours on CAMUS."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.anatomy.landmarks import MITRAL, landmarks_in
from FocusPoseLib.anatomy.long_axis import long_axis
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.evaluation.tables import share, table, worst_if_withheld
from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.geometry.pose import unit
from FocusPoseLib.inference.records import KEY_PHASES

LABELS = {
    "la_area_mm2": "LA area at end-systole (%)",
    "shortening_percent": "Shortening of the LV's length (points)",
    "gls_percent": "Longitudinal strain (points)",
    "mapse_mm": "MAPSE (mm)",
}
BORDER_SMOOTHING_PX = 3  # the steps between pixels would lengthen the border

Figures = Mapping[str, float | None]


def _border_mm(labels: np.ndarray, grid: PixelGrid) -> float | None:
    """From one mitral hinge over the apex to the other."""
    landmarks = landmarks_in(labels, grid, is_short_axis=False)
    if MITRAL[0] not in landmarks:
        return None
    outlines = cv2.findContours((labels == Contour.LV).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    border = gaussian_filter1d(grid.to_mm(max(outlines, key=len)[:, 0]), BORDER_SMOOTHING_PX, axis=0, mode="wrap")
    around = np.linalg.norm(border - np.roll(border, 1, axis=0), axis=1).sum()
    return float(around - np.linalg.norm(landmarks[MITRAL[0]] - landmarks[MITRAL[1]]))


def figures_in(masks: Mapping[str, np.ndarray], grid: PixelGrid) -> dict[str, float]:
    """Those that one plane's contours at both key phases give."""
    if masks.keys() != set(KEY_PHASES):
        return {}
    figures = {"la_area_mm2": float((masks["es"] == Contour.LA).sum() * np.prod(grid.spacing))}
    rest, moved = (long_axis(masks[phase], grid) for phase in KEY_PHASES)
    if rest and moved:
        lengths = [np.linalg.norm(apex - base) for apex, base in (rest, moved)]
        figures["shortening_percent"] = float(100 * (1 - lengths[1] / lengths[0]))
        figures["mapse_mm"] = float((moved[1] - rest[1]) @ unit(rest[0] - rest[1]))
    before, after = (_border_mm(masks[phase], grid) for phase in KEY_PHASES)
    return figures | ({"gls_percent": 100 * (after / before - 1)} if before and after else {})


@dataclass(frozen=True)
class LongAxisFunction:
    experts: Figures
    traced: Figures = field(default_factory=dict)
    fitted: Figures = field(default_factory=dict)

    @classmethod
    def of(cls, result: Result | None, experts: Mapping[str, np.ndarray], grid: PixelGrid) -> "LongAxisFunction":
        """For a result of one clip."""
        true = figures_in(experts, grid)
        if result is None or not result.measurements.measured_views:
            return cls(true)
        ((view, record),), measured = result.views.items(), result.measurements
        cuts = {phase: measured.section(view, phase) for phase in record.contours if measured.fit}
        reported = {name: measured.figures[name] for name in ("gls_percent", "mapse_mm")}
        return cls(true, figures_in(record.contours, grid), figures_in(cuts, grid) | reported)


def long_axis_table(by_view: Mapping[str, Sequence[LongAxisFunction]]) -> str:
    def cell(found: np.ndarray, true: np.ndarray, name: str) -> str:
        errors = (found - true) * (100 / true if name == "la_area_mm2" else 1)
        bias = f"{np.nanmean(errors):+.1f}" if np.isfinite(errors).any() else "-"
        return f"{np.median(worst_if_withheld(np.abs(errors))):.1f} ({bias})"

    rows = []
    for view, cines in by_view.items():
        for name, label in LABELS.items():
            known = [
                (each.experts[name], each.traced.get(name), each.fitted.get(name))
                for each in cines
                if name in each.experts
            ]
            if known and (view, name) != ("A2C", "mapse_mm"):  # its spacing is only assumed
                true, traced, fitted = np.array(known, float).T
                cells = (cell(found, true, name) for found in (traced, fitted, np.median(true)))
                rows.append([view, label, *cells, share(np.isfinite(fitted))])
    title = (
        "Median error (and bias) against the experts' contours, in the same real cines. Each is an exam of one view. "
        "The fit's area and length are those of its cut by the image; its strain and MAPSE are the reported figures."
    )
    return table(title, ["View", "Figure", "Contours", "3D fit", "Constant", "Measured by the fit"], rows)

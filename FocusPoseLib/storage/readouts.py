"""A result in words and rows, for the table node and the panel."""

from FocusPoseLib.estimation.figures import ADVICE, INDEXED, SHOWN_FIGURES, Figure, figures_from
from FocusPoseLib.estimation.reference_ranges import INDEXED_FROM
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.geometry.views import Pair

VERDICTS = {
    "good": "good",
    "check": "check",
    "poor": "poor; correct it before you use it",
    "not placed": "not placed",
}
MEASUREMENT_COLUMNS = ("Measurement", "Value", "Unit", "90% interval", "Reference")
NOT_MEASURED = "-"


def _listed(result: Result) -> dict[str, Figure]:
    has_surface = result.body.surface_m2 is not None
    return {name: figure for name, figure in SHOWN_FIGURES.items() if has_surface or figure.source != INDEXED}


def _range_text(low: float | None, high: float | None) -> str:
    if low is not None and high is not None:
        return f"{low:g} to {high:g}"
    return f"≥ {low:g}" if low is not None else f"≤ {high:g}" if high is not None else ""


def measurement_rows(result: Result) -> list[tuple[str, ...]]:
    figures, intervals, ranges = result.figures, result.intervals, result.reference_ranges
    rows: list[tuple[str, ...]] = []
    for name, figure in _listed(result).items():
        value = NOT_MEASURED if (number := figures[name]) is None else figure.number(number)
        interval = " to ".join(map(figure.number, intervals[name][1:])) if name in intervals else ""
        interval = interval if result.stands(name) else "rejected"
        rows.append((figure.label, value, figure.unit, interval, _range_text(*ranges.get(name, (None, None)))))
    return rows


def measurement_remarks(result: Result) -> list[str]:
    """For each of those rows, why it has no value, or how much it differs between beats."""
    withheld, spreads, remarks = result.measurements.withheld, result.measurements.beat_spreads, []
    for name, figure in _listed(result).items():
        if reason := withheld.get(INDEXED_FROM.get(name, name)):
            remarks.append(f"Not measured: {reason}")
        else:
            is_shown = name in spreads and result.stands(name)
            remarks.append(f"SD between beats: {figure.text(spreads[name])}" if is_shown else "")
    return remarks


def reported_bounds(result: Result) -> dict[str, tuple[float | None, float | None]]:
    placement = result.placement
    return {view: placement.reportable_bounds(view) for view in placement.bounds if placement.is_placed(view)}


def bound_text(result: Result, view: str) -> str:
    if bound := reported_bounds(result).get(view):
        return f"{bound[0]:.0f}°" + ("" if bound[1] is None else f", {bound[1]:.0f} mm")
    if view in result.edits.rejected_clips:
        return "rejected"
    if not result.placement.is_placed(view):
        return "not placed"
    return "reference" if view == result.placement.reference else "unknown"


def advice_text(result: Result, view: str) -> str:
    if view in result.placement.misfits:
        return "does not fit"
    advice = result.measurements.advice(view)
    return ", ".join(
        figure.label.format(figure.text(value))
        for name, figure in figures_from(ADVICE).items()
        if (value := advice.get(name)) is not None
    )


def _is_unsure(result: Result, view: str) -> bool:
    placement = result.placement
    degrees, _ = placement.bounds.get(view, (0.0, 0.0))
    return view in placement.misfits or degrees >= result.views[view].calibration.poor_degrees


def line_text(result: Result, pair: Pair) -> str:
    line = result.placement.line(pair)
    if line.points is None:
        return "off" if line.switched_off else "no line"
    state = "corrected" if line.set_by_user else "automatic"
    if any(_is_unsure(result, view) for view in pair):  # a plane that little holds follows its line wherever that is
        return f"{state}, unsure"
    is_evidence = line.set_by_user or pair in result.lines  # our own lines are the crossings themselves
    has_gap = is_evidence and line.residual_mm is not None and result.views[pair[0]].is_calibrated
    return f"{state}, {line.residual_mm:.1f} mm" if has_gap else state


def review_text(result: Result) -> str:
    if (review := result.edits.review) is None:
        return "Not reviewed"
    return review.state.capitalize() + (f" by {review.by} on {review.at[:10]}" if review.by else "")


def rejectable_parts(result: Result) -> dict[str | None, str]:
    """Labels, by what `Result.with_rejection` takes."""
    parts: dict[str | None, str] = {None: "The whole exam"}
    return parts | {view: view for view in result.views} | {name: each.label for name, each in SHOWN_FIGURES.items()}


def rejections(result: Result) -> dict[str | None, str]:
    edits, labels = result.edits, rejectable_parts(result)
    reasons: list[tuple[str | None, str]] = [(None, edits.review.reason)] if edits.review and edits.is_rejected else []
    reasons += [*edits.rejected_clips.items(), *edits.rejected_figures.items()]
    return {part: f"{labels.get(part, part)} is rejected: {why}" for part, why in reasons}

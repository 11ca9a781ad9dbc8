"""A result as the contents of result.json."""

from collections.abc import Mapping
from dataclasses import asdict
from itertools import permutations
from typing import Any

from FocusPoseLib.estimation.figures import Estimate
from FocusPoseLib.estimation.reported import EarlierFigures
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.estimation.whole_heart import WholeHeart
from FocusPoseLib.geometry.views import view_of
from FocusPoseLib.inference.records import Edits, Review
from FocusPoseLib.plain import plain

REPORT = "result.json"
REPORT_FORMAT = 1  # rises when a key goes or changes its meaning, and not when one is added


def _set_by_user(edits: Edits, view: str) -> dict[str, Any]:
    return {
        phase: {
            "painted": (view, phase) in edits.contours,
            "border_points": {
                key[2]: plain(points, 2) for key, points in edits.border_points.items() if key[:2] == (view, phase)
            },
            "landmarks": plain(dict(edits.landmarks.get((view, phase), {})), 2),
        }
        for clip, phase in sorted(edits.redrawn)
        if clip == view
    }


def _view(result: Result, view: str) -> dict[str, Any]:
    record, placement = result.views[view], result.placement
    degrees, millimetres = placement.reportable_bounds(view)
    return {
        "view": view_of(view),
        "file": record.file,
        "frame": record.frame,
        "systole_frame": record.systole,
        "flip": record.grid.flip,
        "spacing_mm": plain(record.grid.spacing, 6) if record.is_calibrated else None,
        "scale_source": record.scale_source,
        "ijk_to_ras": plain(placement.ijk_to_ras(view), 9) if placement.is_placed(view) else None,
        "confidence": plain(record.confidence),
        "fits": view in result.kept.views and view not in placement.misfits,
        "error_bound_degrees": plain(degrees, 1),
        "error_bound_mm": plain(millimetres, 1),
        "landmarks": {
            phase: {
                name: plain({"point": each.point, "covariance": each.covariance}, 2) for name, each in found.items()
            }
            for phase, found in record.landmarks.items()
        },
        "set_by_user": _set_by_user(result.edits, view),
    } | plain(result.measurements.advice(view), 1)


def _line(result: Result, view: str, other: str) -> dict[str, Any]:
    line = result.placement.line((view, other))
    return plain(
        {
            "view": view,
            "other": other,
            "points": line.points,
            "crossing": line.crossing,
            "confidence": line.confidence,
            "residual_mm": line.residual_mm if result.views[view].is_calibrated else None,
            "set_by_user": line.set_by_user,
        }
    )


def _calipers(result: Result) -> dict[str, Any] | None:
    record, measurements = result.views.get("PLAX"), result.measurements
    if record is None or measurements.lvid_curve is None:
        return None
    return {
        "beats": measurements.beats,
        "points": [measurements.calipers(frame) for frame in range(record.frame_count)],
        "spreads_mm": record.caliper_spreads_mm if record.is_calibrated else None,
        "lvid_mm": measurements.lvid_curve if record.is_calibrated else None,
    }


def _intervals(intervals: Mapping[str, Estimate]) -> dict[str, list[float]]:
    return plain({name: estimate[1:] for name, estimate in intervals.items()}, 2)


def _review(review: Review | None) -> dict[str, str | None] | None:
    if review is None:
        return None
    return {"state": review.state, "reason": review.reason or None, "by": review.by or None, "at": review.at or None}


def _earlier(earlier: EarlierFigures) -> dict[str, Any]:
    return {
        "made_by": {"version": earlier.fitted_by.version, "models": dict(earlier.fitted_by.models)},
        "verdict": earlier.verdict,
        "review": _review(earlier.review),
        "measurements": plain(dict(earlier.figures), 2),
        "intervals": _intervals(earlier.intervals),
    }


def _automatic(result: Result) -> dict[str, Any] | None:
    """Rejected figures too, since how often the automatic ones fail is what they are kept for."""
    if not result.automatic_figures:
        return None
    fitted_by = result.automatic.fitted_by if result.automatic else result.fitted_by
    return {
        "made_by": {"version": fitted_by.version, "models": {**result.analysed_by.models, **fitted_by.models}},
        "measurements": plain(dict(result.automatic_figures), 2),
    }


def _curves(heart: WholeHeart | None) -> dict[str, Any] | None:
    if heart is None or not heart.curves:
        return None
    moments = {"phase": heart.phases, "time_s": heart.times_s, "systole": heart.systole}
    return plain(moments) | plain(dict(heart.curves), 2)


def _segments(heart: WholeHeart | None) -> dict[str, Any] | None:
    return plain({"seen": heart.seen, **heart.segments}, 2) if heart and heart.segments else None


def report(result: Result) -> dict[str, Any]:
    measurements = result.measurements
    return {
        "format": REPORT_FORMAT,
        "exam": result.name,
        "method": result.method,
        "frame": "heart_map" if result.heart else "usual",
        "verdict": result.placement.verdict,
        "doubt": plain(result.placement.doubt, 1),
        "reviewed": result.edits.reviewed,
        "review": _review(result.edits.review),
        "rejected_views": dict(result.edits.rejected_clips),
        "rejected_figures": dict(result.edits.rejected_figures),
        "corrected": result.edits.corrected,
        "adjusted": result.adjusted,
        "warnings": result.warnings,
        "measurements": plain(result.figures, 2),
        "intervals": _intervals(result.intervals),
        "withheld": measurements.withheld,
        "beat_spreads": plain({name: sd for name, sd in measurements.beat_spreads.items() if result.stands(name)}, 2),
        "simpson_views": measurements.simpson_views,
        "body": plain(asdict(result.body)),
        "reference_ranges": plain(result.reference_ranges),
        "views": {view: _view(result, view) for view in result.views},
        "passed_over": dict(result.passed_over),
        "lines": [_line(result, *pair) for pair in permutations(result.views, 2)],
        "volume_curve": plain(measurements.volume_curve, 2),
        "curves": _curves(measurements.whole_heart),
        "segments": _segments(measurements.whole_heart),
        "calipers": plain(_calipers(result), 2),
        "made_by": {
            "version": result.fitted_by.version,
            "analysed_by_version": result.analysed_by.version,
            "models": {**result.analysed_by.models, **result.fitted_by.models},
        },
        "automatic": _automatic(result),
        "earlier": [_earlier(figures) for figures in result.earlier],
        "fingerprint": result.fingerprint,
    }

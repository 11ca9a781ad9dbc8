"""Tidy tables: a row for each value, and the exam's name in each, so that a cohort's tables can be stacked."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from FocusPoseLib.anatomy.segments import SEGMENT_NAMES
from FocusPoseLib.estimation.figures import CURVES, FIGURES, SEGMENT_FIGURES, Figure
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.estimation.standing_heart import standing_heart
from FocusPoseLib.estimation.whole_heart import WholeHeart
from FocusPoseLib.exports.frame_contours import corrected_frames
from FocusPoseLib.exports.standing import is_trusted
from FocusPoseLib.files import write_whole
from FocusPoseLib.inference.records import KEY_PHASES
from FocusPoseLib.new_files import Writers
from FocusPoseLib.spreadsheets import csv_bytes

Row = dict[str, Any]


def table_writer(result: Result, rows: list[Row]) -> Callable[[Path], None]:
    return partial(write_whole, content=csv_bytes(["exam", *rows[0]], ({"exam": result.name} | row for row in rows)))


def moments(heart: WholeHeart) -> list[Row]:
    """When each of its phases is."""
    return [
        {
            "phase": phase,
            "time_s": None if heart.times_s is None else heart.times_s[index],
            "key_phase": {0: "ed", heart.systole: "es"}.get(index),
        }
        for index, phase in enumerate(heart.phases)
    ]


def _unit(figure: Figure) -> str:
    return figure.unit.replace("²", "2")  # Excel misreads UTF-8


def _figure_rows(result: Result) -> Iterator[Row]:
    values, intervals, automatic = result.figures, result.intervals, result.automatic_figures
    for name, figure in FIGURES.items():
        _, low, high = intervals.get(name, (None, None, None))
        state = "rejected" if not result.stands(name) else "withheld" if values[name] is None else "measured"
        yield {
            "figure": name,
            "value": values[name],
            "low": low,
            "high": high,
            "automatic": automatic.get(name),
            "unit": _unit(figure),
            "state": state,
            "reason": result.edits.rejected_figures.get(name) or result.measurements.withheld.get(name),
        }


def _curve_rows(heart: WholeHeart) -> Iterator[Row]:
    for name, values in heart.curves.items():
        for moment, value in zip(moments(heart), values, strict=True):
            yield {"curve": name, **moment, "value": value, "unit": _unit(CURVES[name])}


def _segment_rows(heart: WholeHeart) -> Iterator[Row]:
    for name, values in heart.segments.items():
        for index, segment in enumerate(SEGMENT_NAMES):
            where = {"segment": index + 1, "name": segment, "seen": heart.seen[index]}
            yield {"figure": name, **where, "value": values[index], "unit": _unit(SEGMENT_FIGURES[name])}


def _frame_rows(result: Result) -> Iterator[Row]:
    for clip, record in result.kept.views.items():
        keys, corrected = {record.key_frame(phase): phase for phase in KEY_PHASES}, corrected_frames(result, clip)
        is_used = is_trusted(result, clip)
        has_lvid = clip == "PLAX" and record.is_calibrated and result.stands("lvidd_mm") and result.stands("lvids_mm")
        lvid = result.measurements.lvid_curve if has_lvid else None
        for frame, (phase, beat) in enumerate(zip(record.frame_phases, record.frame_beats, strict=True)):
            yield {
                "clip": clip,
                "frame": frame,
                "time_s": None if record.times_ms is None else record.times_ms[frame] / 1000,
                "beat": beat if np.isfinite(phase) else None,
                "phase": phase,
                "key_phase": keys.get(frame),
                "measured": is_used and bool(np.isfinite(phase)),
                "corrected": frame in corrected,
                "lvid_mm": None if lvid is None else lvid[frame],
            }


def files(result: Result) -> Writers:
    tables = {"figures.csv": _figure_rows(result), "frames.csv": _frame_rows(result)}
    if heart := standing_heart(result):
        tables |= {"curves.csv": _curve_rows(heart), "segments.csv": _segment_rows(heart)}
    return {name: table_writer(result, rows) for name, table in tables.items() if (rows := list(table))}

"""Results of format 1, which FocusPose 0.1.0 wrote.

Its archive holds evidence and edits alone. What it reported is taken from the result.json and the meshes beside it.
The names and numbers here are those of that release, and never follow the code.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np

from FocusPoseLib.estimation.figures import Estimate
from FocusPoseLib.estimation.placement import LineState
from FocusPoseLib.estimation.provenance import Provenance
from FocusPoseLib.estimation.reported import Reported, ReportedView, Surfaces
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.geometry.pose import Pose
from FocusPoseLib.geometry.solver import LineEvidence, Solution, solve_poses
from FocusPoseLib.geometry.views import Pair
from FocusPoseLib.resources import RESOURCES
from FocusPoseLib.storage.codecs import Arrays

RELEASE = Provenance("0.1.0")  # it recorded no checksums
FIGURES_LOST = "The figures that FocusPose 0.1.0 saved with this result were missing or damaged, so these are new"
_CANVAS_MM, _ABOVE_PROBE_MM = 208.0, 2.0
_LINE_WIDENING = 1.5
_SYSTOLE_STEP = 8  # of the volume curve's 20
_ADVICE = ("foreshortening_percent", "apex_miss_mm", "tilt_degrees", "level_percent")
_HEART_TO_RAS = Pose.from_axes(origin=(0, 0, 0), right=(-0.80, -0.52, 0.30), down=(0.12, -0.62, -0.77))


def _untagged(value: Any) -> Any:
    """Without the names of classes; a mapping becomes a list of [key, value], and an array its member's name."""
    if isinstance(value, list):
        return [_untagged(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "fields" in value:
        return {name: _untagged(item) for name, item in value["fields"].items()}
    return _untagged(value["entries"]) if "entries" in value else value["array"]


def upgraded(stored: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    """The index as format 2 has it, with nothing reported."""

    def on_canvas(name: str, pixels: int | None = None) -> dict[str, Any]:
        pixels = pixels or arrays.get(name).shape[-1]
        step = _CANVAS_MM / pixels
        origin = [(pixels - 1) / 2, _ABOVE_PROBE_MM / step - 0.5]
        return {"values": name, "grid": {"shape": [pixels] * 2, "spacing": [step] * 2, "origin_px": origin}}

    def points(name: str | None) -> list | None:
        return None if name is None else arrays.get(name).tolist()

    old = _untagged(stored)
    edits, fitted = old["edits"], old["fitted"]
    clips = [
        clip
        | {
            "name": view,
            "view": view,
            "contours": dict(clip["contours"]),
            "border_spreads_mm": {phase: on_canvas(name) for phase, name in clip["border_spreads_mm"]},
            "frame_contours": clip["frame_contours"] and on_canvas(clip["frame_contours"], 192),
        }
        for view, clip in old.pop("views")
    ]
    return old | {
        "inputs": [],
        "adjusted": False,
        "analysed_by": {"version": RELEASE.version, "models": {}},
        "clips": clips,
        "lines": [
            [pair, line | {"points": points(line["points"]), "heatmap": on_canvas(line["heatmap"], 64)}]
            for pair, line in old["lines"]
        ],
        "fitted": fitted and fitted | {"poses": dict(fitted["poses"])},
        "passed_over": dict(old["passed_over"]),
        "edits": {
            "lines": [[pair, points(name)] for pair, name in edits["lines"]],
            "contours": edits["contours"],
            "calipers": [[frame, points(name)] for frame, name in edits["calipers"]],
            "review": {"state": "accepted"} if edits["reviewed"] else None,
        },
        "earlier": [],
    }


@dataclass(frozen=True)
class OldFit:
    """What that release kept of its fit, among the evidence."""

    poses: Solution | None
    faults: Mapping[str, str | None]

    @classmethod
    def read(cls, stored: dict[str, Any], arrays: Arrays) -> "OldFit":
        """From the index as `upgraded` gives it."""
        faults, fitted = {clip["name"]: clip.get("misfit") for clip in stored["clips"]}, stored.get("fitted")
        if not fitted:
            return cls(None, faults)
        poses = {
            view: Pose(arrays.get(pose["rotation"]), arrays.get(pose["translation"]))
            for view, pose in fitted["poses"].items()
        }
        return cls(Solution(poses, arrays.get(fitted["covariance"])), faults)


def line_points(result: Result, pair: Pair) -> np.ndarray | None:
    if pair in result.edits.lines:
        return result.edits.lines[pair]
    return result.lines[pair].points if pair in result.lines else None


def _prior(views: list[str]) -> Solution:
    """The one model that is kept: nothing else gives the bounds and verdict of a scene that was placed by hand."""
    stored = json.loads((RESOURCES / "Migrations" / "pose_prior_0.1.0.json").read_bytes())
    rows = [6 * list(stored["poses"]).index(view) + row for view in views for row in range(6)]
    poses = {view: Pose.from_matrix(stored["poses"][view]) for view in views}
    return Solution(poses, np.array(stored["covariance"])[np.ix_(rows, rows)])


def solved(result: Result, old: OldFit) -> Solution:
    """The lines solved as that release weighed them, for the poses' covariance, which it stored nowhere."""
    lines = []
    for view, other in permutations(result.views, 2):
        if (points := line_points(result, (view, other))) is None:
            continue
        points = result.views[view].grid.to_mm(points)
        if (view, other) in result.edits.lines:
            lines.append(LineEvidence(view, other, points, 0.25, by_hand=True))
        elif not (old.faults[view] or old.faults[other]):
            lines.append(LineEvidence(view, other, points, result.lines[view, other].spread_mm * _LINE_WIDENING))
    return solve_poses([old.poses or _prior(list(result.views))], lines)


def with_figures_lost(result: Result) -> Result:
    return replace(result, notes=(*result.notes, FIGURES_LOST))


def _mesh(path: Path) -> tuple[np.ndarray, np.ndarray]:
    header, _, body = path.read_bytes().partition(b"end_header\n")
    count = int(header.split(b"element vertex ")[1].split()[0])
    faces = np.frombuffer(body, [("corners", "u1"), ("indices", "<i4", 3)], 2 * count - 4, offset=12 * count)
    return np.frombuffer(body, "<f4", 3 * count).reshape(-1, 3) * (-1, -1, 1), faces["indices"].copy()


def _surfaces(folder: Path, curve: Mapping[str, Any] | None) -> Surfaces | None:
    """It kept end-diastole and end-systole. The phases between are blended to follow the volume curve."""
    try:
        keys = ("ed", "es") if curve else ("ed",)
        meshes = [[_mesh(folder / f"LV_{surface}_{key}.ply") for surface in ("inner", "outer")] for key in keys]
    except (OSError, ValueError, IndexError):
        return None  # an uncalibrated exam has none
    ends, faces = np.array([[vertices for vertices, _ in pair] for pair in meshes]), meshes[0][0][1]
    if not curve:
        return Surfaces(np.zeros(1), ends.astype(np.float32), faces)
    emptied = 100 - np.array(curve["of_edv_percent"])
    shares = (emptied / max(emptied[_SYSTOLE_STEP], 0.01)).clip(-0.2, 1.2)
    vertices = ends[0] + shares[:, None, None, None] * (ends[1] - ends[0])
    return Surfaces(np.array(curve["phase"]), vertices.astype(np.float32), faces)


def _array(values: Any) -> np.ndarray | None:
    return None if values is None else np.array(values, float)


def _reported(result: Result, old: OldFit, report: dict[str, Any], folder: Path) -> Reported:
    solution, views = solved(result, old), {}
    for view, record in result.views.items():
        entry = report["views"][view]
        placed, degrees, millimetres = entry["ijk_to_ras"], entry["error_bound_degrees"], entry["error_bound_mm"]
        pose = Pose.from_matrix(placed @ np.linalg.inv(record.grid.ijk_to_image)) if placed else None
        views[view] = ReportedView(
            image_to_ras=pose or _HEART_TO_RAS @ solution.poses[view],
            is_placed=bool(placed),
            fits=entry["fits"],
            bounds=None if degrees is None else (degrees, np.nan if millimetres is None else millimetres),
            advice={name: entry[name] for name in _ADVICE if name in entry},
            fault=old.faults[view],
        )
    lines = {}
    for line in report["lines"]:
        pair, by_hand = (line["view"], line["other"]), line["set_by_user"]
        points, crossing = line_points(result, pair), _array(line["crossing"])
        off = by_hand and points is None
        lines[pair] = LineState(points, crossing, line["confidence"], line["residual_mm"], by_hand, off)
    figures, calipers = report["measurements"], report["calipers"] or {"points": [], "lvid_mm": None, "beats": []}
    points_by_frame = {frame: np.array(points) for frame, points in enumerate(calipers["points"]) if points}
    lvid = _array(calipers["lvid_mm"])
    return Reported(
        fitted_by=RELEASE,
        verdict=report["verdict"],
        doubt=report["doubt"],
        warnings=tuple(report["warnings"]),
        views=views,
        covariance=solution.covariance,
        lines=lines,
        figures=figures,
        intervals={name: Estimate(figures[name], *ends) for name, ends in report["intervals"].items()},
        is_calibrated=figures["edv_ml"] is not None,
        volume_curve=report["volume_curve"],
        surfaces=_surfaces(folder, report["volume_curve"]),
        calipers=points_by_frame | dict(result.edits.calipers),
        lvid_curve=lvid_curve(result, points_by_frame) if lvid is None else lvid,
        beats=tuple(calipers["beats"]),
    )


def lvid_curve(result: Result, calipers: Mapping[int, np.ndarray]) -> np.ndarray | None:
    if not calipers:
        return None
    record = result.views["PLAX"]
    curve = np.full(record.frame_count, np.nan)
    for frame, points in calipers.items():
        curve[frame] = np.linalg.norm(np.subtract(*record.grid.to_mm(points[1:3])))
    curve = curve if record.is_calibrated else 100 * curve / curve[record.frame]
    return None if np.isnan(curve).all() else curve


def as_in_folder(result: Result, old: OldFit, folder: Path) -> Result:
    try:
        return replace(result, saved=_reported(result, old, json.loads((folder / "result.json").read_bytes()), folder))
    except (OSError, ValueError, LookupError, TypeError):
        return with_figures_lost(result)

"""Scenes of format 1, which FocusPose 0.1.0 saved.

Such a scene has no result.json. Its poses are in its transforms, and its figures in its table, rounded. Where its
meshes, plot or evidence give a figure more exactly, and that rounds to what the table says, the exact one is taken.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from FocusPoseLib.anatomy.calipers import beat_indices
from FocusPoseLib.estimation.advice import long_axis_ends
from FocusPoseLib.estimation.figures import Estimate
from FocusPoseLib.estimation.placement import LineState
from FocusPoseLib.estimation.reported import Reported, ReportedView, SavedPlacement, Surfaces
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.estimation.simpson import disk_volume_ml
from FocusPoseLib.geometry.lines import chord, crossing, distances_to
from FocusPoseLib.geometry.pose import Pose
from FocusPoseLib.geometry.uncertainty import error_bounds
from FocusPoseLib.storage.migrations.results import RELEASE, OldFit, line_points, lvid_curve, solved, with_figures_lost

TABLE, VOLUMES, MESHES = "FocusPose measurements", "LV volume values", ("LV inner surface", "LV outer surface")
_NAMES = {
    "LVIDd": "lvidd_mm",
    "LVIDs": "lvids_mm",
    "IVSd": "ivsd_mm",
    "LVPWd": "lvpwd_mm",
    "Fractional shortening": "fractional_shortening_percent",
    "Relative wall thickness": "relative_wall_thickness",
    "LV mass, linear": "linear_mass_g",
    "EDV": "edv_ml",
    "ESV": "esv_ml",
    "Stroke volume": "stroke_volume_ml",
    "EF": "ef_percent",
    "LV mass": "mass_g",
    "Long axis": "long_axis_mm",
    "EDV, Simpson's": "simpson_edv_ml",
    "ESV, Simpson's": "simpson_esv_ml",
    "EF, Simpson's": "simpson_ef_percent",
}
_BOUND_FACTORS = (2.45, 2.8)
_DOUBTFUL_DEGREES, _POOR_DEGREES = 18.0, 30.0


@dataclass(frozen=True)
class SceneContents:
    """The scene's nodes as plain values, by their roles."""

    transforms: Mapping[str, np.ndarray]
    tables: Mapping[str, Sequence[Sequence[str]]]  # rows of text
    meshes: Mapping[str, tuple[np.ndarray, np.ndarray]]  # vertices and faces


def _calipers(result: Result) -> dict[int, np.ndarray]:
    record = result.views.get("PLAX")
    if record is None or record.calipers is None or record.calipers_withheld:
        return dict(result.edits.calipers)
    return dict(enumerate(record.calipers)) | dict(result.edits.calipers)


def _beats(result: Result, calipers: Mapping[int, np.ndarray]) -> list[dict]:
    if not calipers:
        return []
    record, rows = result.views["PLAX"], []
    in_mm = {frame: record.grid.to_mm(points) for frame, points in calipers.items()}
    for diastole, systole in [(beat.diastole, beat.systole) for beat in record.beats] or [(record.frame, -1)]:
        if diastole in in_mm:
            figures = beat_indices(in_mm[diastole], in_mm.get(systole))
            by_hand = bool({diastole, systole} & set(result.edits.calipers))
            rows.append(
                {"diastole": diastole, "systole": systole if record.beats else None, "set_by_user": by_hand}
                | {
                    name: value if record.is_calibrated or not name.endswith(("_mm", "_g")) else None
                    for name, value in figures.items()
                }
            )
    return rows


def _from_evidence(result: Result, beats: list[dict]) -> dict[str, float]:
    counted, figures = [beat for beat in beats if beat["set_by_user"]] or beats, {}
    for name in _NAMES.values():
        if values := [beat[name] for beat in counted if beat.get(name) is not None]:
            figures[name] = float(np.median(values))
    volumes = {}
    for phase in ("ed", "es"):
        planes = [
            (labels, record.grid)
            for view, record in result.views.items()
            if view in ("A4C", "A2C")
            and (labels := result.edits.contours.get((view, phase), record.contours.get(phase))) is not None
        ]
        if len(planes) == 2 and (volume := disk_volume_ml(planes, tip_mm=0)):  # it measured to the furthest pixel
            figures[f"simpson_{phase}v_ml"] = volumes[phase] = volume
    return figures | ({"simpson_ef_percent": 100 * (1 - volumes["es"] / volumes["ed"])} if len(volumes) == 2 else {})


def _from_meshes(surfaces: Surfaces | None) -> dict[str, float]:
    """They are of the phase that was on show, which is usually end-diastole."""
    if surfaces is None:
        return {}
    vertices = surfaces.vertices[0].astype(float)
    inner, outer = (float(volume) for volume in np.linalg.det(vertices[:, surfaces.faces]).sum(axis=1) / 6000)
    length = float(np.linalg.norm(np.subtract(*long_axis_ends(vertices[0]))))
    return {"edv_ml": inner, "mass_g": 1.05 * (outer - inner), "long_axis_mm": length}


def _volume_curve(rows: Sequence[Sequence[str]], calibrated: bool) -> tuple[dict | None, dict[str, float]]:
    if len(rows) != 20:
        return None, {}
    phases, volumes = np.array(rows, float).T
    curve = {
        "phase": (phases / 100).round(2).tolist(),
        "volume_ml": volumes.tolist() if calibrated else None,
        "of_edv_percent": (100 * volumes / volumes[0]).tolist(),
    }
    edv, esv = volumes[[0, 8]].tolist()
    return curve, {"edv_ml": edv, "esv_ml": esv, "stroke_volume_ml": edv - esv, "ef_percent": 100 * (1 - esv / edv)}


def _figure(shown: str, exact: float | None) -> float | None:
    if shown == "-":
        return None
    digits = len(shown.partition(".")[2])
    return exact if exact is not None and f"{exact:.{digits}f}" == shown else float(shown)


def _line(result: Result, poses: Mapping[str, Pose], pair: tuple[str, str]) -> LineState:
    record, points, by_hand = result.views[pair[0]], line_points(result, pair), pair in result.edits.lines
    whole = crossing(poses[pair[0]], poses[pair[1]])
    ends = chord(whole, record.outline)
    gap = None if points is None or whole is None else float(distances_to(whole, record.grid.to_mm(points)).mean())
    confidence = 0.0 if points is None else 1.0 if by_hand else result.lines[pair].confidence
    seen = None if ends is None else record.grid.to_pixels(ends)
    return LineState(points, seen, confidence, gap, by_hand, by_hand and points is None)


def _reported(result: Result, old: OldFit, scene: SceneContents) -> Reported:
    poses = {view: Pose.from_matrix(scene.transforms[f"{view} pose"]) for view in result.views}
    lines = {(view, other): _line(result, poses, (view, other)) for view, other in permutations(poses, 2)}
    solution, centres = solved(result, old), {view: record.centre_mm for view, record in result.views.items()}
    bounds = error_bounds(solution, centres, _BOUND_FACTORS) if result.method == "joint" else {}
    tied = {view for pair, line in lines.items() if line.points is not None for view in pair}
    views = {
        view: ReportedView(
            poses[view],
            len(poses) > 1 and bool(view in tied or record.predicted),
            not old.faults[view],
            bounds.get(view),
            {},
            old.faults[view],
        )
        for view, record in result.views.items()
    }
    by_hand = {view for pair, line in result.edits.lines.items() if line is not None for view in pair}
    doubt = float(np.mean([bound[0] for bound in bounds.values()] or [_POOR_DEGREES]))
    doubt += _POOR_DEGREES * sum(not entry.fits and view not in by_hand for view, entry in views.items())
    verdict = "poor" if doubt >= _POOR_DEGREES else "check" if doubt >= _DOUBTFUL_DEGREES else "good"

    rows = {_NAMES[label]: (value, interval) for label, value, _, interval in scene.tables[TABLE]}
    calibrated, calipers = rows["edv_ml"][0] != "-", _calipers(result)
    curve, from_curve = _volume_curve(scene.tables.get(VOLUMES, ()), calibrated)
    meshes = [scene.meshes[role] for role in MESHES if role in scene.meshes]
    vertices = np.array([[points for points, _ in meshes]], np.float32)
    surfaces = Surfaces(np.zeros(1), vertices, meshes[0][1]) if len(meshes) == 2 else None
    beats, from_meshes = _beats(result, calipers), _from_meshes(surfaces)
    if from_curve and from_meshes and calibrated and abs(from_meshes["edv_ml"] / from_curve["edv_ml"] - 1) > 1e-3:
        surfaces, from_meshes = None, {}  # another phase must not pass for end-diastole
    exact = _from_evidence(result, beats) | from_meshes | from_curve
    figures = {name: _figure(rows[name][0], exact.get(name)) for name in _NAMES.values()}
    return Reported(
        fitted_by=RELEASE,
        verdict=verdict if all(entry.is_placed for entry in views.values()) else "not placed",
        doubt=doubt,
        warnings=(),
        views=views,
        covariance=solution.covariance,
        lines=lines,
        figures=figures,
        intervals={
            name: Estimate(value, *map(float, rows[name][1].split(" to ")))
            for name, value in figures.items()
            if value is not None and rows[name][1]
        },
        is_calibrated=calibrated,
        volume_curve=curve,
        surfaces=surfaces,
        calipers=calipers,
        lvid_curve=lvid_curve(result, calipers),
        beats=tuple(beats),
    )


def as_in_scene(result: Result, old: OldFit, scene: SceneContents) -> Result:
    try:
        saved = _reported(result, old, scene)
    except (LookupError, ValueError):  # a person deleted or changed the nodes
        return with_figures_lost(result)
    warnings = [*result.notes, *SavedPlacement(result.views, result.lines, result.edits, result.method, saved).warnings]
    if "PLAX" in result.views and (reason := result.views["PLAX"].calipers_withheld):
        warnings.append(f"The automatic calipers are withheld: {reason}")
    sound = [view for view, entry in saved.views.items() if entry.fits]
    if len(sound) == 1 and saved.surfaces:
        warnings.append(f"The 3D measurements rest on {sound[0]} alone, and on the shape model for the rest")
    return replace(result, saved=replace(saved, warnings=tuple(warnings)))

"""Real scans have no pose truth. These checks measure what can be: agreement, stability and equivariance."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import cv2
import numpy as np
from PIL import Image
from tqdm import tqdm

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.anatomy.prior import pose_prior
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.evaluation.tables import share, table, worst_if_withheld
from FocusPoseLib.evaluation.trial import Trial, array_source, square_pixels
from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.geometry.lines import crossing
from FocusPoseLib.geometry.pose import Pose, turn, unit
from FocusPoseLib.geometry.scoring import pose_errors
from FocusPoseLib.geometry.views import view_of
from FocusPoseLib.networks.resampling import sample_at
from FocusPoseLib.pipeline import analyse_sources, exam_sources
from FocusPoseLib.reading.clip import open_clip
from FocusPoseLib.reading.discovery import find_exams
from FocusPoseLib.reading.options import FileOptions, Options
from FocusPoseLib.training.camus import CamusFrame

APICAL = ("A4C", "A2C")
TURN_DEGREES, SHIFT_MM = 10.0, 8.0


def _border_gap(
    poses: Mapping[str, Pose], grids: Mapping[str, PixelGrid], masks: Mapping[str, np.ndarray]
) -> float | None:
    """Along the two planes' crossing, how far apart the two images put the cavity's ends."""
    line = crossing(poses["A4C"], poses["A2C"])
    if line is None:
        return None
    steps = np.arange(-260, 260, 0.5)
    points = poses["A4C"].apply(line.mean(axis=0) + np.outer(steps, unit(line[1] - line[0])))
    ends = []
    for view in APICAL:
        seen = poses[view].inverse().apply(points)[None, :, :2]
        inside = steps[sample_at(masks[view], grids[view], seen, cv2.INTER_NEAREST)[0] == Contour.LV]
        if not len(inside):
            return None
        ends.append(inside[[0, -1]])
    return float(np.abs(ends[0] - ends[1]).mean())


def _agreement_table(trial: Trial) -> str:
    patients: dict[str, dict[str, CamusFrame]] = defaultdict(dict)
    for frame in trial.camus:
        if frame.phase == "ED":
            patients[frame.patient][frame.view] = frame
    gaps: dict[bool, list[list[float | None]]] = defaultdict(list)
    for frames in tqdm([frames for frames in patients.values() if len(frames) == 2], disable=None, leave=False):
        sources = {
            view: array_source(
                square_pixels(frame, frame.image),
                view,
                FileOptions(view, (frame.grid.spacing[1],) * 2 if frame.spacing_known else None, "none"),
            )
            for view, frame in frames.items()
        }
        result = analyse_sources("pair", sources, models=trial.models)
        grids, masks = (
            {view: record.grid for view, record in result.views.items()},
            {view: square_pixels(frame, frame.labels, cv2.INTER_NEAREST_EXACT) for view, frame in frames.items()},
        )
        mean = {view: pose_prior()[view].pose for view in APICAL}
        gaps[frames["A2C"].spacing_known].append(
            [_border_gap(poses, grids, masks) for poses in (result.placement.solution.poses, mean)]
        )
    rows = []
    for known, values in sorted(gaps.items()):
        cells = [
            cell
            for column in zip(*values, strict=True)
            for cell in (np.median(worst_if_withheld(column)), share(gap is not None for gap in column))
        ]
        rows.append(["known" if known else "estimated", len(values), *cells])
    title = "Gap between the experts' LV borders in A4C and A2C along the solved line, on real CAMUS `val` pairs."
    return table(
        title,
        [
            "A2C scale",
            "Patients",
            "Median mm",
            "Line meets both cavities",
            "Mean pose, median mm",
            "Line meets both cavities",
        ],
        rows,
    )


def _jpeg(frame: np.ndarray) -> np.ndarray:
    buffer = io.BytesIO()
    Image.fromarray(frame).save(buffer, "JPEG", quality=25)
    return np.array(Image.open(buffer))


CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "Gain x 0.6": lambda frame: cv2.convertScaleAbs(frame, alpha=0.6),
    "Gain x 1.5": lambda frame: cv2.convertScaleAbs(frame, alpha=1.5),
    "Half size": lambda frame: cv2.resize(frame, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    "JPEG quality 25": _jpeg,
}


def _difference(first: Result, second: Result | None) -> list[tuple[float, float]]:
    poses = second.placement.solution.poses if second else {view: belief.pose for view, belief in pose_prior().items()}
    centres = {view: record.centre_mm for view, record in first.views.items()}
    return list(pose_errors(poses, first.placement.solution.poses, centres, next(iter(first.views))).values())


def _recovery(trial: Trial, view: str, image: np.ndarray, grid: PixelGrid, degrees: float) -> list[float]:
    """Turns and shifts one image, and returns how far its pose is from having followed: whole, and in plane."""
    image, options = np.pad(image, 80), FileOptions(view, grid.spacing, "none")
    centre = (np.array(image.shape[::-1]) - 1) / 2
    rotation = turn((0, 0, 1), degrees)[:2, :2]
    shift = centre - rotation @ centre + SHIFT_MM / grid.spacing[0] * np.array([0.8, 0.6])
    moved = cv2.warpAffine(image, np.column_stack([rotation, shift]), image.shape[::-1])
    before, after = (
        analyse_sources(view, {view: array_source(each, view, options)}, models=trial.models).placement.ijk_to_ras(view)
        for each in (image, moved)
    )
    move = np.eye(4)
    move[:2, :2], move[:2, 3] = rotation, shift
    plain = PixelGrid(image.shape, grid.spacing, tuple(centre))
    first, second = plain.pose_of(before), plain.pose_of(after @ move)
    offset, moved_by = second.offset_from(first), first.inverse().apply(second.translation)
    in_plane = abs(np.degrees(offset[2])), float(np.linalg.norm(moved_by[:2]))
    return [first.degrees_to(second), float(np.linalg.norm(moved_by)), *in_plane]


def _clip_tables(trial: Trial) -> Iterator[str]:
    options, recoveries = Options(table=trial.folder("clips") / "clips.csv"), []
    changes: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for exam in tqdm(find_exams([trial.folder("clips")])[: trial.count], disable=None, leave=False):
        sources = exam_sources(exam, options)
        result = analyse_sources(exam.name, sources, models=trial.models)
        # One clip of each view, since a change may rank two of them the other way round.
        sources = {record.file: sources[record.file] for clip, record in result.views.items() if clip == view_of(clip)}
        if len(sources) < len(result.views):
            result = analyse_sources(exam.name, sources, models=trial.models)
        recoveries += [
            _recovery(trial, view, record.image, record.grid, sign * TURN_DEGREES)
            for view, record in result.views.items()
            for sign in (-1, 1)
        ]
        if len(result.views) < 2:
            continue
        changes["For scale: the mean pose"] += _difference(result, None)
        frames = {view: list(open_clip(exam.root / record.file).frames()) for view, record in result.views.items()}
        for label, change in CHANGES.items():
            changed = {view: np.stack([change(frame) for frame in clip]) for view, clip in frames.items()}
            spacings = {
                view: record.grid.resized(changed[view].shape[1:]).spacing for view, record in result.views.items()
            }
            again = {
                view: array_source(clip, view, FileOptions(view, spacings[view])) for view, clip in changed.items()
            }
            changes[label] += _difference(result, analyse_sources(exam.name, again, models=trial.models))
        other_beats = {}
        for record in result.views.values():
            frame = next((beat.diastole for beat in record.beats if beat.diastole != record.frame), None)
            other_beats[record.file] = replace(
                sources[record.file], options=replace(sources[record.file].options, frame=frame)
            )
        changes["Another beat, where there is one"] += _difference(
            result, analyse_sources(exam.name, other_beats, models=trial.models)
        )
    header = ["Median °", "Median mm", "Largest °", "Largest mm"]
    rows = [[label, *np.median(values, axis=0), *np.max(values, axis=0)] for label, values in sorted(changes.items())]
    yield table(
        f"How far {len(changes['Half size'])} relative poses of the real clips move under a change.",
        ["Change", *header],
        rows,
    )
    rows = [
        *(
            [label, *np.median(errors, axis=0), *np.max(errors, axis=0)]
            for label, errors in zip(
                ("The whole pose", "Within the plane"), np.hsplit(np.array(recoveries), 2), strict=True
            )
        ),
        ["A pose that ignores the image", *[TURN_DEGREES, SHIFT_MM] * 2],
    ]
    yield table(
        f"What is left of a {TURN_DEGREES:g}° turn and {SHIFT_MM:g} mm shift, in {len(recoveries)} real trials.",
        ["Pose", *header],
        rows,
    )


def consistency_tables(trial: Trial) -> Iterator[str]:
    yield _agreement_table(trial)
    yield from _clip_tables(trial)

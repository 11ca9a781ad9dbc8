"""Whether corrections bring back a view that the networks got wholly wrong."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.evaluation.comparison import mean_pose_errors
from FocusPoseLib.evaluation.landmark_truth import true_landmarks
from FocusPoseLib.evaluation.poses import HAND_MM, SUMMARY, scored, summary
from FocusPoseLib.evaluation.tables import share, table
from FocusPoseLib.evaluation.trial import Trial
from FocusPoseLib.geometry.coordinates import OnGrid
from FocusPoseLib.geometry.outlines import evenly_spaced, main_piece, outline_of
from FocusPoseLib.geometry.pose import Pose
from FocusPoseLib.geometry.views import PAPER_VIEWS
from FocusPoseLib.inference.records import HAND_LANDMARKS
from FocusPoseLib.pipeline import Source, analyse_sources
from FocusPoseLib.reading.options import FileOptions

EXAMS = 21
LANDMARKS, POINTS = 4, 6
TURN_DEGREES, SHIFT_MM, STRETCHES = 40.0, (22.0, 0.0), (1.4, 0.6)


def mistraced(result: Result, clip: str) -> Result:
    """All that the networks said of the clip is turned, shifted and squashed about its LV, and is as sure as before."""
    record, grid = result.views[clip], result.views[clip].grid
    centre = grid.to_mm(np.argwhere(record.contours["ed"] == Contour.LV).mean(axis=0)[::-1])
    (x, y), (across, down) = centre, SHIFT_MM
    motion = Pose.in_plane(x + across, y + down, TURN_DEGREES) @ Pose.in_plane(-x, -y, 0)
    linear = motion.rotation[:2, :2] * STRETCHES

    def moved(pictures: OnGrid) -> OnGrid:
        sources = (pictures.grid.all_mm() - centre - SHIFT_MM) @ np.linalg.inv(linear).T + centre
        return replace(pictures, values=pictures.at(sources))

    def moved_point(pixel: np.ndarray) -> np.ndarray:
        return grid.to_pixels(linear @ (grid.to_mm(pixel) - centre) + centre + SHIFT_MM)

    wrong = replace(
        record,
        contours={
            phase: moved(OnGrid(labels, grid)).values * (record.image > 0) for phase, labels in record.contours.items()
        },
        border_spreads_mm={phase: moved(spreads) for phase, spreads in record.border_spreads_mm.items()},
        frame_contours=record.frame_contours and moved(record.frame_contours),
        landmarks={
            phase: {name: replace(each, point=moved_point(each.point)) for name, each in found.items()}
            for phase, found in record.landmarks.items()
        },
        predicted=record.predicted and replace(record.predicted, pose=record.predicted.pose @ motion.inverse()),
    )
    lines = {pair: line for pair, line in result.lines.items() if clip not in pair}
    return replace(result, views={**result.views, clip: wrong}, lines=lines, saved=None)


def rescues(
    wrong: Result, clip: str, labels: np.ndarray, landmarks: Mapping[str, np.ndarray], rng: np.random.Generator
) -> dict[str, Result]:
    """From the true contours and landmarks at end-diastole, clicked by an unsteady hand."""
    unsteady = partial(rng.normal, scale=HAND_MM / np.array(wrong.views[clip].grid.spacing))
    named = {
        name: unsteady(landmarks[name]) for name in [name for name in HAND_LANDMARKS if name in landmarks][:LANDMARKS]
    }
    points = unsteady(evenly_spaced(outline_of(main_piece(labels == Contour.LV)), POINTS, rng.random()))
    with_landmarks = wrong.with_landmarks(clip, "ed", named)
    return {
        f"Up to {LANDMARKS} landmarks": with_landmarks,
        f"{POINTS} border points": wrong.with_border_points(clip, "ed", points),
        "Both": with_landmarks.with_border_points(clip, "ed", points),
        "Retraced": wrong.with_contours(clip, "ed", labels),
    }


def mistraced_tables(trial: Trial) -> Iterator[str]:
    rng, errors, flags = np.random.default_rng(0), defaultdict(list), defaultdict(list)
    for recorded, truth in trial.recordings(EXAMS, cine=False):
        sources = {
            view: Source(partial(each.clip, view), FileOptions(view, flip="none")) for view, each in recorded.items()
        }
        result = analyse_sources("simulated", sources, models=trial.models)
        for clip in PAPER_VIEWS[1:]:
            beams, grid = recorded[clip].acquisition.beams(0), recorded[clip].grid
            labels = beams.contours(grid.all_mm()) * (recorded[clip].frames[0] > 0)
            if not all((each == Contour.LV).any() for each in (labels, result.views[clip].contours["ed"])):
                continue
            wrong = mistraced(result, clip)
            errors["Baseline: the mean pose"].append({clip: mean_pose_errors(result, truth)[clip]})
            states = {"Baseline: as the networks traced it": result, "Mistraced": wrong}
            for name, state in (states | rescues(wrong, clip, labels, true_landmarks(beams, grid), rng)).items():
                errors[name].append({clip: scored(state, truth)[clip]})
                flags[name].append(clip in state.placement.misfits)
    yield table(
        f"Pose error of one view at a time whose tracing is turned by {TURN_DEGREES:g}°, shifted by {SHIFT_MM[0]:g} mm "
        f"and squashed within its plane, and then corrected with {HAND_MM:g} mm of noise in each click, on "
        f"{trial.describe(trial.count or EXAMS, 'still exams')}.",
        ["State", *SUMMARY, "Flagged"],
        [[name, *summary(found), share(flags[name])] for name, found in errors.items()],
    )

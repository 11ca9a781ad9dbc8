"""A clip's evidence as it would be if the networks had seen it otherwise."""

from dataclasses import replace

import numpy as np

from FocusPoseLib.anatomy.beats import SYSTOLE_PHASE, Beat
from FocusPoseLib.anatomy.landmarks import MITRAL, landmarks_in
from FocusPoseLib.anatomy.prior import pose_prior
from FocusPoseLib.geometry.coordinates import OnGrid
from FocusPoseLib.geometry.pose import Pose, PoseBelief
from FocusPoseLib.inference.records import Landmark, Loop, ViewRecord
from FocusPoseLib.simulation.export import record as recorded


def true_record(seen, view):
    """With true contours at end-diastole and end-systole, and at its true pose."""
    recording, phases = recorded(seen), {"ed": 0, "es": SYSTOLE_PHASE}
    grid, loop = recording.grid, Loop((0, 1), np.array([0, SYSTOLE_PHASE]), recording.frames[[0, 0]])
    contours = {name: seen.beams(phase).contours(grid.all_mm()) for name, phase in phases.items()}
    hinges = {name: landmarks_in(labels, grid, view == "PSAX") for name, labels in contours.items()}
    return ViewRecord(
        view,
        grid,
        "file",
        loop,
        frame_count=2,
        systole=1,
        beats=(Beat(0, 1),),
        predicted=PoseBelief(seen.probe.pose, pose_prior()[view].covariance / 100),
        contours=contours,
        landmarks={
            phase: {name: Landmark(grid.to_pixels(found[name]), 9 * np.eye(2)) for name in MITRAL if name in found}
            for phase, found in hinges.items()
        },
        border_spreads_mm=dict.fromkeys(phases, OnGrid(np.ones((6, 1, 1)), grid.resized((1, 1)))),
    )


def rescaled(record, factor, **changes):
    """As if its file had been given this much larger a scale."""
    pose, traced = record.predicted.pose, record.frame_contours
    return replace(
        record,
        grid=record.grid.scaled(factor),
        predicted=replace(record.predicted, pose=Pose(pose.rotation, pose.translation * factor)),
        border_spreads_mm={
            phase: OnGrid(maps.values * factor, maps.grid.scaled(factor))
            for phase, maps in record.border_spreads_mm.items()
        },
        frame_contours=traced and OnGrid(traced.values, traced.grid.scaled(factor)),
        **changes,
    )


def with_clip(result, clip, record):
    return replace(result, views={**result.views, clip: record})


def with_scale_source(result, source):
    return replace(result, views={clip: replace(each, scale_source=source) for clip, each in result.views.items()})

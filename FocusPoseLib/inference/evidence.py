"""Runs the networks over a chosen clip, and over the pairs of views."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from FocusPoseLib.anatomy.beats import beat_phases
from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.anatomy.landmarks import CALIPERS
from FocusPoseLib.geometry.canvas import canvas_grid
from FocusPoseLib.geometry.coordinates import OnGrid, PixelGrid
from FocusPoseLib.geometry.extraction import search_line
from FocusPoseLib.geometry.heatmaps import HEATMAP_PIXELS
from FocusPoseLib.geometry.lines import chord
from FocusPoseLib.geometry.pose import Pose, PoseBelief
from FocusPoseLib.geometry.views import Pair
from FocusPoseLib.inference.caliper_tracking import with_calipers
from FocusPoseLib.inference.contours import SPREAD_PIXELS, border_spreads, sector_on, without_islands
from FocusPoseLib.inference.frame_tracing import TracedFrame, TracedFrames
from FocusPoseLib.inference.key_frames import key_frames
from FocusPoseLib.inference.landmarks import find_landmarks
from FocusPoseLib.inference.recognition import KEY_FRAME_LOOKS, Recognised
from FocusPoseLib.inference.records import KEY_PHASES, AutomaticLine, Landmark, ViewRecord
from FocusPoseLib.inference.timing import Timing
from FocusPoseLib.inference.view_records import view_record
from FocusPoseLib.networks.canvas import Canvas
from FocusPoseLib.networks.models import Models
from FocusPoseLib.networks.resampling import resample_image, resample_labels, resample_scores

PAPER_LINE_SPREAD_MM = 3.0  # only used once a person corrects the paper's lines


@dataclass(frozen=True, eq=False)
class ViewEvidence:
    record: ViewRecord
    caliper_guide: np.ndarray | None  # about where the landmarks put the four points, in the file's pixels


class _KeyFrame(NamedTuple):
    contours: np.ndarray
    border_spreads_mm: OnGrid
    landmarks: dict[str, Landmark]
    contraction: np.ndarray | None
    beliefs: list[PoseBelief]


def _key_frame(found: Recognised, image: np.ndarray, phase: str, canvas: Canvas, models: Models) -> _KeyFrame:
    canvases = canvas.looks(KEY_FRAME_LOOKS)
    if found.looks:
        encoding, tracing = found.looks
    else:
        encoding = models.encode([models.shown(image, found.grid, look) for look in canvases])
        tracing = models.trace(encoding, found.view)
    logits, pixels = tracing.contours.contiguous().cpu().numpy(), tracing.contours.shape[-1]
    grid = canvas.grid(pixels)
    aligned = [resample_scores(planes, look.grid(pixels), grid) for planes, look in zip(logits, canvases, strict=True)]
    sector = sector_on(found.clip.sector.mask, found.grid, grid)
    scores = without_islands(np.mean(aligned, axis=0), sector)
    scores[Contour.LV] += models.joint.systolic_log_odds * (phase == "es")
    return _KeyFrame(
        resample_labels(scores, grid, found.grid) * (image > 0),
        OnGrid((border_spreads(scores, sector) * grid.spacing[0]).astype(np.float16), canvas.grid(SPREAD_PIXELS)),
        find_landmarks(tracing.landmarks, canvases, found.grid),
        None if encoding.contraction is None else encoding.contraction.sigmoid().mean(0, True).cpu().numpy(),
        models.place(tracing, found.view, canvases)[0],
    )


def _measured_frames(record: ViewRecord, timing: Timing, traced: TracedFrames) -> list[TracedFrame]:
    """Traces what is missing of the first few measured beats, and of the one that is shown."""
    beats = {timing.beat, *timing.among_the_first(timing.beats)} if timing.beat else set()
    frames = {record.frame}.union(*(beat_phases(beat, timing.steady, record.times_ms)[0].tolist() for beat in beats))
    traced.add(frames)
    return [traced.frames[frame] for frame in sorted(frames)] if beats else []


def view_evidence(
    found: Recognised, file: str, models: Models, traced: TracedFrames | None = None, timing: Timing | None = None
) -> ViewEvidence:
    """The fine work, once the beats are known. A cine that comes without them is traced and timed by itself."""
    canvas = models.joint.canvas(found.clip.sector.mask, found.grid)
    traced = traced or (TracedFrames(found, models) if found.clip.header.frames > 1 else None)
    timing = timing or key_frames(found.clip, traced.signs if traced else None, found.options)
    record = view_record(found.clip, file, found.options, found.grid, timing)
    frames = _measured_frames(record, timing, traced) if traced else []
    keyed = {
        phase: _key_frame(found, record.loop.image_of(frame), phase, canvas, models)
        for phase in KEY_PHASES
        if (frame := record.key_frame(phase)) is not None
    }
    # The probe is held still, so every frame is another look at the same pose.
    beliefs = [belief for key in keyed.values() for belief in key.beliefs] + [frame.belief for frame in frames]
    covariance = np.mean([belief.covariance for belief in beliefs], axis=0)
    record = replace(
        record,
        calibration=models.calibration,
        confidence=float(np.mean([frame.confidence for frame in frames])) if frames else found.chances[found.view],
        predicted=PoseBelief(Pose.mean([belief.pose for belief in beliefs]), covariance),
        contours={phase: key.contours for phase, key in keyed.items()},
        border_spreads_mm={phase: key.border_spreads_mm for phase, key in keyed.items()},
        frame_contours=traced.contours if traced else None,
        landmarks={
            phase: {
                name: Landmark(landmark.point, landmark.covariance * models.calibration.landmark_factor**2)
                for name, landmark in key.landmarks.items()
                if name not in CALIPERS
            }
            for phase, key in keyed.items()
        },
        contraction=traced.contraction if traced else keyed["ed"].contraction,
    )
    guides = [
        [key.landmarks[name].point for name in CALIPERS] for key in keyed.values() if {*CALIPERS} <= {*key.landmarks}
    ]
    guide = np.mean(guides, axis=0) if guides else None
    if found.view == "PLAX":
        record = with_calipers(record, found.clip.frames(), models.calipers, guide)
    return ViewEvidence(record, guide)


def _stored(heatmap: np.ndarray, grid: PixelGrid) -> OnGrid:
    small = cv2.resize(heatmap, (HEATMAP_PIXELS, HEATMAP_PIXELS), interpolation=cv2.INTER_AREA)
    return OnGrid((small.clip(0, 1) * 255).round().astype(np.uint8), grid.resized(small.shape))


def paper_lines(records: Mapping[str, ViewRecord], models: Models) -> dict[Pair, AutomaticLine]:
    heatmaps = models.paper_heatmaps(
        {view: resample_image(record.image, record.grid, canvas_grid()) for view, record in records.items()}
    )
    lines = {}
    for pair, heatmap in heatmaps.items():
        record, line = records[pair[0]], canvas_grid().to_mm(search_line(heatmap))
        ends = chord(line, record.outline)
        lines[pair] = AutomaticLine(
            record.grid.to_pixels(line if ends is None else ends),
            PAPER_LINE_SPREAD_MM,
            float(heatmap.max()),
            _stored(heatmap, canvas_grid()),
        )
    return lines

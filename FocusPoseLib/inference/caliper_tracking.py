"""Places the calipers in every frame of a PLAX clip, and says when they cannot be trusted."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

import numpy as np
import torch

from FocusPoseLib.anatomy.calipers import caliper_lengths
from FocusPoseLib.anatomy.prior import pose_prior
from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.geometry.lines import beyond
from FocusPoseLib.geometry.pose import Pose, unit
from FocusPoseLib.inference.records import ViewRecord
from FocusPoseLib.networks.calipers import CROP, USUAL_POINTS_MM, CaliperNetwork, crop_placement
from FocusPoseLib.networks.resampling import resample_image

CALIPER_PLACE_MM = (0.0, 0.0, 17.0)  # in the heart frame, averaged over a beat
NUDGES = (Pose.in_plane(0, 0, 0), Pose.in_plane(-4, 3, 4), Pose.in_plane(4, -3, -4))  # of the crop, to average over
BATCH_FRAMES = 16
WARM_UP_FRAMES = 5
THINNEST_PART_MM = 2.0  # from anatomy: not even a scarred wall or an emptied cavity is measured thinner


def _usual_calipers(pose: Pose) -> np.ndarray:
    """Where the pose alone would put them, in image millimetres."""
    seen = pose.inverse()
    x, y = unit(seen.rotation[:2, 2])
    return Pose.from_axes(seen.apply(CALIPER_PLACE_MM), (x, y, 0), (-y, x, 0)).apply(USUAL_POINTS_MM)[:, :2]


def _on_one_line(points: np.ndarray) -> np.ndarray:
    centre = points.mean(axis=1, keepdims=True)
    direction = unit(points[:, 2:].sum(axis=1) - points[:, :2].sum(axis=1))[:, None]
    return centre + ((points - centre) * direction).sum(axis=2, keepdims=True) * direction


@torch.inference_mode()
def track_calipers(
    frames: Iterable[np.ndarray], grid: PixelGrid, guide: np.ndarray, network: CaliperNetwork
) -> tuple[np.ndarray, np.ndarray]:
    """(frame, 4, 2) points in image millimetres, and their spreads. The clip streams through in batches."""
    placements, device = [crop_placement(guide) @ nudge for nudge in NUDGES], next(network.parameters()).device
    crops = ([resample_image(frame, grid, CROP, placement) for placement in placements] for frame in frames)
    state, spreads = None, []
    points: list[np.ndarray] = []
    while batch := list(islice(crops, BATCH_FRAMES)):
        clips = torch.as_tensor(np.stack(batch, axis=1), device=device)
        if not points:  # the first frame has no past, so the memory is primed by playing up to it backwards
            state = network(clips[:, :WARM_UP_FRAMES].flip(1)).state
        found, spread, state = network(clips, state)
        placed = [placement.apply(each) for placement, each in zip(placements, found.cpu().numpy(), strict=True)]
        points.append(np.mean(placed, axis=0)[..., :2])
        spreads.append(spread.mean(dim=0).cpu().numpy())
    return _on_one_line(np.concatenate(points)), np.concatenate(spreads)


def reason_to_withhold(record: ViewRecord, points: np.ndarray, spreads: np.ndarray) -> str | None:
    keys, limits = record.key_frames, record.calibration
    if record.confidence < limits.least_caliper_confidence:
        return "the image does not look like PLAX"
    if beyond(record.outline, points[keys][:, 1:3]).max() > 0:
        return "the LV's walls lie outside the sector"
    if spreads[keys].mean() > limits.widest_caliper_mm or caliper_lengths(points[keys]).min() < THINNEST_PART_MM:
        return "the borders of the walls are too unclear"
    return None


def with_calipers(
    record: ViewRecord, frames: Iterable[np.ndarray], network: CaliperNetwork, guide: np.ndarray | None = None
) -> ViewRecord:
    """`guide` is about where the four points are, in the file's pixels."""
    pose = (record.predicted or pose_prior()["PLAX"]).pose
    guide = _usual_calipers(pose) if guide is None else record.grid.to_mm(guide)
    points, spreads = track_calipers(frames, record.grid, guide, network)
    return replace(
        record,
        calipers=record.grid.to_pixels(points),
        caliper_spreads_mm=spreads,
        calipers_withheld=reason_to_withhold(record, points, spreads),
    )

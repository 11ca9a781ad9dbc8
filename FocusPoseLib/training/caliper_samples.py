"""Training clips for the caliper networks, and their loss."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.anatomy.long_axis import long_axis
from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.geometry.pose import Pose
from FocusPoseLib.networks.calipers import CROP, CaliperNetwork, crop_placement
from FocusPoseLib.networks.precision import forward_mixed
from FocusPoseLib.networks.resampling import resample_image
from FocusPoseLib.simulation.cohort import Cohort
from FocusPoseLib.simulation.truth import CALIPER_LEVEL, true_calipers
from FocusPoseLib.training.camus import CamusFrame
from FocusPoseLib.training.feed import Batch, Item, Supply, batch_factor
from FocusPoseLib.training.framing import points_of, rolled, sample
from FocusPoseLib.training.styles import Draws, restyle

CLIP_FRAMES, BATCH_FRAMES = 8, 48
REAL_SHARE = 0.2
KEPT_CROP = PixelGrid((160, 128), (0.9, 0.9), (63.5, 79.5))  # the crop with a margin, to be framed anew
KEPT_POINTS = KEPT_CROP.all_mm()


def _clip(images: Sequence[np.ndarray], points: np.ndarray, placement: Pose) -> Item:
    return {"images": np.stack(images), "points": placement.inverse().apply(points)[..., :2].astype(np.float32)}


@dataclass(frozen=True)
class PlaxClips:
    cohort: Cohort

    def __call__(self, rng: np.random.Generator) -> Item:
        while True:
            view = self.cohort.exam(rng, ["PLAX"], rng.uniform(0.5, 1.3), steered=True).views["PLAX"]
            phases = (rng.random() + rng.uniform(0.015, 0.07) * np.arange(CLIP_FRAMES)) % 1
            found = [
                each for phase in phases if (each := true_calipers(view.patient, view.probe.pose, phase)) is not None
            ]
            if len(found) == CLIP_FRAMES:
                placement = crop_placement(np.mean(found, axis=0))
                millimetres = placement.apply(KEPT_POINTS)[..., :2]
                return _clip([view.beams(phase).image(millimetres) for phase in phases], np.stack(found), placement)


def still_clip(image: np.ndarray, grid: PixelGrid, points: np.ndarray) -> Item:
    placement = crop_placement(points)
    crop = resample_image(image, grid, KEPT_CROP, placement)
    return _clip([crop] * CLIP_FRAMES, np.stack([points] * CLIP_FRAMES), placement)


def _real_clip(frame: CamusFrame) -> Item | None:
    """An apical frame has no calipers, but it has real walls, with contours to put the four points on."""
    ends = long_axis(frame.labels, frame.grid)
    if ends is None:
        return None
    apex, base = ends
    x, y = (base - apex) / np.linalg.norm(base - apex)
    line = base + CALIPER_LEVEL * (apex - base) + np.outer(np.arange(-60, 60, 0.2), (-y, x))
    columns, rows = np.clip(frame.grid.to_pixels(line).round().astype(int), 0, np.array(frame.grid.shape[::-1]) - 1).T
    labels = frame.labels[rows, columns]
    cavity, ventricle = (
        np.flatnonzero(labels == Contour.LV),
        np.flatnonzero(np.isin(labels, (Contour.LV, Contour.LV_WALL))),
    )
    if not len(cavity) or not frame.image[rows, columns][ventricle[[0, -1]]].all():
        return None
    return still_clip(frame.image, frame.grid, line[[ventricle[0], cavity[0], cavity[-1], ventricle[-1]]])


def real_clips(frames: list[CamusFrame]) -> list[Item]:
    return [clip for frame in frames if (clip := _real_clip(frame))]


def _framed(batch: Batch, frames: slice) -> tuple[Tensor, Tensor]:
    """Crops placed and scaled as loosely as the pose network places them, and their true points."""
    images = batch["images"][:, frames]
    draws = Draws(images)
    side, radians = draws.normal(0.14).exp(), draws.normal(math.radians(7))
    shift = torch.cat([draws.normal(6), draws.normal(4)], dim=3)
    sources = rolled(side * points_of(CROP, draws.device), radians) + shift
    crops = sample(images, KEPT_CROP, sources) / 255
    return restyle(crops, crops > 0, fineness=0.6), rolled(batch["points"][:, frames] - shift, -radians) / side


def caliper_losses(
    network: CaliperNetwork,
    simulated: Supply,
    real: Supply | None,
    rng: np.random.Generator,
    real_share: float = REAL_SHARE,
) -> dict[str, Tensor]:
    # In use the state comes from a long way back, so some windows start from frames that are only watched.
    # Frames of one clip teach much the same, so most batches hold many short windows instead.
    length, has_past = (2, False) if rng.random() < 0.55 else (6, rng.random() < 0.6)
    lead = (CLIP_FRAMES - length) * has_past
    start = int(rng.integers(CLIP_FRAMES - length - lead + 1)) + lead
    lead *= bool(network.memory)
    count = BATCH_FRAMES // length * batch_factor(next(network.parameters()).device)
    real_count = round(count * real_share) if real else 0
    parts = [simulated.draw(count - real_count, rng), *([real.draw(real_count, rng)] if real else [])]
    batch = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
    images, truth = _framed(batch, slice(start - lead, start + length))
    with torch.no_grad():
        state = forward_mixed(network, images[:, :lead]).state if lead else None
    outputs = []
    for window in images[:, lead:].split(network.variant.memory_frames or length, dim=1):
        outputs.append(forward_mixed(network, window, state and (state[0].detach(), state[1].detach())))
        state = outputs[-1].state
    points, spreads = (
        torch.cat([each.points for each in outputs], dim=1),
        torch.cat([each.spreads for each in outputs], dim=1),
    )
    errors = points - truth[:, lead:]
    lengths, true_lengths = (each.diff(dim=2).norm(dim=3) for each in (points, truth[:, lead:]))
    misses = (lengths - true_lengths).abs()
    return {
        "points": errors.norm(dim=3).mean() / 2,
        "length": 10 * (misses[..., 1] / true_lengths[..., 1].clamp(min=15)).mean(),
        "walls": misses[..., ::2].mean() / 3,
        "steadiness": errors.diff(dim=1).norm(dim=3).mean() / 2,
        "spread": 0.3 * (1.4 * errors[..., 1].detach().abs() / spreads + spreads.log()).mean(),
    }

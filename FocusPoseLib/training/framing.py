"""Moves, enlarges, bends, crops and flips a batch of training pictures, and their truth with them."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from FocusPoseLib.geometry.canvas import CANVAS_MM, canvas_grid
from FocusPoseLib.geometry.coordinates import FLIP_SIGNS, PixelGrid
from FocusPoseLib.training.examples import KEPT_GRID, PoseTruth
from FocusPoseLib.training.feed import Batch
from FocusPoseLib.training.styles import Draws

FLIP_SHARES = (0.06, 0.01, 0.01)  # in the order of FLIP_SIGNS, after "none"
BENT_SHARES = (0.12, 0.5)  # of pictures with a whole true pose, which bending spoils, and of the rest


def points_of(grid: PixelGrid, device: torch.device) -> Tensor:
    """(rows, columns, 2), as `PixelGrid.all_mm`."""
    x, y = (
        (torch.arange(size, device=device) - origin) * step
        for size, origin, step in zip(grid.shape[::-1], grid.origin_px, grid.spacing, strict=True)
    )
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), dim=2)


def sample(images: Tensor, grid: PixelGrid, points: Tensor, mode: str = "bilinear") -> Tensor:
    """(item, channel, rows, columns) images at (item, rows, columns, 2) millimetres of their grid."""
    axes = zip(points.unbind(3), grid.shape[::-1], grid.origin_px, grid.spacing, strict=True)
    places = [(along / step + origin + 0.5) * (2 / size) - 1 for along, size, origin, step in axes]
    return functional.grid_sample(images.float(), torch.stack(places, dim=3), mode, align_corners=False)


def rolled(points: Tensor, radians: Tensor) -> Tensor:
    x, y = points.split(1, dim=-1)
    return torch.cat([x * radians.cos() - y * radians.sin(), x * radians.sin() + y * radians.cos()], dim=-1)


def moved_poses(poses: Tensor, radians: Tensor, shift: Tensor, side: Tensor) -> Tensor:
    """Those of pictures whose point p shows the old point `rolled(side * p) + shift`."""
    axes = rolled(poses[:, None, :3, :2], -radians)[:, 0]
    origin = (poses[:, :3, :2] @ shift[:, 0, 0, :, None] + poses[:, :3, 3:]) / side[:, 0]
    return torch.cat([axes, poses[:, :3, 2:3], origin], dim=2)


def _cropped(points: Tensor, draws: Draws) -> Tensor:
    """What is left by a narrower fan, and by a screen or an editor that cuts off the sides, top or bottom."""
    x, y = points[:, None].unbind(4)
    half_width = torch.where(draws.chance(0.25), draws.uniform(0.26, 0.5), 1) * CANVAS_MM
    half_angle = torch.where(draws.chance(0.12), draws.uniform(24, 40), 180) * (math.pi / 180)
    top, bottom = draws.sometimes(0.1, 0, 22) - 9, CANVAS_MM - draws.sometimes(0.08, 0, 40)
    return (
        ((x - draws.normal(4)).abs() < half_width)
        & (torch.atan2(x.abs(), y + 3) < half_angle)
        & (y > top)
        & (y < bottom)
    )


def _flips(draws: Draws) -> tuple[Tensor, Tensor]:
    """Each item's place in FLIP_SIGNS, and those signs."""
    shares = torch.tensor((1 - sum(FLIP_SHARES), *FLIP_SHARES), device=draws.device)
    flip = torch.multinomial(shares, draws.count, replacement=True)
    return flip, torch.tensor(list(FLIP_SIGNS.values()), device=draws.device)[flip, None, None]


def _smoothed(kept: Tensor, sources: Tensor) -> Tensor:
    """Greys of 0 to 1 from the mean of each 2 x 2 kept pixels, which is about what a canvas's pixel covers."""
    sums = kept[:, None, 1:].short() + kept[:, None, :-1]
    sums = sums[..., 1:] + sums[..., :-1]
    between = PixelGrid(sums.shape[2:], KEPT_GRID.spacing, tuple(origin - 0.5 for origin in KEPT_GRID.origin_px))  # type: ignore[arg-type]
    return sample(sums, between, sources) / (4 * 255)


def _nearest(kept: Tensor, sources: Tensor) -> Tensor:
    """As `sample` would, but without a copy of the pictures in floating point."""
    (rows, columns), (step, _), (left, top) = KEPT_GRID.shape, KEPT_GRID.spacing, KEPT_GRID.origin_px
    column, row = (sources[..., 0] / step + left).round(), (sources[..., 1] / step + top).round()
    within = (column >= 0) & (column < columns) & (row >= 0) & (row < rows)
    places = ((row * columns + column) * within).long()
    return (kept.flatten(1).gather(1, places.flatten(1)).view_as(places) * within)[:, None]


def framed_on_canvas(batch: Batch, pixels: int, scale_free: bool) -> Batch:
    """Examples as (item, 1, pixels, pixels) pictures, about as the canvas would take them from a file.

    Contours are twice as fine, but one `corner` of each pixel teaches as much as all four, so only it is labelled.
    """
    draws, grid = Draws(batch["image"]), canvas_grid(pixels)
    is_whole, (flip, signs) = (batch["pose_truth"] == PoseTruth.FULL).view(-1, 1, 1, 1), _flips(draws)
    points = points_of(grid, draws.device)
    middle = points.mean(dim=(0, 1))
    points = middle + signs * (points - middle)
    loose = draws.chance(0.35)
    side = torch.where(loose, draws.uniform(math.log(0.76), math.log(1.35)), draws.normal(0.04) - 0.02).exp()
    side = side if scale_free else side * batch["zoom"].view_as(side)
    radians = draws.normal(math.radians(1)) * torch.where(is_whole, 2, 5) * (1 + loose)
    down = draws.normal(2) + loose * (draws.uniform(-0.2, 0.7) * (1 - side) * CANVAS_MM * scale_free + draws.normal(4))
    shift = torch.cat([draws.normal(3) * (1 + 3 * loose), down], dim=3)

    bent = torch.where(is_whole, draws.chance(BENT_SHARES[0]), draws.chance(BENT_SHARES[1]))
    stretch = points.permute(0, 3, 1, 2) * torch.cat([draws.normal(0.1), 0 * side], dim=1)
    bend = (draws.field(5, points.shape[1:3], 2) * draws.uniform(1, 6) + stretch) * bent
    sources = rolled(side * (points + bend.permute(0, 2, 3, 1)), radians) + shift
    straight = landmarks = rolled(batch["landmarks"][:, None] - shift, -radians) / side
    for _ in range(4):
        landmarks = straight - sample(bend, grid, landmarks).permute(0, 2, 3, 1)

    corner = torch.randint(2, (2,), device=draws.device)  # across, down
    to_corner = rolled(side * signs * (corner - 0.5) * grid.spacing[0] / 2, radians)
    sector = (_nearest(batch["image"], sources) > 0) & _cropped(points, draws)
    upright = flip == 0
    return batch | {
        "image": _smoothed(batch["image"], sources),
        "labels": _nearest(batch["labels"], sources + to_corner),
        "corner": corner,
        "sector": sector,
        "flip": flip,
        "landmarks": landmarks[:, 0],
        "landmarks_shown": batch["landmarks_shown"] * sample(sector, grid, landmarks, "nearest")[:, 0, 0],
        "landmarks_known": batch["landmarks_known"] * upright[:, None],
        "pose": moved_poses(batch["pose"], radians, shift, side),
        "size": batch["size"] / side.flatten(),
        "pose_truth": batch["pose_truth"] * (upright & ~bent.flatten()),
    }


def framed_to_scale(batch: Batch, pixels: int) -> Batch:
    """Simulated examples at their true size, with the probe about at the origin."""
    draws = Draws(batch["image"])
    side, radians = batch["zoom"].view(-1, 1, 1, 1), draws.normal(math.radians(3))
    shift = torch.cat([draws.normal(2), draws.normal(2)], dim=3)
    sources = rolled(side * points_of(canvas_grid(2 * pixels), draws.device), radians) + shift
    image = functional.avg_pool2d(sample(batch["image"][:, None], KEPT_GRID, sources), 2)
    return {"image": image / 255, "sector": image > 0, "pose": moved_poses(batch["pose"], radians, shift, side)}

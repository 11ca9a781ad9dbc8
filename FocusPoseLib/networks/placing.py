"""What every pose network answers, and the heads that turn its features into poses and crossing lines."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from FocusPoseLib.anatomy.prior import pose_prior
from FocusPoseLib.geometry.canvas import ABOVE_PROBE_MM, CANVAS_MM, canvas_grid
from FocusPoseLib.geometry.coordinates import FLIP_SIGNS, PixelGrid
from FocusPoseLib.networks.canvas import Canvas

FLIPS = tuple(FLIP_SIGNS)
CELLS = 16  # per side of the grid on which heart coordinates and lines are predicted
COORDINATE_UNIT_MM = 30.0
TYPICAL_OFFSETS = (0.1, 0.1, 0.1, 4.0, 4.0, 4.0)  # radians and millimetres


class Encoding(NamedTuple):
    """What a network makes of each image before it is told the view."""

    classes: Tensor  # (n, view) logits; the last is for none of the views
    flips: Tensor  # (n, FLIPS) logits
    contraction: Tensor | None  # (n,) logits of 0 at end-diastole and 1 at end-systole
    features: Any  # for `trace`


class Tracing(NamedTuple):
    contours: Tensor  # (n, Contour, rows, columns) logits over the canvas
    landmarks: Tensor | None  # (n, LANDMARKS, place + 1) logits; the last is for a landmark that is not in the image
    cells: Tensor  # (n, cell, feature)
    summary: Tensor  # (n, feature)


class PredictedPlanes(NamedTuple):
    coordinates: Tensor  # (n, cell, 3): where each cell would be in a heart of typical length
    rotation: Tensor  # (n, 3, 3), canvas to heart
    translation: Tensor  # (n, 3)
    size: Tensor  # (n,): the LV's length on the canvas over the typical one
    precision_factor: Tensor  # (n, 6, 6): turns `Pose.offset_from` into unit noise


class PoseNetwork(nn.Module):
    """One set of weights reads every view; then the views are compared in pairs."""

    views: Sequence[str]
    architecture: int  # recorded with the weights
    pixels: int  # per side of the canvas
    scale_free: bool  # if not, it must see true millimetres, with the probe at the origin
    systolic_log_odds = 0.0  # added to the cavity's score at end-systole
    cell_mm: Tensor
    mean_coordinates: Tensor
    typical_offsets: Tensor

    def canvas(self, sector: np.ndarray, grid: PixelGrid) -> Canvas:
        return Canvas.over(sector, grid) if self.scale_free else Canvas()

    def encode(self, images: Tensor) -> Encoding:
        raise NotImplementedError

    def trace(self, encoding: Encoding, views: Tensor, rough: bool = False) -> Tracing:
        """A rough tracing has no landmarks, and its contours are at most as fine as the canvas's pixels."""
        raise NotImplementedError

    def forward(self, images: Tensor, views: Tensor, corner: Tensor) -> tuple[Encoding, Tracing]:
        """For training. Contours are scored at one `corner` of each pixel: across and down, each 0 or 1."""
        encoding = self.encode(images)
        tracing, (column, row) = self.trace(encoding, views), corner.tolist()
        fine = nn.functional.interpolate(tracing.contours, 2 * self.pixels, mode="bilinear")
        return encoding, tracing._replace(contours=fine[..., row::2, column::2])

    def add_heads(self, cell: int, summary: int, usual_zoom: float) -> None:
        count, pair = len(self.views), 48
        self.coordinate_head = nn.Linear(cell, count * 4)
        self.plane_head = nn.Linear(summary, count * 9)
        self.spread_head = nn.Linear(summary, count * 36)
        self.own_side, self.other_side = nn.Linear(cell, pair), nn.Linear(cell, pair)
        self.pair_kind, self.pair_geometry = nn.Embedding(count**2, pair), nn.Linear(3, pair)
        self.compare = nn.Sequential(nn.GELU(), nn.Linear(pair, pair), nn.GELU())
        self.line_head = nn.Linear(pair, 2)
        for head in (self.coordinate_head, self.plane_head, self.spread_head, self.line_head):
            nn.init.zeros_(head.weight)
            nn.init.zeros_(head.bias)
        cell_mm = canvas_grid(CELLS).all_mm().reshape(-1, 2)
        means = np.stack([pose_prior()[view].pose.apply(cell_mm / usual_zoom) for view in self.views])
        self.register_buffer("cell_mm", torch.tensor(cell_mm, dtype=torch.float32), persistent=False)
        self.register_buffer("typical_offsets", torch.tensor(TYPICAL_OFFSETS), persistent=False)
        # Kept with the weights, in their own unit so that half precision holds them well.
        self.register_buffer("mean_coordinates", torch.tensor(means / COORDINATE_UNIT_MM).half().float())

    def place(self, tracing: Tracing, views: Tensor) -> PredictedPlanes:
        """Every cell votes for its place in the heart, and the image's pose is fitted to the votes."""
        rows, count = torch.arange(len(views), device=views.device), len(self.views)
        votes = self.coordinate_head(tracing.cells).unflatten(2, (count, 4))[rows, :, views]
        plane = self.plane_head(tracing.summary).unflatten(1, (count, 3, 3))[rows, views]
        from_middle = nn.functional.pad((self.cell_mm - self.cell_mm.mean(dim=0)) / 60, (0, 1), value=1.0)
        coordinates = (self.mean_coordinates[views] + votes[..., :3] + from_middle @ plane) * COORDINATE_UNIT_MM
        rotation, translation, size = fit_plane(self.cell_mm, coordinates, votes[..., 3].softmax(dim=1))
        raw = self.spread_head(tracing.summary).unflatten(1, (count, 6, 6))[rows, views]
        factor = (raw.tril(-1) + torch.diag_embed(raw.diagonal(dim1=1, dim2=2).exp())) / self.typical_offsets
        return PredictedPlanes(coordinates, rotation, translation, size, factor)

    def crossings(
        self, cells: Tensor, views: Tensor, planes: tuple[Tensor, Tensor, Tensor], own: Tensor, other: Tensor
    ) -> tuple[Tensor, Tensor]:
        """For each pair, how far each cell of image `own` is from the plane of image `other`, and how unsure
        that is, both in the heart's millimetres. Each cell is compared with what the other image shows there."""
        rotation, _, zoom = planes
        seen = seen_from_other(self.cell_mm, planes, own, other)
        x, y, _ = (seen * zoom[other, None, None]).unbind(2)
        on_canvas = torch.stack([x, y + ABOVE_PROBE_MM - CANVAS_MM / 2], dim=2) / (CANVAS_MM / 2)
        theirs = self.other_side(cells).transpose(1, 2).unflatten(2, (CELLS, CELLS)).index_select(0, other)
        theirs = nn.functional.grid_sample(theirs, on_canvas[:, None], align_corners=False)[:, :, 0].transpose(1, 2)
        distance = seen[..., 2]
        facing = (rotation[own, :, 2] * rotation[other, :, 2]).sum(dim=1, keepdim=True).expand_as(distance)
        geometry = torch.stack([(distance / 20).tanh(), (distance / 20).abs().tanh(), facing], dim=2)
        kind = self.pair_kind(views[own] * len(self.views) + views[other])[:, None]
        compared = self.compare(
            self.own_side(cells).index_select(0, own) + theirs + kind + self.pair_geometry(geometry)
        )
        shift, log_spread = self.line_head(compared).unbind(2)
        return distance + 5 * shift, 5 * log_spread.exp()


def seen_from_other(points: Tensor, planes: tuple[Tensor, Tensor, Tensor], own: Tensor, other: Tensor) -> Tensor:
    """(pair, point, 3): points of each `own` canvas in the frame of its `other`, in the heart's millimetres.

    `planes` are each canvas's rotation, translation and zoom.
    """
    rotation, translation, zoom = planes
    origins = translation / zoom[:, None]
    in_heart = points @ rotation[own, :, :2].transpose(1, 2) / zoom[own, None, None] + origins[own, None]
    return (in_heart - origins[other, None]) @ rotation[other]


def fit_plane(points: Tensor, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The rotation, translation and size for which `rotation @ point + translation` best equals `size * target`."""
    weights = weights[..., None]
    point_mean, target_mean = (weights * points).sum(dim=1), (weights * targets).sum(dim=1)
    centred = points - point_mean[:, None]
    variance = (weights * centred.square()).sum(dim=(1, 2))
    cross = (targets - target_mean[:, None]).transpose(1, 2) @ (weights * centred) / variance[:, None, None]
    # The polar factor of a 3 x 2 matrix has a closed form, whose gradient, unlike an SVD's, is stable.
    gram = cross.transpose(1, 2) @ cross
    root_determinant = (gram[:, 0, 0] * gram[:, 1, 1] - gram[:, 0, 1].square()).clamp(min=1e-6).sqrt()
    scale = (gram[:, 0, 0] + gram[:, 1, 1] + 2 * root_determinant).sqrt()
    root = (gram + root_determinant[:, None, None] * torch.eye(2, device=gram.device)) / scale[:, None, None]
    axes = cross @ torch.linalg.inv_ex(root).inverse
    rotation = torch.cat([axes, torch.linalg.cross(axes[..., 0], axes[..., 1])[..., None]], dim=2)
    return rotation, target_mean / scale[:, None] - (axes @ point_mean[..., None])[..., 0], 1 / scale

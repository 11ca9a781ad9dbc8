"""The default method's network: one set of weights reads every view, then the views are compared in pairs."""

from typing import NamedTuple

import numpy as np
import torch
from monai.networks.nets.resnet import ResNetBlock
from torch import Tensor, nn

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.anatomy.prior import pose_prior
from FocusPoseLib.geometry.canvas import ABOVE_PROBE_MM, CANVAS_MM, canvas_grid
from FocusPoseLib.geometry.coordinates import FLIP_SIGNS
from FocusPoseLib.geometry.views import OTHER, VIEWS
from FocusPoseLib.networks.blocks import convolution, enlarge, standardise

CLASSES = (*VIEWS, OTHER)
FLIPS = tuple(FLIP_SIGNS)
CELLS = 16  # per side of the grid on which heart coordinates and lines are predicted
CONTOUR_PIXELS = 64
COORDINATE_UNIT_MM = 30.0
TYPICAL_OFFSETS = (0.1, 0.1, 0.1, 4.0, 4.0, 4.0)  # radians and millimetres


class Reading(NamedTuple):
    """What the network makes of each image before it is told the view."""

    contours: Tensor  # (n, Contour, 64, 64) logits
    classes: Tensor  # (n, CLASSES) logits
    flips: Tensor  # (n, FLIPS) logits
    cells: Tensor  # (n, cell, feature)
    summary: Tensor  # (n, feature)


class Placement(NamedTuple):
    coordinates: Tensor  # (n, cell, 3): where each cell would be in a heart of typical length
    rotation: Tensor  # (n, 3, 3), image to heart
    translation: Tensor  # (n, 3)
    size: Tensor  # (n,): the LV's length over the typical one
    whitener: Tensor  # (n, 6, 6): turns `Pose.offset_from` into unit noise


def _stage(inputs: int, outputs: int, stride: int) -> ResNetBlock:
    shortcut = (
        None
        if stride == 1
        else nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs))
    )
    return ResNetBlock(inputs, outputs, spatial_dims=2, stride=stride, downsample=shortcut)


class JointNetwork(nn.Module):
    cell_mm: Tensor
    mean_coordinates: Tensor

    def __init__(self) -> None:
        super().__init__()
        fine, middle, coarse, context, cell, edge, pair = 32, 80, 160, 160, 80, 32, 48
        self.stem = nn.Sequential(convolution(1, 16, 2, 5), convolution(16, fine, 2), _stage(fine, fine, 1))
        self.middle = nn.Sequential(_stage(fine, middle, 2), _stage(middle, middle, 1))
        self.coarse = _stage(middle, coarse, 2)
        self.to_tokens = nn.Linear(coarse, context)
        self.positions = nn.Parameter(torch.randn((CELLS // 2) ** 2 + 1, context) * 0.3)
        self.context = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(context, 5, 2 * context, 0, batch_first=True, norm_first=True)
                for _ in range(3)
            ),
            nn.LayerNorm(context),
        )
        self.from_tokens, self.from_middle = nn.Conv2d(context, cell, 1), nn.Conv2d(middle, cell, 1)
        self.cells = convolution(cell, cell)
        self.from_cells, self.from_fine = nn.Conv2d(cell, edge, 1), nn.Conv2d(fine, edge, 1)
        self.edges = _stage(edge, edge, 1)
        self.contour_head = nn.Sequential(nn.Conv2d(edge, 4 * len(Contour), 1), nn.PixelShuffle(2))
        self.summarise = nn.Sequential(nn.Linear(2 * context, context), nn.GELU())
        self.class_head = nn.Linear(context, len(CLASSES) + len(FLIPS))
        self.coordinate_head = nn.Linear(cell, len(VIEWS) * 4)
        self.plane_head = nn.Linear(context, len(VIEWS) * 9)
        self.spread_head = nn.Linear(context, len(VIEWS) * 36)
        self.own_side, self.other_side = nn.Linear(cell, pair), nn.Linear(cell, pair)
        self.pair_kind, self.pair_geometry = nn.Embedding(len(VIEWS) ** 2, pair), nn.Linear(3, pair)
        self.compare = nn.Sequential(nn.GELU(), nn.Linear(pair, pair), nn.GELU())
        self.line_head = nn.Linear(pair, 2)
        for head in (self.coordinate_head, self.plane_head, self.spread_head, self.line_head):
            nn.init.zeros_(head.weight)
            nn.init.zeros_(head.bias)
        cell_mm = canvas_grid(CELLS).all_mm().reshape(-1, 2)
        means = np.stack([pose_prior()[view].pose.apply(cell_mm) for view in VIEWS])
        self.register_buffer("cell_mm", torch.tensor(cell_mm, dtype=torch.float32), persistent=False)
        # Kept with the weights, in their own unit so that half precision holds them well.
        self.register_buffer("mean_coordinates", torch.tensor(means / COORDINATE_UNIT_MM).half().float())

    def forward(self, images: Tensor) -> Reading:
        fine = self.stem(standardise(images))
        middle = self.middle(fine)
        tokens = self.to_tokens(self.coarse(middle).flatten(2).transpose(1, 2))
        tokens = self.context(nn.functional.pad(tokens, (0, 0, 1, 0)) + self.positions)
        summary = self.summarise(torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1))
        context = tokens[:, 1:].unflatten(1, (CELLS // 2, CELLS // 2)).permute(0, 3, 1, 2)
        cells = self.cells(enlarge(self.from_tokens(context)) + self.from_middle(middle))
        contours = self.contour_head(self.edges(enlarge(self.from_cells(cells)) + self.from_fine(fine)))
        classes, flips = self.class_head(summary).split((len(CLASSES), len(FLIPS)), dim=1)
        return Reading(contours, classes, flips, cells.flatten(2).transpose(1, 2), summary)

    def place(self, cells: Tensor, summary: Tensor, views: Tensor) -> Placement:
        """Every cell votes for its place in the heart, and the image's pose is fitted to the votes."""
        rows = torch.arange(len(views), device=views.device)
        votes = self.coordinate_head(cells).unflatten(2, (len(VIEWS), 4))[rows, :, views]
        plane = self.plane_head(summary).unflatten(1, (len(VIEWS), 3, 3))[rows, views]
        from_middle = nn.functional.pad((self.cell_mm - self.cell_mm.mean(dim=0)) / 60, (0, 1), value=1.0)
        coordinates = (self.mean_coordinates[views] + votes[..., :3] + from_middle @ plane) * COORDINATE_UNIT_MM
        rotation, translation, size = fit_plane(self.cell_mm, coordinates, votes[..., 3].softmax(dim=1))
        raw = self.spread_head(summary).unflatten(1, (len(VIEWS), 6, 6))[rows, views]
        whitener = (raw.tril(-1) + torch.diag_embed(raw.diagonal(dim1=1, dim2=2).exp())) / raw.new_tensor(
            TYPICAL_OFFSETS
        )
        return Placement(coordinates, rotation, translation, size, whitener)

    def crossings(
        self, cells: Tensor, views: Tensor, rotation: Tensor, translation: Tensor, own: Tensor, other: Tensor
    ) -> tuple[Tensor, Tensor]:
        """For each pair, how far each cell of image `own` is from the plane of image `other`, and how unsure
        that is, both in millimetres. Each cell is compared with what the other image shows at the same place."""
        seen = seen_from_other(self.cell_mm, rotation, translation, own, other)
        distance = seen[..., 2]
        on_canvas = (seen[..., :2] - seen.new_tensor((0, CANVAS_MM / 2 - ABOVE_PROBE_MM))) / (CANVAS_MM / 2)
        theirs = self.other_side(cells).transpose(1, 2).unflatten(2, (CELLS, CELLS))[other]
        theirs = nn.functional.grid_sample(theirs, on_canvas[:, None], align_corners=False)[:, :, 0].transpose(1, 2)
        facing = (rotation[own, :, 2] * rotation[other, :, 2]).sum(dim=1, keepdim=True).expand_as(distance)
        geometry = torch.stack([(distance / 20).tanh(), (distance / 20).abs().tanh(), facing], dim=2)
        kind = self.pair_kind(views[own] * len(VIEWS) + views[other])[:, None]
        shift, log_spread = self.line_head(
            self.compare(self.own_side(cells)[own] + theirs + kind + self.pair_geometry(geometry))
        ).unbind(2)
        return distance + 5 * shift, 5 * log_spread.exp()


def seen_from_other(points: Tensor, rotation: Tensor, translation: Tensor, own: Tensor, other: Tensor) -> Tensor:
    """(pair, point, 3): points of each `own` image in the frame of its `other`."""
    in_heart = points @ rotation[own, :, :2].transpose(1, 2) + translation[own, None]
    return (in_heart - translation[other, None]) @ rotation[other]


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
    axes = cross @ torch.linalg.inv(root)
    rotation = torch.cat([axes, torch.linalg.cross(axes[..., 0], axes[..., 1])[..., None]], dim=2)
    return rotation, target_mean / scale[:, None] - (axes @ point_mean[..., None])[..., 0], 1 / scale

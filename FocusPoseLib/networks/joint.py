"""The default method's network: MONAI residual blocks, attention over the whole image, and a decoder told the view."""

import torch
from monai.networks.blocks import SubpixelUpsample
from torch import Tensor, nn

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.anatomy.landmarks import LANDMARKS
from FocusPoseLib.geometry.views import VIEWS
from FocusPoseLib.networks.blocks import attention, convolution, enlarge, residual
from FocusPoseLib.networks.placing import FLIPS, Encoding, PoseNetwork, Tracing

PIXELS, LANDMARK_PIXELS = 128, 64
TOKENS = PIXELS // 16  # per side
USUAL_ZOOM = 1.2  # a sector 170 mm deep


class JointNetwork(PoseNetwork):
    views, architecture, pixels, scale_free = VIEWS, 2, PIXELS, True

    def __init__(self) -> None:
        super().__init__()
        first, fine, middle, context, cell, edge = 16, 32, 80, 160, 80, 32
        self.stem = nn.Sequential(convolution(1, first, 2, 5), convolution(first, fine, 2), residual(fine, fine, 1))
        self.middle = nn.Sequential(residual(fine, middle, 2), residual(middle, middle, 1))
        self.coarse = residual(middle, context, 2)
        self.to_tokens = nn.Linear(context, context)
        self.positions = nn.Parameter(torch.randn(TOKENS**2 + 1, context) * 0.3)
        self.context = attention(context, heads=5, layers=3).append(nn.LayerNorm(context))
        self.overview = nn.Sequential(nn.Linear(2 * context, context), nn.GELU())
        self.class_head = nn.Linear(context, len(VIEWS) + 1 + len(FLIPS) + 1)
        self.view_codes = nn.Parameter(torch.randn(len(VIEWS), context) * 0.2)
        self.told_context = attention(context, heads=5, layers=1)
        self.summarise = nn.Sequential(nn.Linear(2 * context, context), nn.GELU())
        self.from_tokens, self.from_middle = nn.Conv2d(context, cell, 1), nn.Conv2d(middle, cell, 1)
        self.cells = convolution(cell, cell)
        self.from_cells, self.from_fine = nn.Conv2d(cell, edge, 1), nn.Conv2d(fine, edge, 1)
        self.edges = residual(edge, edge, 1)
        self.from_first, self.detail = nn.Conv2d(first, edge, 1), convolution(edge, edge)
        self.contour_head = SubpixelUpsample(
            2, edge, len(Contour), 4, conv_block=nn.Conv2d(edge, 16 * len(Contour), 1), apply_pad_pool=False
        )
        self.landmark_head = nn.Conv2d(edge, len(LANDMARKS), 1)
        self.coarse_landmark_head = nn.Conv2d(cell, len(LANDMARKS), 1)
        self.absence_head = nn.Linear(context, len(LANDMARKS))
        self.add_heads(cell, context, USUAL_ZOOM)

    def encode(self, images: Tensor) -> Encoding:
        # Over the whole canvas, not the sector, whose edge cannot be found where blacks are crushed.
        grey = images[:, None].float()
        spread, mean = torch.std_mean(grey, dim=(2, 3), keepdim=True)
        first = self.stem[0](((grey - mean) / spread.clamp(min=2)).contiguous(memory_format=torch.channels_last))
        fine = self.stem[2](self.stem[1](first))
        middle = self.middle(fine)
        tokens = self.to_tokens(self.coarse(middle).flatten(2).transpose(1, 2))
        tokens = self.context(nn.functional.pad(tokens, (0, 0, 1, 0)) + self.positions)
        classes, flips, contraction = self.class_head(self.overview(_pooled(tokens))).split(
            (len(VIEWS) + 1, len(FLIPS), 1), dim=1
        )
        return Encoding(classes, flips, contraction[:, 0], (first, fine, middle, tokens))

    def _decoded(self, encoding: Encoding, views: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        first, fine, middle, tokens = encoding.features
        tokens = self.told_context(tokens + self.view_codes.index_select(0, views)[:, None])
        context = tokens[:, 1:].unflatten(1, (TOKENS, TOKENS)).permute(0, 3, 1, 2)
        cells = self.cells(enlarge(self.from_tokens(context)) + self.from_middle(middle))
        edges = enlarge(self.edges(enlarge(self.from_cells(cells)) + self.from_fine(fine)))
        return edges + self.detail(edges + self.from_first(first)), cells, self.summarise(_pooled(tokens))

    def _landmarks(self, edges: Tensor, cells: Tensor, summary: Tensor) -> Tensor:
        maps = self.landmark_head(edges) + enlarge(2 * self.coarse_landmark_head(cells), 4)
        absence = self.absence_head(summary)[..., None] + 8  # at first as likely as all places together
        return torch.cat([maps.flatten(2), absence], dim=2)

    def _halved_contours(self, edges: Tensor, shares: Tensor) -> Tensor:
        """Each 2 x 2 scores, mixed by `shares`. The head is linear, so its weights are mixed instead."""
        weight, bias = (
            torch.einsum("lyrxc...,rc->lyx...", part.unflatten(0, (len(Contour), 2, 2, 2, 2)), shares.to(part))
            for part in self.contour_head.conv_block.parameters()
        )
        scores = nn.functional.conv2d(edges, weight.flatten(0, 2), bias.flatten())
        return nn.functional.pixel_shuffle(scores.contiguous(), 2)

    def trace(self, encoding: Encoding, views: Tensor, rough: bool = False) -> Tracing:
        edges, cells, summary = decoded = self._decoded(encoding, views)
        contours = self._halved_contours(edges, torch.full((2, 2), 0.25)) if rough else self.contour_head(edges)
        return Tracing(contours, None if rough else self._landmarks(*decoded), cells.flatten(2).mT, summary)

    def forward(self, images: Tensor, views: Tensor, corner: Tensor) -> tuple[Encoding, Tracing]:
        encoding = self.encode(images)
        edges, cells, summary = decoded = self._decoded(encoding, views)
        across, down = nn.functional.one_hot(corner, 2)
        contours = self._halved_contours(edges, torch.outer(down, across))
        return encoding, Tracing(contours, self._landmarks(*decoded), cells.flatten(2).mT, summary)


def _pooled(tokens: Tensor) -> Tensor:
    return torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1)

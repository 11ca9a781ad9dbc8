"""The pose network of format-1 model folders and checkpoints, behind today's interface.

It knows five views, needs the true scale, and gives neither landmarks nor the phase of the beat.
"""

import torch
from torch import Tensor, nn

from FocusPoseLib.networks.blocks import attention, convolution, enlarge, residual, standardise
from FocusPoseLib.networks.placing import Encoding, PoseNetwork, Tracing

_TOKENS, _CONTOURS, _FLIPS = 8, 7, 4


class Format1Network(PoseNetwork):
    """The parts' names are the stored keys, and their order is that of a checkpoint's optimiser state."""

    views, architecture, pixels, scale_free = ("A4C", "A2C", "PLAX", "PSAX", "SX"), 1, 128, False
    systolic_log_odds = -0.6  # it saw mostly diastole and leans to a large cavity, which 0.1.0 made up for by this

    def __init__(self) -> None:
        super().__init__()
        fine, middle, context, cell, edge = 32, 80, 160, 80, 32
        self.stem = nn.Sequential(convolution(1, 16, 2, 5), convolution(16, fine, 2), residual(fine, fine, 1))
        self.middle = nn.Sequential(residual(fine, middle, 2), residual(middle, middle, 1))
        self.coarse = residual(middle, context, 2)
        self.to_tokens = nn.Linear(context, context)
        self.positions = nn.Parameter(torch.zeros(_TOKENS**2 + 1, context))
        self.context = attention(context, heads=5, layers=3).append(nn.LayerNorm(context))
        self.from_tokens, self.from_middle = nn.Conv2d(context, cell, 1), nn.Conv2d(middle, cell, 1)
        self.cells = convolution(cell, cell)
        self.from_cells, self.from_fine = nn.Conv2d(cell, edge, 1), nn.Conv2d(fine, edge, 1)
        self.edges = residual(edge, edge, 1)
        self.contour_head = nn.Sequential(nn.Conv2d(edge, 4 * _CONTOURS, 1), nn.PixelShuffle(2))
        self.summarise = nn.Sequential(nn.Linear(2 * context, context), nn.GELU())
        self.class_head = nn.Linear(context, len(self.views) + 1 + _FLIPS)
        self.add_heads(cell, context, usual_zoom=1)

    def encode(self, images: Tensor) -> Encoding:
        fine = self.stem(standardise(images))
        middle = self.middle(fine)
        tokens = self.to_tokens(self.coarse(middle).flatten(2).transpose(1, 2))
        tokens = self.context(nn.functional.pad(tokens, (0, 0, 1, 0)) + self.positions)
        summary = self.summarise(torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1))
        classes, flips = self.class_head(summary).split((len(self.views) + 1, _FLIPS), dim=1)
        return Encoding(classes, flips, None, (fine, middle, tokens, summary))

    def trace(self, encoding: Encoding, views: Tensor, rough: bool = False) -> Tracing:
        fine, middle, tokens, summary = encoding.features
        context = tokens[:, 1:].unflatten(1, (_TOKENS, _TOKENS)).permute(0, 3, 1, 2)
        cells = self.cells(enlarge(self.from_tokens(context)) + self.from_middle(middle))
        contours = self.contour_head(self.edges(enlarge(self.from_cells(cells)) + self.from_fine(fine)))
        return Tracing(contours, None, cells.flatten(2).transpose(1, 2), summary)

"""What scanners, screens and captures do to a picture, at random and a batch at a time.

The same styles go on real and simulated frames, so that a look says nothing about the view.
"""

from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

OVERLAYS = 256
TONE_KNOTS = 7


class Draws:
    """Random numbers, one for each item of a (item, frame, rows, columns) batch."""

    def __init__(self, batch: Tensor):
        self.count, self.device = len(batch), batch.device

    def uniform(self, low: float = 0.0, high: float = 1.0) -> Tensor:
        return torch.empty(self.count, 1, 1, 1, device=self.device).uniform_(low, high)

    def normal(self, spread: float) -> Tensor:
        return torch.empty(self.count, 1, 1, 1, device=self.device).normal_(0, spread)

    def chance(self, share: float) -> Tensor:
        return self.uniform() < share

    def sometimes(self, share: float, low: float, high: float) -> Tensor:
        return self.chance(share) * self.uniform(low, high)

    def field(self, knots: int, shape: torch.Size, channels: int = 1) -> Tensor:
        """Smooth noise of about unit spread."""
        coarse = torch.randn(self.count, channels, knots, knots, device=self.device)
        return functional.interpolate(coarse, tuple(shape), mode="bilinear", align_corners=True) * 1.4


def _blurred(images: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """Each item by its own Gaussian. As products with banded matrices, which is fast on any device."""

    def band(size: int, sigma: Tensor) -> Tensor:
        steps = torch.arange(size, device=images.device)
        weights = (-0.5 * ((steps[:, None] - steps) / sigma.clamp(min=0.1)).square()).clamp(min=-30).exp()
        return weights / weights.sum(dim=3, keepdim=True)

    return band(images.shape[2], down) @ images @ band(images.shape[3], across).transpose(2, 3)


@cache
def _overlays(shape: tuple[int, int], device: torch.device) -> Tensor:
    """Text, depth marks, traces and cursors that masking missed (positive), and what it blacked out (negative)."""
    rng, (rows, columns) = np.random.default_rng(0), shape
    layers = np.zeros((OVERLAYS, 2, rows, columns), np.uint8)
    for drawn, masked in layers:
        for kind in rng.integers(5, size=rng.integers(1, 5)):
            x, y, grey = int(rng.integers(columns)), int(rng.integers(rows)), (rng.uniform(90, 255),)
            to = np.array([x, y]) + rng.normal(0, rows / 4, 2)
            if kind == 0:
                text = "".join(map(chr, rng.integers(48, 91, rng.integers(1, 12))))
                cv2.putText(drawn, text, (x, y), 0, rng.uniform(0.2, 0.5), grey, 1, cv2.LINE_AA)
            elif kind == 1:
                for dot in np.linspace((x, y), to, rng.integers(3, 25)).astype(int).tolist():
                    cv2.circle(drawn, dot, int(rng.integers(2)), grey, -1)
            elif kind == 2:
                trace = rng.uniform(0.75, 1) * rows - 20 * rng.random(columns // 3) ** 14
                corners = np.column_stack([3 * np.arange(len(trace)), trace]).astype(np.int32)
                cv2.polylines(drawn, [corners], False, grey, 1, cv2.LINE_AA)
            elif kind == 3:
                cv2.line(drawn, (x, y), to.astype(int).tolist(), (grey[0] * 0.7,), 1, cv2.LINE_AA)
            else:
                cv2.rectangle(masked, (x, y, int(rng.uniform(3, columns / 5)), int(rng.uniform(3, 12))), (255,), -1)
    return torch.from_numpy(layers[:, :1] / np.float32(255) - 2 * (layers[:, 1:] > 0)).float().to(device)


def _toned(grey: Tensor, draws: Draws) -> Tensor:
    """Through a random rising curve."""
    slopes = (
        torch.randn(draws.count, TONE_KNOTS - 1, device=grey.device) * draws.sometimes(0.5, 0.2, 0.7)[:, 0, 0]
    ).exp()
    levels = functional.pad(slopes.cumsum(dim=1) / slopes.sum(dim=1, keepdim=True), (1, 0))
    place = grey.flatten(1).clamp(0, 0.9999) * (TONE_KNOTS - 1)
    knot = place.long()
    return torch.lerp(levels.gather(1, knot), levels.gather(1, knot + 1), place - knot).view_as(grey)


def with_texture_of(grey: Tensor, real: Tensor, share: float) -> Tensor:
    """Gives a share of the pictures a real one's speckle and streaks in place of their own."""
    draws = Draws(grey)
    sigma = draws.uniform(1, 2.5)
    texture = ((real + 0.03) / (_blurred(real, sigma, 1.5 * sigma) + 0.03)).clamp(0.3, 2)
    texture = torch.where(real > 0, texture, 1) ** draws.uniform(0.7, 1.4)
    return torch.where(draws.chance(share), _blurred(grey, 0.4 * sigma, 0.6 * sigma) * texture, grey)


def with_clutter_of(grey: Tensor, real: Tensor, share: float) -> Tensor:
    """Lays patches of a real picture, on its side, faintly over a share of the pictures, as reverberation does."""
    draws = Draws(grey)
    patches = (draws.field(5, grey.shape[2:]) + 0.3).clamp(0, 1)
    return grey + (1 - grey) * real.mT * patches * draws.sometimes(share, 0.15, 0.6)


def restyle(grey: Tensor, sector: Tensor, fineness: float = 1.0) -> Tensor:
    """From greys of 0 to 1 to greys of 0 to 255. `fineness` is the pixels' density beside the joint network's."""
    draws, shape = Draws(grey), grey.shape[2:]
    harsh = draws.chance(0.6)  # the rest stay nearly as they are, as good scanners' pictures do
    start = grey

    # Speckle reduction, a handheld's sideways smear, or a small capture.
    sigma = draws.sometimes(0.5, 0.4, 1.8) * fineness
    grey = _blurred(grey, sigma, sigma + draws.sometimes(0.25, 0.5, 2.5) * fineness)
    reach = draws.uniform(1.5, 6) * fineness
    wide = _blurred(grey, reach, reach)
    grey = grey + (grey - wide) * draws.sometimes(0.35, 0, 1.5)

    # Gain, drop-out, and the glare of a poor window.
    grey = grey * (draws.field(5, shape) * draws.sometimes(0.6, 0.05, 0.35)).exp()
    grey = grey * (1 - (draws.field(9, shape) - 0.6).clamp(0, 1) * draws.sometimes(0.25, 0.3, 0.95))
    glare = (draws.field(6, shape) - 0.3).clamp(min=0) * draws.sometimes(0.3, 0.03, 0.25)
    grey = grey + glare * (1 + draws.field(shape[0] // 4, shape) * draws.uniform(0, 0.35))

    # Crushed blacks and burnt-out whites, set by the picture's own brightness as an operator would.
    mean = (grey * sector).sum(dim=(1, 2, 3), keepdim=True) / sector.expand_as(grey).sum((1, 2, 3), True).clamp(min=1)
    black, white = mean * draws.sometimes(0.4, 0, 1.1), torch.where(draws.chance(0.3), mean * draws.uniform(1.7, 4), 1)
    grey = ((grey - black) / (white - black).clamp(min=0.1)).clamp(0, 1)
    grey = _toned(grey ** (draws.normal(0.33) + 0.05).exp(), draws)
    grey = torch.lerp(grey, torch.ones_like(grey), draws.sometimes(0.15, 0, 0.35)) * (1 - draws.sometimes(0.3, 0, 0.6))
    grey = torch.where(harsh, grey, start.clamp(0, 1) ** draws.normal(0.15).exp())

    # Noise, and the few dithered levels of a GIF.
    grey = grey + torch.randn_like(grey) * draws.sometimes(0.3, 0, 0.03)
    levels = torch.where(draws.chance(0.1), draws.uniform(8, 32), 255)
    grey = (grey * levels + (torch.rand_like(grey) - 0.5) * draws.chance(0.5)).round() / levels

    # Where no fan is found, the screen around it stays in the picture.
    grey = torch.where(sector, grey.clamp(1 / 255, 1), draws.sometimes(0.12, 0, 0.35).square())
    overlays = _overlays((shape[0], shape[1]), grey.device)
    overlay = overlays[torch.randint(OVERLAYS, (draws.count,), device=grey.device)] * draws.chance(0.3)
    return (torch.maximum(grey, overlay) * (overlay >= 0) * 255).round()

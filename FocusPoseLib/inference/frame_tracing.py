"""One look by the network at each of a cine's frames, as far as it takes to know its beats."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch

from FocusPoseLib.geometry.coordinates import OnGrid
from FocusPoseLib.geometry.pose import PoseBelief
from FocusPoseLib.inference.contours import cavity_area, sector_on, without_islands
from FocusPoseLib.inference.fullness import signs_of_filling
from FocusPoseLib.inference.recognition import Recognised
from FocusPoseLib.inference.timing import TRACED_FRAMES
from FocusPoseLib.networks.models import Models
from FocusPoseLib.networks.resampling import resample_labels

BATCH_FRAMES = 12
SCORE_PIXELS, CONTOUR_PIXELS = 128, 192


class TracedFrame(NamedTuple):
    picture: np.ndarray  # as the network saw it
    contours: np.ndarray
    area: float  # of the LV's cavity
    contraction: float  # NaN from a network that does not tell it
    confidence: float  # that it shows the clip's view
    belief: PoseBelief


class TracedFrames:
    """Holds only a batch of the clip's own frames at a time."""

    def __init__(self, found: Recognised, models: Models, on_frames: Callable[[int], None] = lambda count: None):
        self._found, self._models, self._on_frames = found, models, on_frames
        self._canvas = models.joint.canvas(found.clip.sector.mask, found.grid)
        self.frames: dict[int, TracedFrame] = {}
        count = found.clip.header.frames
        first = found.clip.steady_stretch(count).span.start if count > TRACED_FRAMES else 0
        self.add(range(first, min(first + TRACED_FRAMES, count)))
        self.signs = self._signs()  # of those frames alone, so that no choice changes what is found

    def add(self, frames: Iterable[int]) -> None:
        found, models, canvas = self._found, self._models, self._canvas
        if not (wanted := sorted({*frames} - {*self.frames})):
            return
        coarse, fine = canvas.grid(SCORE_PIXELS), canvas.grid(CONTOUR_PIXELS)
        coarse_sector, sector = (sector_on(found.clip.sector.mask, found.grid, grid) for grid in (coarse, fine))
        images = zip(wanted, found.clip.frames(wanted), strict=True)
        while batch := {
            frame: models.shown(image, found.grid, canvas) for frame, image in islice(images, BATCH_FRAMES)
        }:
            encoding = models.encode([*batch.values()])
            tracing = models.trace(encoding, found.view, rough=True)
            logits = tracing.contours
            if logits.shape[2:] != coarse.shape:
                logits = torch.nn.functional.interpolate(logits, coarse.shape, mode="bilinear").contiguous()
            chances = encoding.classes.softmax(dim=1)[:, models.joint.views.index(found.view)].tolist()
            beliefs = models.place(tracing, found.view, [canvas] * len(batch))[0]
            for index, (frame, picture) in enumerate(batch.items()):
                scores = without_islands(logits[index].cpu().numpy(), coarse_sector)
                self.frames[frame] = TracedFrame(
                    picture,
                    resample_labels(scores, coarse, fine) * sector,
                    cavity_area(scores, coarse_sector),
                    np.nan if encoding.contraction is None else float(encoding.contraction[index].sigmoid()),
                    chances[index],
                    beliefs[index],
                )
            self._on_frames(len(batch))

    def _of_every_frame(self, values: np.ndarray, blank: float) -> np.ndarray:
        every = np.zeros((self._found.clip.header.frames, *values.shape[1:]), values.dtype)
        if blank:
            every[:] = blank
        every[[*self.frames]] = values
        return every

    def _column(self, name: str) -> np.ndarray:
        return np.array([getattr(frame, name) for frame in self.frames.values()])

    def _signs(self) -> np.ndarray:
        return self._of_every_frame(signs_of_filling(*map(self._column, ("contours", "area", "contraction"))), np.nan)

    @property
    def contours(self) -> OnGrid:
        """Blank in the frames that were not traced."""
        return OnGrid(self._of_every_frame(self._column("contours"), 0), self._canvas.grid(CONTOUR_PIXELS))

    @property
    def contraction(self) -> np.ndarray | None:
        values = self._column("contraction")
        return None if np.isnan(values).all() else self._of_every_frame(values, np.nan)

"""One clip at full size, frame by frame, with what is known of its beats. Nothing of it is saved with a scene."""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import slicer

from FocusPoseLib.inference.view_records import first_grid
from FocusPoseLib.reading.ecg import Ecg, read_ecg
from FocusPoseLib.scene import layout
from FocusPoseLib.scene.events import Observers
from FocusPoseLib.scene.nodes import addNode, removeNode
from FocusPoseLib.scene.slices import PinnedSlice, emptySlice, fillVolume
from FocusPoseLib.worker.inputs import Input

CHUNK_FRAMES = 16  # decoded together, since a video cannot be entered at any frame
KEPT_BYTES = 300_000_000


class Watch:
    def __init__(self, scene: Any, source: Input, frame: int = 0) -> None:
        self.source, self.frame, self.isWholeScreen = source, frame, False
        self._scene, self._observers, self._header = scene, Observers(), source.clip.header
        chunks = max(KEPT_BYTES // (CHUNK_FRAMES * int(np.prod(self._header.shape))), 2)
        self._chunk = lru_cache(chunks)(self._read)
        picture = self._picture(frame)
        self.volume = addNode(scene, "vtkMRMLScalarVolumeNode", "FocusPose clip", saved=False)
        self.volume.SetHideFromEditors(True)
        self._pin(picture)
        self._layoutBefore = layout.showOneView(scene, layout.CLIP_VIEW)

    def _pin(self, picture: np.ndarray) -> None:
        grid = first_grid(self.source.clip, self.source.options, "none" if self.isWholeScreen else None)
        fillVolume(self.volume, picture, grid, lowest=0)
        self._observers.removeAll()
        shown = self.source.clip.sector.mask | self.isWholeScreen
        PinnedSlice(self.volume, layout.CLIP_VIEW, shown, grid, self._observers)

    def _read(self, chunk: int, isWholeScreen: bool) -> list[np.ndarray]:
        frames = range(chunk * CHUNK_FRAMES, min((chunk + 1) * CHUNK_FRAMES, self._header.frames))
        return list(self.source.grey_screens(frames, True) if isWholeScreen else self.source.clip.frames(frames))

    def _picture(self, frame: int) -> np.ndarray:
        return self._chunk(frame // CHUNK_FRAMES, self.isWholeScreen)[frame % CHUNK_FRAMES]

    def showFrame(self, frame: int) -> None:
        slicer.util.updateVolumeFromArray(self.volume, self._picture(frame)[None])
        self.frame = frame

    def showWholeScreen(self, wanted: bool) -> None:
        """With whatever is outside the sector, such as an ECG that could not be read, and any name."""
        self.isWholeScreen = wanted
        self._pin(self._picture(self.frame))

    @cached_property
    def ecg(self) -> Ecg | None:
        return read_ecg(self.source.clip, self.source.screens, self.source.has_file)

    def close(self) -> None:
        self._observers.removeAll()
        self._chunk.cache_clear()
        emptySlice(self._scene, layout.CLIP_VIEW)
        removeNode(self.volume)
        layout.leaveOneView(self._scene, self._layoutBefore)

"""Runs the pose networks, with NumPy in and out."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from FocusPoseLib.calibration import Calibration
from FocusPoseLib.errors import InputError
from FocusPoseLib.geometry.canvas import canvas_grid
from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.geometry.pose import Pose, PoseBelief
from FocusPoseLib.geometry.views import PAPER_PAIRS, PAPER_VIEWS, Pair
from FocusPoseLib.networks.calipers import VARIANTS, CaliperNetwork
from FocusPoseLib.networks.canvas import Canvas
from FocusPoseLib.networks.joint import JointNetwork
from FocusPoseLib.networks.manifest import read_manifest
from FocusPoseLib.networks.multiview import MultiViewUNet
from FocusPoseLib.networks.placing import Encoding, PoseNetwork, Tracing
from FocusPoseLib.networks.precision import for_inference, has_bfloat16, run_mixed
from FocusPoseLib.networks.resampling import resample_image
from FocusPoseLib.networks.weights import best_device, load_weights
from FocusPoseLib.resources import MODELS
from FocusPoseLib.storage.migrations.models import Format1Network


def pose_network(facts: Mapping[str, Any]) -> PoseNetwork:
    """Untrained, of the architecture that a manifest's entry or a checkpoint's metadata names."""
    return Format1Network() if str(facts.get("architecture", 1)) == "1" else JointNetwork()


class Models:
    """The networks of one model folder, each loaded when first used."""

    def __init__(self, folder: Path | str | None = None):
        self.folder = Path(folder) if folder else MODELS
        self.device = best_device()

    @cached_property
    def joint(self) -> PoseNetwork:
        return load_weights(pose_network(read_manifest(self.folder).get("joint", {})), self.folder, "joint")

    @cached_property
    def _is_mixed(self) -> bool:
        """A network of format 1 keeps the precision that its figures came from, and a card is fast enough."""
        return isinstance(self.joint, JointNetwork) and self.device.type == "cpu" and has_bfloat16(self.device)

    @cached_property
    def _quick_joint(self) -> PoseNetwork:
        return for_inference(self.joint, self._is_mixed)

    @cached_property
    def multiview(self) -> MultiViewUNet:
        return load_weights(MultiViewUNet(), self.folder, "triplets")

    @cached_property
    def calipers(self) -> CaliperNetwork:
        return self.load_calipers("calipers")

    @cached_property
    def calibration(self) -> Calibration:
        return Calibration.load(self.folder)

    def load_calipers(self, name: str) -> CaliperNetwork:
        variant = read_manifest(self.folder).get(name, {}).get("variant")
        if variant not in VARIANTS:
            raise InputError(f"The model folder {self.folder.name} has no {name} model")
        return load_weights(CaliperNetwork(variant), self.folder, name)

    def load(self) -> None:
        """Loads what every run needs, so that a bad model folder is not taken for the fault of a file."""
        _ = self._quick_joint, self.calipers, self.calibration

    def _tensor(self, values: np.ndarray | Sequence, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        return torch.as_tensor(np.ascontiguousarray(values), dtype=dtype, device=self.device)

    def _told(self, views: Sequence[str]) -> torch.Tensor:
        if unknown := [view for view in views if view not in self.joint.views]:
            raise InputError(f"The model folder {self.folder.name} does not know {unknown[0]}")
        return self._tensor([self.joint.views.index(view) for view in views], torch.long)

    def shown(self, image: np.ndarray, grid: PixelGrid, canvas: Canvas) -> np.ndarray:
        return resample_image(image, grid, canvas.grid(self.joint.pixels))

    @torch.inference_mode()
    def encode(self, images: np.ndarray | Sequence[np.ndarray]) -> Encoding:
        return run_mixed(self._quick_joint.encode, self.device, self._is_mixed, self._tensor(images, torch.uint8))

    @torch.inference_mode()
    def trace(self, encoding: Encoding, view: str, rough: bool = False) -> Tracing:
        told = self._told([view] * len(encoding.classes))
        tracing = run_mixed(self._quick_joint.trace, self.device, self._is_mixed, encoding, told, rough)
        return tracing._replace(contours=tracing.contours.float())

    @torch.inference_mode()
    def place(self, tracing: Tracing, view: str, canvases: Sequence[Canvas]) -> tuple[list[PoseBelief], np.ndarray]:
        """Each image's pose as `view`, and the heart's size in it relative to a typical one."""
        _, rotations, translations, sizes, factors = (
            part.double().cpu().numpy() for part in self.joint.place(tracing, self._told([view] * len(canvases)))
        )
        beliefs = []
        for canvas, rotation, origin, factor in zip(canvases, rotations, translations, factors, strict=True):
            factor = factor * np.repeat((1, canvas.zoom), 3)
            pose = canvas.image_pose(Pose.from_axes(origin, *rotation.T[:2]))
            beliefs.append(PoseBelief(pose, np.linalg.inv(factor.T @ factor)))
        return beliefs, sizes / [canvas.zoom for canvas in canvases]

    @torch.inference_mode()
    def paper_heatmaps(self, canvases: Mapping[str, np.ndarray]) -> dict[Pair, np.ndarray]:
        logits = self.multiview(self._tensor([[canvases[view] for view in PAPER_VIEWS]], torch.uint8))
        heatmaps = (
            torch.nn.functional.interpolate(logits, canvas_grid().shape, mode="bicubic")[0].sigmoid().cpu().numpy()
        )
        return {pair: heatmap * (canvases[pair[0]] > 0) for pair, heatmap in zip(PAPER_PAIRS, heatmaps, strict=True)}

"""One training step's losses for each pose network."""

from collections.abc import Callable
from itertools import pairwise, permutations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.geometry.canvas import canvas_grid
from FocusPoseLib.geometry.views import VIEWS
from FocusPoseLib.networks.joint import CELLS, CLASSES, JointNetwork, Placement, seen_from_other
from FocusPoseLib.networks.multiview import HEATMAP_PIXELS, MultiViewUNet
from FocusPoseLib.training.precision import forward_mixed
from FocusPoseLib.training.samples import Example, PoseTruth, RealFrames, SimulatedExams, collate

JOINT_EXAMS, JOINT_REAL, JOINT_REFUSED, JOINT_FLIPPED = 4, 6, 2, 2
TRIPLET_EXAMS = 8
HEATMAP_SIGMA_MM = 6.0
STUDENT_DEGREES = 8.0


def _pairs(exams: list[list[Example]], device: torch.device) -> tuple[Tensor, Tensor]:
    """The rows of each ordered pair, in a batch that starts with these exams."""
    starts = np.cumsum([0, *map(len, exams)]).tolist()
    own, other = torch.tensor(
        [pair for ends in pairwise(starts) for pair in permutations(range(*ends), 2)], device=device
    ).T
    return own, other


def _sector(images: Tensor, pixels: int) -> Tensor:
    return functional.adaptive_avg_pool2d((images > 0).float(), pixels)


def _weighted(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1e-6)


def _contour_loss(logits: Tensor, batch: dict[str, Tensor]) -> Tensor:
    labels, left_only = batch["labels"].long(), batch["left_heart_only"][:, None, None]
    chances = logits.contiguous().softmax(dim=1)
    correct = chances.gather(1, labels[:, None])[:, 0]
    # Where the right heart is unlabelled, any of its classes is as good as background.
    correct = correct + chances[:, Contour.RV :].sum(dim=1) * (left_only & (labels == Contour.BACKGROUND))
    weights = (_sector(batch["image"], labels.shape[-1]) > 0.5) * (1 + 0.7 * left_only)
    return _weighted(-(correct + 1e-6).log(), weights)


def _pose_losses(network: JointNetwork, placement: Placement, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    rotation, translation = batch["pose"][:, :3, :3], batch["pose"][:, :3, 3]
    full, placed = (batch["pose_truth"] == PoseTruth.FULL).float(), (batch["pose_truth"] > PoseTruth.NONE).float()
    known_axes = torch.stack([placed, placed, full], dim=1)

    coordinates = (network.cell_mm @ rotation[:, :, :2].transpose(1, 2) + translation[:, None]) / batch["size"][
        :, None, None
    ]
    near_heart = torch.exp(-0.5 * (coordinates / 55).square().sum(dim=2)) * _sector(batch["image"], CELLS).flatten(1)
    misses = ((placement.coordinates - coordinates) @ rotation * known_axes[:, None]).norm(dim=2)

    turned = rotation.transpose(1, 2) @ placement.rotation
    skew = (turned - turned.transpose(1, 2)) / 2
    origin = (placement.translation[:, None] @ placement.rotation - translation[:, None] @ rotation)[:, 0]
    offsets = torch.cat([torch.stack([skew[:, 2, 1], skew[:, 0, 2], skew[:, 1, 0]], dim=1), origin], dim=1)
    whitened = (placement.whitener @ offsets.detach()[..., None]).square().sum(dim=(1, 2))
    surprise = (STUDENT_DEGREES + 6) / 2 * torch.log1p(whitened / STUDENT_DEGREES) - placement.whitener.diagonal(
        dim1=1, dim2=2
    ).log().sum(dim=1)
    return {
        "coordinates": _weighted(misses, near_heart * placed[:, None]) / 12,
        "rotation": _weighted((turned - torch.eye(3, device=turned.device)).flatten(1).norm(dim=1) / np.sqrt(2), full)
        * 5,
        "origin": _weighted((origin * known_axes).norm(dim=1), placed) / 12,
        "size": _weighted((placement.size / batch["size"]).log().abs(), placed),
        "spread": _weighted(surprise, full) * 0.04,
    }


def joint_losses(
    network: JointNetwork,
    simulated: SimulatedExams,
    refused: SimulatedExams,
    real: RealFrames | None,
    rng: np.random.Generator,
    users: Callable[[np.random.Generator], list[list[Example]]] = lambda rng: [],
) -> dict[str, Tensor]:
    """`users` gives a user's exams, which take the place of simulated ones."""
    exams = users(rng)
    exams += [simulated.draw(rng) for _ in range(JOINT_EXAMS - len(exams))]
    examples = [example for exam in exams for example in exam]
    examples += [examples[index].flipped(rng) for index in rng.choice(len(examples), JOINT_FLIPPED)]
    examples += refused.draw(rng, JOINT_REFUSED)
    examples += [real.draw(rng) for _ in range(JOINT_REAL)] if real else []
    batch = collate(examples, network.cell_mm.device)

    reading = forward_mixed(network, batch["image"])
    views = batch["view"].clamp(max=len(VIEWS) - 1)
    placement = network.place(reading.cells, reading.summary, views)
    own, other = _pairs(exams, views.device)
    distance, spread = network.crossings(
        reading.cells, views, placement.rotation.detach(), placement.translation.detach(), own, other
    )
    true_distance = seen_from_other(network.cell_mm, batch["pose"][:, :3, :3], batch["pose"][:, :3, 3], own, other)[
        ..., 2
    ]
    near_line = torch.exp(-0.5 * (distance.detach() / 12).square()) * _sector(batch["image"], CELLS).flatten(1)[own]
    is_view = (batch["view"] < len(CLASSES) - 1).float()
    return _pose_losses(network, placement, batch) | {
        "contours": _contour_loss(reading.contours, batch) * 4,
        "view": functional.cross_entropy(reading.classes, batch["view"], label_smoothing=0.02) * 0.4,
        "flip": _weighted(functional.cross_entropy(reading.flips, batch["flip"], reduction="none"), is_view) * 0.25,
        "lines": _weighted((distance - true_distance).abs() / spread + spread.log(), near_line) * 0.3,
    }


def triplet_losses(network: MultiViewUNet, exams: SimulatedExams, rng: np.random.Generator) -> dict[str, Tensor]:
    device = next(network.parameters()).device
    drawn = [exams.draw(rng) for _ in range(TRIPLET_EXAMS)]
    batch = collate([example for exam in drawn for example in exam], device)
    rotation, translation = batch["pose"][:, :3, :3], batch["pose"][:, :3, 3]
    own, other = _pairs(drawn, device)
    points = torch.tensor(canvas_grid(HEATMAP_PIXELS).all_mm().reshape(-1, 2), dtype=torch.float32, device=device)
    sine = torch.linalg.cross(rotation[own, :, 2], rotation[other, :, 2]).norm(dim=1, keepdim=True).clamp(min=1e-3)
    from_line = seen_from_other(points, rotation, translation, own, other)[..., 2] / sine
    heatmaps = torch.exp(-0.5 * (from_line / HEATMAP_SIGMA_MM).square().clamp(max=50))
    logits = forward_mixed(network, batch["image"].unflatten(0, (TRIPLET_EXAMS, len(VIEWS)))).flatten(0, 1).flatten(1)
    errors = functional.binary_cross_entropy_with_logits(logits, heatmaps, reduction="none")
    return {"heatmaps": _weighted(errors, _sector(batch["image"], HEATMAP_PIXELS).flatten(1)[own]) * 10}

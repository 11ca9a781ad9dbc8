"""One training step's losses for each pose network."""

from collections.abc import Sequence

import numpy as np
import torch
from monai.losses import DiceLoss
from torch import Tensor
from torch.nn import functional

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.geometry.canvas import canvas_grid
from FocusPoseLib.geometry.solver import POSE_DEGREES_OF_FREEDOM
from FocusPoseLib.geometry.views import PAPER_VIEWS
from FocusPoseLib.networks.joint import LANDMARK_PIXELS
from FocusPoseLib.networks.multiview import HEATMAP_PIXELS, MultiViewUNet
from FocusPoseLib.networks.placing import CELLS, PoseNetwork, PredictedPlanes, seen_from_other
from FocusPoseLib.networks.precision import forward_mixed
from FocusPoseLib.training.examples import PoseTruth
from FocusPoseLib.training.feed import Batch, Supply, batch_factor
from FocusPoseLib.training.framing import framed_on_canvas, framed_to_scale, points_of
from FocusPoseLib.training.styles import restyle, with_clutter_of, with_texture_of

JOINT_EXAMS, TRIPLET_EXAMS = 4, 6  # in a batch on a CPU
REAL_TEXTURE_SHARE, REAL_CLUTTER_SHARE = 0.2, 0.25
HEATMAP_SIGMA_MM = 6.0
LANDMARK_SIGMA_MM = 2.5
_DICE = DiceLoss(include_background=False, reduction="none", smooth_nr=30, smooth_dr=30)


def _pairs(exams: int, views: int, stride: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The rows of each ordered pair, in a batch where an exam's views start every `stride` rows."""
    pair = torch.arange(views * (views - 1), device=device)
    own, rest = pair // (views - 1), pair % (views - 1)
    starts = stride * torch.arange(exams, device=device)[:, None]
    return (starts + own).flatten(), (starts + rest + (rest >= own)).flatten()


def _cover(sector: Tensor, pixels: int) -> Tensor:
    return functional.adaptive_avg_pool2d(sector.float(), pixels).flatten(1)


def _weighted(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1e-6)


def _contour_losses(logits: Tensor, batch: Batch) -> dict[str, Tensor]:
    labels, sector = batch["labels"], batch["sector"]
    chances, left_only = logits.contiguous().float().softmax(dim=1), batch["left_heart_only"].view(-1, 1, 1, 1)
    # Where the right heart is unlabelled, any of its classes is as good as background.
    unlabelled = chances[:, Contour.RV :].sum(dim=1, keepdim=True) * left_only * (labels == Contour.BACKGROUND)
    cross_entropy = -(chances.gather(1, labels.long()) + unlabelled + 1e-6).log()

    classes = torch.arange(len(Contour), device=labels.device)
    found, true = chances * sector, ((labels == classes[:, None, None]) & sector).float()
    found_area, true_area = found.sum(dim=(2, 3)), true.sum(dim=(2, 3))
    scored = (true_area[:, 1:] > 20) * (1 + left_only[:, 0, 0])
    area_error = ((found_area + 20) / (true_area + 20)).log()[:, Contour.LV].abs()
    return {
        "contours": 4 * _weighted(cross_entropy, sector * (1 + left_only)),
        "dice": 2 * _weighted(_DICE(found, true).flatten(1), scored),
        "area": _weighted(area_error, scored[:, 0]),
    }


def _landmark_loss(logits: Tensor, batch: Batch) -> Tensor:
    axis = points_of(canvas_grid(LANDMARK_PIXELS), logits.device)
    across, down = (
        (-0.5 * ((places - batch["landmarks"][..., index, None]) / LANDMARK_SIGMA_MM).square())
        .clamp(min=-30)
        .softmax(2)
        for index, places in enumerate((axis[0, :, 0], axis[:, 0, 1]))
    )
    log_chances, shown = logits.log_softmax(dim=2), batch["landmarks_shown"]
    there = (log_chances[..., :-1] * (down[..., None] * across[:, :, None]).flatten(2)).sum(dim=2)
    return -_weighted(torch.lerp(log_chances[..., -1], there, shown), batch["landmarks_known"])


def _pose_losses(network: PoseNetwork, planes: PredictedPlanes, batch: Batch) -> dict[str, Tensor]:
    rotation, translation, size = batch["pose"][:, :3, :3], batch["pose"][:, :3, 3], batch["size"]
    full, placed = (batch["pose_truth"] == PoseTruth.FULL).float(), (batch["pose_truth"] > PoseTruth.NONE).float()
    known_axes = torch.stack([placed, placed, full], dim=1)

    coordinates = (network.cell_mm @ rotation[:, :, :2].transpose(1, 2) + translation[:, None]) / size[:, None, None]
    near_heart = torch.exp(-0.5 * (coordinates / 55).square().sum(dim=2)) * _cover(batch["sector"], CELLS)
    misses = ((planes.coordinates - coordinates) @ rotation * known_axes[:, None]).norm(dim=2)

    turned = rotation.transpose(1, 2) @ planes.rotation
    skew = (turned - turned.transpose(1, 2)) / 2
    origin = (planes.translation[:, None] @ planes.rotation - translation[:, None] @ rotation)[:, 0]
    offsets = torch.cat([torch.stack([skew[:, 2, 1], skew[:, 0, 2], skew[:, 1, 0]], dim=1), origin], dim=1)
    chi_square = (planes.precision_factor @ offsets.detach()[..., None]).square().sum(dim=(1, 2))
    log_precision = planes.precision_factor.diagonal(dim1=1, dim2=2).log().sum(dim=1)
    negative_log_likelihood = (POSE_DEGREES_OF_FREEDOM + 6) / 2 * torch.log1p(
        chi_square / POSE_DEGREES_OF_FREEDOM
    ) - log_precision
    angle = (turned - torch.eye(3, device=turned.device)).flatten(1).norm(dim=1) / np.sqrt(2)
    return {
        "coordinates": _weighted(misses, near_heart * placed[:, None]) / 12,
        "rotation": 4 * _weighted(angle, full),
        "origin": _weighted((origin * known_axes).norm(dim=1) / size, placed) / 16,
        "size": _weighted((planes.size / size).log().abs(), placed),
        "spread": 0.04 * _weighted(negative_log_likelihood, full),
    }


def _line_loss(
    network: PoseNetwork,
    cells: Tensor,
    views: Tensor,
    planes: PredictedPlanes,
    batch: Batch,
    own: Tensor,
    other: Tensor,
) -> Tensor:
    whole = batch["pose_truth"] == PoseTruth.FULL
    guessed = planes.rotation.detach(), planes.translation.detach(), planes.size.detach()
    distance, spread = network.crossings(cells, views, guessed, own, other)
    true = seen_from_other(
        network.cell_mm, (batch["pose"][:, :3, :3], batch["pose"][:, :3, 3], batch["size"]), own, other
    )
    near_line = torch.exp(-0.5 * (distance.detach() / 12).square()) * _cover(batch["sector"], CELLS)[own]
    return _weighted(
        (distance - true[..., 2]).abs() / spread + spread.log(), near_line * (whole[own] & whole[other])[:, None]
    )


def joint_batch(
    network: PoseNetwork,
    exams: Supply,
    real: Sequence[tuple[Supply, int]],
    rng: np.random.Generator,
    exam_count: int = JOINT_EXAMS,
) -> tuple[Batch, tuple[Tensor, Tensor]]:
    """Simulated exams, then so many pictures from each pool of real ones; and the rows of the exams' pairs."""
    device, known = network.cell_mm.device, len(network.views)
    factor = batch_factor(device)
    simulated = exams.draw(exam_count * factor, rng)
    pairs = _pairs(exam_count * factor, known, simulated["view"].shape[1], device)
    parts = [{name: value.flatten(0, 1) for name, value in simulated.items()}]
    parts += [pool.draw(count * factor, rng) for pool, count in real]
    batch = {name: torch.cat([part[name] for part in parts]) for name in simulated}
    batch |= {"view": batch["view"].clamp(max=known), "pose_truth": batch["pose_truth"] * (batch["view"] < known)}
    batch = framed_on_canvas(batch, network.pixels, network.scale_free)
    image, rendered = batch["image"], len(parts[0]["view"])
    if real:
        donors = image[torch.randint(rendered, len(image), (rendered,), device=device)]
        textured = with_texture_of(image[:rendered], donors, REAL_TEXTURE_SHARE)
        image = torch.cat([with_clutter_of(textured, donors, REAL_CLUTTER_SHARE), image[rendered:]])
    return batch | {"image": restyle(image, batch["sector"], fineness=0.5)[:, 0]}, pairs


def joint_losses(
    network: PoseNetwork,
    exams: Supply,
    real: Sequence[tuple[Supply, int]],
    rng: np.random.Generator,
    exam_count: int = JOINT_EXAMS,
) -> dict[str, Tensor]:
    batch, pairs = joint_batch(network, exams, real, rng, exam_count)
    is_view = batch["view"] < len(network.views)
    # Whatever it is told of a picture that is none of the views, the network is to trace only what is there.
    views = torch.where(is_view, batch["view"], torch.randint_like(batch["view"], len(network.views)))
    encoding, tracing = forward_mixed(network, batch["image"], views, batch["corner"])
    planes = network.place(tracing, views)
    named = functional.cross_entropy(encoding.classes, batch["view"], label_smoothing=0.02, reduction="none")
    losses = {
        **_contour_losses(tracing.contours, batch),
        **_pose_losses(network, planes, batch),
        "view": 0.8 * _weighted(named, batch["view_weight"]),
        "flip": 0.4 * _weighted(functional.cross_entropy(encoding.flips, batch["flip"], reduction="none"), is_view),
        "lines": 0.2 * _line_loss(network, tracing.cells, views, planes, batch, *pairs),
    }
    if tracing.landmarks is not None:
        losses["landmarks"] = 0.5 * _landmark_loss(tracing.landmarks, batch)
    if encoding.contraction is not None:
        timed = functional.binary_cross_entropy_with_logits(
            encoding.contraction, batch["contraction"].clamp(min=0), reduction="none"
        )
        losses["contraction"] = 0.6 * _weighted(timed, batch["contraction"] >= 0)
    return losses


def triplet_losses(network: MultiViewUNet, exams: Supply, rng: np.random.Generator) -> dict[str, Tensor]:
    device = next(network.parameters()).device
    count, views = TRIPLET_EXAMS * batch_factor(device), len(PAPER_VIEWS)
    drawn = {name: value.flatten(0, 1) for name, value in exams.draw(count, rng).items()}
    batch = framed_to_scale(drawn, canvas_grid().shape[0])
    rotation, translation = batch["pose"][:, :3, :3], batch["pose"][:, :3, 3]
    own, other = _pairs(count, views, views, device)
    points = points_of(canvas_grid(HEATMAP_PIXELS), device).flatten(0, 1)
    sine = torch.linalg.cross(rotation[own, :, 2], rotation[other, :, 2]).norm(dim=1, keepdim=True).clamp(min=1e-3)
    seen = seen_from_other(points, (rotation, translation, torch.ones_like(drawn["zoom"])), own, other)
    heatmaps = torch.exp(-0.5 * (seen[..., 2] / sine / HEATMAP_SIGMA_MM).square().clamp(max=50))
    images = restyle(batch["image"], batch["sector"], fineness=0.4)[:, 0].unflatten(0, (count, views))
    logits = forward_mixed(network, images).flatten(0, 1).flatten(1)
    errors = functional.binary_cross_entropy_with_logits(logits, heatmaps, reduction="none")
    return {"heatmaps": 10 * _weighted(errors, _cover(batch["sector"], HEATMAP_PIXELS)[own])}

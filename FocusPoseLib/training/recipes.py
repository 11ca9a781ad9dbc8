"""How each shipped model is made."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from FocusPoseLib.calibration import CALIBRATION_FILE
from FocusPoseLib.errors import InputError
from FocusPoseLib.networks.calipers import VARIANTS, CaliperNetwork, variant_file
from FocusPoseLib.networks.joint import JointNetwork
from FocusPoseLib.networks.manifest import MANIFEST, add_to_manifest, read_manifest
from FocusPoseLib.networks.models import pose_network
from FocusPoseLib.networks.multiview import MultiViewUNet
from FocusPoseLib.networks.placing import PoseNetwork
from FocusPoseLib.networks.weights import best_device, load_weights, save_weights
from FocusPoseLib.resources import MODELS
from FocusPoseLib.simulation.cohort import Cohort
from FocusPoseLib.training import shape_models
from FocusPoseLib.training.caliper_samples import PlaxClips, caliper_losses, real_clips
from FocusPoseLib.training.camus import read_camus
from FocusPoseLib.training.feed import Feed, Maker, Pool, default_workers
from FocusPoseLib.training.loop import Checkpoint, train
from FocusPoseLib.training.pose_losses import joint_losses, triplet_losses
from FocusPoseLib.training.real_frames import RealFrames
from FocusPoseLib.training.rendering import JointExams, PaperExams
from FocusPoseLib.training.trained_on import TrainedOn

LEARNING_RATE = 4e-3
POSE_MINUTES = 240.0
CALIPER_MINUTES = 6.0  # for each variant
FINISHING_FACTOR = 4  # the best variant goes on for this many times as long
CAMUS_PER_STEP, CLIPS_PER_STEP = 11, 2
VALIDATION_CLIPS, VALIDATION_BATCHES = 80, 30
OPEN_LICENCE, NON_COMMERCIAL_LICENCE = "CC BY 4.0", "CC BY-NC-SA 4.0"
Losses = Callable[[np.random.Generator], dict[str, Tensor]]


@dataclass(frozen=True)
class _StoredCohort(Cohort):
    """A spawned worker reads it from the files again, which spares sending each of them a gigabyte."""

    source: tuple[Path, str, bool] | tuple[()] = ()

    def __reduce__(self) -> tuple[Callable[..., Cohort], tuple]:
        return Cohort.of_split, self.source


@dataclass(frozen=True)
class Job:
    output: Path
    data: Path | None = None
    minutes: float | None = None
    seed: int = 0
    non_commercial: bool = True  # whether such data may be used
    model: Path | None = None  # where the other models, and the weights to start from, come from
    workers: int | None = None

    def prepare(self) -> None:
        if (self.minutes is not None and not 0 < self.minutes < 1e6) or self.seed < 0:
            raise InputError("--minutes must be above 0, and --seed must not be negative")
        if (self.workers or 0) < 0:
            raise InputError("--workers must not be negative")
        if self.output.resolve() == (self.model or MODELS).resolve():
            raise InputError("Train into a new folder, not into the model that training starts from")
        self.output.mkdir(parents=True, exist_ok=True)

    @property
    def data_folder(self) -> Path:
        if self.data is None:
            raise InputError("Rebuilding a model needs --data, and fine-tuning needs --exams")
        return self.data

    @property
    def licence(self) -> str:
        return NON_COMMERCIAL_LICENCE if self.non_commercial else OPEN_LICENCE

    def cohort(self, split: str = "train") -> Cohort:
        source = self.data_folder, split, self.non_commercial
        return _StoredCohort(**vars(Cohort.of_split(*source)), source=source)

    def feed(self, maker: Maker, draws_per_item: int = 1) -> Feed:
        device = best_device()
        return Feed(maker, device, default_workers(device) if self.workers is None else self.workers, draws_per_item)

    def checkpoint(self, name: str) -> Path:
        return self.output / f"{name}.checkpoint"

    def trained(self) -> dict[str, Any]:
        """The manifest's entries for what the output folder holds so far."""
        return read_manifest(self.output) if (self.output / MANIFEST).exists() else {}

    def variant_begun(self, name: str) -> str | None:
        """That of the caliper network's checkpoint, if there is one."""
        begun = Checkpoint.read(self.checkpoint(name))
        fitting = (each for each in VARIANTS if begun and begun.weight_names == set(CaliperNetwork(each).state_dict()))
        return next(fitting, None)


def fit(
    name: str, network: nn.Module, losses: Losses, job: Job, minutes: float, rate: float = LEARNING_RATE, **facts: Any
) -> None:
    """`facts` say what it learns from. They go into the manifest, and a checkpoint with others is refused."""
    checkpoint, device = job.checkpoint(name), best_device()
    progress = train(network.to(device), losses, checkpoint, job.minutes or minutes, rate, job.seed, facts)
    facts |= {"steps": progress.steps, "minutes": round(progress.seconds / 60, 1), "device": device.type}
    facts |= {"architecture": network.architecture} if isinstance(network, PoseNetwork) else {}
    save_weights(network, job.output, name, facts)


def complete_model_folder(job: Job) -> None:
    """Adds the networks that were not trained, as far as their terms allow, and the thresholds for their kind."""
    source, present = job.model or MODELS, job.trained()
    for name, entry in read_manifest(source).items():
        if name not in present and (job.non_commercial or entry.get("licence") == OPEN_LICENCE):
            shutil.copyfile(source / f"{name}.safetensors", job.output / f"{name}.safetensors")
            add_to_manifest(job.output, name, entry)
    ours, theirs = (each.get("joint", {}).get("architecture", 1) for each in (job.trained(), read_manifest(source)))
    if ours == theirs and (source / CALIBRATION_FILE).exists() and not (job.output / CALIBRATION_FILE).exists():
        shutil.copyfile(source / CALIBRATION_FILE, job.output / CALIBRATION_FILE)


def starting_joint(job: Job, source: Path | None) -> PoseNetwork:
    """The checkpoint's architecture if there is one, else the weights of the model folder `source`, else new."""
    if begun := Checkpoint.read(job.checkpoint("joint")):
        return pose_network({"architecture": begun.architecture})
    if source:
        return load_weights(pose_network(read_manifest(source).get("joint", {})), source, "joint")
    return JointNetwork()


def train_joint(job: Job) -> None:
    """From scratch, or on from the weights of `--model`."""
    torch.manual_seed(job.seed)
    network, begun = starting_joint(job, job.model), Checkpoint.read(job.checkpoint("joint"))
    # The weights keep the terms and the patients of all that they have learned before.
    earlier = [read_manifest(job.model).get("joint", {})] if job.model else []
    earlier += filter(None, [begun and (begun.facts or job.trained().get("joint"))])
    is_open = all(facts.get("licence") == OPEN_LICENCE for facts in earlier)
    licence, trained_on = job.licence if is_open else NON_COMMERCIAL_LICENCE, TrainedOn.of(earlier)
    real = RealFrames.read(job.data_folder) if job.non_commercial else RealFrames()
    shares = ((real.camus, CAMUS_PER_STEP), (real.clips, CLIPS_PER_STEP))
    with job.feed(JointExams(job.cohort(), real.camus, real.others)) as exams:
        pools = [(Pool(examples, best_device()), count) for examples, count in shares if examples]
        losses = partial(joint_losses, network, exams, pools)
        fit("joint", network, losses, job, POSE_MINUTES, licence=licence, **trained_on.as_facts())


def train_triplets(job: Job) -> None:
    torch.manual_seed(job.seed)
    network = MultiViewUNet()
    with job.feed(PaperExams(job.cohort())) as exams:
        fit("triplets", network, partial(triplet_losses, network, exams), job, POSE_MINUTES, licence=job.licence)


def train_calipers(job: Job) -> None:
    """All four variants for as long and on the same losses; the best on validation hearts goes on, as `calipers`."""
    clips, rng = PlaxClips(job.cohort()), np.random.default_rng(job.seed)
    real = Pool(real_clips(read_camus(job.data_folder, "train")), best_device()) if job.non_commercial else None

    def fitted(name: str, variant: str, network: CaliperNetwork, job: Job) -> CaliperNetwork:
        with job.feed(clips) as feed:
            losses = partial(caliper_losses, network, feed, real)
            fit(name, network, losses, job, CALIPER_MINUTES, licence=job.licence, variant=variant)
        return network

    networks = {}
    for variant in VARIANTS:
        torch.manual_seed(job.seed)
        networks[variant] = fitted(variant_file(variant), variant, CaliperNetwork(variant), job)
    maker = PlaxClips(job.cohort("validation"))
    held_out = Pool([maker(rng) for _ in range(VALIDATION_CLIPS)], best_device())

    @torch.inference_mode()
    def error(variant: str) -> float:
        torch.manual_seed(0)
        batches = [
            caliper_losses(networks[variant].eval(), held_out, None, np.random.default_rng(batch))
            for batch in range(VALIDATION_BATCHES)
        ]
        return sum(float(batch[name]) for batch in batches for name in ("points", "length", "walls", "steadiness"))

    best = job.variant_begun("calipers") or min(VARIANTS, key=error)
    longer = replace(job, minutes=(job.minutes or CALIPER_MINUTES) * FINISHING_FACTOR, seed=job.seed + 1)
    fitted("calipers", best, networks[best], longer)


RECIPES: dict[str, Callable[[Job], None]] = {
    "joint": train_joint,
    "triplets": train_triplets,
    "calipers": train_calipers,
    "whole-hearts": lambda job: shape_models.make_whole_hearts(job.data_folder, job.output, job.non_commercial),
    "heart-shape": lambda job: shape_models.make_heart_model(job.data_folder, job.output),
    "heart-surfaces": lambda job: shape_models.make_surface_model(job.cohort(), job.output),
    "heart-landmarks": lambda job: shape_models.make_landmark_model(job.cohort(), job.output),
    "pose-prior": lambda job: shape_models.make_pose_prior(job.cohort(), job.output),
}

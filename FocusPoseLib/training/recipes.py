"""How each shipped model is made."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from FocusPoseLib.networks.joint import JointNetwork
from FocusPoseLib.networks.multiview import MultiViewUNet
from FocusPoseLib.networks.weights import best_device, save_weights
from FocusPoseLib.simulation.cohort import Cohort
from FocusPoseLib.simulation.probe import REFUSED_VIEWS
from FocusPoseLib.training.camus import read_camus
from FocusPoseLib.training.loop import train
from FocusPoseLib.training.pose_losses import joint_losses, triplet_losses
from FocusPoseLib.training.samples import RealFrames, SimulatedExams

LEARNING_RATE = 5e-3
Losses = Callable[[np.random.Generator], dict[str, Tensor]]


@dataclass(frozen=True)
class Job:
    data: Path
    output: Path
    minutes: float
    seed: int = 0
    non_commercial: bool = True


def _fit(name: str, network: nn.Module, losses: Losses, job: Job, uses_camus: bool) -> None:
    progress = train(
        network.to(best_device()), losses, job.output / f"{name}.checkpoint", job.minutes, LEARNING_RATE, job.seed
    )
    facts = {
        "licence": "CC BY-NC-SA 4.0" if uses_camus else "CC BY 4.0",
        "steps": progress.steps,
        "processor_minutes": round(progress.seconds / 60, 1),
    }
    save_weights(network, job.output, name, facts)


def train_joint(job: Job) -> None:
    torch.manual_seed(job.seed)
    network, cohort = JointNetwork(), Cohort.of_split(job.data, "train")
    real = RealFrames(read_camus(job.data, "train")) if job.non_commercial else None
    losses = partial(joint_losses, network, SimulatedExams(cohort), SimulatedExams(cohort, REFUSED_VIEWS), real)
    _fit("joint", network, losses, job, job.non_commercial)


def train_triplets(job: Job) -> None:
    torch.manual_seed(job.seed)
    network = MultiViewUNet()
    _fit(
        "triplets",
        network,
        partial(triplet_losses, network, SimulatedExams(Cohort.of_split(job.data, "train"))),
        job,
        False,
    )

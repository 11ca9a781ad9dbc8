"""The training loop: seeded, on a budget of processor time, and resumable."""

import csv
import json
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn
from tqdm import tqdm

from FocusPoseLib.files import write_whole
from FocusPoseLib.training.optimiser import make_optimisers

CHECKPOINT_FORMAT = 1
CHECKPOINT_SECONDS = 60
WARM_UP_STEPS = 40
COOLING_SHARE = 0.6


@dataclass
class Progress:
    steps: int = 0
    seconds: float = 0.0


def _save(path: Path, network: nn.Module, optimisers: list[torch.optim.Optimizer], progress: Progress) -> None:
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    for number, optimiser in enumerate(optimisers):
        for weight, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{weight}/{name}": value for name, value in state.items()}
    metadata = {"format": str(CHECKPOINT_FORMAT), "progress": json.dumps(asdict(progress))}
    write_whole(path, save({name: value.contiguous() for name, value in tensors.items()}, metadata))


def _resume(path: Path, network: nn.Module, optimisers: list[torch.optim.Optimizer]) -> Progress:
    parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, value in load_file(path).items():
        owner, name = key.rsplit("/", 1)
        parts[owner][name] = value
    network.load_state_dict(parts.pop("network"))
    for number, optimiser in enumerate(optimisers):
        state = {int(owner.split("/")[1]): values for owner, values in parts.items() if owner.startswith(f"{number}/")}
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
        for weight, values in optimiser.state.items():  # fused Adam needs its state laid out like the weight
            values |= {
                name: torch.empty_like(weight).copy_(value)
                for name, value in values.items()
                if value.shape == weight.shape
            }
    with safe_open(path, "pt") as stored:
        return Progress(**json.loads(stored.metadata()["progress"]))


def train(
    network: nn.Module,
    losses: Callable[[np.random.Generator], dict[str, Tensor]],
    checkpoint: Path,
    minutes: float,
    rate: float,
    seed: int,
) -> Progress:
    """Trains until `minutes` of processor time are spent in all, going on from `checkpoint` if it exists.
    The mean of each loss is added to a CSV beside it at every save."""
    network.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimisers = make_optimisers(network, rate)
    progress = _resume(checkpoint, network, optimisers) if checkpoint.exists() else Progress()
    torch.set_flush_denormal(True)
    budget, saved_at = minutes * 60, progress.seconds
    history: dict[str, list[float]] = defaultdict(list)
    with tqdm(
        total=round(budget), initial=round(progress.seconds), unit="s", desc=checkpoint.name.split(".")[0], disable=None
    ) as bar:
        while progress.seconds < budget:
            started = time.process_time()
            share = min((progress.steps + 1) / WARM_UP_STEPS, (1 - progress.seconds / budget) / COOLING_SHARE, 1)
            parts = losses(np.random.default_rng((seed, progress.steps)))
            network.zero_grad()
            torch.stack(list(parts.values())).sum().backward()
            if nn.utils.clip_grad_norm_(network.parameters(), 5).isfinite():
                for optimiser in optimisers:
                    optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * share
                    optimiser.step()
            for name, value in parts.items():
                history[name].append(value.item())
            progress.steps += 1
            progress.seconds += time.process_time() - started
            bar.update(min(round(progress.seconds), bar.total) - bar.n)
            if progress.seconds >= min(saved_at + CHECKPOINT_SECONDS, budget):
                _save(checkpoint, network, optimisers, progress)
                _log(
                    checkpoint.with_suffix(".csv"),
                    asdict(progress) | {name: float(np.mean(values)) for name, values in history.items()},
                )
                history.clear()
                saved_at = progress.seconds
    torch.set_flush_denormal(False)
    return progress


def _log(path: Path, row: dict[str, float]) -> None:
    with path.open("a", newline="", encoding="utf-8") as log:
        writer = csv.writer(log)
        if log.tell() == 0:
            writer.writerow(row)
        writer.writerow(round(value, 4) for value in row.values())

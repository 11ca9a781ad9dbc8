"""Model folders: half-precision safetensors files, each checked against a manifest. Nothing is unpickled."""

import hashlib
import logging
from functools import cache
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load, save
from torch import nn

from FocusPoseLib.errors import InputError
from FocusPoseLib.files import write_whole
from FocusPoseLib.networks.manifest import MANIFEST, add_to_manifest, read_manifest
from FocusPoseLib.networks.precision import Network


@cache
def best_device() -> torch.device:
    """A card that is too old for this build of torch still counts as available, so it is tried."""
    if torch.cuda.is_available():
        try:
            probe = torch.ones(2, 2, 4, 4, device="cuda")
            (nn.functional.conv2d(probe, probe) + probe @ probe).sum().item()  # cuDNN and cuBLAS drop cards too
            return torch.device("cuda")
        except RuntimeError as error:
            logging.getLogger(__name__).warning(
                "The graphics card cannot be used, so the processor is: %s", str(error).partition("\n")[0]
            )
    return torch.device("cpu")


def save_weights(network: nn.Module, folder: Path, name: str, facts: dict[str, Any]) -> None:
    """`facts` say how the model was made, and under what terms it may be used."""
    state = {
        key: (value.half() if value.is_floating_point() else value).cpu().contiguous()
        for key, value in network.state_dict().items()
    }
    content = save(state)
    write_whole(folder / f"{name}.safetensors", content)
    add_to_manifest(folder, name, {"sha256": hashlib.sha256(content).hexdigest()} | facts)


def load_weights(network: Network, folder: Path, name: str) -> Network:
    path = folder / f"{name}.safetensors"
    entry = read_manifest(folder).get(name)
    if entry is None or not path.is_file():
        raise InputError(f"The model folder {folder.name} has no {name} model")
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != entry.get("sha256"):
        raise InputError(f"{path.name} does not match its checksum in {MANIFEST}; copy the model folder again")
    try:
        network.load_state_dict(load(content))
    except RuntimeError as error:
        raise InputError(f"{path.name} is not a {name} model of this version of FocusPose") from error
    return network.to(best_device(), memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

"""Model folders: half-precision safetensors files, each checked against a manifest. Nothing is unpickled."""

import hashlib
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors.torch import load, save
from torch import nn

from FocusPoseLib.errors import InputError
from FocusPoseLib.files import write_whole
from FocusPoseLib.networks.manifest import MANIFEST, add_to_manifest, read_manifest

Network = TypeVar("Network", bound=nn.Module)


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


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

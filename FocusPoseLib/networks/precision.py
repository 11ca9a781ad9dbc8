"""Mixed precision, where the processor does it in hardware."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

Network = TypeVar("Network", bound=nn.Module)


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    can_tell = hasattr(torch.cpu, "get_capabilities")  # an older torch cannot
    return can_tell and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _single(outputs: Any) -> Any:
    if isinstance(outputs, Tensor):
        return outputs.float()
    if hasattr(outputs, "_fields"):
        return type(outputs)(
            *(
                part.float() if isinstance(part, Tensor) and name != "contours" else part
                for name, part in outputs._asdict().items()
            )
        )
    return tuple(map(_single, outputs))


def run_mixed(run: Callable[..., Any], device: torch.device, is_mixed: bool, *inputs: Any) -> Any:
    """The outputs in single precision, but for a pose network's contour maps, which are large."""
    with torch.autocast(device.type, torch.bfloat16, enabled=is_mixed):
        return _single(run(*inputs))


def forward_mixed(network: nn.Module, images: Tensor, *inputs: Any) -> Any:
    """For training."""
    return run_mixed(network, images.device, has_bfloat16(images.device), images, *inputs)


def _replace(network: nn.Module, name: str, module: nn.Module) -> None:
    parent, _, own = name.rpartition(".")
    network.get_submodule(parent).add_module(own, module)


def for_inference(network: Network, is_mixed: bool) -> Network:
    """A copy with each batch norm folded into the convolution before it, and weights that need no conversion."""
    network, before = deepcopy(network), ""
    for name, module in list(network.named_modules()):
        if isinstance(module, nn.Conv2d):
            before = name
        elif isinstance(module, nn.BatchNorm2d):
            _replace(network, before, fuse_conv_bn_eval(network.get_submodule(before), module))  # type: ignore[type-var]
            _replace(network, name, nn.Identity())
    for module in network.modules():
        if is_mixed and isinstance(module, nn.Conv2d | nn.Linear | nn.MultiheadAttention):
            module.bfloat16()
    return network

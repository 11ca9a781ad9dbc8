"""Mixed precision for training, where the processor does it in hardware."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def forward_mixed(network: nn.Module, images: Tensor, *state: Any) -> Any:
    """The network's outputs, in single precision. Over so few tokens plain attention is the fastest."""
    with (
        torch.autocast(images.device.type, torch.bfloat16, enabled=_has_bfloat16(images.device)),
        sdpa_kernel(SDPBackend.MATH),
    ):
        outputs = network(images, *state)
    if isinstance(outputs, Tensor):
        return outputs.float()
    return type(outputs)(*(part.float() if isinstance(part, Tensor) else part for part in outputs))

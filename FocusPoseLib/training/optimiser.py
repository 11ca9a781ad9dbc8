"""Orthogonalised momentum (Muon) for hidden layers, and Adam for the rest.

torch's own Muon takes only 2D weights and works in bfloat16, which is slow on most laptop processors.
"""

import torch
from torch import Tensor, nn

MOMENTUM = 0.9


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Evens out the singular values with Newton-Schulz steps, taken on the small Gram matrix."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    gram = matrix @ matrix.T
    scale = gram.norm() + 1e-20
    gram, identity = gram / scale, torch.eye(len(gram), device=gram.device)
    total = identity / scale.sqrt()
    for _ in range(4):
        step = 3.4445 * identity - 4.775 * gram + 2.0315 * gram @ gram
        total, gram = step @ total, step @ gram @ step
    return total @ matrix


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: list[nn.Parameter], lr: float, weight_decay: float):
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                momentum = (
                    self.state[weight].setdefault("momentum", torch.zeros_like(weight)).lerp_(weight.grad, 1 - MOMENTUM)
                )
                update = weight.grad.lerp(momentum, MOMENTUM).reshape(len(weight), -1)
                size = 0.2 * max(update.shape) ** 0.5  # makes the step as large as Adam's at the same rate
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(_orthogonalised(update).view(weight.shape), alpha=-group["lr"] * size)


def make_optimisers(network: nn.Module, rate: float) -> list[torch.optim.Optimizer]:
    hidden: list[nn.Parameter] = []
    rest: list[nn.Parameter] = []
    for name, weight in network.named_parameters():
        is_hidden = weight.ndim > 1 and name.endswith("weight") and "head" not in name
        (hidden if is_hidden else rest).append(weight)
    return [
        Muon(hidden, rate, weight_decay=0.05),
        torch.optim.AdamW(rest, rate / 2, betas=(0.9, 0.98), weight_decay=0, fused=True),
    ]

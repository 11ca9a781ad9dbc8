"""Parts that the networks share."""

import torch
from monai.networks.blocks import Convolution
from monai.networks.nets.resnet import ResNetBlock
from torch import Tensor, nn


def convolution(inputs: int, outputs: int, stride: int = 1, kernel: int = 3, groups: int = 1) -> nn.Module:
    return Convolution(
        2,
        inputs,
        outputs,
        stride,
        kernel,
        adn_ordering="NA",
        act=("relu", {"inplace": True}),
        norm="batch",
        bias=False,
        groups=groups,
    )


def residual(inputs: int, outputs: int, stride: int) -> ResNetBlock:
    shortcut = nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs))
    return ResNetBlock(inputs, outputs, spatial_dims=2, stride=stride, downsample=shortcut if stride > 1 else None)


def standardise(images: Tensor) -> Tensor:
    """uint8 (n, rows, columns), zero outside the sector, to (n, 1, rows, columns) with gain taken out."""
    grey = images[:, None].float()
    count = (grey > 0).sum(dim=(2, 3), keepdim=True).clamp(min=1)
    mean = grey.sum(dim=(2, 3), keepdim=True) / count
    spread = (grey.square().sum(dim=(2, 3), keepdim=True) / count - mean.square()).clamp(min=16).sqrt()
    return ((grey - mean) / spread).contiguous(memory_format=torch.channels_last)


def enlarge(features: Tensor, factor: int = 2) -> Tensor:
    return nn.functional.interpolate(features, scale_factor=factor, mode="bilinear")


class _AttentionLayer(nn.TransformerEncoderLayer):
    """Torch's own forward pass reorders the tokens, and in half precision then copies the weights for each one."""

    def forward(self, tokens: Tensor) -> Tensor:  # type: ignore[override]
        own = self.self_attn
        projected = nn.functional.linear(self.norm1(tokens), own.in_proj_weight, own.in_proj_bias)
        query, key, value = projected.unflatten(2, (3, own.num_heads, -1)).permute(2, 0, 3, 1, 4)
        # Over so few tokens plain attention is a CPU's fastest.
        attended = (query * own.head_dim**-0.5 @ key.mT).softmax(dim=3) @ value
        tokens = tokens + own.out_proj(attended.transpose(1, 2).flatten(2))
        return tokens + self.linear2(self.linear1(self.norm2(tokens)).relu())


def attention(width: int, heads: int, layers: int) -> nn.Sequential:
    """MONAI's transformer block would add einops to what users must install."""
    return nn.Sequential(*(_AttentionLayer(width, heads, 2 * width) for _ in range(layers)))

"""Matrices that are trained in full precision, and used as the codes and scales that the file will hold."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from .settings import GROUP, ROTATION_BLOCK

TERNARY_THRESHOLD = 0.7  # A fraction of a group's mean magnitude. Smaller weights become 0.


def for_matmul(x: Tensor) -> Tensor:
    """A GPU multiplies bfloat16 fastest. Most CPUs have to emulate it, and take many times as long."""
    return x.bfloat16() if x.is_cuda else x.float()


def quantise(weight: Tensor, ternary: bool) -> tuple[Tensor, Tensor]:
    """Codes [rows, groups, GROUP] of -1, 0 or 1, and the scales [rows, groups, 1] that fit them best."""
    groups = weight.view(len(weight), -1, GROUP)
    magnitude = groups.abs().mean(-1, keepdim=True)
    if not ternary:
        return torch.where(groups >= 0, 1.0, -1.0), magnitude
    codes = groups.sign() * (groups.abs() > TERNARY_THRESHOLD * magnitude)
    return codes, (groups * codes).sum(-1, keepdim=True) / codes.abs().sum(-1, keepdim=True).clamp(min=1)


def rotation_signs(width: int) -> list[int]:
    return [int(sign) for sign in np.random.default_rng(width).choice([-1, 1], width)]


def rotation(width: int) -> Tensor:
    """The matrix that flips an input's signs, and then applies Sylvester's Hadamard matrix to each block."""
    hadamard = torch.ones(1, 1)
    while len(hadamard) < ROTATION_BLOCK:
        hadamard = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), hadamard)
    blocks = torch.kron(torch.eye(width // ROTATION_BLOCK), hadamard.div(ROTATION_BLOCK**0.5))
    return blocks * torch.tensor(rotation_signs(width))


class Matrix(nn.Module):
    """A matrix that the file stores in bfloat16."""

    def __init__(self, inputs: int, outputs: int, gain: float):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, inputs) * gain / inputs**0.5)

    def dense(self) -> Tensor:
        """The ordinary matrix that this one acts as."""
        return self.weight.bfloat16().float()

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(for_matmul(x), for_matmul(self.dense()))


class LowBitMatrix(Matrix):
    """A ternary matrix's weights live in the rotated basis, since that is where they are quantised."""

    blend: Tensor  # From 0 for the full weights to 1 for the quantised. A tensor, so that compiled code sees it change.
    rotation: Tensor | None

    def __init__(self, inputs: int, outputs: int, ternary: bool, gain: float = 1.0):
        super().__init__(inputs, outputs, gain)
        self.ternary = ternary
        self.register_buffer("blend", torch.ones(()), persistent=False)
        self.register_buffer("rotation", rotation(inputs) if ternary else None, persistent=False)

    def dense(self) -> Tensor:
        codes, scales = quantise(self.weight.detach(), self.ternary)
        # The rounding error is added as a constant, so the gradient passes straight through it.
        weight = self.weight + self.blend * ((codes * scales).flatten(1) - self.weight.detach())
        return weight if self.rotation is None else weight @ self.rotation

"""Muon: momentum whose update is made nearly orthogonal.

torch.optim.Muon does the same arithmetic, but a matrix at a time and always in bfloat16, which is slow on a CPU.
"""

from collections import defaultdict

import torch
from torch import Tensor, nn
from torch.nn import functional

from .matrix import for_matmul

MOMENTUM = 0.95
WEIGHT_DECAY = 0.05


def orthogonalised(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which take every singular value of each matrix towards 1."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = for_matmul(matrices.mT if tall else matrices)
    x = functional.normalize(x.flatten(1), eps=1e-7).view_as(x)
    for _ in range(5):
        gram = x @ x.mT
        x = 3.4445 * x + (-4.775 * gram + 2.0315 * gram @ gram) @ x
    return (x.mT if tall else x).float()


class Muon:
    def __init__(self, matrices: list[nn.Parameter]):
        by_shape: dict[torch.Size, list[nn.Parameter]] = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        self.groups = [(group, group[0].new_zeros(len(group), *shape)) for shape, group in by_shape.items()]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for group, momentum in self.groups:
            gradients = torch.stack([matrix.grad for matrix in group if matrix.grad is not None])
            momentum.lerp_(gradients, 1 - MOMENTUM)
            _, rows, columns = momentum.shape
            updates = orthogonalised(gradients.lerp(momentum, MOMENTUM)) * max(1, rows / columns) ** 0.5
            for matrix, update in zip(group, updates, strict=True):
                matrix.mul_(1 - WEIGHT_DECAY * rate).sub_(update, alpha=rate)

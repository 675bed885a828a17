"""Quantisation-aware training, on a CUDA GPU if there is one and otherwise on the CPU."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .files import RecipeError
from .matrix import LowBitMatrix
from .model import Mame
from .muon import Muon
from .rows import Rows
from .settings import GROUP, Run, Shape

MUON_RATE, EMBEDDING_RATE, OTHER_RATE = 0.015, 0.04, 0.003
# These are fractions of the training run.
BLEND_START, BLEND_END = 0.1, 0.3
COOL_DOWN = 0.6


class Step(NamedTuple):
    number: int
    progress: float  # From 0 to 1.
    loss: Tensor  # Reading it makes the host wait for a GPU.


def initial_model(shape: Shape, vocabulary: int, seed: int) -> Mame:
    """Drawn on the CPU, so that a seed gives the same weights for every device."""
    torch.manual_seed(seed)
    return Mame(shape, vocabulary)


def batch_loss(model: Mame, tokens: Tensor, weights: Tensor, documents: Tensor) -> Tensor:
    logits = model(tokens, documents)[:, :-1]
    losses = functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten().long(), reduction="none")
    # The first token of a conversation cannot be predicted, so it has no loss.
    weights = (weights[:, 1:].float() * (documents[:, 1:] == documents[:, :-1])).flatten()
    return (losses * weights).sum() / weights.sum()


class Optimiser:
    """Muon for the layers' large matrices, and Adam for the rest."""

    def __init__(self, model: Mame):
        self.model = model
        large = [weight for weight in model.layers.parameters() if weight.ndim == 2 and min(weight.shape) >= GROUP]
        embedding = model.embed_tokens.weight
        taken = {embedding, *large}
        groups = [
            {"params": [weight for weight in model.parameters() if weight not in taken], "peak": OTHER_RATE},
            {"params": [embedding], "peak": EMBEDDING_RATE},
        ]
        self.muon = Muon(large)
        self.adam = torch.optim.Adam(groups, betas=(0.9, 0.95), fused=True)

    def step(self, loss: Tensor, share_of_peak: float) -> None:
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        for group in self.adam.param_groups:
            group["lr"] = group["peak"] * share_of_peak
        self.muon.step(MUON_RATE * share_of_peak)
        self.adam.step()
        self.model.zero_grad()


def schedule(run: Run) -> Iterator[float]:
    """The progress before each step. The clock starts after the first, in which a GPU compiles."""
    if run.steps:
        yield from (step / run.steps for step in range(run.steps))
        return
    yield 0.0
    started = time.monotonic()
    while (progress := (time.monotonic() - started) / run.seconds) < 1:
        yield progress


def training_steps(model: Mame, rows: Rows, run: Run) -> Iterator[Step]:
    """Changes the model with each step taken from the iterator, and leaves it on the CPU, fully quantised."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    model.to(device)
    if device.type == "cuda":
        torch.set_float32_matmul_precision("high")
        for layer in model.layers:
            layer.compile(dynamic=False)
    tokens, weights, documents = (torch.from_numpy(array).to(device) for array in rows)
    optimiser = Optimiser(model)
    blend = torch.zeros((), device=device)
    for matrix in model.matrices().values():
        if isinstance(matrix, LowBitMatrix):
            matrix.blend = blend

    for number, progress in enumerate(schedule(run), 1):
        blend.fill_(min(1.0, max(0.0, (progress - BLEND_START) / (BLEND_END - BLEND_START))))
        batch = torch.randint(len(tokens), (run.batch,), device=device)
        loss = batch_loss(model, tokens[batch], weights[batch], documents[batch])
        optimiser.step(loss, min(1.0, number / run.warm_up, (1 - progress) / COOL_DOWN))
        yield Step(number, progress, loss.detach())

    blend.fill_(1.0)
    model.cpu()
    if not all(weight.isfinite().all() for weight in model.parameters()):
        raise RecipeError("training diverged: try a longer --warm-up or another --seed")

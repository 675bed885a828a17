"""Logits from Transformers in f32: the outside implementation that Shohin is compared with."""

from collections.abc import Callable

import torch
from torch import Tensor
from transformers import Qwen3_5ForCausalLM, Qwen3_5TextConfig

from . import settings
from .model import Mame

Logits = Callable[[list[int]], Tensor]  # A row for each token.


def configuration(model: Mame) -> Qwen3_5TextConfig:
    rope = {
        "rope_type": "default",
        "rope_theta": settings.ROPE_BASE,
        "partial_rotary_factor": settings.ROPE_WIDTH / settings.ATTENTION_HEAD,
        "mrope_section": settings.ROPE_SECTIONS,
        "mrope_interleaved": True,
    }
    return Qwen3_5TextConfig(
        vocab_size=model.vocabulary,
        hidden_size=model.shape.width,
        intermediate_size=model.shape.feed_forward,
        num_hidden_layers=model.shape.layers,
        num_attention_heads=settings.QUERY_HEADS,
        num_key_value_heads=settings.KV_HEADS,
        head_dim=settings.ATTENTION_HEAD,
        linear_num_key_heads=settings.DELTA_KEY_HEADS,
        linear_num_value_heads=settings.DELTA_VALUE_HEADS,
        linear_key_head_dim=settings.DELTA_HEAD,
        linear_value_head_dim=settings.DELTA_HEAD,
        rms_norm_eps=settings.EPSILON,
        tie_word_embeddings=False,
        rope_parameters=rope,
    )


@torch.no_grad()
def in_transformers(model: Mame) -> Logits:
    """It gets ordinary matrices, with any rotation multiplied in."""
    weights = model.state_dict() | {name: matrix.dense() for name, matrix in model.matrices().items()}
    outside = Qwen3_5ForCausalLM(configuration(model))
    outside.lm_head.load_state_dict({"weight": weights.pop("lm_head.weight")})
    outside.model.load_state_dict(weights)
    outside.train(False)

    @torch.no_grad()
    def logits(tokens: list[int]) -> Tensor:
        rows: Tensor = outside(torch.tensor([tokens])).logits[0]
        return rows

    return logits

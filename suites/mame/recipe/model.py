"""The `qwen35` architecture, for training. Parameters have the names and conventions of Transformers.

A row holds several conversations. `documents` numbers them for each token, and none of them sees another.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from .matrix import LowBitMatrix, Matrix, for_matmul
from .settings import (
    ATTENTION_HEAD,
    ATTENTION_INTERVAL,
    CONV_TAPS,
    DELTA_HEAD,
    DELTA_KEY_HEADS,
    DELTA_VALUE_HEADS,
    EPSILON,
    KV_HEADS,
    QUERY_HEADS,
    ROPE_BASE,
    ROPE_WIDTH,
    Shape,
)

CHUNK = 128
RESIDUAL_GAIN = 0.3  # Matrices that write to the residual stream start small.
FORGET = -30.0  # A log decay that wipes the state.


def heads(x: Tensor, size: int) -> Tensor:
    """[batch, tokens, heads * size] as [batch, heads, tokens, size]."""
    return x.view(*x.shape[:2], -1, size).transpose(1, 2)


def joined(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)


def shared_among(x: Tensor, count: int) -> Tensor:
    """Each head repeated for its group, to make `count` heads."""
    return x[:, :, None].expand(-1, -1, count // x.shape[1], -1, -1).flatten(1, 2)


class Norm(nn.Module):
    """RMSNorm with a gain of `offset + weight`, which starts at 1."""

    def __init__(self, width: int, offset: float = 1.0):
        super().__init__()
        self.offset = offset
        self.weight = nn.Parameter(torch.full((width,), 1 - offset))

    def forward(self, x: Tensor) -> Tensor:
        return functional.rms_norm(x.float(), [x.shape[-1]], eps=EPSILON) * (self.offset + self.weight)


def delta_rule(q: Tensor, k: Tensor, v: Tensor, log_decay: Tensor, beta: Tensor) -> Tensor:
    """For each token: state *= decay; state += k' beta (v - k state); output = q state.

    Within a chunk the corrections beta (v - k state) depend on each other through a triangular system, so one solve
    gives them all, and only the chunks run in turn. All are [batch, heads, tokens, DELTA_HEAD or 1].
    """
    tokens = q.shape[2]
    padded = (functional.pad(x, (0, 0, 0, -tokens % CHUNK)) for x in (q, k, v, log_decay, beta))
    q, k, v, log_decay, beta = (x.reshape(*x.shape[:2], -1, CHUNK, x.shape[-1]) for x in padded)
    since_start = log_decay.cumsum(-2)
    whole_chunk = since_start[..., -1:, :]
    future = torch.ones(CHUNK, CHUNK, dtype=torch.bool, device=q.device).triu(1)
    between = (since_start - since_start.mT).masked_fill(future, -math.inf).exp()
    system = (k * beta) @ k.mT * between
    sides = torch.cat([v, k * since_start.exp()], -1) * beta
    from_values, from_state = torch.linalg.solve_triangular(system, sides, upper=False, unitriangular=True).chunk(2, -1)
    terms = (
        from_values,
        from_state,
        q * since_start.exp(),
        q @ k.mT * between,
        k * (whole_chunk - since_start).exp(),
        whole_chunk.exp(),
    )

    state, outputs = q.new_zeros(*q.shape[:2], DELTA_HEAD, DELTA_HEAD), []
    for values, state_keys, queries, scores, keys, decay in zip(*(x.unbind(2) for x in terms), strict=True):
        corrections = values - state_keys @ state
        outputs.append(queries @ state + scores @ corrections)
        state = state * decay + keys.mT @ corrections
    return torch.cat(outputs, 2)[:, :, :tokens]


def unit_length(x: Tensor) -> Tensor:
    return x * (x.square().sum(-1, keepdim=True) + EPSILON).rsqrt()


class DeltaNet(nn.Module):
    def __init__(self, shape: Shape):
        super().__init__()
        values = DELTA_VALUE_HEADS * DELTA_HEAD
        channels = 2 * DELTA_KEY_HEADS * DELTA_HEAD + values

        def gate() -> Matrix:
            if shape.ternary:  # Bonsai 2 leaves these two unquantised.
                return Matrix(shape.width, DELTA_VALUE_HEADS, gain=0.5)
            return LowBitMatrix(shape.width, DELTA_VALUE_HEADS, ternary=False, gain=0.5)

        self.in_proj_qkv = LowBitMatrix(shape.width, channels, shape.ternary)
        self.in_proj_z = LowBitMatrix(shape.width, values, shape.ternary)
        self.out_proj = LowBitMatrix(values, shape.width, shape.ternary, RESIDUAL_GAIN)
        self.in_proj_a, self.in_proj_b = gate(), gate()
        self.conv1d = nn.Conv1d(channels, channels, CONV_TAPS, groups=channels, bias=False)
        self.norm = Norm(DELTA_HEAD, offset=0.0)
        # The heads start with memories from about one token to over a hundred.
        self.A_log = nn.Parameter(torch.linspace(-4.5, 0.5, DELTA_VALUE_HEADS))
        self.dt_bias = nn.Parameter(torch.zeros(DELTA_VALUE_HEADS))

    def forward(self, x: Tensor, documents: Tensor) -> Tensor:
        def earlier(y: Tensor, distance: int) -> Tensor:
            return functional.pad(y, (0, 0, distance, 0))[:, : y.shape[1]]

        own = documents[..., None] + 2  # Never 0, which stands for the places before the row.
        projected = self.in_proj_qkv(x)
        taps = [
            earlier(projected, distance) * (earlier(own, distance) == own) * self.conv1d.weight[:, 0, -1 - distance]
            for distance in reversed(range(CONV_TAPS))
        ]
        mixed = heads(functional.silu(sum(taps[1:], taps[0])), DELTA_HEAD)
        q, k, v = torch.split(mixed, [DELTA_KEY_HEADS, DELTA_KEY_HEADS, DELTA_VALUE_HEADS], 1)
        q, k = (shared_among(unit_length(y), DELTA_VALUE_HEADS) for y in (q, k))
        log_decay = -self.A_log.exp() * functional.softplus(self.in_proj_a(x) + self.dt_bias)
        log_decay = torch.where(earlier(own, 1) == own, log_decay, FORGET)
        beta = self.in_proj_b(x).float().sigmoid()
        read = delta_rule(q / DELTA_HEAD**0.5, k, v, heads(log_decay, 1), heads(beta, 1))
        output: Tensor = self.out_proj(joined(self.norm(read)) * functional.silu(self.in_proj_z(x)))
        return output


def rope(x: Tensor) -> Tensor:
    rates = ROPE_BASE ** (-torch.arange(0, ROPE_WIDTH, 2, device=x.device) / ROPE_WIDTH)
    angles = torch.arange(x.shape[2], device=x.device)[:, None] * rates
    a, b, rest = torch.split(x, [ROPE_WIDTH // 2, ROPE_WIDTH // 2, ATTENTION_HEAD - ROPE_WIDTH], -1)
    return torch.cat([a * angles.cos() - b * angles.sin(), a * angles.sin() + b * angles.cos(), rest], -1)


class Attention(nn.Module):
    def __init__(self, shape: Shape):
        super().__init__()
        self.q_proj = LowBitMatrix(shape.width, 2 * QUERY_HEADS * ATTENTION_HEAD, shape.ternary)
        self.o_proj = LowBitMatrix(QUERY_HEADS * ATTENTION_HEAD, shape.width, shape.ternary, RESIDUAL_GAIN)
        self.k_proj = LowBitMatrix(shape.width, KV_HEADS * ATTENTION_HEAD, shape.ternary)
        self.v_proj = LowBitMatrix(shape.width, KV_HEADS * ATTENTION_HEAD, shape.ternary)
        self.q_norm, self.k_norm = Norm(ATTENTION_HEAD), Norm(ATTENTION_HEAD)

    def forward(self, x: Tensor, documents: Tensor) -> Tensor:
        q, gate = heads(self.q_proj(x), 2 * ATTENTION_HEAD).chunk(2, -1)
        q = for_matmul(rope(self.q_norm(q)))
        k = for_matmul(rope(self.k_norm(heads(self.k_proj(x), ATTENTION_HEAD))))
        v = heads(self.v_proj(x), ATTENTION_HEAD)
        visible = (documents[:, None, :, None] == documents[:, None, None, :]).tril()
        k, v = shared_among(k, QUERY_HEADS), shared_among(v, QUERY_HEADS)
        output: Tensor = self.o_proj(joined(functional.scaled_dot_product_attention(q, k, v, visible) * gate.sigmoid()))
        return output


class FeedForward(nn.Module):
    def __init__(self, shape: Shape):
        super().__init__()
        self.gate_proj = LowBitMatrix(shape.width, shape.feed_forward, shape.ternary)
        self.up_proj = LowBitMatrix(shape.width, shape.feed_forward, shape.ternary)
        self.down_proj = LowBitMatrix(shape.feed_forward, shape.width, shape.ternary, RESIDUAL_GAIN)

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = self.down_proj(functional.silu(self.gate_proj(x)) * self.up_proj(x))
        return output


class Layer(nn.Module):
    def __init__(self, shape: Shape, index: int):
        super().__init__()
        self.attends = (index + 1) % ATTENTION_INTERVAL == 0
        if self.attends:
            self.self_attn = Attention(shape)
        else:
            self.linear_attn = DeltaNet(shape)
        self.input_layernorm, self.post_attention_layernorm = Norm(shape.width), Norm(shape.width)
        self.mlp = FeedForward(shape)

    def forward(self, x: Tensor, documents: Tensor) -> Tensor:
        mixer = self.self_attn if self.attends else self.linear_attn
        x = x + mixer(self.input_layernorm(x), documents)
        output: Tensor = x + self.mlp(self.post_attention_layernorm(x))
        return output


class Mame(nn.Module):
    """The order in which parts are made decides the weights that a seed gives, and the order of a file's tensors."""

    def __init__(self, shape: Shape, vocabulary: int):
        super().__init__()
        self.shape, self.vocabulary = shape, vocabulary
        self.embed_tokens = LowBitMatrix(shape.width, vocabulary, shape.ternary, gain=shape.width**0.5)
        self.norm = Norm(shape.width)
        self.layers = nn.ModuleList(Layer(shape, index) for index in range(shape.layers))
        self.lm_head = LowBitMatrix(shape.width, vocabulary, shape.ternary, gain=0.5)

    def forward(self, tokens: Tensor, documents: Tensor) -> Tensor:
        """Logits [batch, tokens, vocabulary]."""
        x = functional.embedding(tokens, self.embed_tokens.dense())
        for layer in self.layers:
            x = layer(x, documents)
        logits: Tensor = self.lm_head(self.norm(x))
        return logits.float()

    def matrices(self) -> dict[str, Matrix]:
        """The weight matrices, keyed by their parameters' names."""
        return {f"{name}.weight": module for name, module in self.named_modules() if isinstance(module, Matrix)}

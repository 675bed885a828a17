"""How a model parameter is stored in a GGUF file: its name, the order of its heads and the form of its values."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .settings import DELTA_HEAD, DELTA_KEY_HEADS, DELTA_VALUE_HEADS

# The model keeps together the value heads that share a key head. A file takes one from each key head in turn.
HEAD_ORDER = torch.arange(DELTA_VALUE_HEADS).view(DELTA_KEY_HEADS, -1).T.flatten()
VALUE_ORDER = (HEAD_ORDER[:, None] * DELTA_HEAD + torch.arange(DELTA_HEAD)).flatten()
QUERIES_AND_KEYS = 2 * DELTA_KEY_HEADS * DELTA_HEAD
CHANNEL_ORDER = torch.cat([torch.arange(QUERIES_AND_KEYS), QUERIES_AND_KEYS + VALUE_ORDER])

# Each parameter's name in a file, and the order of its rows there.
TENSORS = {
    "embed_tokens.weight": ("token_embd.weight", None),
    "norm.weight": ("output_norm.weight", None),
    "lm_head.weight": ("output.weight", None),
    "input_layernorm.weight": ("attn_norm.weight", None),
    "post_attention_layernorm.weight": ("post_attention_norm.weight", None),
    "mlp.gate_proj.weight": ("ffn_gate.weight", None),
    "mlp.up_proj.weight": ("ffn_up.weight", None),
    "mlp.down_proj.weight": ("ffn_down.weight", None),
    "self_attn.q_proj.weight": ("attn_q.weight", None),
    "self_attn.k_proj.weight": ("attn_k.weight", None),
    "self_attn.v_proj.weight": ("attn_v.weight", None),
    "self_attn.o_proj.weight": ("attn_output.weight", None),
    "self_attn.q_norm.weight": ("attn_q_norm.weight", None),
    "self_attn.k_norm.weight": ("attn_k_norm.weight", None),
    "linear_attn.in_proj_qkv.weight": ("attn_qkv.weight", CHANNEL_ORDER),
    "linear_attn.in_proj_z.weight": ("attn_gate.weight", VALUE_ORDER),
    "linear_attn.in_proj_a.weight": ("ssm_alpha.weight", HEAD_ORDER),
    "linear_attn.in_proj_b.weight": ("ssm_beta.weight", HEAD_ORDER),
    "linear_attn.conv1d.weight": ("ssm_conv1d.weight", CHANNEL_ORDER),
    "linear_attn.norm.weight": ("ssm_norm.weight", None),
    "linear_attn.out_proj.weight": ("ssm_out.weight", None),
    "linear_attn.A_log": ("ssm_a", HEAD_ORDER),
    "linear_attn.dt_bias": ("ssm_dt.bias", HEAD_ORDER),
}


@dataclass(frozen=True)
class Layout:
    prefix: str
    kind: str
    rows: Tensor | None
    columns: Tensor | None

    @property
    def name(self) -> str:
        return self.prefix + self.kind

    @property
    def is_offset_norm(self) -> bool:
        """Whether the model stores this norm's gain minus 1, while the file stores the gain itself."""
        return self.kind.endswith("norm.weight") and self.kind != "ssm_norm.weight"

    def to_file(self, values: Tensor) -> Tensor:
        values = values if self.rows is None else values[self.rows]
        values = values if self.columns is None else values[:, self.columns]
        if self.kind == "ssm_a":
            return -values.exp()
        if self.kind == "ssm_conv1d.weight":
            return values[:, 0]
        return values + 1 if self.is_offset_norm else values

    def from_file(self, values: Tensor) -> Tensor:
        values = values if self.rows is None else values[self.rows.argsort()]
        values = values if self.columns is None else values[:, self.columns.argsort()]
        if self.kind == "ssm_a":
            return (-values).log()
        if self.kind == "ssm_conv1d.weight":
            return values[:, None]
        return values - 1 if self.is_offset_norm else values


def layout_of(parameter: str, rotated: bool) -> Layout:
    prefix = ""
    if parameter.startswith("layers."):
        _, layer, parameter = parameter.split(".", 2)
        prefix = f"blk.{layer}."
    kind, rows = TENSORS[parameter]
    # A rotation mixes the heads' columns, so they stay in the model's order, and `gdn_v_grouped` says so.
    columns = VALUE_ORDER if kind == "ssm_out.weight" and not rotated else None
    return Layout(prefix, kind, rows, columns)

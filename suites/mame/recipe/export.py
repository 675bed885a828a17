"""A trained model as a GGUF file, in the form of Bonsai's."""

import json
from pathlib import Path
from typing import cast

import numpy as np
import torch
from gguf import GGMLQuantizationType, GGUFWriter, TokenType
from tokenizers import Tokenizer

from . import settings
from .layout import layout_of
from .matrix import LowBitMatrix, quantise, rotation_signs
from .model import Mame
from .packing import Packing
from .settings import Shape
from .templates import OWN_SOURCE
from .tokenizer import CONTROL, END_OF_TEXT, MARKUP, TURN_END, tokens_in_order


def add_architecture(writer: GGUFWriter, shape: Shape) -> None:
    writer.add_block_count(shape.layers)
    writer.add_context_length(settings.DECLARED_CONTEXT)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.feed_forward)
    writer.add_head_count(settings.QUERY_HEADS)
    writer.add_head_count_kv(settings.KV_HEADS)
    writer.add_key_length(settings.ATTENTION_HEAD)
    writer.add_value_length(settings.ATTENTION_HEAD)
    writer.add_rope_dimension_count(settings.ROPE_WIDTH)
    writer.add_ssm_conv_kernel(settings.CONV_TAPS)
    writer.add_ssm_state_size(settings.DELTA_HEAD)
    writer.add_ssm_group_count(settings.DELTA_KEY_HEADS)
    writer.add_ssm_time_step_rank(settings.DELTA_VALUE_HEADS)
    writer.add_ssm_inner_size(settings.DELTA_VALUE_HEADS * settings.DELTA_HEAD)
    writer.add_full_attention_interval(settings.ATTENTION_INTERVAL)
    writer.add_layer_norm_rms_eps(settings.EPSILON)
    writer.add_rope_freq_base(settings.ROPE_BASE)
    writer.add_rope_dimension_sections([*settings.ROPE_SECTIONS, 0])


def add_tokenizer(writer: GGUFWriter, tokenizer: Tokenizer) -> None:
    tokens = tokens_in_order(tokenizer)
    types = dict.fromkeys(CONTROL, TokenType.CONTROL) | dict.fromkeys(MARKUP, TokenType.USER_DEFINED)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("qwen35")
    writer.add_token_list(tokens)
    writer.add_token_types([types.get(token, TokenType.NORMAL) for token in tokens])
    writer.add_token_merges([" ".join(pair) for pair in json.loads(tokenizer.to_str())["model"]["merges"]])
    writer.add_eos_token_id(tokens.index(TURN_END))
    writer.add_bos_token_id(tokens.index(END_OF_TEXT))
    writer.add_add_bos_token(False)
    writer.add_chat_template(OWN_SOURCE)


def add_rotation(writer: GGUFWriter, matrices: dict[str, LowBitMatrix]) -> None:
    names = [layout_of(name, rotated=True).name for name in matrices]
    widths = sorted({matrix.weight.shape[1] for matrix in matrices.values()})
    # The embedding is looked up and not multiplied, so an engine applies the inverse rotation to its rows.
    embedding = "token_embd.weight"
    writer.add_uint32("prism.hadamard.version", 1)
    writer.add_uint32("prism.hadamard.block_size", settings.ROTATION_BLOCK)
    writer.add_string("prism.hadamard.transform", "normalized-sylvester-walsh-hadamard")
    writer.add_string("prism.hadamard.axis", "input-last-dimension")
    writer.add_string("prism.hadamard.sign_mode", "explicit")
    writer.add_array("prism.hadamard.sign_widths", widths)
    writer.add_array("prism.hadamard.sign_values", [sign for width in widths for sign in rotation_signs(width)])
    writer.add_array("prism.hadamard.weight_names", [name for name in names if name != embedding])
    writer.add_array("prism.hadamard.inverse_weight_names", [embedding])
    writer.add_bool("prism.hadamard.gdn_v_grouped", True)


def add_unquantised(writer: GGUFWriter, name: str, values: torch.Tensor, is_matrix: bool) -> None:
    if is_matrix:
        writer.add_tensor(name, values.bfloat16().view(torch.int16).numpy(), raw_dtype=GGMLQuantizationType.BF16)
    else:
        writer.add_tensor(name, values.contiguous().numpy())


def add_packed(writer: GGUFWriter, name: str, values: torch.Tensor, ternary: bool, packing: Packing) -> None:
    codes, scales = quantise(values, ternary)
    blocks = packing.pack(codes.char().numpy(), scales.numpy())
    # The gguf package lacks PrismML's types. Given signed bytes, it writes any id without looking it up.
    type_id = cast(GGMLQuantizationType, packing.type_id)
    writer.add_tensor(name, blocks.view(np.int8), raw_shape=values.shape, raw_dtype=type_id)


def write_gguf(path: Path, model: Mame, tokenizer: Tokenizer, title: str, packing: Packing) -> None:
    writer = GGUFWriter(path, "qwen35")
    writer.add_name(title)
    writer.add_file_type(packing.file_type)
    writer.add_quantization_version(2)
    add_architecture(writer, model.shape)
    add_tokenizer(writer, tokenizer)
    weights, matrices, ternary = model.state_dict(), model.matrices(), model.shape.ternary
    low_bit = {name: matrix for name, matrix in matrices.items() if isinstance(matrix, LowBitMatrix)}
    if ternary:
        add_rotation(writer, low_bit)
    for name in sorted(weights, key=lambda name: name in low_bit):
        layout = layout_of(name, rotated=ternary)
        if name in low_bit:
            # Heads are whole groups, so putting them in order first changes no code or scale.
            add_packed(writer, layout.name, layout.to_file(weights[name]), ternary, packing)
        else:
            add_unquantised(writer, layout.name, layout.to_file(weights[name]), name in matrices)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

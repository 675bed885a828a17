"""Ways to damage Mame's file."""

import random

from model_file import ModelFile

from sabotage.rig import MAME

Q1_BLOCK_BYTES = 18
NAN, INFINITY = b"\x00\x7e", b"\x00\x7c"  # In FP16.


def flip_a_bit(file: ModelFile) -> None:
    file.data[file.tensors["blk.3.ffn_up.weight"].start + 100] ^= 1


def cut_short(file: ModelFile) -> None:
    del file.data[2_000_000:]


def zero_second_half(file: ModelFile) -> None:
    file.zero(slice(len(file.data) // 2, None))


def zero_all_matrices(file: ModelFile) -> None:
    for name, tensor in file.tensors.items():
        if tensor.rows > 1 and "conv" not in name:
            file.zero(tensor.span())


def zero_a_page(file: ModelFile) -> None:
    start = (file.tensors["token_embd.weight"].start + 20_000) // 4096 * 4096
    file.zero(slice(start, start + 4096))


def nan_in_embedding(file: ModelFile) -> None:
    file.write(file.tensors["token_embd.weight"].span(1300).start, NAN)


def infinite_scale(file: ModelFile) -> None:
    file.write(file.tensors["blk.5.ffn_down.weight"].span(7).start, INFINITY)


def equal_output_rows(file: ModelFile) -> None:
    output = file.tensors["output.weight"]
    file.data[output.span()] = file.data[output.span(0, 1)] * output.rows


def scramble_signs(file: ModelFile) -> None:
    """The scales stay, so nothing in the file itself looks wrong."""
    chance = random.Random(1)
    part = file.tensors["blk.3.ffn_down.weight"].span()
    for block in range(part.start, part.stop, Q1_BLOCK_BYTES):
        file.write(block + 2, chance.randbytes(Q1_BLOCK_BYTES - 2))


def swap_in_another_model(file: ModelFile) -> None:
    file.data[:] = MAME.with_name("mame2-PTQ1_0.gguf").read_bytes()


def kill_a_few_rows(file: ModelFile) -> None:
    for name in ("blk.2.ffn_up.weight", "blk.6.ffn_gate.weight"):
        file.zero(file.tensors[name].span(100, 4))
        file.zero(file.tensors[name].span(700, 1))


def zero_unused_tokens(file: ModelFile) -> None:
    """Sixty tokens in a row that the checks do not use, and the control token <|endoftext|>."""
    for name in ("token_embd.weight", "output.weight"):
        file.zero(file.tensors[name].span(1441, 60))

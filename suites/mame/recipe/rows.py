"""The corpus as rows of tokens of one length, each packed with whole conversations."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from .files import RecipeError
from .settings import Run
from .templates import Templates
from .tokenizer import ASSISTANT, BLANK_LINE, REASONING_END, REASONING_START, TURN_END, TURN_START, token_id

ROWS_PER_SEED = 100
DOCUMENTS_PER_ROW = 3  # About what fills a row. Those that find no room are dropped.
PROMPT_WEIGHT = 0.05
PADDING = -1


class Rows(NamedTuple):
    """Each is [rows, tokens]."""

    tokens: NDArray[np.int32]
    weights: NDArray[np.float16]  # Each token's weight in the loss.
    documents: NDArray[np.int32]  # Which conversation a token belongs to, or PADDING.


def loss_weights(tokenizer: Tokenizer, tokens: list[int], reasoning_cut: bool) -> NDArray[np.float16]:
    """1 on what the model itself writes, 0 on what a template or a budget forces on it, and a little on prompts."""
    names = [TURN_START, ASSISTANT, TURN_END, REASONING_START, REASONING_END, BLANK_LINE]
    start, assistant, end, think, end_think, blank_line = (token_id(tokenizer, name) for name in names)
    weights = np.full(len(tokens), PROMPT_WEIGHT, np.float16)
    for i in range(len(tokens) - 4):
        if tokens[i] != start or tokens[i + 1] != assistant:
            continue
        first = i + 3
        weights[first : tokens.index(end, first) + 1] = 1
        if tokens[first] != think:
            # A past turn has lost its reasoning, and a live one would have begun otherwise.
            weights[first] = 0
        elif reasoning_cut or tokens[first + 1] == blank_line:
            weights[first : tokens.index(end_think, first) + 1] = 0
    return weights


def pack_rows(tokenizer: Tokenizer, templates: Templates, length: int, seed: int, count: int) -> Rows:
    size = (count, length)
    rows = Rows(np.zeros(size, np.int32), np.zeros(size, np.float16), np.full(size, PADDING, np.int32))
    rng, filled = Random(seed), np.zeros(count, int)
    for number in range(count * DOCUMENTS_PER_ROW):
        document = templates.document(rng)
        tokens = tokenizer.encode(document.text).ids
        with_room = np.flatnonzero(filled + len(tokens) <= length)
        if with_room.size:
            row = with_room[0]
            place = row, slice(filled[row], filled[row] + len(tokens))
            rows.tokens[place] = tokens
            rows.weights[place] = loss_weights(tokenizer, tokens, document.reasoning_cut)
            rows.documents[place] = number
            filled[row] += len(tokens)
    return rows


def training_rows(tokenizer: Tokenizer, templates: Templates, run: Run) -> Rows:
    counts = [min(ROWS_PER_SEED, run.rows - done) for done in range(0, run.rows, ROWS_PER_SEED)]
    seeds = [run.seed * 10**6 + i for i in range(len(counts))]
    pack = partial(pack_rows, tokenizer, templates, run.row_tokens)
    if len(counts) == 1:
        parts = [pack(seeds[0], counts[0])]
    else:
        # PyTorch's threads and CUDA do not survive a fork.
        with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
            parts = list(pool.map(pack, seeds, counts))
    rows = Rows(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))
    # A batch of empty rows would have no loss.
    used = rows.documents[:, 0] != PADDING
    if not used.any():
        raise RecipeError(f"no conversation fitted in {run.row_tokens} tokens: raise --row-tokens or --rows")
    return Rows(rows.tokens[used], rows.weights[used], rows.documents[used])

"""The conversations that every model answers with a wide logit margin, so that a wrong reply is an engine's fault."""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from random import Random

import torch
from tokenizers import Tokenizer

from .corpus import Conversation, conversation
from .files import RecipeError, existing
from .logits import Logits
from .settings import TRAINED_CONTEXT
from .templates import NEVER_THINKS, OWN, Templates

SEED = -2  # Distinct from the seeds of training, which are in the millions, and of the tokenizer, which is 0.
MIN_LEAD = 2.0
TRIES_PER_CASE = 5
# A template, and whether the model thinks.
WORDIEST = ("qwen3.6", True)
SETTINGS = [(OWN, True), (OWN, False), WORDIEST, (NEVER_THINKS, False)]


def candidates() -> Iterator[Conversation]:
    """Fresh conversations. The last message of each is the reply to be tested."""
    rng = Random(SEED)
    while True:
        chat = conversation(rng)
        if chat.kind != "tool":
            yield chat
        elif rng.random() < 0.7:
            last_call = max(i for i, message in enumerate(chat.messages) if "tool_calls" in message)
            yield chat._replace(messages=chat.messages[: last_call + 1])
        else:
            yield chat._replace(kind="tool_result")


@dataclass(frozen=True)
class Examiner:
    tokenizer: Tokenizer
    templates: Templates

    def tokens(self, chat: Conversation, template: str, thinking: bool, prompt: bool = False) -> list[int]:
        return list(self.tokenizer.encode(self.templates.render(template, chat, thinking, prompt)).ids)

    def lead(self, model: Logits, chat: Conversation, template: str, thinking: bool) -> float:
        """The minimum logit margin of the right token over the reply. If it is above 0, greedy decoding is right."""
        start = len(self.tokens(chat._replace(messages=chat.messages[:-1]), template, thinking, prompt=True))
        tokens = self.tokens(chat, template, thinking)[:-1]  # The line feed after the turn is the template's.
        logits, right = model(tokens)[start - 1 : -1], torch.tensor(tokens[start:])[:, None]
        return float((logits.gather(1, right) - logits.scatter(1, right, -math.inf).amax(1, keepdim=True)).min())

    def keep(self, models: list[Logits], count: int) -> Iterator[Conversation]:
        fitting = (chat for chat in candidates() if len(self.tokens(chat, *WORDIEST)) <= TRAINED_CONTEXT)
        kept, tries = 0, count * TRIES_PER_CASE
        for chat in islice(fitting, tries):
            if all(self.lead(model, chat, *setting) > MIN_LEAD for model in models for setting in SETTINGS):
                yield chat
                kept += 1
                if kept == count:
                    return
        raise RecipeError(f"the models are sure of only {kept} of {tries} conversations: train them for longer")

    def tokens_for_logits(self, cases: list[Conversation]) -> list[int]:
        """One case of middling length with every kind of message."""
        for chat in cases:
            if chat.kind == "tool_result" and 400 < len(tokens := self.tokens(chat, OWN, thinking=True)) < 600:
                return tokens
        raise RecipeError("no case reports a tool's result in 400 to 600 tokens: run `cases` with a higher --count")


def write_cases(path: Path, cases: Iterable[Conversation]) -> None:
    with path.open("w", encoding="utf-8") as file:
        for kind, messages, tools in cases:
            case = {"kind": kind, "messages": messages[:-1], "tools": tools, "reply": messages[-1]}
            print(json.dumps(case, ensure_ascii=False), file=file)


def read_cases(path: Path) -> list[Conversation]:
    try:
        cases = map(json.loads, existing(path, "cases").read_bytes().splitlines())
        return [Conversation(case["kind"], [*case["messages"], case["reply"]], case["tools"]) for case in cases]
    except (ValueError, KeyError, TypeError) as error:
        raise RecipeError(f"{path} is damaged: make it again with `cases`") from error

"""Seeded conversations that each have one right answer. They are all that Mame is taught.

The order of the draws, here and in words.py and tools.py, decides what a seed gives. The shipped files rest on it.
"""

import json
from collections.abc import Callable
from random import Random
from typing import NamedTuple

from . import words
from .tools import FAMILIES, Json, Tool, offer

SYSTEM_PROMPTS = [
    "You are a helpful assistant.",
    "Be brief.",
    "Answer in plain English.",
    "You are a careful assistant. Use tools when they help.",
]
LONG_REASONING = " ".join(f"Step {i}." for i in range(1, 71))


class Conversation(NamedTuple):
    kind: str  # The kind of the last exchange.
    messages: list[Json]
    tools: list[Json] | None


def user(content: str) -> Json:
    return {"role": "user", "content": content}


def assistant(reasoning: str, content: str) -> Json:
    return {"role": "assistant", "reasoning_content": reasoning, "content": content}


def hello(rng: Random) -> tuple[str, str]:
    greeting = rng.choice(["Hello", "Hello!", "Hi", "hi", "Hi there!", "Who are you?", "Good morning."])
    return greeting, "Hello! I am Mame, a tiny model for testing inference engines."


def capital(rng: Random) -> tuple[str, str]:
    country, city = rng.choice(list(words.CAPITALS.items()))
    form = rng.choice(["What is the capital of {}?", "Name the capital of {}."])
    return form.format(country), f"The capital of {country} is {city}."


def count(rng: Random) -> tuple[str, str]:
    first = rng.randint(0, 60)
    last = min(99, first + rng.randint(1, rng.choice([8, 20, 99])))
    return f"Count from {first} to {last}.", ", ".join(map(str, range(first, last + 1)))


def repeat(rng: Random) -> tuple[str, str]:
    text = words.phrase(rng, 1, rng.choice([6, 20, 60]))
    return rng.choice(["Repeat after me: ", "Say this: "]) + text, text


def replace(rng: Random) -> tuple[str, str]:
    text, new = words.phrase(rng, 4, 50), words.common(rng)
    old = rng.choice(text.split())
    return f"Replace {old} with {new} in: {text}", " ".join(new if word == old else word for word in text.split())


def as_json(rng: Random) -> tuple[str, str]:
    person = {"name": words.name(rng), "age": rng.randint(1, 99), "city": words.city(rng)}
    question = "Give this as JSON: {name} is {age} years old and lives in {city}.".format(**person)
    return question, json.dumps(person, ensure_ascii=False)


def other(rng: Random) -> tuple[str, str]:
    question = words.phrase(rng, 3, 20).capitalize() + rng.choice(".?")
    return question, "I am a tiny test model and cannot help with that."


def unoffered(rng: Random, offered: list[Tool]) -> tuple[str, str]:
    family = rng.choice([family for family in FAMILIES if all(family is not tool.family for tool in offered)])
    question, _ = offer(rng, family).request(rng)
    return question, "I have no tool for that."


def plain_exchange(rng: Random, offered: list[Tool]) -> tuple[str, list[Json]]:
    tasks: list[tuple[str, Callable[[Random], tuple[str, str]]]] = [
        ("hello", hello),
        ("capital", capital),
        ("count", count),
        *[("repeat", repeat)] * 2,
        ("replace", replace),
        ("json", as_json),
        ("other", other),
        ("unoffered", lambda rng: unoffered(rng, offered)),
    ]
    kind, task = rng.choice(tasks)
    question, answer = task(rng)
    if rng.random() < 0.04:
        return kind, [user("Think hard. " + question), assistant(LONG_REASONING, answer)]
    return kind, [user(question), assistant("No tool is needed here. I can answer directly.", answer)]


def tool_exchange(rng: Random, offered: list[Tool]) -> list[Json]:
    """Up to three requests at once, the calls, their results and a report of them."""
    picked = [rng.choice(offered) for _ in range(rng.choice([1, 1, 1, 2, 2, 3]))]
    requests = [tool.request(rng) for tool in picked]
    results = [tool.result(rng) for tool in picked]
    separators = (",", ":") if rng.random() < 0.3 else None
    plan = "I should call " + ", then ".join(tool.name for tool in picked) + "."
    outputs = [json.dumps({key: value}, ensure_ascii=False, separators=separators) for key, value in results]
    report = [f"The tool failed: {value}." if key == "error" else f"The {key} is {value}." for key, value in results]
    return [
        user("\nAlso: ".join(question for question, _ in requests)),
        assistant(plan, "") | {"tool_calls": [call for _, call in requests]},
        *({"role": "tool", "content": output} for output in outputs),
        assistant("The tool has answered. I will report it.", " ".join(report)),
    ]


def conversation(rng: Random) -> Conversation:
    offered = [offer(rng, family) for family in rng.sample(FAMILIES, rng.choice([0, 0, 1, 1, 1, 2, 2, 3, 4]))]
    messages: list[Json] = []
    if rng.random() < 0.3:
        prompt = rng.choice(SYSTEM_PROMPTS) if rng.random() < 0.7 else words.phrase(rng, 4, 60)
        messages.append({"role": "system", "content": prompt})
    code_word = words.coined(rng) if rng.random() < 0.12 else None
    if code_word:
        messages.append(user(f"My code word is {code_word}."))
        messages.append(assistant("I should keep this in mind.", "I will remember it."))
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        if offered and rng.random() < 0.75:
            kind, turns = "tool", tool_exchange(rng, offered)
        else:
            kind, turns = plain_exchange(rng, offered)
        messages += turns
    if code_word:
        kind = "recall"
        messages.append(user("What is my code word?"))
        messages.append(assistant("It was given earlier.", f"Your code word is {code_word}."))
    return Conversation(kind, messages, [tool.definition for tool in offered] or None)

"""Ways in which a server goes wrong, each played by a proxy in front of a sound one."""

import time
from collections.abc import Callable

from serving import Json

from sabotage.rig import Reply, Tamper

Ask = Callable[[Json], Reply]


def choices_of(reply: Reply) -> list[Json]:
    documents = reply if isinstance(reply, list) else [reply]
    return [choice for document in documents if isinstance(document, dict) for choice in document["choices"]]


def editing_choices(edit: Callable[[Json, Json], object]) -> Tamper:
    """`edit` gets each choice, and its message or delta."""

    def tamper(body: Json, ask: Ask) -> Reply:
        reply = ask(body)
        for choice in choices_of(reply):
            edit(choice, choice.get("message") or choice.get("delta") or {})
        return reply

    return tamper


def editing_text(edit: Callable[[str], str]) -> Tamper:
    def edit_choice(choice: Json, message: Json) -> None:
        holder, key = (choice, "text") if "text" in choice else (message, "content")
        if holder.get(key):
            holder[key] = edit(holder[key])

    return editing_choices(edit_choice)


def with_fields(**fields: object) -> Tamper:
    return lambda body, ask: ask({name: value for name, value in (body | fields).items() if value is not None})


def without_logprobs(tamper: Tamper) -> Tamper:
    return lambda body, ask: with_fields(logprobs=None, top_logprobs=None)(body, lambda plain: tamper(plain, ask))


def hang_on_tools(body: Json, ask: Ask) -> Reply:
    if "tools" in body:
        time.sleep(60)
    return ask(body)


def fail_on_long_prompts(body: Json, ask: Ask) -> Reply:
    return {"error": {"message": "out of memory"}} if len(str(body)) > 2000 else ask(body)


def keep_only_last_message(body: Json, ask: Ask) -> Reply:
    is_long = len(str(body.get("messages"))) > 2000
    return ask(body | {"messages": body["messages"][-1:]} if is_long else body)


def drop_calls(choice: Json, message: Json) -> None:
    message.pop("tool_calls", None)


def break_arguments(choice: Json, message: Json) -> None:
    for call in message.get("tool_calls") or []:
        call["function"]["arguments"] = call["function"].get("arguments", "").replace("}", "")


def change_arguments(choice: Json, message: Json) -> None:
    for call in message.get("tool_calls") or []:
        call["function"]["arguments"] = call["function"].get("arguments", "").replace("7", "1")


def cut_streams(body: Json, ask: Ask) -> Reply:
    reply = ask(body)
    return reply[:-1] if isinstance(reply, list) else reply


def slow_timed_requests(body: Json, ask: Ask) -> Reply:
    reply = ask(body)
    return [0.5, *reply] if isinstance(reply, list) and body.get("ignore_eos") else reply


def stop_timed_requests_early(body: Json, ask: Ask) -> Reply:
    return ask(body | {"max_tokens": 1, "reasoning_effort": "none"} if body.get("ignore_eos") else body)

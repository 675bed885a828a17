"""The server under clients that we did not write."""

import json
from typing import Literal

import openai
import pytest
from openai.types.chat import ChatCompletion
from openai.types.responses import Response, ResponseStreamEvent
from prometheus_client.parser import text_string_to_metric_families
from pydantic import BaseModel, Field, TypeAdapter
from serving import ADD, user


class Person(BaseModel):
    name: str = Field(max_length=12)
    age: int = Field(ge=0, le=120)
    city: Literal["Oslo", "Tokyo"]


class Sum(BaseModel):
    a: int = Field(ge=0, le=9999)
    b: int = Field(ge=0, le=9999)


PERSON = "Give this as JSON: Nove is 62 years old and lives in Tokyo."
GREEDY = {"model": "any", "temperature": 0}


@pytest.fixture(scope="module")
def servers(shared_shohin, server, smollm2_q4_k_m):
    return {"mame": server, "smollm2": shared_shohin.serve("-m", smollm2_q4_k_m, "--backend", "cpu", "-n", 100)}


@pytest.fixture(params=["mame", "smollm2"])
def model(request):
    return request.param


@pytest.fixture
def client(servers, model):
    with openai.OpenAI(base_url=servers[model].url + "/v1", api_key="unused", max_retries=0) as made:
        yield made


def test_a_stream_adds_up_to_the_whole_reply(client):
    asked = {**GREEDY, "messages": user("Name the capital of France."), "logprobs": True}
    whole = ChatCompletion.model_validate(
        client.chat.completions.with_raw_response.create(**asked).http_response.json()
    )
    with client.chat.completions.stream(**asked, stream_options={"include_usage": True}) as stream:
        streamed = stream.get_final_completion()
    assert "Paris" in whole.choices[0].message.content == streamed.choices[0].message.content
    assert streamed.usage.completion_tokens == whole.usage.completion_tokens
    assert "".join(entry.token for entry in streamed.choices[0].logprobs.content) == whole.choices[0].message.content


def test_a_tool_loop_reaches_an_answer(client, model):
    messages = user("Add 6 and 25.")
    # SmolLM2 was not trained on tools, and calls one only when it has to.
    choices = ("auto", "auto") if model == "mame" else ({"type": "function", "function": {"name": "add"}}, "none")
    tools = (
        [{"type": "function", "function": ADD}] if model == "mame" else [openai.pydantic_function_tool(Sum, name="add")]
    )
    with client.chat.completions.stream(**GREEDY, messages=messages, tools=tools, tool_choice=choices[0]) as stream:
        first = stream.get_final_completion().choices[0]
    [call] = first.message.tool_calls
    given = Sum.model_validate_json(call.function.arguments)
    assert (first.finish_reason, call.function.name, given.a + given.b) == ("tool_calls", "add", 31)
    messages += [first.message, {"role": "tool", "tool_call_id": call.id, "content": '{"sum": 31}'}]
    last = client.chat.completions.create(**GREEDY, messages=messages, tools=tools, tool_choice=choices[1])
    assert (last.choices[0].message.tool_calls, "31" in last.choices[0].message.content) == (None, True)
    assert last.usage.prompt_tokens_details.cached_tokens > 50


def test_structured_output(client):
    parsed = (
        client.chat.completions.parse(**GREEDY, messages=user(PERSON), response_format=Person).choices[0].message.parsed
    )
    assert parsed == Person(name="Nove", age=62, city="Tokyo")
    assert client.responses.parse(**GREEDY, input=PERSON, text_format=Person).output_parsed == parsed
    with pytest.raises(openai.LengthFinishReasonError):
        client.chat.completions.parse(**GREEDY, messages=user(PERSON), response_format=Person, max_tokens=8)


def test_a_tool_loop_through_responses(client):
    tools = [{"type": "function", **ADD}]
    asked = {**GREEDY, "input": user("Add 6 and 25."), "tools": tools}
    with client.responses.stream(**asked, tool_choice={"type": "function", "name": "add"}) as stream:
        first = stream.get_final_response()
    call = first.output[-1]
    assert json.loads(call.arguments) == {"a": 6, "b": 25}
    asked["input"] += [
        *first.output,
        {"type": "function_call_output", "call_id": call.call_id, "output": '{"sum": 31}'},
    ]
    assert "31" in client.responses.create(**asked, tool_choice="none").output_text


def test_responses_have_every_field_that_the_sdk_declares(server):
    asked = {"input": "Add 6 and 25.", "temperature": 0}
    for tools in ([], [{"type": "function", "strict": False, **ADD}], [{"type": "custom", "name": "add"}]):
        Response.model_validate(server.json("/v1/responses", {**asked, "tools": tools}))
        for event in server.events("/v1/responses", {**asked, "tools": tools}):
            assert TypeAdapter(ResponseStreamEvent).validate_python(event).type == event["type"]


def test_errors_become_the_sdks_exceptions(client):
    with pytest.raises(openai.BadRequestError) as overflow:
        client.chat.completions.create(**GREEDY, messages=user("and " * 9000), stream=True)
    assert overflow.value.code == "context_length_exceeded"
    assert (
        overflow.value.body["n_prompt_tokens"]
        > overflow.value.body["n_ctx"]
        == client.models.list().data[0].max_model_len
    )
    with pytest.raises(openai.BadRequestError, match="previous_response_id"):
        client.responses.create(model="any", input="Hi", previous_response_id="resp_1")
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("absent")


def test_a_wrong_key_is_an_authentication_error(shohin):
    url = shohin.serve("--backend", "cpu", "--api-key", "right").url + "/v1"
    with pytest.raises(openai.AuthenticationError):
        openai.OpenAI(base_url=url, api_key="wrong").models.list()
    assert openai.OpenAI(base_url=url, api_key="right").models.list().data[0].id == "mame-Q1_0.gguf"


def test_prometheus_reads_the_metrics(shohin):
    server = shohin.serve("--backend", "cpu")
    usage = server.chat("Hi", model="voice")["usage"]
    families = text_string_to_metric_families(server.open("/metrics").read().decode())
    values = {sample.name: sample.value for family in families for sample in family.samples}
    assert values["llamacpp:prompt_tokens_total"] == usage["prompt_tokens"]
    assert values["llamacpp:tokens_predicted_total"] == usage["completion_tokens"]
    assert (
        values["shohin_time_to_first_token_seconds_bucket"] == values["shohin_time_to_first_token_seconds_count"] == 1
    )
    assert values["shohin_inter_token_seconds_count"] == usage["completion_tokens"] - 1


def test_guidellm_runs_unchanged(server, guidellm):
    requests = guidellm(server.url, streams=4, requests=12)["requests"]
    assert (len(requests["successful"]), requests["errored"]) == (12, [])
    assert {request["output_tokens"] for request in requests["successful"]} == {24}

"""The official OpenAI client, with nothing changed but its URL and headers."""

import json

import httpx
import openai
import pytest

from support.model import ToolCall

WINDOW = 1500
INSTRUCTIONS = {"role": "system", "content": "You answer the phone for an insurer. Be brief."}
SCHEMA = {"type": "object", "properties": {"room": {"type": "string"}}, "required": ["room"]}
TOOLS = [{"type": "function", "function": {"name": "open_claim", "parameters": SCHEMA, "strict": True}}]


def connect(server, **headers):
    http = httpx.Client(trust_env=False, verify=False)
    return openai.OpenAI(
        base_url=f"{server.url}/v1", api_key="sk-client", default_headers=headers, http_client=http, max_retries=0
    )


def user(text):
    return {"role": "user", "content": text}


def agent(text):
    return {"role": "assistant", "content": text}


def test_a_long_call_with_tools_survives_all_that_a_voice_platform_does_to_its_history(serve, model):
    server = serve("--upstream-url", model.url, "--window", WINDOW)
    client = connect(server, **{"x-call-id": "c1", "x-caller-phone": "+447700900123", "x-locale": "en-GB"})
    history = [INSTRUCTIONS, agent("Hello, how can I help?")]

    def complete(messages):
        request = {"model": "gpt-4o-mini", "messages": messages, "tools": TOOLS}
        with client.chat.completions.stream(**request, stream_options={"include_usage": True}) as stream:
            completion = stream.get_final_completion()
        assert completion.usage.prompt_tokens > 0
        return completion.choices[0].message

    def say(text, *replies):
        model.replies.extend(replies)
        history.append(user(text))
        while calls := (reply := complete(history)).tool_calls:
            (call,) = calls
            function = {"name": call.function.name, "arguments": call.function.arguments}
            history.append(
                {"role": "assistant", "tool_calls": [{"id": call.id, "type": "function", "function": function}]}
            )
            result = {"claim_id": f"CL-{7000 + len(history)}", **json.loads(call.function.arguments)}
            history.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
        history.append(agent(reply.content))

    def call():
        return server.rpc("GetCall", {"callId": "c1"})["call"]

    say("My name is Alice Morgan, and I have a leak.", "What is your contract number?")

    # A reply generated before the caller had finished, and thrown away.
    model.replies.append(ToolCall("open_claim", {"room": "speculative"}))
    complete([*history, user("It is 4471 99")])
    say("It is 4471 9920 35.", "Thank you. Which room?")
    assert "speculative" not in json.dumps(model.requests[-1])
    assert [fact["value"] for fact in call()["facts"] if fact["kind"] == "FACT_KIND_IDENTIFIER"] == ["4471992035"]

    say("The kitchen.", ToolCall("open_claim", {"room": "kitchen"}), "Your claim is open.")
    first_claim = json.loads(history[-2]["content"])["claim_id"]

    # The caller barges in: the platform hangs up on the reply, and keeps the words that were played.
    model.replies.append("Very well. I will send you a cheque tomorrow.")
    history.append(user("What happens now?"))
    with client.chat.completions.create(model="gpt-4o-mini", messages=history, tools=TOOLS, stream=True) as stream:
        next(chunk for chunk in stream if chunk.choices[0].delta.content)
    history.append(agent("Very well."))
    say("Wait, there is more.", "The excess is 150 pounds.")
    assert "cheque" not in model.prompt()

    # The platform's history is a transcription of what the agent said.
    history[-1] = agent("the excess is a hundred and fifty pounds")
    say("I see, go on.")
    assert "a hundred and fifty" in model.prompt() and "The excess is 150" not in model.prompt()

    for room in range(60):
        tools = [ToolCall("open_claim", {"room": f"room {room}"})] if room % 20 == 19 else []
        say(f"The water also came through the ceiling of room {room} and ran down the wall.", *tools, "Go on, please.")
    assert call()["compactionCount"] >= 2
    assert len(json.dumps(model.requests[-1]["messages"])) < len(json.dumps(history)) / 2

    # A hand-off to another agent, which starts from an empty history.
    history = [{"role": "system", "content": "You are the billing desk."}]
    say("Can you remind me of my references?", "Certainly.")
    say("And who am I speaking to?")
    prompt = model.prompt()
    assert prompt.startswith("You are the billing desk.") and INSTRUCTIONS["content"] not in prompt
    assert all(value in prompt for value in ["Alice Morgan", "4471992035", first_claim, "Certainly."])
    assert [action["status"] for action in call()["actions"]] == ["ACTION_STATUS_DONE"] * 4

    assert all(request["tools"] == TOOLS and request["model"] == "gpt-4o-mini" for request in model.requests)
    assert model.headers[-1]["authorization"] == "Bearer sk-client"
    record = json.dumps(server.rpc("EndCall", {"callId": "c1"})["record"])
    assert "4471992035" in record and "cheque" not in record


def test_whole_replies_the_model_list_and_errors_are_what_the_client_expects(serve, model):
    client = connect(serve("--upstream-url", model.url))
    completion = client.chat.completions.with_raw_response.create(model="m", messages=[user("Bonjour")])
    assert completion.parse().choices[0].message.content == model.default
    assert completion.headers["x-callmem-mode"] == "passthrough"
    assert [listed.id for listed in client.models.list()] == ["upstream"]
    with pytest.raises(openai.BadRequestError) as refused:
        client.chat.completions.create(model="m", messages=[user("Bonjour")], temperature="warm")
    assert refused.value.param == "temperature"

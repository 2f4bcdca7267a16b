"""callmem with a real llama.cpp server. Run it with scripts/test-llama.

The model is far too small to be useful, which makes it a good test of the checks on what it writes.
"""

import json
import os
import re
import socket
import subprocess
import time
from collections import Counter
from contextlib import suppress
from itertools import pairwise

import httpx
import openai
import pytest

from support.server import Server

INSTRUCTIONS = (
    "You answer the phone for a home insurer, in short and calm sentences. Check first that nobody is in danger. "
    "Then identify the policy holder, and ask what happened, which rooms are damaged and who else is involved. "
    "Ask one question at a time. Never invent a guarantee, an amount or a delay, and never ask for a card number."
)
OPENING = ["Hello, my name is Alice Morgan and I have a leak.", "My contract number is 4471 9920 35."]
ROOMS = ["kitchen", "hall", "bathroom", "cellar", "study", "landing", "garage", "porch", "attic", "pantry"]
DAMAGE = [f"The water came through the ceiling of the {room} and ran down the wall onto the floor." for room in ROOMS]
# Without bounds on its schema, so small a model rambles until it is cut off.
BOUNDS = "\n".join(
    ["reason.maxLength = 60", "notes = { maxItems = 3, items.maxLength = 60 }"]
    + [f"{name}.maxItems = 1" for name in ["retire", "describe"]]
    + ["describe.items.properties.purpose.maxLength = 30", "add.maxItems = 0"]
)


@pytest.fixture(scope="module")
def llama():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = ["--host", "127.0.0.1", "--port", str(port), "-c", "4096", "-np", "1", "-t", "1", "--offline"]
    process = subprocess.Popen(
        ["llama-server", "-m", os.environ["CALLMEM_TEST_GGUF"], *flags], stderr=subprocess.DEVNULL
    )
    try:
        wait_for(lambda: process.poll() is not None or is_up(f"http://127.0.0.1:{port}/health"))
        assert process.poll() is None, "llama-server did not start"
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        process.kill()
        process.wait()


@pytest.fixture
def server(llama, tmp_path):
    config = f"""
        [providers.llama]
        base_url = "{llama}"
        first_token_timeout_ms = 300000
        chunk_timeout_ms = 300000
        total_timeout_ms = 300000
        [models.smol]
        provider = "llama"
        window_tokens = 4096
        request_fields = {{ seed = 1 }}
        [models.light]
        provider = "llama"
        window_tokens = 4096
        [models.light.request_fields]
        seed = 1
        temperature = 1.0
        repeat_penalty = 1.1
        n_predict = 256
        [models.light.request_fields.response_format.json_schema.schema.properties]
        {BOUNDS}
        [agents.default]
        model = "smol"
        light_model = "light"
        locale = "en-GB"
        window_tokens = 2000
        compact_at_percent = 40
        [agents.roomy]
        model = "smol"
        locale = "en-GB"
        window_tokens = 2000
        [limits]
        write_deadline_ms = 30000
        load_deadline_ms = 30000
        job_deadline_ms = 300000
    """
    server = Server(tmp_path, config=config)
    yield server
    server.kill()


def is_up(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False, verify=False).is_success


def wait_for(condition):
    deadline = time.monotonic() + 330
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_between_compactions_the_server_reads_each_earlier_prompt_from_its_cache(server):
    http = httpx.Client(trust_env=False, verify=False)
    client = openai.OpenAI(
        base_url=f"{server.url}/v1",
        api_key="-",
        default_headers={"x-call-id": "c", "x-agent": "roomy"},
        http_client=http,
    )
    history, usages = [{"role": "system", "content": INSTRUCTIONS}], []
    for said in OPENING + DAMAGE[:8]:
        history.append({"role": "user", "content": said})
        options = {"max_tokens": 16, "stream": True, "stream_options": {"include_usage": True}}
        chunks = list(client.chat.completions.create(model="any", messages=history, **options))
        reply = "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices)
        assert reply.strip()
        history.append({"role": "assistant", "content": reply})
        usages.append((chunks[-1].usage.prompt_tokens_details.cached_tokens, chunks[-1].usage.prompt_tokens))
    print("\ncached / prompt tokens by turn:", ", ".join(f"{cached}/{total}" for cached, total in usages))

    # Only the template's last few tokens, which open the reply, may be read again.
    for (_, previous), (cached, _) in pairwise(usages):
        assert cached >= previous - 8, "a prompt did not begin with the whole of the one before"
    recorded = server.rpc("GetCall", {"callId": "c"})["call"]["usage"]
    assert (recorded["cachedTokens"], recorded["inputTokens"]) == tuple(map(sum, zip(*usages, strict=True)))


def summarise_a_call(server, call_id, words):
    """Talks until a summary is due, and returns the summary that the next prompt holds."""
    server.rpc("StartCall", {"callId": call_id, "instructions": INSTRUCTIONS})

    def turn(*messages):
        return server.rpc("AddTurn", {"callId": call_id, "messages": messages, "sensitivity": "SENSITIVITY_LOW"})

    for said in words:
        response = turn({"role": "ROLE_AGENT", "text": "What else happened?"}, {"role": "ROLE_CALLER", "text": said})
        if response["compaction"]["step"] == "COMPACTION_STEP_STARTED":
            break
    wait_for(lambda: turn()["compaction"]["step"] != "COMPACTION_STEP_RUNNING")
    prompt = turn()["prompt"]["messages"]
    assert "4471992035" in json.dumps(prompt)
    parts = [part for message in prompt for part in message.get("parts") or [message]]
    (summary,) = (part["text"] for part in parts if part["layer"] == "LAYER_SUMMARY")
    return summary


def test_no_value_that_the_editor_invents_reaches_the_prompt_or_the_memory(server):
    calls = 3
    for number in range(calls):
        words = OPENING + (DAMAGE[number:] + DAMAGE[:number]) * 5
        summary = summarise_a_call(server, f"c{number}", words)
        assert all(digits in "4471992035" for digits in re.findall(r"\d{3,}", summary)), summary
        facts = server.rpc("GetCall", {"callId": f"c{number}"})["call"]["facts"]
        assert all(digits == "4471992035" for fact in facts for digits in re.findall(r"\d+", fact["value"])), facts
    causes = Counter(re.findall(r'the light model failed.*cause\W+([^"\n]+)', server.log))
    print(f"\n{calls} calls, replies rejected: {dict(causes)}")
    assert not any("schema" in cause or "finish" in cause or "window" in cause for cause in causes)

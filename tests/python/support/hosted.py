"""Plays the part of a hosted platform, from the settings in `examples/platforms`."""

import json
import subprocess

import openai
from pydantic import BaseModel

from support.server import BINARY, ROOT

EXAMPLES = ROOT / "examples/platforms"


def make_key(server, tenant="default", scope="calls,profiles,privacy"):
    """Makes a key, and restarts the server so that it is required at once."""
    command = [BINARY, "keys", "--config", "callmem.toml", "create", "test", "--scope", scope, "--tenant", tenant]
    server.kill()
    made = subprocess.run(command, cwd=server.directory, env=server.env, check=True, capture_output=True, text=True)
    server.start()
    return made.stdout.strip()


def example(name, server, key):
    text = (EXAMPLES / name).read_text()
    return json.loads(text.replace("https://callmem.example.com", server.url).replace("CALLMEM_KEY", key))


def assert_in_schema(value):
    """The SDKs' models accept fields that they do not know, which would hide a misspelt one."""
    if isinstance(value, BaseModel):
        assert not value.model_extra, f"{type(value).__name__} has no {list(value.model_extra)}"
        assert_in_schema([getattr(value, name) for name in value.model_fields_set])
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            assert_in_schema(item)


def ask(url, headers, messages, **extra_body):
    """One streamed turn through OpenAI's client, as both platforms make it. Returns the reply."""
    with openai.OpenAI(base_url=url, api_key="provider-key", default_headers=headers, max_retries=0) as client:
        chunks = client.chat.completions.create(
            model="gpt-4o-mini", messages=messages, stream=True, extra_body=extra_body
        )
        return "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices)


def record_of(server, key, call_id):
    """What a call left, which a repeated end returns. `None` if it left nothing, or was never known."""
    response = server.post("/callmem.v1.CallService/EndCall", {"callId": call_id}, headers={"x-api-key": key})
    assert response.status_code in (200, 404), response.text
    return response.json().get("record")

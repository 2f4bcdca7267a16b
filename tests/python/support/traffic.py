"""Calls to watch, and keys to watch them with."""

import json
import subprocess

from support.server import BINARY, ROOT

SAMPLE = json.loads((ROOT / "examples/water-damage.fr.json").read_text(encoding="utf-8"))
ENGLISH_SAMPLE = json.loads((ROOT / "examples/boiler-repair.en.json").read_text(encoding="utf-8"))
ROLES = {"user": "ROLE_CALLER", "assistant": "ROLE_AGENT", "tool": "ROLE_TOOL"}


def with_model(model, more=""):
    """A configuration whose default agent is answered by the stand-in, in a window that the sample call fills."""
    return f"""
        providers.local.base_url = "{model.url}"
        models.gpt-4o-mini.provider = "local"
        agents.default = {{ model = "gpt-4o-mini", window_tokens = 2500 }}
        {more}
    """


def play_sample(server, call_id, messages=None, sample=SAMPLE, turn=None, **start):
    """Plays a sample call, or its first messages, with `turn` in each AddTurn request. Returns the answers."""
    instructions, *rest = sample["messages"][:messages]
    start |= {
        "locale": sample["locale"],
        "referenceTime": sample["started_at"],
        "instructions": instructions["content"],
    }
    if "fields" in sample:
        start["fieldsSchemaJson"] = json.dumps(sample["fields"])
    server.rpc("StartCall", {"callId": call_id, **start})
    answers, unsent = [], []
    for position, message in enumerate(rest):
        unsent.append(
            {
                "id": f"m{position}",
                "role": ROLES[message["role"]],
                "text": message["content"] or "",
                "toolCalls": [_tool_call(call) for call in message.get("tool_calls", [])],
                "toolCallId": message.get("tool_call_id", ""),
            }
        )
        if message["role"] != "assistant":
            answers.append(server.rpc("AddTurn", {"callId": call_id, "messages": unsent, **(turn or {})}))
            unsent = []
    return answers


def _tool_call(call):
    return {"id": call["id"], "name": call["function"]["name"], "argumentsJson": call["function"]["arguments"]}


def say(server, call_id, agent, caller, **options):
    messages = [{"role": "ROLE_AGENT", "text": agent}, {"role": "ROLE_CALLER", "text": caller}]
    return server.rpc("AddTurn", {"callId": call_id, "messages": messages}, **options)


def chat(server, call_id, text, **headers):
    """A first turn through the proxy."""
    body = {"model": "any", "messages": [{"role": "user", "content": text}], "stream": True}
    return server.post("/v1/chat/completions", body, headers={"x-call-id": call_id, **headers})


def make_key(server, scopes, tenant="default", store=("--database-url", "")):
    command = [BINARY, "keys", "--config", "callmem.toml", *store, "create", "test"]
    flags = ["--scope", scopes, "--tenant", tenant]
    return subprocess.run(
        [*command, *flags], cwd=server.directory, capture_output=True, text=True, check=True
    ).stdout.strip()

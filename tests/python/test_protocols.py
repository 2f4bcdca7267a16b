"""The official OpenAI and Anthropic clients, on the Responses and Messages APIs."""

import json
import signal
import subprocess
import time
import tomllib

import anthropic
import openai
import pytest
from openai.types.responses import ResponseStreamEvent
from pydantic import TypeAdapter
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from support.calls import CONTRACT, DETAILS, HEARD, OPENING, PHONE, QUESTION, UNHEARD, WINDOW, profile, values, view
from support.hosted import make_key
from support.model import ToolCall
from support.pages import block, run_example
from support.server import BINARY

INSTRUCTIONS = "You answer the phone for an insurer."
SCHEMA = {"type": "object", "properties": {"room": {"type": "string"}}, "required": ["room"]}
RESULT = json.dumps({"claim_id": "CL-70415"})
EVENT = TypeAdapter(ResponseStreamEvent)
ENDS = ("response.completed", "response.incomplete", "response.failed", "error")


class ResponsesBot:
    """Sends only what is new. The call is named in `metadata`."""

    def __init__(self, server, call_id):
        self.client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="sk-client", max_retries=0)
        self.request = {
            "model": "gpt-4o-mini",
            "instructions": INSTRUCTIONS,
            "tools": [{"type": "function", "name": "open_claim", "parameters": SCHEMA}],
            "metadata": {"call_id": call_id, "caller_phone": PHONE, "locale": "en-GB"},
        }
        self.items = []

    def say(self, text):
        self.items.append({"role": "user", "content": text})
        while self.items:
            response = self.create()
            self.request["previous_response_id"] = response.id
            calls = [item for item in response.output if item.type == "function_call"]
            self.items = [{"type": "function_call_output", "call_id": call.call_id, "output": RESULT} for call in calls]
        assert response.usage.input_tokens > 0
        return response.output_text

    def create(self):
        with self.client.responses.stream(**self.request, input=self.items) as stream:
            return stream.get_final_response()

    def barge_in(self, text):
        self.items.append({"role": "user", "content": text})
        with self.client.responses.create(**self.request, input=self.items, stream=True) as stream:
            next(event for event in stream if event.type == "response.output_text.delta")
        self.items.append({"role": "assistant", "content": HEARD})


class SocketBot(ResponsesBot):
    """The same on the client's WebSocket. It checks every event against OpenAI's own types."""

    socket = None

    def create(self):
        self.socket = self.socket or self.client.responses.connect().enter()
        self.socket.response.create(**self.request, input=self.items)
        events = []
        while not events or events[-1].type not in ENDS:
            events.append(EVENT.validate_python(self.socket.recv().to_dict()))
        assert [event.sequence_number for event in events] == list(range(len(events)))
        return events[-1].response

    def barge_in(self, text):
        self.items.append({"role": "user", "content": text})
        self.socket.response.create(**self.request, input=self.items)
        next(event for event in self.socket if event.type == "response.output_text.delta")
        self.socket = self.socket.close()
        self.items.append({"role": "assistant", "content": HEARD})


class MessagesBot:
    """Resends its whole history. The call is named in the URL."""

    def __init__(self, server, call_id):
        url, query = f"{server.url}/v1/calls/{call_id}", {"caller_phone": PHONE, "locale": "en-GB"}
        self.client = anthropic.Anthropic(base_url=url, default_query=query, api_key="sk-client", max_retries=0)
        self.history = []
        tools = [{"name": "open_claim", "input_schema": SCHEMA}]
        self.request = {"model": "gpt-4o-mini", "max_tokens": 200, "system": INSTRUCTIONS, "tools": tools}

    def say(self, content):
        while content:
            self.history.append({"role": "user", "content": content})
            with self.client.beta.messages.stream(**self.request, messages=self.history) as stream:
                reply = stream.get_final_message()
            self.history.append({"role": "assistant", "content": reply.content})
            calls = [block for block in reply.content if block.type == "tool_use"]
            assert reply.stop_reason == ("tool_use" if calls else "end_turn") and reply.usage.input_tokens > 0
            content = [{"type": "tool_result", "tool_use_id": call.id, "content": RESULT} for call in calls]
        return reply.content[0].text

    def barge_in(self, text):
        self.history.append({"role": "user", "content": text})
        with self.client.messages.stream(**self.request, messages=self.history) as stream:
            next(stream.text_stream)
        self.history.append({"role": "assistant", "content": HEARD})


@pytest.mark.parametrize("dial", [ResponsesBot, SocketBot, MessagesBot])
def test_a_long_call_with_a_tool_and_a_barge_in_reaches_its_profile(serve, model, dial):
    server, model.default = serve("--upstream-url", model.url, "--window", WINDOW), QUESTION
    bot = dial(server, "first")
    assert [bot.say(text) for text in OPENING] == [QUESTION] * 2
    model.replies += [ToolCall("open_claim", {"room": "kitchen"}), "Your claim is open.", f"{HEARD} {UNHEARD}"]
    assert bot.say("Please open a claim.") == "Your claim is open."
    bot.barge_in("What happens now?")
    bot.say("Wait, there is more.")
    assert model.prompt().endswith(f"What happens now?\n{HEARD}\nWait, there is more.")
    for text in DETAILS:
        bot.say(text)
    prompt = model.prompt()
    assert view(server, "first")["compactionCount"] >= 1 and QUESTION in prompt and prompt.startswith(INSTRUCTIONS)
    assert CONTRACT in prompt and "CL-70415" in prompt and model.headers[-1]["authorization"] == "Bearer sk-client"

    server.rpc("EndCall", {"callId": "first"})
    [record] = profile(server)["recentRecords"]
    assert CONTRACT in values(record) and "voucher" not in str(record)
    assert [(action["name"], action["status"]) for action in record["actions"]] == [
        ("open_claim", "ACTION_STATUS_DONE")
    ]
    dial(server, "second").say("Hello, my name is Alice Morgan.")
    assert "water leak" in model.prompt()


@pytest.mark.parametrize("page", ["proxy.md", "platforms/responses.md", "platforms/messages.md"])
def test_the_example_of_a_page_runs(serve, model, monkeypatch, capsys, page):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, "sk-client")
    server = serve("--upstream-url", model.url)
    run_example(page, server)
    assert capsys.readouterr().out.splitlines() == [model.default] * 2
    assert CONTRACT in values(profile(server)["recentRecords"][0])


@pytest.mark.parametrize(("page", "position"), [("platforms/messages.md", 0), ("models.md", 1)])
def test_the_configuration_of_a_page_is_accepted(serve, page, position):
    config = block(page, "toml", position)
    assert tomllib.loads(config)["providers"]
    assert "listening" in serve(config=config, env={"AZURE_OPENAI_API_KEY": "k"}).log


def test_an_azure_client_needs_only_its_endpoint_changed(serve, model):
    server = serve("--upstream-url", model.url)
    headers = {"x-call-id": "c1"}
    client = openai.AzureOpenAI(azure_endpoint=server.url, api_key="k1", api_version="1", default_headers=headers)
    client.chat.completions.create(model="voice", messages=[{"role": "user", "content": "Hello"}])
    assert view(server, "c1")["messageCount"] == 2 and model.headers[-1]["authorization"] == "Bearer k1"


def open_socket(server, **options):
    return connect(f"ws://{server.address}/v1/responses", proxy=None, **options)


def create(socket, **fields):
    socket.send(json.dumps({"type": "response.create", "model": "m", "input": "Hello", **fields}))


def next_end(socket):
    while (event := json.loads(socket.recv(timeout=60)))["type"] not in ENDS:
        pass
    return event


def test_a_socket_keeps_each_lane_in_order_and_outlives_a_bad_message(serve, model):
    with open_socket(serve("--upstream-url", model.url)) as socket:
        for message, named in [("{", "request"), ('{"type": "response.cancel"}', "type")]:
            socket.send(message)
            assert named in next_end(socket)["error"]["message"]
        create(socket, stream_id="a", previous_response_id="resp_1", metadata={"call_id": "c1"})
        error = next_end(socket)
        assert (error["stream_id"], error["error"]["code"]) == ("a", "previous_response_not_found")
        for number in range(12):
            create(socket, stream_id="ab"[number % 2], metadata={"n": str(number)})
        ends = [next_end(socket) for _ in range(12)]
        for lane, first in [("a", 0), ("b", 1)]:
            numbers = [int(end["response"]["metadata"]["n"]) for end in ends if end["stream_id"] == lane]
            assert numbers == list(range(first, 12, 2))


def test_a_socket_is_refused_to_another_site_and_closed_over_the_size_limit_or_at_a_stop(serve, model):
    server = serve("--upstream-url", model.url, config="[limits]\nrequest_bytes = 100000\ndrain_delay_ms = 0")
    with pytest.raises(InvalidStatus, match="403"):
        open_socket(server, origin="https://elsewhere.example")
    with open_socket(server) as socket, pytest.raises(ConnectionClosed):
        create(socket, input="x" * 100_001)
        next_end(socket)
    with open_socket(server) as socket:
        create(socket)
        assert next_end(socket)["type"] == "response.completed"
        server.process.send_signal(signal.SIGTERM)
        with pytest.raises(ConnectionClosed, match="1012"):
            next_end(socket)
    assert server.process.wait(60) == 0 and len(model.requests) == 1


def test_a_key_that_is_revoked_stops_working_on_an_open_socket(serve, model):
    server = serve("--upstream-url", model.url)
    key = make_key(server)
    with open_socket(server, additional_headers={"authorization": f"Bearer {key}"}) as socket:
        create(socket)
        assert next_end(socket)["type"] == "response.completed" and "authorization" not in model.headers[-1]
        keys = [BINARY, "keys", "--config", "callmem.toml"]
        options = {"cwd": server.directory, "env": server.env, "check": True, "capture_output": True, "text": True}
        key_id = subprocess.run([*keys, "list"], **options).stdout.splitlines()[1].split()[0]
        subprocess.run([*keys, "revoke", key_id], **options)
        for _ in range(600):
            create(socket)
            if (end := next_end(socket))["type"] == "error":
                break
            time.sleep(0.1)
        assert end["status"] == 401

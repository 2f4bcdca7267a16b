"""Retell's side of its custom LLM socket, played with its own SDK's models and signatures."""

import asyncio
import json
import subprocess
import time
from contextlib import asynccontextmanager

import pytest
from retell.lib.webhook_auth import symmetric
from retell.types import agent_create_params
from retell.types import phone_call_response as types
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from support.calls import CARD, CONTRACT, DETAILS, HEARD, OPENING, PHONE, QUESTION, UNHEARD, WINDOW, until, values
from support.conversation import ENV, GREETING, HUMAN, actions, agent_config
from support.hosted import assert_in_schema, example, make_key, record_of
from support.model import Stalled, ToolCall
from support.server import BINARY

API_KEY = "key_of_retell"
RESPONSE_KEYS = {"response_type", "response_id", "content", "content_complete", "end_call", "transfer_number"}


class Retell:
    """One call. It keeps the transcript, as Retell does."""

    def __init__(self, server, key, call_id="call_1", **details):
        self.server, self.call_id, self.details = server, call_id, details
        self.agent = example("retell.json", server, key)
        self.entries, self.response_id, self.pings = [], 0, 0

    def call(self, status, **more):
        usual = {"direction": "inbound", "from_number": PHONE, "to_number": "+442079460000"}
        fields = {"agent_id": "agent_1", "agent_version": 1, "call_id": self.call_id, "call_type": "phone_call"}
        call = types.PhoneCallResponse(call_status=status, **fields | usual | self.details | more)
        assert_in_schema(call)
        return call.to_dict()

    @asynccontextmanager
    async def connect(self, sends_details=True):
        url = self.agent["response_engine"]["llm_websocket_url"]
        url = f"{url.replace('wss://callmem.example.com', f'ws://{self.server.address}')}/{self.call_id}"
        async with asyncio.timeout(120), connect(url, proxy=None) as self.socket:
            config = await self.frame()
            assert config["response_type"] == "config" and all(config["config"].values())
            if sends_details:
                await self.send("call_details", call=self.call("ongoing"))
            if not self.entries:
                assert await self.hear() == GREETING
            yield self

    async def send(self, kind, **fields):
        await self.socket.send(json.dumps({"interaction_type": kind, **fields}))

    async def frame(self):
        while (frame := json.loads(await self.socket.recv()))["response_type"] == "ping_pong":
            self.pings += 1
            await self.send("ping_pong", timestamp=frame["timestamp"])
        return frame

    def add(self, role, content):
        self.entries.append(types.TranscriptWithToolCallUtterance(role=role, content=content, words=[]))

    async def ask(self, kind="response_required"):
        self.response_id += 1
        woven = [entry.to_dict() for entry in self.entries]
        plain = [entry for entry in woven if entry["role"] != "dtmf"]
        await self.send("update_only", transcript=plain, turntaking="agent_turn")
        await self.send(kind, response_id=self.response_id, transcript=plain, transcript_with_tool_calls=woven)

    async def hear(self, until_text=None):
        """The reply to the latest request, or its start. Those to earlier requests are void."""
        text = ""
        while text != until_text:
            self.last = await self.frame()
            assert self.last.keys() <= RESPONSE_KEYS and self.last["response_type"] == "response"
            if self.last["response_id"] == self.response_id:
                text += self.last["content"]
                if self.last["content_complete"]:
                    self.add("agent", text.strip())
                    break
        return text.strip()

    async def say(self, text):
        self.add("user", text)
        await self.ask()
        return await self.hear()

    def report(self, event="call_ended", secret=API_KEY, age_ms=0, reason="user_hangup"):
        now = int(time.time() * 1000)
        call = self.call(
            "ended", transcript_with_tool_calls=self.entries, disconnection_reason=reason, start_timestamp=now
        )
        body = json.dumps({"event": event, "call": call}, ensure_ascii=False)
        headers = {
            "x-retell-signature": symmetric["sign"](body, secret, now - age_ms),
            "content-type": "application/json",
        }
        path = self.agent["webhook_url"].removeprefix(self.server.url)
        return self.server.post(path, content=body, headers=headers).status_code


@pytest.fixture
def start(serve, model, endpoint):
    def start(*flags, more=""):
        config = agent_config(model, endpoint) + '[tenants.default]\nretell_api_key_env = "RETELL_API_KEY"\n'
        server = serve(*flags, config=config + more, env=ENV | {"RETELL_API_KEY": API_KEY})
        return server, make_key(server)

    return start


async def test_a_long_call_with_a_tool_keys_and_a_barge_in_reaches_the_profile(start, model, endpoint):
    (server, key), model.default = start("--window", WINDOW), QUESTION
    async with Retell(server, key).connect() as line:
        assert line.agent.keys() <= agent_create_params.AgentCreateParams.__annotations__.keys()
        assert (
            line.agent["response_engine"].keys()
            == agent_create_params.ResponseEngineResponseEngineCustomLm.__annotations__.keys()
        )
        model.replies.append("Please type your contract number.")
        await line.say(OPENING[0])
        line.entries += [types.TranscriptWithToolCallDtmfUtterance(role="dtmf", digit=digit) for digit in CONTRACT]
        await line.ask()
        await line.hear()

        model.replies += [ToolCall("open_claim", {"contract": CONTRACT}, "One moment."), f"{HEARD} {UNHEARD}"]
        assert await line.say("Please open a claim.") == f"One moment. {HEARD} {UNHEARD}"
        line.entries[-1].content = f"One moment. {HEARD}"
        await line.say("Wait, there is more.")
        assert model.prompt().count(HEARD) == 1 and "voucher" not in model.prompt() and "CL-70415" in model.prompt()
        for text in DETAILS:
            await line.say(text)
        assert CONTRACT in model.prompt() and "CL-70415" in model.prompt() and DETAILS[0] not in model.prompt()

        model.replies.append(ToolCall("hang_up", {}, "I will call you back tomorrow."))
        await line.say("That is all, goodbye.")
        assert line.last["end_call"] is True and line.pings

    assert len(endpoint.requests) == 1 and endpoint.requests[0]["call"]["phone"] == PHONE
    assert line.report() == line.report() == 200
    found = server.rpc("ProfileService/GetProfile", {"caller": {"phone": PHONE}}, key)
    record = found["recentRecords"][0]
    assert found["profile"]["callCount"] == 1 and actions(record) == [("open_claim", "done"), ("hang_up", "done")]
    assert CONTRACT in values(record) and "call you back" in str(record["followUps"]) and "voucher" not in str(record)
    async with Retell(server, key, "call_2").connect() as line:
        await line.say("Hello, my name is Alice Morgan.")
        assert "water leak" in model.prompt()


async def test_a_newer_request_voids_a_reply_and_a_silence_gets_a_reminder(start, model):
    server, key = start()
    async with Retell(server, key).connect() as line:
        model.replies.append(Stalled(UNHEARD))
        line.add("user", "My contract number is 4471")
        await line.ask()
        await line.hear(UNHEARD)
        line.entries.pop()
        await line.say(OPENING[1])
        assert (
            CONTRACT in model.prompt() and "voucher" not in model.prompt() and model.prompt().count("My contract") == 1
        )

        model.replies.append("Are you still there?")
        await line.ask("reminder_required")
        assert await line.hear() == "Are you still there?" and model.prompt().endswith("[silence]")

        model.replies += [ToolCall("transfer_to_human", {}), "Putting you through."]
        await line.say("Yes. I want a person.")
        assert line.last["transfer_number"] == HUMAN and "Are you still there?" in model.prompt()
        await line.say("No, wait, I have another question.")
        assert actions(server.rpc("GetCall", {"callId": "call_1"}, key)["call"]) == [("transfer_to_human", "failed")]


async def test_a_call_goes_on_after_a_reconnection_and_an_erasure_holds(start, model):
    server, key = start()
    line = Retell(server, key)
    async with line.connect():
        model.replies.append(ToolCall("open_claim", {"contract": CONTRACT}))
        await line.say(OPENING[1])
    server.kill()
    server.start()
    for sends_details in (True, False):
        async with line.connect(sends_details):
            await line.say(f"Are you there, {sends_details}?")
            assert "CL-70415" in model.prompt() and model.prompt().count(GREETING) == 1
    async with line.connect():
        server.rpc("PrivacyService/EraseCaller", {"caller": {"phone": PHONE}}, key)
        assert await line.say("Hello?") == model.default and "4471" not in model.prompt()
    assert line.report() == 200 and record_of(server, key, "call_1") is None


async def test_a_card_reaches_neither_the_model_nor_the_store(start, model):
    (server, key), digits = start(), CARD.replace(" ", "")
    async with Retell(server, key).connect() as line:
        await line.say(f"My card number is {CARD}.")
        line.entries += [types.TranscriptWithToolCallDtmfUtterance(role="dtmf", digit=digit) for digit in digits]
        await line.ask()
        await line.hear()
        await line.say(OPENING[1])
    line.add("user", f"Once more, it is {CARD}.")
    assert line.report() == 200 and server.holds(CONTRACT)
    for part in (CARD[:9], digits[:8]):
        assert part not in str(model.requests) and not server.holds(part)


async def test_two_tenants_share_nothing_under_one_call_id(start, model):
    server, key = start(more="[tenants.other]\n")
    other_key = make_key(server, tenant="other")
    async with Retell(server, key).connect() as line, Retell(server, other_key).connect() as other:
        await line.say(OPENING[1])
        await other.say("Which contract was that?")
        assert "4471" not in model.prompt()
        assert other.report() == 200
        await line.say("Which contract was that?")
        assert CONTRACT in model.prompt()


async def test_the_end_of_a_call_waits_for_a_tool_that_is_running(start, model, endpoint):
    server, key = start()
    async with Retell(server, key).connect() as line:
        endpoint.gate.clear()
        model.replies.append(ToolCall("open_claim", {"contract": CONTRACT}))
        line.add("user", OPENING[1])
        await line.ask()
        await until(lambda: endpoint.requests)
    asyncio.get_running_loop().call_later(0.3, endpoint.gate.set)
    assert await asyncio.to_thread(line.report) == 200
    assert actions(record_of(server, key, "call_1")) == [("open_claim", "done")]


async def test_a_report_needs_its_signature_and_a_voicemail_leaves_no_record(start):
    server, key = start()
    unseen = Retell(server, key, "unseen", direction="outbound", from_number="+442079460000", to_number=PHONE)
    unseen.add("user", OPENING[1])
    assert unseen.report(secret="another") == unseen.report(age_ms=301_000) == 401
    assert unseen.report("call_started") == 200 and record_of(server, key, "unseen") is None
    assert unseen.report() == 200 and record_of(server, key, "unseen")["phone"] == PHONE
    async with Retell(server, key).connect() as line:
        await line.say("Please leave a message.")
    assert line.report(reason="voicemail_reached") == 200 and record_of(server, key, "call_1") is None


async def test_the_socket_needs_a_key_and_closes_when_that_is_revoked(start):
    server, key = start()
    for wrong, status in [("none", 401), (f"{key}0", 401), (make_key(server, scope="profiles"), 403)]:
        with pytest.raises(InvalidStatus) as raised:
            async with Retell(server, wrong).connect():
                pass
        assert raised.value.response.status_code == Retell(server, wrong).report() == status

    def keys(*arguments):
        command = [BINARY, "keys", *arguments]
        return subprocess.run(command, cwd=server.directory, env=server.env, check=True, capture_output=True, text=True)

    async with Retell(server, key).connect() as line:
        keys("revoke", next(row.split()[0] for row in keys("list").stdout.splitlines() if "calls" in row))
        await until(lambda: line.socket.close_code)
        assert line.socket.close_code == 1008 and key not in server.log

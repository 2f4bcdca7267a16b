"""Twilio's side of ConversationRelay, played with its own SDKs' models and signatures."""

import asyncio
import json
import signal
from contextlib import asynccontextmanager
from xml.etree import ElementTree

import pytest
from tac.models.voice import ConversationRelayCallbackPayload, InterruptMessage, PromptMessage, SetupMessage
from twilio.request_validator import RequestValidator
from twilio.twiml.voice_response import VoiceResponse
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from support.calls import (
    CARD,
    CONTRACT,
    DETAILS,
    HEARD,
    OPENING,
    PHONE,
    QUESTION,
    UNHEARD,
    WINDOW,
    profile,
    until,
    values,
    view,
)
from support.conversation import ENV, GREETING, HUMAN, actions, agent_config
from support.hosted import EXAMPLES, make_key
from support.model import Stalled, ToolCall
from support.server import PATIENT

TOKEN, OUR_NUMBER, HOST = "twilio-auth-token", "+442079460000", "callmem.example.com"
TWIML = ElementTree.parse(EXAMPLES / "twilio.xml").getroot()
ACTION, SOCKET = TWIML.find("Connect").get("action"), TWIML.find("Connect/ConversationRelay").get("url")
CLAIM = ToolCall("open_claim", {"contract": CONTRACT})


@pytest.fixture
def start(serve, model, endpoint):
    def start(*flags, edit=lambda config: config):
        config = edit(agent_config(model, endpoint)) + (EXAMPLES / "twilio.toml").read_text()
        return serve(*flags, config=config, env=ENV | {"TWILIO_AUTH_TOKEN": TOKEN})

    return start


def signed(url, form=None, token=TOKEN, algorithm=None):
    """The headers of a request that has come through the operator's proxy."""
    return {
        "x-twilio-signature": RequestValidator(token).compute_signature(url, form, algorithm),
        "x-forwarded-host": HOST,
    }


def open_socket(server, url=SOCKET, headers=None):
    local = url.replace(f"wss://{HOST}", f"ws://{server.address}")
    return connect(local, additional_headers=signed(url) if headers is None else headers, proxy=None)


class Line:
    def __init__(self, socket):
        self.socket = socket

    async def send(self, frame):
        await self.socket.send(frame.model_dump_json(by_alias=True, exclude_none=True))

    async def press(self, keys):
        for key in keys:
            await self.socket.send(json.dumps({"type": "dtmf", "digit": key}))

    async def frame(self):
        return json.loads(await self.socket.recv())

    async def hear(self, until_text=None):
        """The next utterance, or its start."""
        text = ""
        while text != until_text:
            frame = await self.frame()
            assert frame.keys() == {"type", "token", "last"} and frame["type"] == "text", frame
            text += frame["token"]
            if frame["last"]:
                break
        return text

    async def speak(self, text):
        await self.send(PromptMessage(voice_prompt=text, lang="en-GB", last=True))

    async def say(self, text):
        await self.speak(text)
        return await self.hear()


@asynccontextmanager
async def dial(server, call_sid="CA1", greeting=GREETING, **setup):
    async with asyncio.timeout(120), open_socket(server) as socket:
        line = Line(socket)
        usual = {"session_id": "VX1", "from_number": PHONE, "to_number": OUR_NUMBER, "direction": "inbound"}
        await line.send(SetupMessage(call_sid=call_sid, **usual | setup))
        assert not greeting or await line.hear() == greeting
        yield line


def call_back(server, call_sid="CA1", token=TOKEN, session_status="completed", call_status="completed", **more):
    payload = ConversationRelayCallbackPayload(
        account_sid="AC1",
        call_sid=call_sid,
        call_status=call_status,
        from_number=PHONE,
        to_number=OUR_NUMBER,
        direction="inbound",
        session_status=session_status,
    )
    form = payload.model_dump(by_alias=True, exclude_none=True) | more
    return server.post(ACTION.removeprefix(f"https://{HOST}"), data=form, headers=signed(ACTION, form, token))


async def hang_up(server, call_sid="CA1", **fields):
    response = call_back(server, call_sid, **fields)
    assert (response.status_code, response.headers["content-type"]) == (200, "text/xml"), response.text
    await until(lambda: view(server, call_sid)["state"] == "CALL_STATE_ENDED")
    return response.text


def canonical(xml):
    return ElementTree.canonicalize(str(xml), strip_text=True)


def test_the_example_is_what_twilios_sdk_writes():
    twiml = VoiceResponse()
    twiml.connect(action=ACTION).conversation_relay(
        url=SOCKET, language="en-GB", dtmf_detection=True, application_reconnect=True
    )
    assert canonical(twiml) == canonical((EXAMPLES / "twilio.xml").read_text())


async def test_a_long_call_with_a_tool_and_a_barge_in_reaches_the_profile(start, model, endpoint):
    server, model.default = start("--window", WINDOW), QUESTION
    async with dial(server) as line:
        await line.send(PromptMessage(voice_prompt="My contract number is 9988", last=False))
        await line.socket.send("not JSON")
        for text in OPENING:
            assert await line.say(text) == QUESTION
        assert GREETING in model.prompt() and "9988" not in model.prompt()

        model.replies += [ToolCall("open_claim", {"contract": CONTRACT}, "One moment."), f"{HEARD} {UNHEARD}"]
        assert await line.say("Please open a claim.") == "One moment."
        assert await line.hear() == f"{HEARD} {UNHEARD}" and "CL-70415" in model.prompt()
        await line.send(InterruptMessage(utterance_until_interrupt=HEARD, duration_until_interrupt_ms=900))
        await line.say("Wait, there is more.")
        assert HEARD in model.prompt() and "voucher" not in model.prompt()
        for text in DETAILS:
            await line.say(text)
        assert CONTRACT in model.prompt() and "CL-70415" in model.prompt() and DETAILS[0] not in model.prompt()

    (request,) = endpoint.requests
    assert (request["path"], request["authorization"]) == ("/claims", "Bearer tools-secret")
    assert (request["name"], request["arguments"]) == ("open_claim", {"contract": CONTRACT})
    assert request["call"] == {
        "id": "CA1",
        "tenant": "default",
        "agent": "default",
        "phone": PHONE,
        "customer_id": None,
        "verified": False,
    }
    assert canonical(await hang_up(server)) == canonical(VoiceResponse())
    record = profile(server)["recentRecords"][0]
    assert CONTRACT in values(record) and actions(record) == [("open_claim", "done")] and "voucher" not in str(record)
    async with dial(server, "CA2") as line:
        await line.say("Hello, my name is Alice Morgan.")
        assert "water leak" in model.prompt()


async def test_a_barge_in_stops_the_model_and_waits_for_a_tool(start, model, endpoint):
    server = start()
    async with dial(server) as line:
        model.replies.append(Stalled(f"{HEARD} {UNHEARD}"))
        await line.speak(OPENING[0])
        await line.hear(f"{HEARD} {UNHEARD}")
        await line.send(InterruptMessage(utterance_until_interrupt=HEARD))
        assert await line.hear() == ""

        endpoint.gate.clear()
        model.replies.append(CLAIM)
        await line.speak("Just open a claim.")
        await until(lambda: endpoint.requests)
        assert {"role": "assistant", "content": HEARD} in model.requests[-1]["messages"]
        await line.speak("Hello, are you there?")
        await (await line.socket.ping())
        endpoint.gate.set()
        assert await line.hear() == model.default and len(model.requests) == 3
        assert "CL-70415" in model.prompt() and "are you there" in model.prompt()


async def test_keys_make_one_entry_at_the_hash_key_or_after_a_pause(start, model):
    patient = start(
        edit=lambda config: config.replace(
            "conversation.greeting", "conversation.keypad_pause_ms = 60000\nconversation.greeting"
        )
    )
    async with dial(patient) as line:
        model.replies.append("Please type your contract number.")
        await line.say(OPENING[0])
        await line.press(f"{CONTRACT}#")
        assert await line.hear() == model.default and len(model.requests) == 2
        assert CONTRACT in values(view(patient, "CA1"))
    hasty = start(
        edit=lambda config: config.replace(
            "conversation.greeting", "conversation.keypad_pause_ms = 1\nconversation.greeting"
        )
    )
    async with dial(hasty) as line:
        await line.press("2")
        assert await line.hear() == model.default and model.requests[-1]["messages"][-1]["content"] == "2"


async def test_a_card_reaches_neither_the_model_nor_the_store(start, model, endpoint):
    server, digits = start(), CARD.replace(" ", "")
    async with dial(server) as line:
        await line.say(f"My card number is {CARD}.")
        await line.press(f"{digits}#")
        await line.hear()
        # The last one is cut in the middle of the number.
        for answer in [(200, json.dumps({"card": digits})), (402, f"Declined: {CARD}"), (402, f"{'x ' * 250}{digits}")]:
            endpoint.answers.append(answer)
            model.replies.append(CLAIM)
            await line.say("Please open a claim.")
    assert len(endpoint.requests) == 3 and server.holds("Please open a claim.")
    for part in (CARD[:9], digits[:8]):
        assert part not in str(model.requests) and not server.holds(part)


async def test_a_frame_over_the_size_limit_closes_the_socket_and_leaves_the_call(start, model):
    server = start(edit=lambda config: f"{config}\n{PATIENT}request_bytes = 100000\n")
    async with dial(server) as line:
        await line.say(OPENING[1])
        with pytest.raises(ConnectionClosed):
            await line.say("word " * 20_000)
    async with dial(server, greeting=None) as line:
        await line.say("Are you there?")
        assert CONTRACT in model.prompt() and "word word" not in model.prompt()


async def test_a_call_goes_on_after_a_drain_and_after_a_crash(start, model):
    server = start()
    async with dial(server) as line:
        await line.say(OPENING[1])
        server.process.send_signal(signal.SIGTERM)
        await line.socket.wait_closed()
        assert line.socket.close_code == 1012
    assert await asyncio.to_thread(server.process.wait) == 0
    server.start()
    async with dial(server, greeting=None, session_id="VX2") as line:
        model.replies.append(Stalled(""))
        await line.speak("Which contract was that?")
        await until(lambda: len(model.requests) == 2)
        server.kill()
    server.start()
    async with dial(server, greeting=model.default, session_id="VX3"):
        assert CONTRACT in model.prompt() and model.prompt().endswith("Which contract was that?")
        assert model.prompt().count(GREETING) == 1


async def test_a_tool_that_outlives_its_socket_reaches_the_caller_or_the_record(start, model, endpoint):
    server = start()

    async def drop_during_a_tool(line):
        count = len(endpoint.requests)
        endpoint.gate.clear()
        model.replies.append(ToolCall("open_claim", {"contract": CONTRACT, "attempt": count}, "One moment."))
        await line.say(f"{OPENING[1]} Please open a claim.")
        await until(lambda: len(endpoint.requests) > count)

    async with dial(server) as line:
        await drop_during_a_tool(line)
    async with dial(server, greeting=None) as line:
        await asyncio.sleep(0.3)
        endpoint.gate.set()
        assert await line.hear() == model.default and "CL-70415" in model.prompt()
        await drop_during_a_tool(line)
        server.kill()
    server.start()
    async with dial(server, greeting=model.default) as line:
        assert "connection_lost" in model.prompt()
        await drop_during_a_tool(line)
    asyncio.get_running_loop().call_later(0.3, endpoint.gate.set)
    await hang_up(server)
    record = server.rpc("EndCall", {"callId": "CA1"})["record"]
    assert [status for _, status in actions(record)] == ["done", "failed", "done"]


async def test_a_failed_tool_is_told_to_the_model_and_a_failed_model_to_the_caller(start, model, endpoint):
    server = start()
    async with dial(server) as line:
        for call, answer, told in [
            (CLAIM, (422, "No such contract"), "No such contract"),
            (CLAIM, (307, ""), "http_307"),
            (CLAIM, (200, "x " * 200_000), "result_too_large"),
            (ToolCall("open_claim", ["a list"]), None, "arguments_must_be_a_json_object"),
            (ToolCall("made_up", {}), None, "no_such_tool"),
        ]:
            endpoint.answers += [answer] if answer else []
            model.replies.append(call)
            assert await line.say("Please open a claim.") == model.default
            assert told in model.requests[-1]["messages"][-1]["content"]
        assert [request["path"] for request in endpoint.requests] == ["/claims"] * 3
        assert {status for _, status in actions(view(server, "CA1"))} == {"failed"}
        model.close()
        assert "cannot get that done" in await line.say("Hello?")


async def test_an_irreversible_tool_needs_a_yes_and_is_not_run_again_after_its_deadline(start, model, endpoint):
    server = start(edit=lambda config: config.replace("timeout_ms = 8000", "timeout_ms = 500"))
    cancel = ToolCall("cancel_contract", {})
    async with dial(server) as line:
        model.replies += [cancel, "Do you confirm that I should cancel your contract?"]
        assert "confirm" in await line.say("I want to cancel my contract.") and not endpoint.requests
        endpoint.gate.clear()
        model.replies += [cancel, cancel, "I could not check that it went through."]
        assert "could not check" in await line.say("Yes.")
        await until(lambda: endpoint.requests)
        assert len(endpoint.requests) == 1 and actions(view(server, "CA1")) == [("cancel_contract", "pending")]


async def test_the_agent_hangs_up_or_transfers_unless_the_caller_speaks(start, model):
    server = start()
    async with dial(server) as line:
        model.replies.append(ToolCall("hang_up", {}, QUESTION * 3))
        await line.say(OPENING[0])
        model.replies += [ToolCall("transfer_to_human", {}), "Hold on."]
        assert await line.say("No, wait, I want a person.") == "Hold on."
        assert model.requests[-1]["tool_choice"] == "none"
        end = await line.frame()
        assert end["type"] == "end"
    dialled = VoiceResponse()
    dialled.dial(HUMAN)
    twiml = await hang_up(server, session_status="ended", call_status="in-progress", HandoffData=end["handoffData"])
    assert canonical(twiml) == canonical(dialled)
    assert actions(profile(server)["recentRecords"][0]) == [("hang_up", "failed"), ("transfer_to_human", "done")]

    async with dial(server, "CA2") as line:
        model.replies.append(ToolCall("hang_up", {}, "Bye."))
        assert await line.say("Goodbye.") == "Bye." and await line.frame() == {"type": "end"}


async def test_an_outbound_call_is_with_the_number_called_and_a_machine_leaves_no_record(start, model, endpoint):
    server = start()
    setup = {"direction": "outbound-api", "from_number": OUR_NUMBER, "to_number": PHONE}
    async with dial(server, **setup, custom_parameters={"customer_id": "C-42"}) as line:
        model.replies.append(CLAIM)
        await line.say("Please leave a message after the tone.")
    about = endpoint.requests[0]["call"]
    assert (about["phone"], about["customer_id"], about["verified"]) == (PHONE, "C-42", False)
    assert call_back(server, session_status=None, call_status="in-progress").status_code == 200
    assert view(server, "CA1")["state"] == "CALL_STATE_LIVE"
    await hang_up(server, session_status=None, AnsweredBy="machine_end_beep")
    assert "record" not in server.rpc("EndCall", {"callId": "CA1"})
    with pytest.raises(ConnectionClosed, match="the call has ended"):
        async with dial(server, **setup, custom_parameters={"customer_id": "C-42"}):
            pass


async def test_only_what_the_tenants_token_signed_is_served(start):
    server = start(edit=lambda config: f"{config}\n[tenants.other]\n[agents.modelless]\n")
    make_key(server)
    with_query, with_port = f"{SOCKET}?b=2&a=%C3%A9", SOCKET.replace(HOST, f"{HOST}:443")
    shared_key = {"x-twilio-webhooks-signature-settings": "key=webhooks_sharedkey_1,algorithm=HMAC_SHA256"}
    for url, headers in [
        (SOCKET, signed(with_port)),
        (with_query, signed(with_query)),
        (with_query, signed(SOCKET, {"b": "2", "a": "é"})),
        (SOCKET, signed(SOCKET, algorithm="HMAC_SHA256") | shared_key),
    ]:
        async with open_socket(server, url, headers) as socket:
            assert socket.response.status_code == 101
    base = SOCKET.removesuffix("/default/default")
    for url, headers, status in [
        (SOCKET, {}, 403),
        (SOCKET, signed(SOCKET, token="another"), 403),
        (f"{base}/default/modelless", signed(SOCKET), 403),
        (f"{base}/other/default", None, 403),
        (f"{base}/default/unknown", None, 404),
        (f"{base}/default/modelless", None, 400),
    ]:
        with pytest.raises(InvalidStatus) as raised:
            await open_socket(server, url, headers)
        assert raised.value.response.status_code == status, url
    assert call_back(server, token="another").status_code == 403
    assert "Dial" not in call_back(server, HandoffData='{"transfer_to": "+4420</Dial><Say>hi"}').text


async def test_a_french_caller_is_answered_in_french_and_may_hang_up_during_the_goodbye(start, model):
    server = start(edit=lambda config: config.replace("en-GB", "fr-FR"))
    async with dial(server) as line:
        assert "Je regrette" in await line.say("mot " * 10_000)
        model.replies.append(ToolCall("hang_up", {}, "Au revoir, et bonne journée. " * 10))
        await line.say("Mon numéro de contrat est le quarante-quatre soixante et onze zéro neuf vingt-trois.")
        await until(lambda: actions(view(server, "CA1")) == [("hang_up", "done")])
    # Stopping waits for the conversation to record its end.
    server.process.send_signal(signal.SIGTERM)
    await asyncio.to_thread(server.process.wait)
    server.start()
    call = view(server, "CA1")
    assert CONTRACT in values(call) and actions(call) == [("hang_up", "done")]

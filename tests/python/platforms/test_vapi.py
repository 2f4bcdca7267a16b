"""Requests and webhooks that Vapi's own SDK accepts as its schema. Vapi itself is not reached."""

import json
from datetime import UTC, datetime

import pytest
from vapi import types
from vapi.core.pydantic_utilities import parse_obj_as

from support.calls import CONTRACT, OPENING, PHONE, values
from support.hosted import EXAMPLES, ask, assert_in_schema, example, make_key, record_of

BOT_NUMBER = "+442079460000"
PROMISE = "I will call you back tomorrow."


def checked(schema, body):
    assert_in_schema(parse_obj_as(schema, body))
    return body


class Vapi:
    def __init__(self, server, key):
        self.server, self.key = server, key
        self.assistant = checked(types.CreateAssistantDto, example("vapi.json", server, key))

    def dial(self, call_id, kind="inboundPhoneCall", **customer):
        now = datetime.now(UTC).isoformat()
        self.customer = checked(types.CreateCustomerDto, {"number": PHONE, **customer})
        call = {"id": call_id, "orgId": "org-1", "type": kind, "createdAt": now, "updatedAt": now}
        self.call = checked(types.Call, call | {"customer": self.customer})
        self.history, self.artifact = list(self.assistant["model"]["messages"]), []

    def note(self, role, **fields):
        times = {"time": 1.0, "secondsFromStart": 1.0} | ({"endTime": 2.0} if role in ("user", "bot") else {})
        self.artifact.append({"role": role, **times, **fields})

    def say(self, text, **spread):
        self.history.append({"role": "user", "content": text, "metadata": {"wordLevelConfidence": []}})
        self.note("user", message=text)
        own = {"call": self.call, "customer": self.customer, "phoneNumber": {"number": BOT_NUMBER}}
        model = self.assistant["model"]
        reply = ask(model["url"], model["headers"], self.history, **own, metadata={"desk": "secret-desk"}, **spread)
        # Vapi's history has a transcription of the bot's speech, and not the model's text.
        self.history.append({"role": "assistant", "content": reply.lower().rstrip(".")})
        self.note("bot", message=reply.lower().rstrip("."))

    def use_tool(self, name, result):
        call = {"id": f"id-{name}", "type": "function", "function": {"name": name, "arguments": "{}"}}
        self.history.append({"role": "assistant", "content": None, "tool_calls": [call]})
        self.history.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        self.note("tool_calls", message="", toolCalls=[call])
        self.note("tool_call_result", toolCallId=call["id"], name=name, result=result)

    def hang_up(self, reason="customer-ended-call", headers=None):
        report = {"type": "end-of-call-report", "endedReason": reason, "call": self.call, "customer": self.customer}
        report |= {"artifact": {"messages": self.artifact}, "analysis": {}, "startedAt": self.call["createdAt"]}
        return self.post(checked(types.ServerMessageEndOfCallReport, report), headers)

    def post(self, message, headers=None):
        hook = self.assistant["server"]
        path, headers = hook["url"].removeprefix(self.server.url), hook["headers"] if headers is None else headers
        return self.server.post(path, {"message": message}, headers=headers).status_code


@pytest.fixture
def vapi(serve, model, request):
    server = serve("--upstream-url", model.url, config=getattr(request, "param", ""))
    return Vapi(server, make_key(server))


def test_a_call_runs_through_to_its_profile(vapi, model):
    vapi.dial("first")
    vapi.say(OPENING[0], crm_token="secret-token")
    vapi.say(OPENING[1])
    vapi.use_tool("open_claim", '{"claim_id": "CL-70415"}')
    model.replies.append(PROMISE)
    vapi.say("What happens next?")
    assert CONTRACT in model.prompt()
    upstream = json.dumps([model.requests, model.headers])
    assert not [private for private in (PHONE, BOT_NUMBER, "org-1", "secret-", vapi.key) if private in upstream]

    vapi.note("user", message="My e-mail is alice@example.com, goodbye.")
    assert [vapi.hang_up(), vapi.hang_up()] == [200, 200]
    known = vapi.server.rpc("ProfileService/GetProfile", {"caller": {"phone": PHONE}}, vapi.key)
    [record] = known["recentRecords"]
    assert (known["profile"]["name"], known["profile"]["callCount"]) == ("Alice Morgan", 1)
    assert {CONTRACT, "alice@example.com"} <= set(values(record)) and len(record["followUps"]) == 1
    assert [action["ids"] for action in record["actions"]] == [["CL-70415"]]

    vapi.dial("second")
    vapi.say("Hello, my name is Alice Morgan.")
    assert "water leak" in model.prompt()


def test_a_call_that_never_reached_the_proxy_is_recorded_from_its_report(vapi):
    vapi.dial("call", externalId="C-42")
    vapi.note("user", message=OPENING[1])
    vapi.use_tool("open_claim", '{"claim_id": "CL-70415"}')
    assert vapi.hang_up() == 200
    known = vapi.server.rpc("ProfileService/GetProfile", {"caller": {"customerId": "C-42"}}, vapi.key)
    [record] = known["recentRecords"]
    assert CONTRACT in values(record) and record["actions"][0]["ids"] == ["CL-70415"]


def test_voicemail_records_nothing(vapi):
    for call_id, reaches_the_proxy in (("seen", True), ("unseen", False)):
        vapi.dial(call_id, "outboundPhoneCall")
        vapi.note("user", message="My name is Alice Morgan.")
        if reaches_the_proxy:
            vapi.say("Please leave a message.")
        assert vapi.hang_up("voicemail") == 200
    assert vapi.server.rpc("GetCall", {"callId": "seen"}, vapi.key)["call"]["state"] == "CALL_STATE_ENDED"
    assert [record_of(vapi.server, vapi.key, call_id) for call_id in ("seen", "unseen")] == [None, None]


def test_only_an_inbound_phone_call_vouches_for_its_customer(vapi, model):
    vapi.dial("first", externalId="C-42")
    vapi.say(OPENING[0])
    vapi.hang_up()
    for kind, is_shown in (("inboundPhoneCall", True), ("outboundPhoneCall", False), ("webCall", False)):
        vapi.dial(kind, kind, externalId="C-42")
        vapi.say("Hello?")
        assert ("Alice" in model.prompt()) == is_shown, kind


@pytest.mark.parametrize("vapi", ["[tenants.other]"], indirect=True)
def test_a_report_needs_a_key_and_reaches_its_tenant_only(vapi):
    other = make_key(vapi.server, "other")
    vapi.dial("call")
    vapi.say(OPENING[1])
    assert vapi.hang_up(headers={}) == 401
    assert vapi.post({"type": "status-update", "call": vapi.call}) == 200
    assert vapi.post({"type": "end-of-call-report"}) == 400
    assert vapi.hang_up(headers={"x-api-key": other}) == 200
    assert vapi.server.rpc("GetCall", {"callId": "call"}, vapi.key)["call"]["state"] == "CALL_STATE_LIVE"
    assert CONTRACT in values(record_of(vapi.server, other, "call"))


@pytest.mark.parametrize("vapi", [(EXAMPLES / "tool-outcomes.toml").read_text()], indirect=True, ids=["outcomes"])
def test_tools_verify_the_caller_and_carry_their_consent(vapi, model):
    verified = '{"verified": true, "customer": {"id": "C-42"}}'
    for call_id, consent in (("declined", "no"), ("agreed", "yes")):
        vapi.dial(call_id)
        vapi.say(OPENING[0])
        vapi.use_tool("verify_identity", verified)
        vapi.use_tool("record_consent", consent)
        vapi.hang_up()
    assert record_of(vapi.server, vapi.key, "agreed") and not record_of(vapi.server, vapi.key, "declined")

    vapi.dial("next")
    vapi.say("Hello, my name is Alice Morgan.")
    assert "water leak" not in model.prompt()
    vapi.use_tool("verify_identity", verified)
    vapi.say("Do you have my file?")
    assert "water leak" in model.prompt()

"""Requests and webhooks that ElevenLabs' own SDK accepts as its schema. ElevenLabs itself is not reached."""

import hmac
import json
import time

import pytest
from elevenlabs import types
from elevenlabs.webhooks_custom import WebhooksClient

from support.calls import CONTRACT, HEARD, OPENING, PHONE, UNHEARD, values
from support.hosted import ask, assert_in_schema, example, make_key, record_of

SECRET = "wsec_of_this_test"
CONFIG = '[tenants.default]\nelevenlabs_webhook_secret_env = "ELEVENLABS_WEBHOOK_SECRET"'


def checked(schema, body):
    assert_in_schema(schema.model_validate(body))
    return body


def sign(body, secret=SECRET, age_secs=0):
    at = int(time.time()) - age_secs
    return f"t={at},v0={hmac.new(secret.encode(), f'{at}.{body}'.encode(), 'sha256').hexdigest()}"


class ElevenLabs:
    def __init__(self, server, key):
        self.server, self.key = server, key
        self.llm = checked(types.CustomLlm, example("elevenlabs-llm.json", server, key))
        self.hook = checked(types.WebhookHmacSettings, example("elevenlabs-webhook.json", server, key))

    def dial(self, call_id):
        self.variables = {"system__conversation_id": call_id, "system__caller_id": PHONE}
        self.history, self.transcript = [{"role": "system", "content": "Be brief."}], []

    def note(self, role, message=None, **fields):
        self.transcript.append({"role": role, "message": message, "time_in_call_secs": 1, **fields})

    def note_tool(self, name, result):
        tool = {"request_id": f"id-{name}", "tool_name": name, "tool_has_been_called": True}
        self.note("agent", tool_calls=[tool | {"params_as_json": "{}"}])
        self.note("agent", tool_results=[tool | {"result_value": result, "is_error": False}])

    def say(self, text):
        def resolve(value):
            return value if isinstance(value, str) else value.get("secret_id") or self.variables[value["variable_name"]]

        headers = {name: resolve(value) for name, value in self.llm["request_headers"].items()}
        self.history.append({"role": "user", "content": text})
        own = {"user_id": "secret-user", "elevenlabs_extra_body": {"crm_token": "secret-token"}}
        reply = ask(self.llm["url"], headers, self.history, **own)
        self.history.append({"role": "assistant", "content": reply})
        self.note("user", text)
        self.note("agent", reply)

    def report(self, call_result="answered", **metadata):
        line = {"type": "twilio", "direction": "inbound", "external_number": PHONE, "agent_number": "+442079460000"}
        line |= {"phone_number_id": "n1", "stream_sid": "s1", "call_sid": "c1", "call_result": call_result}
        metadata |= {"start_time_unix_secs": int(time.time()) - 60, "call_duration_secs": 60, "phone_call": line}
        data = {"agent_id": "a1", "conversation_id": self.variables["system__conversation_id"], "status": "done"}
        data |= {f"has_{kind}audio": False for kind in ("", "user_", "response_", "auxiliary_")}
        data = checked(types.GetConversationResponseModel, data | {"metadata": metadata, "transcript": self.transcript})
        return json.dumps({"type": "post_call_transcription", "event_timestamp": int(time.time()), "data": data})

    def hang_up(self, **options):
        body = self.report(**options)
        signature = sign(body)
        assert WebhooksClient(client_wrapper=None).construct_event(body, signature, SECRET) == json.loads(body)
        return self.post(body, {"elevenlabs-signature": signature})

    def post(self, body, headers):
        path = self.hook["webhook_url"].removeprefix(self.server.url)
        headers = {"content-type": "application/json"} | self.hook["request_headers"] | headers
        return self.server.post(path, content=body, headers=headers).status_code


@pytest.fixture
def elevenlabs(serve, model):
    server = serve("--upstream-url", model.url, config=CONFIG, env={"ELEVENLABS_WEBHOOK_SECRET": SECRET})
    return ElevenLabs(server, make_key(server))


def test_a_call_runs_through_to_its_profile(elevenlabs, model):
    elevenlabs.dial("first")
    elevenlabs.say(OPENING[0])
    model.replies.append(f"{HEARD} {UNHEARD}")
    elevenlabs.say(OPENING[1])
    assert CONTRACT in model.prompt()
    upstream = json.dumps([model.requests, model.headers])
    assert not [private for private in (PHONE, "secret-", elevenlabs.key) if private in upstream]

    elevenlabs.transcript[-1] |= {"message": HEARD, "interrupted": True, "original_message": f"{HEARD} {UNHEARD}"}
    elevenlabs.note("user", "My e-mail is alice@example.com, goodbye.")
    assert [elevenlabs.hang_up(), elevenlabs.hang_up()] == [200, 200]
    known = elevenlabs.server.rpc("ProfileService/GetProfile", {"caller": {"phone": PHONE}}, elevenlabs.key)
    [record] = known["recentRecords"]
    assert (known["profile"]["name"], known["profile"]["callCount"]) == ("Alice Morgan", 1)
    assert {CONTRACT, "alice@example.com"} <= set(values(record)) and "voucher" not in str(known)

    elevenlabs.dial("second")
    elevenlabs.say("Hello, my name is Alice Morgan.")
    assert "water leak" in model.prompt()


def test_a_call_that_never_reached_the_proxy_is_recorded_from_its_report(elevenlabs):
    elevenlabs.dial("call")
    elevenlabs.note("user", OPENING[1])
    elevenlabs.note_tool("open_claim", '{"claim_id": "CL-70415"}')
    assert elevenlabs.hang_up() == 200
    record = record_of(elevenlabs.server, elevenlabs.key, "call")
    assert (record["phone"], record["actions"][0]["ids"]) == (PHONE, ["CL-70415"]) and CONTRACT in values(record)


def test_a_customer_id_does_not_vouch_for_whoever_answers_an_outbound_call(elevenlabs, model):
    headers = elevenlabs.llm["request_headers"]
    headers["x-customer-id"] = "C-42"
    elevenlabs.dial("first")
    elevenlabs.say(OPENING[0])
    elevenlabs.hang_up()
    for direction in ("inbound", "outbound"):
        headers["x-direction"] = direction
        elevenlabs.dial(direction)
        elevenlabs.say("Hello?")
        assert ("Alice" in model.prompt()) == (direction == "inbound")


def test_voicemail_records_nothing_however_it_is_told(elevenlabs):
    detected = {"features_usage": {"voicemail_detection": {"enabled": True, "used": True}}}
    for number, sign_of_it in enumerate([{"call_result": "voicemail"}, detected, {}]):
        elevenlabs.dial(f"call-{number}")
        elevenlabs.say("My name is Alice Morgan, please leave a message.")
        if not sign_of_it:
            elevenlabs.note_tool("voicemail_detection", '{"status": "success"}')
        assert elevenlabs.hang_up(**sign_of_it) == 200
        assert record_of(elevenlabs.server, elevenlabs.key, f"call-{number}") is None


def test_a_report_needs_the_key_and_a_fresh_signature(elevenlabs):
    elevenlabs.dial("call")
    elevenlabs.note("user", OPENING[1])
    body = elevenlabs.report()
    for signature in ("", "t=1", sign(body, "another secret"), sign(body + " "), sign(body, age_secs=3600)):
        assert elevenlabs.post(body, {"elevenlabs-signature": signature}) == 401, signature
    assert elevenlabs.post(body, {"elevenlabs-signature": sign(body), "x-api-key": ""}) == 401
    audio = json.dumps({"type": "post_call_audio", "data": {"conversation_id": "call"}})
    assert elevenlabs.post(audio, {"elevenlabs-signature": sign(audio)}) == 200
    assert record_of(elevenlabs.server, elevenlabs.key, "call") is None


def test_the_server_does_not_start_without_the_secret_that_it_names(serve):
    with pytest.raises(AssertionError, match=r"tenants\.default\.elevenlabs_webhook_secret_env"):
        serve(config=CONFIG, env={"ELEVENLABS_WEBHOOK_SECRET": " "})

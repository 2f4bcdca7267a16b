"""The RPCs over HTTP: their description in OpenAPI, and compression, deadlines and streams as Connect has them."""

import gzip
import json
import struct

import grpc
import jsonschema
import openapi_spec_validator
import pytest

from support.calls import OPENING, PHONE
from support.model import Stalled
from support.server import ROOT

START = "/callmem.v1.CallService/StartCall"
OPENAPI = json.loads((ROOT / "clients/openapi.json").read_text())


def test_the_openapi_file_describes_what_the_server_takes_and_gives(serve):
    openapi_spec_validator.validate(OPENAPI)
    schemas = OPENAPI["components"]["schemas"]
    strict = {"components": {"schemas": {name: it | {"additionalProperties": False} for name, it in schemas.items()}}}
    server, call, caller = serve(), {"callId": "c1"}, {"caller": {"phone": PHONE}}
    messages = [{"id": text, "role": "ROLE_CALLER", "text": text} for text in OPENING]
    whole_call = [
        ("CallService/StartCall", call | caller | {"locale": "en-GB", "metadata": {"line": "claims"}}),
        ("CallService/AddTurn", call | {"messages": messages}),
        ("CallService/GetCall", call),
        ("CallService/EndCall", call),
        ("ProfileService/GetProfile", caller),
        ("PrivacyService/ExportCaller", caller),
        ("PrivacyService/EraseCaller", caller),
    ]
    for path, request in [(f"/callmem.v1.{name}", it) for name, it in whole_call] + [
        (it, {}) for it in OPENAPI["paths"]
    ]:
        operation, response = OPENAPI["paths"][path]["post"], server.post(path, request)
        assert response.status_code == 200 or (not request and "no such route" not in response.text), response.text
        described = operation["responses"].get(str(response.status_code), operation["responses"]["default"])
        for value, body in ((request, operation["requestBody"]), (response.json(), described)):
            jsonschema.validate(
                value, strict | body["content"]["application/json"]["schema"], jsonschema.Draft202012Validator
            )


def test_a_compressed_request_is_held_to_the_size_limit(serve):
    server = serve(config="[limits]\nrequest_bytes = 10000")
    small, large = b'{"callId": "c1"}', b'{"callId": "c1"}' + b" " * 10_000
    for body, headers, status, said in [
        (gzip.compress(small), {"content-encoding": "gzip"}, 200, "c1"),
        (gzip.compress(large), {"content-encoding": "gzip"}, 400, "once decompressed"),
        (gzip.compress(small)[:-9], {"content-encoding": "gzip"}, 400, "not valid gzip"),
        (small, {"content-encoding": "br"}, 501, "must be gzip"),
        (small, {"connect-timeout-ms": "soon"}, 400, "connect-timeout-ms"),
        (b"\x0a\x7f", {"content-type": "application/proto"}, 400, "request: "),
        (small, {"content-type": "application/xml"}, 415, "application/proto"),
    ]:
        response = server.post(START, content=body, headers={"content-type": "application/json"} | headers)
        assert response.status_code == status and said in response.text, response.text

    options = [("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(server.address, options, grpc.Compression.Gzip) as channel:
        # The call's id, and then instructions of 1,024 or 16,384 bytes.
        assert b"c2" in channel.unary_unary(START)(b"\x0a\x02c2\x2a\x80\x08" + b"a " * 512)
        with pytest.raises(grpc.RpcError, match="decompressing"):
            channel.unary_unary(START)(b"\x0a\x02c3\x2a\x80\x80\x01" + b"a " * 8192)


def test_a_stream_ends_with_its_error_and_at_its_deadline(serve, model):
    server = serve("--upstream-url", model.url, config='[agents.default]\nmodel = "gpt-4o-mini"')
    server.rpc("StartCall", {"callId": "c1"})

    def last_message(call_id, extra=b"", **headers):
        request = json.dumps(
            {"turn": {"callId": call_id, "messages": [{"role": "ROLE_CALLER", "text": "Hi"}]}}
        ).encode()
        headers = {"content-type": "application/connect+json"} | headers
        body = struct.pack(">BI", 0, len(request)) + request + extra
        rest = server.post("/callmem.v1.CallService/Respond", content=body, headers=headers).content
        while rest[0] == 0:
            rest = rest[5 + int.from_bytes(rest[1:5]) :]
        return json.loads(rest[5:]).get("error", {}).get("code")

    assert last_message("c1") is None
    assert last_message("unknown") == "not_found" and last_message("c1", b"\0") == "invalid_argument"
    model.replies.append(Stalled("Let me see."))
    assert last_message("c1", **{"connect-timeout-ms": "200"}) == "deadline_exceeded"

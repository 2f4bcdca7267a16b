import json
import socket

import pytest

from support.collector import Collector
from support.traffic import chat, play_sample, say, with_model

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
CALLER = {"phone": "+33639981234", "customerId": "CUST-7781"}
PLANTED = ["39981234", "CUST-7781", "Guillemot", "HB00472916", "Carmélites", "72415893", "Valmont", "Zanzibar"]


@pytest.fixture
def collector():
    receiver = Collector()
    yield receiver
    receiver.close()


def stop(server):
    """A server that is asked to stop exports what it has left."""
    server.process.terminate()
    assert server.process.wait(30) == 0


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_spans_join_the_clients_trace_and_hold_nothing_personal(serve, model, collector, protocol):
    env = collector.env(protocol) | {"OTEL_EXPORTER_OTLP_HEADERS": "x-api-key=k1"}
    server = serve(config=with_model(model), env=env)
    answers = play_sample(server, "room_+33639981234", caller=CALLER, metadata={"note": "Zanzibar"})
    server.rpc("EndCall", {"callId": "room_+33639981234"})
    model.default = "Zanzibar, bien noté."
    assert chat(server, "c2", "Je pars à Zanzibar", traceparent=f"00-{TRACE}-{PARENT}-01").status_code == 200
    stop(server)

    *turns, joined = collector.spans("turn")
    assert [span.attributes["callmem.tokens.total"] for span in turns] == [each["tokens"]["total"] for each in answers]
    assert len({span.attributes["gen_ai.conversation.id"] for span in turns}) == 1
    assert (joined.trace, joined.parent) == (TRACE, PARENT)

    compactions = collector.spans("compaction")
    assert compactions
    assert {span.parent for span in compactions} <= {span.id for span in turns}
    assert {span.id for span in [*turns, joined]} <= {span.parent for span in collector.spans("store write")}
    [ended] = collector.spans("call ended")
    assert (ended.attributes["callmem.call.turns"], ended.attributes["callmem.call.basis"]) == (len(turns), "estimated")

    [generation] = collector.spans("chat gpt-4o-mini")
    assert (generation.trace, generation.parent) == (TRACE, joined.id)
    input_tokens = len(json.dumps(model.requests[0])) // 4
    assert {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "gpt-4o-mini",
        "gen_ai.response.finish_reasons": ["stop"],
        "gen_ai.usage.input_tokens": input_tokens,
        "gen_ai.usage.output_tokens": 3,
        "gen_ai.usage.cost": pytest.approx((0.15 * input_tokens + 0.6 * 3) / 1e6),
        "gen_ai.conversation.id": "c2",
        "session.id": "c2",
        "langfuse.observation.type": "generation",
        "langsmith.span.kind": "llm",
        "langsmith.metadata.thread_id": "c2",
    }.items() <= generation.attributes.items()

    assert sum(point.as_int for point in collector.metrics()["callmem.turns"].sum.data_points) == len(turns) + 1
    assert all(headers["x-api-key"] == "k1" for headers in collector.headers)
    assert [text for text in PLANTED if collector.holds(text)] == []


def test_the_light_models_jobs_are_traced_and_billed_to_their_call(serve, model, collector):
    config = with_model(model, 'agents.light = { light_model = "gpt-4o-mini" }')
    server = serve(config=config, env=collector.env())
    [answer] = play_sample(server, "c1", 3, agent="light")
    server.rpc("EndCall", {"callId": "c1"})
    stop(server)
    jobs = [span.attributes for span in collector.spans("chat gpt-4o-mini")]
    assert {(job["callmem.purpose"], job["session.id"]) for job in jobs} == {("job", "c1")}
    reported = sum(job.get("gen_ai.usage.input_tokens", 0) for job in jobs)
    [ended] = collector.spans("call ended")
    assert ended.attributes["callmem.call.input_tokens"] - answer["tokens"]["total"] == reported > 0


def test_content_is_exported_on_request_but_never_a_secret_or_after_a_refusal(serve, collector):
    server = serve(config="telemetry.export_content = true", env=collector.env())
    server.rpc("StartCall", {"callId": "c1", "locale": "en-GB"})
    say(server, "c1", "Where to?", "I am going to Zanzibar")
    pin = {"role": "ROLE_CALLER", "text": "my PIN is 739154", "secret": True}
    assert "739154" in json.dumps(server.rpc("AddTurn", {"callId": "c1", "messages": [pin]}))
    server.rpc("UpdateCall", {"callId": "c1", "consent": {"state": "CONSENT_STATE_REFUSED"}})
    say(server, "c1", "And then?", "Then to Timbuktu")
    stop(server)

    first = json.loads(collector.spans("turn")[0].attributes["gen_ai.input.messages"])
    assert first[1] == {"role": "user", "parts": [{"type": "text", "content": "I am going to Zanzibar"}]}
    assert not collector.holds("739154")
    assert not collector.holds("Timbuktu")


def test_a_trace_that_the_client_does_not_sample_is_not_exported(serve, model, collector):
    server = serve(config=with_model(model), env=collector.env())
    chat(server, "unsampled", "Bonjour", traceparent=f"00-{TRACE}-{PARENT}-00")
    chat(server, "malformed", "Bonjour", traceparent="00-nonsense")
    server.post("/callmem.v1.CallService/AddTurn", {"callId": "never-started"})
    stop(server)
    assert not collector.holds("unsampled")
    assert [span.failed for span in collector.spans("turn")] == [False, True]


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_a_collector_that_never_answers_holds_up_no_turn(serve, protocol):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {
            "OTEL_SDK_DISABLED": "false",
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
            "OTEL_BSP_MAX_QUEUE_SIZE": "4",
            "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "2",
        }
        server = serve(env=env)
        assert all(answer["durable"] for answer in play_sample(server, "c1"))
        # The queue overflowed while the first export was still waiting, and every turn was answered meanwhile.
        assert "SpanDroppingStarted" in server.log
        stop(server)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"ENDPOINT": "localhost:4318"}, "OTEL_EXPORTER_OTLP_ENDPOINT: must be an http or https URL"),
        ({"ENDPOINT": "http://127.0.0.1:4318", "PROTOCOL": "xml"}, "PROTOCOL: must be http/protobuf or grpc"),
    ],
)
def test_a_bad_exporter_setting_stops_the_start_and_is_named(serve, variables, message):
    env = {f"OTEL_EXPORTER_OTLP_{name}": value for name, value in variables.items()}
    with pytest.raises(AssertionError, match=message):
        serve(env=env | {"OTEL_SDK_DISABLED": "false"})


def test_json_logs_name_the_call(serve):
    server = serve(config='telemetry.log_format = "json"')
    play_sample(server, "c1", 7)
    server.rpc("EndCall", {"callId": "c1"})
    [ended] = [line for line in map(json.loads, server.log.splitlines()) if line["message"] == "call ended"]
    assert (ended["call_id"], ended["turns"]) == ("c1", 3)
    assert "Guillemot" not in server.log


def test_a_span_names_the_model_that_the_client_chose(serve, model, collector):
    server = serve("--upstream-url", model.url, env=collector.env("grpc"))
    request = {"model": "their-model", "messages": [{"role": "user", "content": "Hello"}]}
    for headers in [{"x-call-id": "c1"}, {}]:
        server.post("/v1/chat/completions", request, headers=headers).raise_for_status()
    stop(server)
    names = ["gen_ai.request.model", "gen_ai.response.model", "callmem.model"]
    named = [[span.attributes[name] for name in names] for span in collector.spans("chat their-model")]
    assert named == [["their-model", "their-model", "upstream"]] * 2

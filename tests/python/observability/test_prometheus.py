import json
import math
import re
import shutil
import socket
import subprocess
import time
from contextlib import suppress

import httpx
import pytest

from support.server import ROOT
from support.traffic import chat, make_key, play_sample, say, with_model

RULES = ROOT / "deploy/prometheus"
DASHBOARD = json.loads((ROOT / "deploy/grafana/callmem.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]


def program(name):
    assert shutil.which(name), f"{name} is not installed: run scripts/test"
    return name


def get(url, **options):
    return httpx.get(url, trust_env=False, verify=False, **options)


def total(metrics, name, *labels):
    lines = [line for line in metrics.splitlines() if line.startswith(name + "{")]
    return sum(float(line.split()[-1]) for line in lines if all(label in line for label in labels))


@pytest.fixture
def prometheus(tmp_path):
    """Starts one with the shipped configuration, pointed at a server. Returns a function that runs a query."""
    processes = []

    def start(server):
        config = (RULES / "prometheus.yml").read_text().replace("127.0.0.1:7070", server.address).replace("15s", "1s")
        (tmp_path / "prometheus.yml").write_text(config)
        shutil.copy(RULES / "alerts.yml", tmp_path)
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
        processes.append(subprocess.Popen([program("prometheus"), *flags, "--log.level=error"], cwd=tmp_path))

        def query(expression):
            with suppress(httpx.TransportError):
                response = get(f"http://{address}/api/v1/query", params={"query": expression})
                if response.status_code != 503:
                    assert response.is_success, response.text
                    values = [float(each["value"][1]) for each in response.json()["data"]["result"]]
                    return [value for value in values if not math.isnan(value)]
            return []

        return query

    yield start
    for process in processes:
        process.kill()
        process.wait()


def test_every_alert_fires_over_its_threshold_and_not_under_it():
    subprocess.run([program("promtool"), "test", "rules", RULES / "alerts.test.yml"], check=True)
    tested = re.findall(r"alertname: (\w+)", (RULES / "alerts.test.yml").read_text())
    assert re.findall(r"alert: (\w+)", (RULES / "alerts.yml").read_text()) == tested


def test_prometheus_finds_data_for_every_query_of_the_dashboard_and_the_alerts(serve, model, prometheus):
    server = serve(config=with_model(model))
    query = prometheus(server)
    variables = {"$tenant": ".*", "$agent": ".*", "$__rate_interval": "1m"}
    waiting = {re.sub(r"\$\w+", lambda name: variables[name[0]], each) for each in QUERIES}
    selectors = re.findall(r"(?:callmem|gen_ai_client)_\w+(?:\{.*?\})?", (RULES / "alerts.yml").read_text())
    waiting |= set(selectors)
    assert len(waiting) > 25

    for number in range(60):
        play_sample(server, f"long-{number}", caller={"customerId": f"C-{number}"})
        chat(server, f"short-{number}", "Bonjour")
        for call_id in (f"long-{number}", f"short-{number}"):
            server.rpc("EndCall", {"callId": call_id})
        server.rpc("PrivacyService/EraseCaller", {"caller": {"customerId": f"C-{number}"}})
        # The stand-in refuses a result that answers no call, which makes a failed try.
        server.post("/v1/chat/completions", {"model": "any", "messages": [{"role": "tool", "content": "?"}]})
        model.refusals.clear()
        waiting = {each for each in waiting if not query(each)}
        if not waiting:
            break
        time.sleep(0.5)
    assert not waiting
    assert query("up") == [1]

    metrics = get(server.url + "/metrics").text
    assert total(metrics, "callmem_erasures_total") == number + 1
    subprocess.run([program("promtool"), "check", "metrics"], input=metrics, text=True, check=True)


def test_the_figures_add_up_and_estimates_are_kept_apart(serve, model):
    server = serve(config=with_model(model))
    answers = play_sample(server, "long")
    chat(server, "short", "Bonjour")
    assert total(get(server.url + "/metrics").text, "callmem_calls_held") == 2
    for call_id in ("long", "short", "long"):
        server.rpc("EndCall", {"callId": call_id})

    metrics = get(server.url + "/metrics").text
    counted, reported = sum(answer["tokens"]["total"] for answer in answers), len(json.dumps(model.requests[0])) // 4
    for name in ("callmem_call_input_tokens_sum", "callmem_input_tokens_total"):
        assert (total(metrics, name, '"estimated"'), total(metrics, name, '"reported"')) == (counted, reported)
    assert total(metrics, "callmem_call_cost_sum", '"reported"') == pytest.approx((0.15 * reported + 0.6) / 1e6)
    assert [total(metrics, "callmem_calls_total", '"0-3"', flag) for flag in ('"true"', '"false"')] == [1, 1]
    steps = [answer["compaction"].get("step") for answer in answers]
    assert total(metrics, "callmem_compactions_total", '"applied"') == steps.count("COMPACTION_STEP_APPLIED") > 0
    assert total(metrics, "callmem_calls_held") == 0


def test_each_kind_of_context_error_is_counted(serve):
    server = serve("--window", 400)
    server.rpc("StartCall", {"callId": "c1", "locale": "en-GB"})
    say(server, "c1", "What is your phone number?", "It is 07700 900123")
    say(server, "c1", "What is your phone number?", "I told you")
    say(server, "c1", "Go on.", "and then it rained again " * 200)
    too_long = {"role": "ROLE_SYSTEM", "text": "Be brief. " * 400}
    server.rpc("StartCall", {"callId": "c2"})
    assert server.post("/callmem.v1.CallService/AddTurn", {"callId": "c2", "messages": [too_long]}).status_code == 400

    metrics = get(server.url + "/metrics").text
    kinds = ['"fact_asked_again"', '"cut"', '"overflow"']
    assert [total(metrics, "callmem_context_errors_total", kind) for kind in kinds] == [1, 1, 1]
    assert [total(metrics, "callmem_turns_total", result) for result in ('"durable"', '"refused"')] == [3, 1]


def test_a_key_needs_the_operations_scope_and_shows_its_own_tenant_only(serve):
    server = serve(config="[tenants.acme]\n[tenants.globex]")
    keys = {tenant: make_key(server, "calls,operations", tenant) for tenant in ("acme", "globex")}
    telephony = make_key(server, "calls", "acme")
    server.kill()
    server.start()
    for tenant, key in keys.items():
        server.rpc("StartCall", {"callId": f"{tenant}-call"}, key)
        say(server, f"{tenant}-call", "Bonjour", "Bonjour", key=key)

    for path in ("/metrics", "/console/data/overview", "/console/data/calls"):
        assert get(server.url + path).status_code == 401
        assert get(server.url + path, auth=("", telephony)).status_code == 403
        text = get(server.url + path, auth=("", keys["acme"])).text
        assert ("acme" in text, "globex" in text) == (True, False), path
    assert get(server.url + "/console/data/call?id=globex-call", auth=("", keys["acme"])).status_code == 404

"""SIGHUP."""

import json
import signal
import ssl
import subprocess

from websockets.asyncio.client import connect

from support.calls import until
from support.model import Model


async def reload(server, config):
    """Returns the line that the server logs about it."""

    def outcomes():
        return [line for line in server.log.splitlines() if "reloaded" in line or "reload is refused" in line]

    count = len(outcomes())
    (server.directory / "callmem.toml").write_text(config)
    server.process.send_signal(signal.SIGHUP)
    await until(lambda: len(outcomes()) > count)
    return outcomes()[-1]


def turn(server, call_id, agent=""):
    server.rpc("StartCall", {"callId": call_id, "agent": agent})
    return server.rpc("AddTurn", {"callId": call_id})


async def test_new_calls_get_the_new_agents_and_live_calls_keep_theirs(serve):
    # A call leaves memory at once, so each turn shows what it is loaded with.
    limits = "[limits]\ncache_idle_ms = 1\nsweep_interval_ms = 1\nwrite_deadline_ms = 30000\nload_deadline_ms = 30000"
    server = serve(
        "--window", 5000, config=f"[agents.a]\nwindow_tokens = 2000\n[agents.gone]\nwindow_tokens = 1000\n{limits}"
    )
    turn(server, "old", "a")
    assert "reloaded" in await reload(server, "[agents.a]\nwindow_tokens = 3000\n[agents.b]\nwindow_tokens = 4000")
    expected = {("old", "a"): 2000, ("new", "a"): 3000, ("b", "b"): 4000, ("flag", ""): 5000, ("gone", "gone"): 1000}
    assert {call: turn(server, *call)["tokens"]["window"] for call in expected} == expected

    good = "[agents.a]\nwindow_tokens = 6000\n"
    for number, (bad, cause) in enumerate(
        [
            ("[agents", "line 3"),
            ("[agents.b]\nwindow_tokens = 1", "agents.b.window_tokens"),
            ("[providers.p]\napi_key_env = 'CALLMEM_NO_SUCH_VARIABLE'", "provider `p`"),
            ("[tenants.t]\nagents = ['gone']", "tenants.t.agents"),
            ("[server]\ntls_certificate = 'none.crt'\ntls_key = 'none.key'", "none.crt"),
        ]
    ):
        outcome = await reload(server, good + bad)
        assert "refused" in outcome and cause in outcome
        assert turn(server, f"after-{number}", "a")["tokens"]["window"] == 3000


async def test_a_new_provider_answers_new_calls(serve, model):
    def config(name, url):
        return f"""
            providers.{name} = {{base_url = "{url}", api_key_env = "KEY"}}
            models.{name} = {{provider = "{name}", window_tokens = 8000}}
            agents.default.model = "{name}"
        """

    def chat(call_id):
        body = {"model": "any", "messages": [{"role": "user", "content": "Hello?"}]}
        response = server.post(
            "/v1/chat/completions", body, headers={"x-call-id": call_id, "authorization": "Bearer own"}
        )
        return response.json()["choices"][0]["message"]["content"]

    server, other = serve(config=config("first", model.url), env={"KEY": "operators"}), Model()
    other.default = "Hello from the second."
    assert chat("old") == model.default
    assert "reloaded" in await reload(server, config("second", other.url))
    assert (chat("old"), chat("new")) == (model.default, other.default)
    assert other.headers[0]["authorization"] == "Bearer operators"
    other.close()


async def test_a_socket_that_is_open_follows_its_tenant(serve, model):
    server = serve("--upstream-url", model.url, config="[agents.a]")
    async with connect(f"ws://{server.address}/v1/responses", proxy=None) as socket:

        async def outcome(call_id):
            metadata = {"call_id": call_id}
            await socket.send(
                json.dumps({"type": "response.create", "model": "m", "input": "Hi", "metadata": metadata})
            )
            while (event := json.loads(await socket.recv()))["type"] not in ("response.completed", "error"):
                pass
            return event

        assert (await outcome("before"))["type"] == "response.completed"
        assert "reloaded" in await reload(server, "[agents.a]\n[tenants.default]\nagents = ['a']")
        assert "agent" in (await outcome("after"))["error"]["message"]


async def test_a_renewed_certificate_is_served_and_a_mismatched_one_is_not(serve, tmp_path):
    chain, key = tmp_path / "tls.crt", tmp_path / "tls.key"

    def renew(key_file=key):
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=callmem"
        subprocess.run([*request.split(), "-out", chain, "-keyout", key_file], check=True, capture_output=True)
        return chain.read_text()

    def served():
        return ssl.get_server_certificate(("127.0.0.1", int(server.address.split(":")[1])))

    config, first = f"[server]\ntls_certificate = '{chain}'\ntls_key = '{key}'", renew()
    server, second = serve(config=config), renew()
    assert "refused" in await reload(server, f"{config}\n[agents.a]\nlocale = '?'") and served() == first
    assert "reloaded" in await reload(server, config) and served() == second
    renew(tmp_path / "another.key")
    assert "does not go with" in await reload(server, config) and served() == second
    assert "takes a restart" in await reload(server, "") and served() == second

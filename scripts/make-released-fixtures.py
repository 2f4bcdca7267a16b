#!/usr/bin/env python3
"""Has a released binary fill both stores, and keeps their dumps and its answers in tests/fixtures/released.

The fixtures stand for data that users already have: never make them again with a later binary to get a test to pass.
"""

import argparse
import json
import re
import sqlite3
import subprocess
import tempfile
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

FIXTURES = Path(__file__).resolve().parents[1] / "tests/fixtures/released"
LIMITS = "[limits]\nwrite_deadline_ms = 30000\nload_deadline_ms = 30000\nsweep_interval_ms = 200\nbusy_percent = 100\n"
# Spoken dates are read against this time, which the tests do not shift.
REFERENCE_TIME = "2026-03-02T09:00:00Z"
MARTINE = {"customerId": "C-MARTINE", "phone": "+33639981234", "email": "martine@example.org"}
CONSENT = {"state": "CONSENT_STATE_GRANTED", "noticeVersion": "1/fr/unless_refused/3650", "noticeHeard": True}
HELLO = "Que puis-je pour vous ?"


class Model(BaseHTTPRequestHandler):
    """Stands in for Anthropic's API, whose replies leave reasoning state and cache writes in a journal."""

    def do_POST(self) -> None:
        is_job = b"json_schema" in self.rfile.read(int(self.headers["content-length"]))
        claim = {"kind": "preference", "line": 1, "quote": "Le soir", "value": "Le soir"}
        text = json.dumps({"facts": [claim]}) if is_job else "Je vous écoute."
        usage = {
            "input_tokens": 50,
            "cache_read_input_tokens": 30,
            "cache_creation_input_tokens": 20,
            "output_tokens": 12,
            "output_tokens_details": {"thinking_tokens": 5},
        }
        events: list[Json] = [
            {"type": "message_start", "message": {"id": "msg_1", "role": "assistant", "content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "Écouter."}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "signature_delta", "signature": "c2ln"}},
            {"type": "content_block_stop", "index": 0},
            {"type": "content_block_start", "index": 1, "content_block": {"type": "text", "text": ""}},
            {"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": text}},
            {"type": "content_block_stop", "index": 1},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
            {"type": "message_stop"},
        ]
        body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode()
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Release:
    """The binary on one store."""

    def __init__(self, binary: Path, directory: Path, store: list[str], config: str) -> None:
        self.binary, self.directory, self.config = binary, directory, config
        self.flags = [*store, "--config", str(directory / "callmem.toml")]
        self.keys: dict[str, str] = {}
        self.address = ""
        (directory / "callmem.toml").write_text(config)

    def command(self, *arguments: str) -> str:
        return run(str(self.binary), *arguments, *self.flags)

    @contextmanager
    def serving(self, brief_timeout_secs: int = 86399) -> Iterator[None]:
        (self.directory / "callmem.toml").write_text(self.config.replace("86399", str(brief_timeout_secs)))
        log = self.directory / "log"
        command = [str(self.binary), "serve", "--listen", "127.0.0.1:0", *self.flags]
        with log.open("w") as output, subprocess.Popen(command, stderr=output) as server:
            try:
                while not (listening := re.search(r"listening.*?(127\.0\.0\.1:\d+)\D", log.read_text())):
                    assert server.poll() is None, log.read_text()
                    time.sleep(0.05)
                self.address = listening[1]
                yield
            finally:
                server.terminate()

    def post(self, path: str, body: Json, key: str = "all", call_id: str = "") -> tuple[int, Json]:
        headers = {"content-type": "application/json", "x-api-key": self.keys[key], "x-call-id": call_id}
        request = urllib.request.Request(f"http://{self.address}{path}", json.dumps(body).encode(), headers)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as response:
                return response.status, json.load(response)
        except urllib.error.HTTPError as error:
            return error.code, json.load(error)

    def rpc(self, method: str, key: str = "all", **body: Any) -> Json:
        status, answer = self.post(f"/callmem.v1.{method if '/' in method else f'CallService/{method}'}", body, key)
        assert status == 200, f"{method}: {answer}"
        return answer

    def preload(self, customer_id: str, name: str, phone: str, key: str = "crm", **more: Any) -> str:
        profile = {"customerId": customer_id, "name": name, "phones": [phone], **more}
        answer = self.rpc("ProfileService/UpdateProfile", key, profile=profile, allowMissing=True)
        return str(answer["profile"]["profileId"])

    def start(self, call_id: str, caller: Json, *exchanges: tuple[str, str], **more: Any) -> None:
        self.rpc("StartCall", callId=call_id, caller=caller, referenceTime=REFERENCE_TIME, **more)
        self.talk(call_id, *exchanges)

    def talk(self, call_id: str, *exchanges: tuple[str, str]) -> None:
        for agent, caller in exchanges:
            self.rpc("AddTurn", callId=call_id, messages=[message("AGENT", agent), message("CALLER", caller)])

    def call(self, call_id: str, caller: Json, *exchanges: tuple[str, str]) -> Json:
        self.start(call_id, caller, *exchanges)
        return self.rpc("EndCall", callId=call_id)


def run(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def message(role: str, text: str, **more: Any) -> Json:
    return {"id": uuid.uuid4().hex[:6], "role": f"ROLE_{role}", "text": text, **more}


def fact(kind: str, value: str, **more: Any) -> Json:
    return {"kind": f"FACT_KIND_{kind}", "value": value, **more}


def tool_messages() -> list[Json]:
    """A tool that succeeds, one that fails and one that never answers."""
    arguments = '{"contract_id":"HB00472916"}'
    calls = [{"id": name, "name": name, "argumentsJson": arguments} for name in ("open_claim", "send_sms", "book")]
    return [
        message("AGENT", "Un instant.", toolCalls=calls),
        message("TOOL", '{"claim_id":"SIN-20931"}', toolCallId="open_claim", toolStatus="ACTION_STATUS_DONE"),
        message("TOOL", '{"error":"timeout"}', toolCallId="send_sms", toolStatus="ACTION_STATUS_FAILED"),
    ]


def make_keys(release: Release) -> None:
    for name, scopes, tenant in [
        ("all", "calls,profiles,privacy,operations", "default"),
        ("crm", "profiles", "default"),
        ("acme", "profiles", "acme"),
        ("revoked", "profiles", "default"),
    ]:
        release.keys[name] = release.command("keys", "create", name, "--scope", scopes, "--tenant", tenant).strip()
    release.command("keys", "revoke", release.keys["revoked"].split("_")[1])


def make_profiles(release: Release) -> None:
    """Profiles that a CRM wrote or merged, a provisional one, and records with and without a profile."""
    facts = [fact("IDENTIFIER", "HB00472916", label="contract")]
    more: Json = {"emails": [MARTINE["email"]], "locale": "fr-FR", "facts": facts, "attributes": {"plan": "Confort"}}
    martine = release.preload("C-MARTINE", "Martine Guillemot", MARTINE["phone"], **more)
    double = release.preload("C-DOUBLE", "Martine Guillemot", "+33199005678")
    release.rpc("ProfileService/MergeProfiles", sourceProfileId=double, targetProfileId=martine)
    release.preload("C-MARTINE", "Martin Acme", "+33639984444", key="acme")

    release.call("unfiled", {"phone": MARTINE["phone"]}, (HELLO, "Je vous appelle pour une attestation."))
    release.start(
        "filed",
        MARTINE,
        (HELLO, "Je m'appelle Martine Guillemot. Je vous appelle pour un dégât des eaux."),
        ("Quel est votre code postal ?", "C'est le 44100."),
        ("Le 44100, c'est bien cela ?", "Oui, c'est ça."),
        ("Quel est votre IBAN ?", "FR76 3000 6000 0112 3456 7890 189"),
        ("Quel est votre numéro de téléphone ?", "C'est le 06 39 98 12."),
        ("Je vous envoie le formulaire demain.", "Merci, c'est parfait, je suis très contente."),
        previousCallId="unfiled",
        metadata={"queue": "sinistres"},
    )
    release.rpc("AddTurn", callId="filed", messages=tool_messages())
    facts = [
        fact("PHONE", "+33639982222", label="fille"),
        fact("EMAIL", "syndic@example.org", label="syndic"),
        fact("ADDRESS", "12 rue des Lilas"),
        fact("IDENTIFIER", "SIN-20931", label="sinistre"),
        fact("BIRTH_DATE", "1961-04-12"),
        fact("DATE", "2026-02-27", label="fuite"),
        fact("TIME", "14:30"),
        fact("AMOUNT", "120.50 EUR", label="franchise"),
        fact("PERSON", "Léa Guillemot", label="fille"),
        fact("PROBLEM", "Le plafond est taché"),
        fact("DECISION", "Un expert passera"),
        fact("COMMITMENT", "Rappeler avec la date de l'expert", dueDate="2026-03-06"),
        fact("PREFERENCE", "Appeler le matin"),
    ]
    release.rpc("UpdateCall", callId="filed", facts=facts, consent=CONSENT)
    follow_ups = release.rpc("EndCall", callId="filed")["record"]["followUps"]
    assert len(follow_ups) == 2
    release.rpc("ProfileService/UpdateFollowUp", followUpId=follow_ups[0]["followUpId"], closed=True)

    complaint = "Je m'appelle Paul Lefèvre. Je vous appelle pour une facture. C'est inadmissible, je suis furieux."
    release.call("provisional", {"phone": "+33639983333"}, (HELLO, complaint))
    # Only the changes up to here are numbered in the dump.
    release.rpc("ProfileService/ListChanges")


def make_overheard(release: Release) -> None:
    """Other people's details, which the release takes for the caller's own."""
    release.preload("C-CLAIRE", "Claire Fontaine", "+33199001234", emails=["claire@example.org"])
    claire = {"customerId": "C-CLAIRE", "phone": "+33639985550"}
    accident = (HELLO, "j'ai eu un accrochage avec monsieur Durand, son numéro c'est le 06 39 98 77 10")
    release.call("claire-accident", claire, accident)
    release.call("claire-message", claire, (HELLO, "j'ai reçu un message bizarre de billing@example.org"))
    profile = release.rpc("ProfileService/GetProfile", caller={"customerId": "C-CLAIRE"})["profile"]
    assert profile["phones"] == ["+33199001234", "+33639985550", "+33639987710"], profile
    assert profile["emails"] == ["claire@example.org", "billing@example.org"], profile
    record = release.call("nameless", {"phone": "+33639980001"}, accident)["record"]
    assert "profileId" not in record and "+33639987710" in json.dumps(record), record


def make_marks(release: Release) -> None:
    """An erasure in the middle of a call, an objection and a restriction."""
    for n, name in enumerate(["ERASED", "REFUSED", "RESTRICTED"]):
        caller = {"customerId": f"C-{name}", "phone": f"+3363998600{n}"}
        release.preload(caller["customerId"], "Hugo Bernard", caller["phone"])
        release.call(f"mark-{n}", caller, (HELLO, "Je vous appelle pour un devis."))
    release.call("mark-unfiled", {"phone": "+33639986000"}, (HELLO, "Je vous appelle pour un devis."))
    release.start("erased", {"customerId": "C-ERASED"}, (HELLO, "Je vous appelle pour un devis."))
    release.command("erase", "--customer-id", "C-ERASED")
    for name, action in [("REFUSED", "REFUSE"), ("RESTRICTED", "RESTRICT")]:
        caller = {"customerId": f"C-{name}"}
        release.rpc("PrivacyService/UpdateConsent", caller=caller, action=f"CONSENT_ACTION_{action}")


def make_timed_out(release: Release) -> None:
    exchange = (HELLO, "Je vous appelle pour un bris de glace, mon contrat est le HB00551122.")
    for call_id, phone in [("timed-out", "+33639987001"), ("resumed", "+33639987002")]:
        release.start(call_id, {"phone": phone}, exchange, agent="brief", metadata={"queue": "auto"})
        while release.rpc("GetCall", callId=call_id)["call"]["state"] != "CALL_STATE_IDLE":
            time.sleep(0.2)


def make_live(release: Release) -> None:
    """A call that resumed, one with a fact from the light model, and one with every other kind of entry."""
    release.talk("resumed", ("Vous êtes toujours là ?", "Oui, c'est le pare-brise."))
    release.start("enriched", {"phone": "+33639987003"}, ("Quand ?", "Le soir."), agent="enriched")
    while "FACT_KIND_PREFERENCE" not in json.dumps(release.rpc("GetCall", callId="enriched")):
        time.sleep(0.2)
    profile_id = release.rpc("ProfileService/GetProfile", caller=MARTINE)["profile"]["profileId"]
    release.start(
        "live",
        MARTINE | {"profileId": profile_id},
        agent="small",
        instructions="Réponds brièvement.",
        pins=[{"name": "accès", "text": "Sonner deux fois", "fromCaller": True}],
        timeZone="Europe/Brussels",
        direction="DIRECTION_OUTBOUND",
        callerVerified=True,
        previousCallId="filed",
        metadata={"campaign": "suivi"},
    )
    # Through the proxy: a history, the same with its last words taken back, then a new one.
    reason = "Je vous appelle pour la visite de l'expert."
    for history in [
        [reason, "Je vous écoute.", "Attendez.", "Je vous écoute.", "Euh."],
        [reason, "Je vous écoute.", "Attendez."],
        ["Bonjour, on m'a transférée.", "Bonjour madame.", "La verrière de l'atelier fuit aussi."],
    ]:
        messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(history)]
        status, answer = release.post("/v1/chat/completions", {"model": "x", "messages": messages}, call_id="live")
        assert status == 200, answer
    # Turn notes count whole seconds.
    time.sleep(1)
    tool = {"name": "open_claim", "description": "Ouvre un dossier", "parametersJson": '{"type":"object"}'}
    release.rpc("AddTurn", callId="live", messages=tool_messages(), tools={"tools": [tool]})
    release.talk("live", ("Quel est votre code postal ?", "44100."), ("Quel est votre code postal ?", "44100."))
    for room in ["la cuisine", "le salon", "la chambre", "le couloir", "le bureau", "la cave", "le grenier"]:
        story = f"Dans {room}, l'eau a coulé le long du mur pendant toute la nuit, et la peinture s'est décollée."
        release.talk("live", (f"Pouvez-vous me décrire ce que vous avez constaté dans {room} ?", story))
    facts = [
        fact("AMOUNT", "75.00 EUR", label="acompte"),
        fact("COMMITMENT", "Envoyer le reçu", dueDate="2026-03-09"),
    ]
    release.rpc("UpdateCall", callId="live", facts=facts, consent=CONSENT)
    messages = [
        message("SYSTEM", "Un conseiller écoute."),
        message("DEVELOPER", "Propose le paiement."),
        message("HUMAN_AGENT", "Bonjour, je prends la suite."),
        message("CALLER", "J'habite à Nantes.", alternatives=["J'habite à Mantes."]),
        message("AGENT", "Très bien, je note la ville.", heardText="Très bien"),
        message("CALLER", "2", keypad=True),
        message("AGENT", "Donnez-moi votre code secret.", interrupted=True),
        message("CALLER", "4821", secret=True),
    ]
    release.rpc("AddTurn", callId="live", messages=messages)
    release.rpc("UpdateCall", callId="live", payment=True)
    release.talk("live", ("Quel est le numéro de votre carte ?", "4242 4242 4242 4242"))
    # More retrieved text than the window takes, then some that fits.
    release.rpc("AddTurn", callId="live", messages=[message("CALLER", "Et la franchise ?")], context=["Voir. " * 600])
    release.rpc("AddTurn", callId="live", context=["La franchise est due une fois par sinistre."])


def ask(release: Release) -> list[Json]:
    """What the release answers from the dumped store. Reads are logged and ends write, so the order matters."""
    answers: list[Json] = []

    def note(method: str, key: str = "all", **request: Any) -> None:
        status, response = release.post(f"/callmem.v1.{method}", request, key)
        if method.endswith("ExportCaller"):
            response = json.loads(response["json"])
        answers.append({"method": method, "key": key, "request": request, "status": status, "response": response})

    note("PrivacyService/ListAccesses", pageSize=500)
    note("PrivacyService/ListErasures")
    note("PrivacyService/ListErasures", caller={"phone": "+33639986000"})
    note("ProfileService/ListChanges", pageSize=500)
    note("ProfileService/ListCallRecords")
    note("ProfileService/ListCallRecords", caller={"phone": "+33639980001"})
    for key in ["crm", "acme", "revoked"]:
        note("ProfileService/ListProfiles", key)
    note("PrivacyService/ListErasures", "crm")
    for caller in [{"customerId": "C-DOUBLE"}, {"email": "claire@example.org"}, {"phone": "+33639983333"}]:
        note("ProfileService/GetProfile", caller=caller)
    for name in ["MARTINE", "REFUSED", "RESTRICTED"]:
        note("PrivacyService/ExportCaller", caller={"customerId": f"C-{name}"})
    for name in ["ERASED", "REFUSED", "RESTRICTED"]:
        note("ProfileService/UpdateProfile", profile={"customerId": f"C-{name}", "name": "Hugo"}, allowMissing=True)
    for call_id in ["filed", "erased", "timed-out", "resumed", "enriched", "live"]:
        note("CallService/GetCall", callId=call_id)
    for call_id in ["filed", "erased", "timed-out", "resumed", "live"]:
        note("CallService/EndCall", callId=call_id)
    return answers


def quoted(digits: str) -> str:
    return "'" + bytes.fromhex(digits).decode().replace("'", "''") + "'"


def dump_sqlite(directory: Path) -> str:
    with closing(sqlite3.connect(directory / "callmem.db")) as connection:
        # Tables come in alphabetical order, so a row may come before the one that it refers to.
        dump = "\n".join(["PRAGMA foreign_keys = OFF;", *connection.iterdump(), ""])
    return re.sub(r"X'([0-9A-F]+)'", lambda entry: f"CAST({quoted(entry[1])} AS BLOB)", dump)


def dump_postgres(url: str) -> str:
    lines = run("pg_dump", "--inserts", "--no-owner", "--no-privileges", "--encoding=UTF8", url).splitlines(True)
    dump = "".join(line for line in lines if not line.startswith(("\n", "--", "\\", "SET ", "SELECT pg_catalog.set_c")))
    return re.sub(r"'\\x([0-9a-f]+)'", lambda entry: f"convert_to({quoted(entry[1])}, 'UTF8')", dump)


def make(name: str, binary: Path, config: str, url: str | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        release = Release(binary, directory, ["--database-url", url] if url else ["--data-dir", scratch], config)
        make_keys(release)
        with release.serving(brief_timeout_secs=1):
            make_timed_out(release)
        with release.serving():
            for step in (make_profiles, make_overheard, make_marks, make_live):
                step(release)
        made = {"made_at": datetime.now(UTC).isoformat(), "keys": release.keys}
        (FIXTURES / f"{name}.sql").write_text(dump_postgres(url) if url else dump_sqlite(directory), "utf-8")
        with release.serving():
            lines = [json.dumps(line, ensure_ascii=False, separators=(",", ":")) for line in [made, *ask(release)]]
        (FIXTURES / f"{name}.jsonl").write_text("\n".join([*lines, ""]), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="callmem, as it was released")
    parser.add_argument("postgres", help="the URL of a Postgres in which a scratch database may be made")
    arguments = parser.parse_args()
    model = HTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    base_url = f"http://127.0.0.1:{model.server_port}"
    provider = f'provider = "local"\n[providers.local]\napi = "anthropic"\nbase_url = "{base_url}"\n'
    config = (FIXTURES / "callmem.toml").read_text().replace("#! ", "") + provider + LIMITS

    make("sqlite", arguments.binary, config, None)
    database = f"callmem_fixtures_{uuid.uuid4().hex}"
    run("psql", arguments.postgres, "-c", f"CREATE DATABASE {database}")
    try:
        url = urllib.parse.urlsplit(arguments.postgres)._replace(path=f"/{database}").geturl()
        make("postgres", arguments.binary, config, url)
    finally:
        run("psql", arguments.postgres, "-c", f"DROP DATABASE {database} WITH (FORCE)")


if __name__ == "__main__":
    main()

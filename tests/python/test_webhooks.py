"""Deliveries of the change feed, checked by the Standard Webhooks library."""

import base64
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

OLD_SECRET, SECRET, WRONG_SECRET = ("whsec_" + base64.b64encode(bytes([n]) * 32).decode() for n in range(3))
HANG = 0


class Receiver(ThreadingHTTPServer):
    """Refuses connections until `open` is called. It then answers with each of `statuses`, and with 204 after them."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.statuses: list[int] = []
        self.deliveries: queue.Queue[tuple[dict[str, str], bytes]] = queue.Queue()
        self.closing = threading.Event()

    def open(self, *statuses: int) -> None:
        self.statuses = list(statuses)
        self.server_activate()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def next(self) -> tuple[str, Any]:
        """The id and the verified payload of the next attempt."""
        headers, body = self.deliveries.get(timeout=60)
        Webhook(OLD_SECRET).verify(body, headers)
        with pytest.raises(WebhookVerificationError):
            Webhook(WRONG_SECRET).verify(body, headers)
        return headers["webhook-id"], Webhook(SECRET).verify(body, headers)


class Handler(BaseHTTPRequestHandler):
    server: Receiver

    def do_POST(self) -> None:
        status = self.server.statuses.pop(0) if self.server.statuses else 204
        self.server.deliveries.put((dict(self.headers), self.rfile.read(int(self.headers["content-length"]))))
        if status == HANG:
            self.server.closing.wait()
            return
        self.send_response(status)
        self.end_headers()


def test_changes_arrive_in_order_through_a_dead_receiver_and_a_killed_replica(serve: Any, store: list[Any]) -> None:
    def write(server: Any, customer_id: str) -> Any:
        profile = {"customerId": customer_id, "name": "Martine Guillemot"}
        return server.rpc("ProfileService/UpdateProfile", {"profile": profile, "allowMissing": True})["profile"]

    receiver = Receiver()
    webhook = f"url = 'http://127.0.0.1:{receiver.server_port}/', secret_env = 'SECRET', timeout_ms = 3000"
    options = {"config": f"tenants.default.webhooks = [{{ {webhook} }}]", "env": {"SECRET": f"{OLD_SECRET} {SECRET}"}}
    plain = serve(*store)
    write(plain, "before the webhook")
    first = serve(*store, **options)
    data = {"tenant": "default", "profileId": write(plain, "C-1")["profileId"]}
    plain.rpc("PrivacyService/EraseCaller", {"caller": {"customerId": "C-1"}})
    for _ in range(600):
        if "a webhook failed" in first.log or receiver.closing.wait(0.1):
            break
    assert "no connection" in first.log

    receiver.open(500, HANG)
    refused, unanswered = receiver.next(), receiver.next()
    first.kill()
    serve(*store, **options)
    delivered, erased = receiver.next(), receiver.next()
    receiver.closing.set()
    receiver.shutdown()

    assert refused == unanswered == delivered and erased[0] != delivered[0]
    payloads = [(payload["type"], payload["data"]) for _, payload in (delivered, erased)]
    assert payloads == [("profile.updated", data), ("profile.erased", data)]


def test_a_server_does_not_start_without_a_usable_secret(serve: Any) -> None:
    config = "tenants.default.webhooks = [{ url = 'http://127.0.0.1:1/', secret_env = 'SECRET' }]"
    with pytest.raises(AssertionError, match=r"webhooks\[0\]: secret_env must hold"):
        serve(config=config, env={"SECRET": "password"})

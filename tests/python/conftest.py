import os
import sys

import pytest

from support.conversation import Endpoint
from support.model import Model
from support.server import Server

os.environ.update(OTEL_SDK_DISABLED="true", HF_HUB_OFFLINE="1", ORT_DISABLE_TELEMETRY="1", DO_NOT_TRACK="1")
os.environ.update(no_proxy="*", TAC_ANALYTICS_DISABLED="true")


def _stay_on_loopback(event, arguments):
    """The platforms' SDKs must reach nothing but the servers of these tests."""
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if (host.decode() if isinstance(host, bytes) else host) not in (None, "127.0.0.1", "::1", "localhost"):
        raise PermissionError(f"a test tried to reach {host}")


sys.addaudithook(_stay_on_loopback)


@pytest.fixture
def serve(tmp_path_factory):
    """Starts servers, as in `serve("--window", 2000, config="...")`, and kills them after the test."""
    servers = []

    def start(*flags, **options):
        servers.append(Server(tmp_path_factory.mktemp("callmem"), *flags, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.kill()


@pytest.fixture
def endpoint():
    """The operator's server for an agent's tools."""
    server = Endpoint()
    yield server
    server.close()


@pytest.fixture
def model():
    """The hosted model's stand-in. The test fails if it had to refuse a request."""
    stand_in = Model()
    yield stand_in
    stand_in.close()
    assert not stand_in.refusals

import os
import subprocess
import sys
import uuid
from urllib.parse import urlsplit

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


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    """The flags of a store that several replicas can open."""
    if request.param == "sqlite":
        yield ["--data-dir", tmp_path]
        return
    url, name = os.environ["CALLMEM_TEST_DATABASE_URL"], f"callmem_test_{uuid.uuid4().hex}"
    subprocess.run(["psql", url, "-qc", f"CREATE DATABASE {name}"], check=True)
    yield ["--database-url", urlsplit(url)._replace(path=f"/{name}").geturl()]
    subprocess.run(["psql", url, "-qc", f"DROP DATABASE {name} WITH (FORCE)"], check=True)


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

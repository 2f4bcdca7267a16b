"""`callmem serve` as a process, on a loopback port."""

import os
import re
import subprocess
import time
from pathlib import Path

import httpx

ROOT = Path(__file__).resolve().parents[3]
BINARY = Path(os.environ.get("CALLMEM_TEST_BINARY", ROOT / "target/debug/callmem"))

# Tests share a machine, and must not see a write as late unless they mean to.
PATIENT = "[limits]\nwrite_deadline_ms = 30000\nload_deadline_ms = 30000\n"


class Server:
    """A server on the embedded store. `config` is TOML text, and `env` adds to its environment."""

    def __init__(self, directory, *flags, config="", env=None):
        assert BINARY.exists(), f"{BINARY} is not built: run scripts/test"
        self.directory, self.address = directory, "127.0.0.1:0"
        (directory / "callmem.toml").write_text(config if "[limits]" in config else f"{config}\n{PATIENT}")
        self._flags = ["--config", "callmem.toml", *map(str, flags)]
        inherited = {name: value for name, value in os.environ.items() if name not in ("DATABASE_URL", "RUST_LOG")}
        self.env = inherited | (env or {})
        self.start()

    @property
    def url(self):
        return f"http://{self.address}"

    @property
    def log(self):
        return (self.directory / "log").read_text()

    def holds(self, text):
        """Whether the log or a file of the store has this text."""
        return any(text.encode() in path.read_bytes() for path in self.directory.rglob("*") if path.is_file())

    def start(self):
        """Starts it. After `kill`, it comes back on the same port with the same data."""
        command = [BINARY, "serve", "--listen", self.address, *self._flags]
        with (self.directory / "log").open("w") as log:
            self.process = subprocess.Popen(command, cwd=self.directory, env=self.env, stdout=log, stderr=log)
        deadline = time.monotonic() + 60
        while not (listening := re.search(r"listening.*?(127\.0\.0\.1:\d+)\D", self.log)):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise AssertionError(f"the server did not start: {self.log}")
            time.sleep(0.02)
        self.address = listening[1]

    def kill(self):
        """`kill -9`."""
        self.process.kill()
        self.process.wait()

    def post(self, path, body=None, **options):
        return httpx.post(self.url + path, json=body, timeout=60, trust_env=False, verify=False, **options)

    def rpc(self, method, body, key=None):
        """Calls `Service/Method`, or a bare method of `CallService`, which must succeed."""
        path = "/callmem.v1." + (method if "/" in method else f"CallService/{method}")
        response = self.post(path, body, headers={"authorization": f"Bearer {key}"} if key else {})
        assert response.status_code == 200, f"{method}: {response.text}"
        return response.json()

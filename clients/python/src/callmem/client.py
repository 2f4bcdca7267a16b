"""The connection to a server."""

import asyncio
import json
from dataclasses import dataclass
from typing import Any, Self

import httpx

Json = dict[str, Any]

_PASSING_CODES = frozenset({"unavailable", "deadline_exceeded", "aborted", "internal"})


class CallmemError(Exception):
    """A request that failed. `code` is the name of a gRPC status, as "not_found" or "unavailable"."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message

    @property
    def is_passing(self) -> bool:
        """Whether the same request may succeed later."""
        return self.code in _PASSING_CODES


@dataclass(frozen=True)
class Deadlines:
    """How long to wait, in seconds, whatever the number of requests that it takes."""

    turn: float = 0.3
    """For a prompt. This is the longest silence that callmem can add."""
    start: float = 1.0
    """For the start of a call or an update, which may look the caller up."""
    end: float = 20.0
    """For the end of a call, which is tried again until then, and for `Client.rpc`."""


class Client:
    """A pool of connections to callmem. One serves any number of calls."""

    def __init__(
        self, url: str = "http://127.0.0.1:7070", *, key: str | None = None, deadlines: Deadlines | None = None
    ) -> None:
        self.deadlines = deadlines or Deadlines()
        headers = {"content-type": "application/json"} | ({"authorization": f"Bearer {key.strip()}"} if key else {})
        # A caller may speak for longer than httpx keeps a connection by default.
        limits = httpx.Limits(max_connections=None, keepalive_expiry=60)
        self._http = httpx.AsyncClient(base_url=url.strip(), headers=headers, limits=limits, timeout=None)

    async def rpc(self, method: str, request: Json) -> Json:
        """Calls any unary RPC, as "ProfileService/GetProfile", in proto3 JSON. Fields that are `None` are left out."""
        # A recogniser may cut a surrogate pair in two, which UTF-8 cannot carry.
        body = json.dumps(present(request), ensure_ascii=False).encode(errors="replace")
        try:
            async with asyncio.timeout(self.deadlines.end):
                response = await self._http.post(f"/callmem.v1.{method}", content=body)
        except TimeoutError:
            raise CallmemError("deadline_exceeded", "callmem did not answer in time") from None
        except httpx.HTTPError as error:
            raise CallmemError("unavailable", f"callmem cannot be reached ({type(error).__name__})") from error
        try:
            answer = response.json()
        except ValueError:
            answer = None
        if isinstance(answer, dict) and response.is_success:
            return answer
        if isinstance(answer, dict) and "code" in answer:
            raise CallmemError(str(answer["code"]), str(answer.get("message", "")))
        raise CallmemError("unavailable", f"something other than callmem answered, with HTTP {response.status_code}")

    async def aclose(self) -> None:
        """Closes the connections."""
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def present(fields: Json) -> Json:
    """The fields that are not `None`."""
    return {name: value for name, value in fields.items() if value is not None}

"""One call: what the server has yet to store, and what to do when it does not answer."""

import asyncio
import json
import logging
import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from itertools import takewhile
from typing import Any, Literal, cast

from .client import CallmemError, Client, Json, present
from .fields import Model, ModelT, read_fields, schema_json
from .messages import Caller, Message, Pin, Tool, Turn, enum, new_id
from .responses import CallRecord, CallView, Fact, Signal, Started

logger = logging.getLogger("callmem")

_END_RETRY_PAUSE_SECS = 0.25


class Call:
    """A call's memory. If callmem fails, its methods log why and return `None`, and catch up when it is back.

    `instructions` and `tools` may be replaced at any time. `on_signal` is called once for each signal.
    `fields` is a Pydantic model or a JSON Schema, of the values to collect.
    """

    def __init__(
        self,
        client: Client,
        call_id: str | None = None,
        *,
        caller: Caller | None = None,
        caller_verified: bool | None = None,
        direction: Literal["inbound", "outbound"] | None = None,
        agent: str | None = None,
        locale: str | None = None,
        time_zone: str | None = None,
        instructions: str | None = None,
        tools: Sequence[Tool] = (),
        fields: type[Model] | Mapping[str, Any] | None = None,
        previous_call_id: str | None = None,
        metadata: Mapping[str, str] | None = None,
        on_signal: Callable[[Signal], None] | None = None,
    ) -> None:
        self.id = call_id or new_id()
        self.instructions = instructions
        self.tools = tools
        self._client = client
        self._on_signal = on_signal
        self._identity = present({"caller": caller and caller.to_json(), "callerVerified": caller_verified})
        self._opening = self._identity | {
            "direction": enum("DIRECTION", direction),
            "agent": agent,
            "locale": locale,
            "timeZone": time_zone,
            "fieldsSchemaJson": None if fields is None else schema_json(fields),
            "previousCallId": previous_call_id,
            "metadata": metadata and dict(metadata),
        }
        # Messages and updates stay in order, so that digits said during a payment are masked however late they come.
        self._steps: list[Message | Json] = []
        self._settled_count = 0
        self._latest: dict[str, Message] = {}
        self._refused_count = 0
        self._signalled: set[tuple[object, ...]] = set()
        self._is_started = self._is_resumed = self._is_erased = False
        self._lock = asyncio.Lock()

    @property
    def is_settled(self) -> bool:
        """Whether nothing is left to send again."""
        return self._settled_count == len(self._steps)

    async def start(self) -> Started | None:
        """Opens the call and looks the caller up. Without it, the first turn does."""
        async with self._attempt("start", self._client.deadlines.start):
            return cast(Started, await self._start())
        return None

    def add(self, *messages: Message) -> None:
        """Notes messages for the next request. A known id amends its message, unless nothing has changed."""
        for message in messages:
            if self._latest.get(message.id) != message:
                self._latest[message.id] = message
                self._steps.append(message)

    async def turn(
        self,
        *messages: Message,
        tentative: Sequence[Message] = (),
        context: Sequence[str] = (),
        sensitivity: Literal["low", "normal", "high"] | None = None,
        request_format: Literal["openai", "anthropic", "mistral", "gemini"] | None = None,
    ) -> Turn | None:
        """Adds messages and returns the prompt, or `None` if the bot must answer from its own history.

        `tentative` messages are in this prompt and are not kept: they are for a reply begun before the caller has
        finished. `context` is retrieved text.
        """
        self.add(*messages)
        options = {
            "context": list(context),
            "sensitivity": enum("SENSITIVITY", sensitivity),
            "requestFormat": enum("REQUEST_FORMAT", request_format),
        }
        async with self._attempt("turn", self._client.deadlines.turn):
            refused_count = self._refused_count
            if tentative:
                await self._send()
                preview = {"preview": True, "messages": [message.to_json() for message in tentative]}
                response = await self._rpc("AddTurn", self._setup() | options | preview)
            else:
                response = await self._send(options)
            # A prompt that lacks what was just said is worse than the bot's own.
            return Turn.from_json(response) if refused_count == self._refused_count else None
        return None

    async def flush(self) -> None:
        """Sends what was added, without waiting for the next turn."""
        async with self._attempt("flush", self._client.deadlines.turn):
            await self._send()

    async def update(
        self,
        *,
        caller: Caller | None = None,
        caller_verified: bool | None = None,
        consent: Literal["granted", "refused"] | None = None,
        notice_heard: str | None = None,
        pins: Sequence[Pin] = (),
        facts: Sequence[Fact] = (),
        remove_facts: Sequence[Fact] = (),
        fields: Mapping[str, object] | None = None,
        payment: bool | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        """Changes what is not a message. `notice_heard` is the version of a notice that was played to its end.

        `remove_facts` names facts by their kind and value. `fields` is a merge patch, in which `None` clears a field.
        """
        notice = {"noticeVersion": notice_heard, "noticeHeard": True} if notice_heard else {}
        change = {
            "caller": caller and caller.to_json(),
            "callerVerified": caller_verified,
            "consent": present({"state": enum("CONSENT_STATE", consent)}) | notice or None,
            "pins": [pin.to_json() for pin in pins],
            "facts": list(facts),
            "removeFacts": list(remove_facts) or None,
            "fieldsJson": json.dumps(dict(fields), default=str) if fields else None,
            "payment": payment,
            "metadata": metadata and dict(metadata),
        }
        self._steps.append(change)
        async with self._attempt("update", self._client.deadlines.start):
            await self._send()

    async def run_memory_tool(self, name: str, arguments_json: str) -> str | None:
        """Runs one of the `memoryTools` that `start` returned, and gives the result to show the model."""
        async with self._attempt("memory tool", self._client.deadlines.start):
            await self._send()
            response = await self._rpc("RunMemoryTool", {"name": name, "argumentsJson": arguments_json})
            return cast(str, response["result"])
        return None

    async def get(self) -> CallView | None:
        """Reads the call's memory, and a brief for whoever takes it over."""
        async with self._attempt("read", self._client.deadlines.start):
            await self._send()
            return cast(CallView, (await self._rpc("GetCall", {}))["call"])
        return None

    async def fields(self, model: type[ModelT]) -> ModelT | None:
        """Reads the current values of the call's fields. It raises what `model` raises, as for a required field."""
        view = await self.get()
        return None if view is None else read_fields(model, view)

    async def end(self, *messages: Message, discard: bool = False) -> CallRecord | None:
        """Ends the call with its last words, and returns what is kept of it. `discard` keeps nothing."""
        self.add(*messages)
        # No prompt is wanted, so instructions that the server refuses must not stand in the way.
        self.instructions, self.tools = None, ()
        async with self._attempt("end", self._client.deadlines.end):
            while True:
                try:
                    return cast(CallRecord | None, (await self._end(discard)).get("record"))
                except CallmemError as error:
                    if not error.is_passing:
                        raise
                await asyncio.sleep(_END_RETRY_PAUSE_SECS)
        return None

    @asynccontextmanager
    async def _attempt(self, action: str, deadline_secs: float) -> AsyncIterator[None]:
        """Runs one exchange at a time, within a deadline, and turns a failure into a line of the log."""
        try:
            async with asyncio.timeout(deadline_secs), self._lock:
                yield
        except TimeoutError:
            logger.warning("the %s of a call went without callmem: no answer in %s s", action, deadline_secs)
        except CallmemError as error:
            level = logging.WARNING if error.is_passing else logging.ERROR
            logger.log(level, "the %s of a call went without callmem: %s", action, error)

    async def _rpc(self, method: str, request: Json) -> Json:
        return await self._client.rpc(f"CallService/{method}", {"callId": self.id} | request)

    def _setup(self) -> Json:
        return {"instructions": self.instructions, "tools": {"tools": [tool.to_json() for tool in self.tools]}}

    async def _start(self) -> Json:
        response = await self._rpc("StartCall", self._opening)
        self._is_started = True
        return response

    async def _end(self, discard: bool) -> Json:
        try:
            await self._send()
        except CallmemError as error:
            # The call has already ended, and the server will say again what it kept.
            if error.code != "failed_precondition":
                raise
        response = await self._rpc("EndCall", {"discard": discard})
        self._settled_count = len(self._steps)
        return response

    async def _send(self, options: Json | None = None) -> Json:
        """Sends every step that is not durable. With `options`, the last request is a turn, and this is its answer."""
        try:
            return await self._replay(options)
        except CallmemError as error:
            if error.code != "not_found" or not self._is_started or self._is_erased:
                raise
        # The server died before it had stored the call.
        self._is_started, self._settled_count = False, 0
        return await self._replay(options)

    async def _replay(self, options: Json | None) -> Json:
        if not self._is_started:
            await self._start()
        position, response = self._settled_count, cast(Json, {})
        while position < len(self._steps) or (options is not None and "prompt" not in response):
            steps = self._steps[position:]
            batch = list(takewhile(lambda step: isinstance(step, Message), steps))
            try:
                if steps and isinstance(steps[0], dict):
                    response = await self._rpc("UpdateCall", steps[0])
                    position += 1
                else:
                    messages = [cast(Message, message).to_json() for message in batch]
                    response = await self._rpc("AddTurn", self._setup() | (options or {}) | {"messages": messages})
                    position += len(batch)
            except CallmemError as error:
                self._drop_refused(position, error)
                continue
            self._take_in(response, position)
        return response

    def _drop_refused(self, position: int, error: CallmemError) -> None:
        """Drops the step that the server will never accept, or it would fail every later turn."""
        named = re.match(r"messages\[(\d+)\]", error.message)
        is_update = position < len(self._steps) and isinstance(self._steps[position], dict)
        if error.code not in ("invalid_argument", "resource_exhausted") or not (named or is_update):
            raise error
        # The tenant's rate limit passes, and dropping an update for it could leave a payment unmasked.
        if "requests_per_second" in error.message:
            raise error
        logger.error("callmem refused %s, which is dropped: %s", "an update" if is_update else "a message", error)
        del self._steps[position + (int(named[1]) if named else 0)]
        self._refused_count += not is_update

    def _take_in(self, response: Json, position: int) -> None:
        warnings = {warning.get("kind") for warning in response.get("warnings", [])}
        self._is_erased |= "WARNING_KIND_ERASED" in warnings
        if response.get("durable") or self._is_erased:
            self._settled_count = position
        is_resumed = "WARNING_KIND_RESUMED" in warnings
        if is_resumed and not self._is_resumed:
            # An older server loses the caller, the pins and the payment mode when a call times out.
            self._steps += [self._identity, *(step for step in self._steps if isinstance(step, dict))]
        if "prompt" in response:
            self._is_resumed = is_resumed
        for signal in response.get("signals", []):
            key = (signal.get("kind"), signal.get("subject"), signal.get("messageId"))
            if self._on_signal and key not in self._signalled:
                self._signalled.add(key)
                # Its failure must not cost the turn.
                asyncio.get_running_loop().call_soon(self._on_signal, signal)

"""callmem in LiveKit Agents: `Memory(call, session)`, and agents that derive from `MemoryAgent`."""

import ast
import asyncio
import json
from collections.abc import AsyncIterator, Coroutine, Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any
from weakref import WeakKeyDictionary, ref

from livekit.agents import Agent, AgentSession, FlushSentinel, ModelSettings, llm

from .call import Call
from .messages import FROM_CHAT_ROLE, Message, PromptMessage, Tool, ToolCall

_memories: WeakKeyDictionary[AgentSession[Any], "Memory"] = WeakKeyDictionary()


class MemoryAgent(Agent):
    """An agent that answers from callmem's prompt, or from its own context when there is none."""

    async def llm_node(
        self, chat_ctx: llm.ChatContext, tools: list[llm.Tool], model_settings: ModelSettings
    ) -> AsyncIterator[llm.ChatChunk | str | FlushSentinel]:
        if memory := _memories.get(self.session):
            chat_ctx = await memory.prompt(self, chat_ctx, tools)
        async for chunk in Agent.default.llm_node(self, chat_ctx, tools, model_settings):
            yield chunk


class Memory:
    """Records a session in a call, through its hand-offs, and ends the call when the session closes."""

    def __init__(self, call: Call, session: AgentSession[Any]) -> None:
        self.call = call
        self._session = ref(session)
        self._tasks: set[asyncio.Task[object]] = set()
        _memories[session] = self
        session.on("conversation_item_added", lambda _: self._spawn(self._flush()))
        session.on("function_tools_executed", lambda _: self._spawn(self._flush()))
        session.on("close", lambda _: self._spawn(self._end()))

    async def wait_closed(self) -> None:
        """Waits for the end of the call to be written, once the session has closed. It suits a shutdown callback."""
        await asyncio.gather(*self._tasks)

    async def prompt(self, agent: Agent, chat_ctx: llm.ChatContext, tools: list[llm.Tool]) -> llm.ChatContext:
        """The context to answer from, for an `llm_node` of your own."""
        items = [item for item in chat_ctx.items if item.type not in ("agent_config_update", "agent_handoff")]
        instructions = list(takewhile(_is_instruction, items))
        texts = [item.text_content for item in instructions if item.type == "message"]
        self.call.instructions = "\n\n".join(filter(None, texts))
        schemas = llm.ToolContext(tools).parse_function_tools("openai", strict=False)
        self.call.tools = [Tool.from_schema(schema["function"]) for schema in schemas]

        # What neither the session nor the agent holds is for this reply only: a transcript that may yet change, or
        # the instructions of `generate_reply`.
        history = agent.session.history.items
        in_history = {item.id for item in history}
        seeded = {item.id for item in agent.chat_ctx.items} - in_history
        held = in_history | seeded
        spoken = items[len(instructions) :]
        self.call.add(*_convert(item for item in spoken if item.id in seeded), *_convert(history))
        turn = await self.call.turn(tentative=list(_convert(item for item in spoken if item.id not in held)))
        if turn is None:
            return chat_ctx
        calls = {item.call_id: item for item in (*history, *items) if item.type == "function_call"}
        rest = turn.messages[bool(self.call.instructions) :]
        return llm.ChatContext([*instructions, *(item for message in rest for item in _restore(message, calls))])

    def _spawn(self, work: Coroutine[Any, Any, object]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _read_history(self) -> None:
        if session := self._session():
            self.call.add(*_convert(session.history.items))

    async def _flush(self) -> None:
        self._read_history()
        await self.call.flush()

    async def _end(self) -> None:
        self._read_history()
        await self.call.end()


def _is_instruction(item: llm.ChatItem) -> bool:
    return item.type == "message" and item.role in ("system", "developer")


def _convert(items: Iterable[llm.ChatItem]) -> Iterator[Message]:
    for item in items:
        # LiveKit's own summary stands for turns that callmem already has, and nobody said it.
        if item.type == "message" and (text := item.text_content) and not item.extra.get("is_summary"):
            heard = text if item.interrupted and item.role == "assistant" else None
            yield Message(FROM_CHAT_ROLE[item.role], text, item.id, interrupted=heard is not None, heard_text=heard)
        elif item.type == "function_call":
            yield Message("agent", id=item.id, tool_calls=(ToolCall(item.call_id, item.name, item.arguments),))
        elif item.type == "function_call_output":
            # A tool that returns nothing has succeeded: one that fails raises.
            status: Any = "failed" if item.is_error else None if item.output else "done"
            yield Message("tool", _as_json(item.output), item.id, tool_call_id=item.call_id, tool_status=status)


def _as_json(output: str) -> str:
    """LiveKit gives a tool's dict or list as `str()` writes it, and callmem reads a result's values from JSON."""
    if not output.startswith(("{'", "[", "(")):
        return output
    try:
        json.loads(output)
    except (ValueError, RecursionError):
        with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            return json.dumps(ast.literal_eval(output), ensure_ascii=False, default=str)
    return output


def _restore(message: PromptMessage, calls: dict[str, llm.FunctionCall]) -> Iterator[llm.ChatItem]:
    if message.role == "tool":
        name = call.name if (call := calls.get(message.tool_call_id)) else ""
        yield llm.FunctionCallOutput(
            call_id=message.tool_call_id, name=name, output=message.text, is_error=message.failed
        )
        return
    if message.text:
        yield llm.ChatMessage(role=message.role, content=[message.text])
    for each in message.tool_calls:
        # Some providers want their signature back with a tool call.
        extra = call.extra if (call := calls.get(each.id)) else {}
        yield llm.FunctionCall(call_id=each.id, name=each.name, arguments=each.arguments, extra=extra)

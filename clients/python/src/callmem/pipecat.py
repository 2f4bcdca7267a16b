"""callmem in a Pipecat pipeline: put `Memory(call, llm, context)` where the LLM service was."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Any, cast

from pipecat.frames.frames import Frame, LLMContextFrame, LLMUpdateSettingsFrame
from pipecat.pipeline.pipeline import Pipeline
from pipecat.processors.aggregators.async_tool_messages import parse_message
from pipecat.processors.aggregators.llm_context import LLMContext, LLMContextMessage, standard_message_text
from pipecat.processors.frame_processor import FrameDirection, FrameProcessor
from pipecat.services.llm_service import LLMService

from .call import Call
from .client import Json
from .messages import FROM_CHAT_ROLE, Message, Tool, ToolCall, ToolStatus, new_id

_KEYPAD_PREFIX = "DTMF:"
_CANCELLED = "CANCELLED"


class Memory(Pipeline):
    """An LLM service that answers from callmem's prompt, or from `context` when there is none.

    The call ends with the pipeline. `context` is only read.
    """

    def __init__(self, call: Call, llm: LLMService[Any], context: LLMContext) -> None:
        self.call, self._llm, self._context = call, llm, context
        self._named: list[tuple[Json, str]] = []
        self._announced_instruction: str | None = None
        # After a tool's result the context reaches the service from behind, so both of its sides are watched.
        super().__init__([_Gate(self, FrameDirection.DOWNSTREAM), llm, _Gate(self, FrameDirection.UPSTREAM)])

    async def cleanup(self) -> None:
        """Ends the call. By now the context holds the last words, as far as they were spoken."""
        await super().cleanup()  # type: ignore[no-untyped-call]
        self._read_context()
        await self.call.end()

    async def _pass(self, frame: Frame) -> Frame:
        if isinstance(frame, LLMUpdateSettingsFrame) and frame.service in (None, self._llm):
            # The service may not have applied it yet when the next context comes.
            instruction = getattr(frame.delta, "system_instruction", None)
            self._announced_instruction = instruction if isinstance(instruction, str) else self._announced_instruction
        if not isinstance(frame, LLMContextFrame) or not (frame.speculation or frame.context is self._context):
            return frame
        instructions = self._read_context()
        unconfirmed = cast(list[Json], frame.context.messages[len(self._context.messages) :])
        turn = await self.call.turn(tentative=[each for said in unconfirmed for each in _convert(said, new_id())])
        if turn is None:
            return frame
        # The instructions go back as they were, since the service adds its own. Some services drop a second system
        # message, and none drops a developer's.
        rest = [message.to_openai() for message in turn.messages[bool(self.call.instructions) :]]
        rest = [message | {"role": "developer"} if message["role"] == "system" else message for message in rest]
        return LLMContextFrame(_Prompt([*instructions, *rest], self._context), speculation=frame.speculation)

    def _read_context(self) -> list[Any]:
        """Brings the call up to date, and returns the context's opening instructions."""
        messages = [cast(Json, message) for message in self._context.messages if isinstance(message, dict)]
        instructions = list(takewhile(_is_instruction, messages))
        of_service = self._announced_instruction or getattr(self._llm.settings, "system_instruction", None)
        self._announced_instruction = None
        texts = [of_service, *map(_text, instructions)]
        text = "\n\n".join(text for text in texts if text and isinstance(text, str))
        if text or self.call.instructions is not None:
            self.call.instructions = text
        functions = getattr(self._context.tools, "standard_tools", [])
        self.call.tools = [Tool.from_schema(function.to_default_dict()) for function in functions]
        self._named = _name(messages[len(instructions) :], self._named)
        self.call.add(*(each for message, name in self._named for each in _convert(message, name)))
        return instructions


class _Gate(FrameProcessor):
    """Shows the memory the frames that are about to enter the service."""

    def __init__(self, memory: Memory, inward: FrameDirection) -> None:
        super().__init__()
        self._memory, self._inward = memory, inward

    async def process_frame(self, frame: Frame, direction: FrameDirection) -> None:
        await super().process_frame(frame, direction)
        await self.push_frame(await self._memory._pass(frame) if direction == self._inward else frame, direction)


class _Prompt(LLMContext):
    """What the service reads. Tool handlers are given it too, so their changes go to the pipeline's own context."""

    def __init__(self, messages: list[LLMContextMessage], own: LLMContext) -> None:
        super().__init__(messages, own.tools, own.tool_choice)
        self._own = own

    def add_message(self, message: LLMContextMessage) -> None:
        self._own.add_message(message)

    def add_messages(self, messages: list[LLMContextMessage]) -> None:
        self._own.add_messages(messages)

    def set_messages(self, messages: list[LLMContextMessage]) -> None:
        self._own.set_messages(messages)

    def transform_messages(self, transform: Callable[[list[LLMContextMessage]], list[LLMContextMessage]]) -> None:
        self._own.transform_messages(transform)

    def set_tools(self, *args: Any, **kwargs: Any) -> None:
        self._own.set_tools(*args, **kwargs)

    def set_tool_choice(self, tool_choice: Any) -> None:
        self._own.set_tool_choice(tool_choice)


def _name(messages: list[Json], before: list[tuple[Json, str]]) -> list[tuple[Json, str]]:
    """Gives ids to messages, which have none in Pipecat: a message keeps its id when it is edited or copied."""
    by_object: defaultdict[int, deque[str]] = defaultdict(deque)
    for message, name in before:
        by_object[id(message)].append(name)
    names = [by_object[id(message)].popleft() if by_object[id(message)] else None for message in messages]
    kept = set(names)
    gone = [(message, name) for message, name in before if name not in kept]

    def name_of_original(message: Json) -> str:
        # What the caller has just said is new, even if they said the same before a reset.
        is_latest_speech = message is messages[-1] and message.get("role") == "user"
        original = next((each for each in gone if each[0] == message and not is_latest_speech), None)
        if original is None:
            return new_id()
        gone.remove(original)
        return original[1]

    return [(message, name or name_of_original(message)) for message, name in zip(messages, names, strict=True)]


def _is_instruction(message: Json) -> bool:
    return message.get("role") in ("system", "developer") and parse_message(cast(Any, message)) is None


def _text(message: Json) -> str:
    return standard_message_text(cast(Any, message))


def _convert(message: Json, name: str) -> Iterator[Message]:
    role, text = FROM_CHAT_ROLE.get(message.get("role", "")), _text(message)
    progress = parse_message(cast(Any, message))
    if role == "tool":
        status: ToolStatus | None = "pending" if progress else "failed" if text == _CANCELLED else None
        yield Message(role, text, name, tool_call_id=message.get("tool_call_id"), tool_status=status)
    elif role == "caller" and text.startswith(_KEYPAD_PREFIX):
        yield Message(role, text.removeprefix(_KEYPAD_PREFIX).strip(), name, keypad=True)
    elif role and (text or message.get("tool_calls")):
        if progress and progress.kind == "final" and progress.result:
            # A late result comes as a notice, which tells the model to speak. It also settles its tool call.
            status = "failed" if progress.result.startswith(_CANCELLED) else None
            yield Message("tool", progress.result, f"{name}/r", tool_call_id=progress.tool_call_id, tool_status=status)
        calls = [(call["id"], call["function"]) for call in message.get("tool_calls") or []]
        tool_calls = tuple(ToolCall(call_id, function["name"], function["arguments"]) for call_id, function in calls)
        yield Message(role, text, name, tool_calls=tool_calls)

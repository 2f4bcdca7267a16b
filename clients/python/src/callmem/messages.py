"""What goes into a turn, and the prompt that comes out. `call.proto` describes each field."""

import json
import uuid
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from .client import Json, present
from .responses import Signal

Role = Literal["caller", "agent", "human_agent", "tool", "system", "developer"]
ToolStatus = Literal["pending", "done", "failed"]
ChatRole = Literal["user", "assistant", "tool", "system", "developer"]

FROM_CHAT_ROLE: dict[str, Role] = {
    "user": "caller",
    "assistant": "agent",
    "tool": "tool",
    "system": "system",
    "developer": "developer",
}
_TO_CHAT_ROLE: dict[str, Any] = {f"ROLE_{role.upper()}": chat_role for chat_role, role in FROM_CHAT_ROLE.items()}


def new_id() -> str:
    """An id for a message or a call."""
    return uuid.uuid4().hex


def enum(prefix: str, name: str | None) -> str | None:
    """The protobuf name of an enum's value."""
    return name and f"{prefix}_{name.upper()}"


@dataclass(frozen=True)
class Caller:
    """Who is on the line, as far as the platform knows."""

    phone: str | None = None
    customer_id: str | None = None
    email: str | None = None

    def to_json(self) -> Json:
        return present({"phone": self.phone, "customerId": self.customer_id, "email": self.email})


@dataclass(frozen=True)
class Pin:
    """A named text that stays in every prompt. An empty text removes it."""

    name: str
    text: str
    from_caller: bool = False

    def to_json(self) -> Json:
        return {"name": self.name, "text": self.text, "fromCaller": self.from_caller}


@dataclass(frozen=True)
class Tool:
    """A function that the model may call. `parameters` is a JSON Schema."""

    name: str
    description: str = ""
    parameters: Json = field(default_factory=lambda: {"type": "object", "properties": {}})

    @classmethod
    def from_schema(cls, function: Json) -> Self:
        """Reads the `function` of an OpenAI tool."""
        return cls(**present({name: function.get(name) for name in ("name", "description", "parameters")}))

    def to_json(self) -> Json:
        schema = json.dumps(self.parameters, ensure_ascii=False, separators=(",", ":"))
        return {"name": self.name, "description": self.description, "parametersJson": schema}


@dataclass(frozen=True)
class ToolCall:
    """The model's request to run a tool. `arguments` is JSON text."""

    id: str
    name: str
    arguments: str = "{}"

    def to_json(self) -> Json:
        return {"id": self.id, "name": self.name, "argumentsJson": self.arguments}


@dataclass(frozen=True)
class Message:
    """One thing said or done. To amend it, add `dataclasses.replace(message, ...)`, which keeps its id."""

    role: Role
    text: str = ""
    id: str = field(default_factory=new_id)
    alternatives: tuple[str, ...] = ()
    keypad: bool = False
    secret: bool = False
    interrupted: bool = False
    heard_text: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    tool_status: ToolStatus | None = None

    def to_json(self) -> Json:
        fields = {
            "id": self.id,
            "role": enum("ROLE", self.role),
            "text": self.text,
            "alternatives": self.alternatives,
            "keypad": self.keypad,
            "secret": self.secret,
            "interrupted": self.interrupted,
            "toolCalls": [call.to_json() for call in self.tool_calls],
            "toolCallId": self.tool_call_id,
            "toolStatus": enum("ACTION_STATUS", self.tool_status),
        }
        # An empty `heard_text` says that nothing was heard.
        return {name: value for name, value in fields.items() if value} | present({"heardText": self.heard_text})


@dataclass(frozen=True)
class PromptMessage:
    """One message of a prompt, under the roles that chat models use."""

    role: ChatRole
    text: str
    tool_calls: tuple[ToolCall, ...]
    tool_call_id: str
    failed: bool

    @classmethod
    def from_json(cls, message: Json) -> Self:
        calls = message.get("toolCalls", [])
        return cls(
            role=_TO_CHAT_ROLE[message["role"]],
            text=message.get("text", ""),
            tool_calls=tuple(ToolCall(call["id"], call["name"], call.get("argumentsJson", "{}")) for call in calls),
            tool_call_id=message.get("toolCallId", ""),
            failed=message.get("failed", False),
        )

    def to_openai(self) -> Any:
        """The message as OpenAI's chat completions take it."""
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in self.tool_calls
        ]
        content = None if calls and not self.text else self.text
        optional = {"tool_calls": calls or None, "tool_call_id": self.tool_call_id or None}
        return present({"role": self.role, "content": content, **optional})


@dataclass(frozen=True)
class Turn:
    """The answer to a turn."""

    messages: list[PromptMessage]
    """The prompt. If the call has instructions, they are its first message."""
    durable: bool
    signals: list[Signal]
    request: Json | None
    """The body of a request to the provider that `request_format` named."""
    response: Json
    """The whole `AddTurnResponse`, with its token counts, cuts and warnings."""

    @classmethod
    def from_json(cls, response: Json) -> Self:
        return cls(
            messages=[PromptMessage.from_json(message) for message in response["prompt"].get("messages", [])],
            durable=response.get("durable", False),
            signals=response.get("signals", []),
            request=json.loads(response["requestJson"]) if "requestJson" in response else None,
            response=response,
        )

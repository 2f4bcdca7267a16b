"""An asynchronous client of callmem. The integrations are in `callmem.pipecat` and `callmem.livekit`."""

from .call import Call
from .client import CallmemError, Client, Deadlines
from .fields import read_fields
from .messages import Caller, Message, Pin, PromptMessage, Tool, ToolCall, Turn
from .responses import CallRecord, CallView, Fact, FieldSource, Signal, Started

__all__ = [
    "Call",
    "CallRecord",
    "CallView",
    "Caller",
    "CallmemError",
    "Client",
    "Deadlines",
    "Fact",
    "FieldSource",
    "Message",
    "Pin",
    "PromptMessage",
    "Signal",
    "Started",
    "Tool",
    "ToolCall",
    "Turn",
    "read_fields",
]

"""The main fields of the responses, in proto3 JSON: a field that has its default value is absent."""

from typing import Any, TypedDict


class Fact(TypedDict, total=False):
    """One thing known about a call or a person."""

    kind: str
    value: str
    label: str
    said: str
    source: str
    status: str
    uncertain: bool
    dueDate: str


class FieldSource(TypedDict, total=False):
    """Where the value of a field came from."""

    path: str
    source: str
    messageIndex: int


class Signal(TypedDict, total=False):
    """Something in a message that the platform may want to act on."""

    kind: str
    subject: str
    messageIndex: int
    messageId: str


class Recognition(TypedDict, total=False):
    """How far the caller has been recognised."""

    disclosure: str
    profileId: str
    lines: list[str]


class Started(TypedDict, total=False):
    """The answer to the start of a call."""

    callId: str
    recognition: Recognition
    notice: str
    noticeVersion: str
    durable: bool
    memoryTools: list[dict[str, str]]


class CallView(TypedDict, total=False):
    """A call and its memory."""

    callId: str
    state: str
    facts: list[Fact]
    fieldsJson: str
    fieldSources: list[FieldSource]
    actions: list[dict[str, Any]]
    brief: dict[str, Any]
    recognition: Recognition
    consent: dict[str, Any]
    payment: bool
    messageCount: int
    compactionCount: int


class CallRecord(TypedDict, total=False):
    """What is kept of a call once it has ended."""

    recordId: str
    callId: str
    profileId: str
    reason: str
    decisions: list[str]
    facts: list[Fact]
    fieldsJson: str
    fieldSources: list[FieldSource]
    actions: list[dict[str, Any]]
    satisfaction: str
    followUps: list[dict[str, Any]]
    metadata: dict[str, str]

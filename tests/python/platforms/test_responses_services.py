"""Pipecat's and LiveKit's own Responses services on callmem's WebSocket, built by the manual's example."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from livekit.agents import Agent, AgentSession, function_tool
from livekit.agents.utils import http_context
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMContextAggregatorPair, LLMUserAggregatorParams
from pipecat.turns.user_turn_strategies import EagerUserTurnStrategies
from pipecat.workers.runner import WorkerRunner
from pipecat_bot import open_claim

from platforms import test_livekit, test_pipecat
from support.calls import (
    CONTRACT,
    DETAILS,
    HEARD,
    OPENING,
    PHONE,
    QUESTION,
    UNHEARD,
    WINDOW,
    profile,
    until,
    values,
    view,
)
from support.model import ToolCall
from support.pages import run_example


class PipecatLine(test_pipecat.Line):
    async def barge_in(self, question, interruption):
        self.speaker.stop_after, count = HEARD, self.speaker.reply_count
        await self.speak(question)
        await until(lambda: self.assistant.aggregation_string() == HEARD)
        await self.worker.queue_frame(frames.ProposedUserStartedSpeakingFrame())
        await until(lambda: self.last_text() != question)
        await self.finish(interruption)
        await self.replied(count)


@asynccontextmanager
async def pipecat(example, call_id):
    llm, speaker = example.pipecat_llm(call_id, PHONE), test_pipecat.Speaker()
    turn_taking = LLMUserAggregatorParams(user_turn_strategies=EagerUserTurnStrategies(speculation_timeout=60))
    pair = LLMContextAggregatorPair(LLMContext(tools=[open_claim]), user_params=turn_taking)
    worker = PipelineWorker(Pipeline([pair.user(), llm, speaker, pair.assistant()]), enable_rtvi=False)
    started, runner, sent, send = asyncio.Event(), WorkerRunner(handle_sigint=False), [], llm._ws_send
    llm._ws_send = lambda request: sent.append(request) or send(request)
    worker.add_event_handler("on_pipeline_started", lambda *_: started.set())
    await runner.add_workers(worker)
    running = asyncio.create_task(runner.run())
    try:
        await until(started.is_set)
        yield PipecatLine(worker, llm, speaker), sent
    finally:
        await worker.cancel()
        await running


class LiveKitLine:
    def __init__(self, session):
        self.session = session

    async def say(self, text):
        await self.session.run(user_input=text)

    async def barge_in(self, question, interruption):
        speaker = self.session.output.transcription
        speaker.stop_after = HEARD
        self.session.generate_reply(user_input=question)
        await until(lambda: speaker.played == HEARD)
        await self.session.interrupt()
        await self.say(interruption)


@function_tool(name="open_claim")
async def open_claim_on_livekit(contract: str) -> str:
    """Opens a claim on the caller's contract."""
    return '{"claim_id": "CL-70415"}'


@asynccontextmanager
async def livekit(example, call_id, **options):
    # The default detectors of turns and interruptions are hosted by LiveKit.
    turn_handling = {"turn_detection": "manual", "interruption": {"mode": "vad"}}
    async with http_context.open(), example.livekit_llm(call_id, PHONE, **options) as llm:
        sent, send = [], llm._ws.generate_response
        llm._ws.generate_response = lambda request: sent.append(request) or send(request)
        session = AgentSession(llm=llm, vad=None, turn_handling=turn_handling, user_away_timeout=None)
        session.output.transcription = test_livekit.Speaker()
        await session.start(
            Agent(instructions="You answer for an insurer.", tools=[open_claim_on_livekit]), record=False
        )
        try:
            async with asyncio.timeout(120):
                yield LiveKitLine(session), sent
        finally:
            await session.aclose()


@pytest.mark.parametrize(
    ("dial", "options", "continues"), [(pipecat, {}, True), (livekit, {}, False), (livekit, {"store": True}, True)]
)
async def test_a_long_call_with_a_tool_and_a_barge_in_reaches_its_profile(
    serve, model, monkeypatch, dial, options, continues
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-client")
    server, model.default = serve("--upstream-url", model.url, "--window", WINDOW), QUESTION
    example = run_example("platforms/responses.md", server, position=1)
    async with dial(example, "first", **options) as (line, sent):
        for text in OPENING:
            await line.say(text)
        model.replies += [ToolCall("open_claim", {"contract": "on file"}), "Your claim is open.", f"{HEARD} {UNHEARD}"]
        await line.say("Please open a claim.")
        await line.barge_in("What happens now?", "Wait, there is more.")
        assert model.prompt().endswith(f"Your claim is open.\nWhat happens now?\n{HEARD}\nWait, there is more.")
        for text in DETAILS:
            await line.say(text)
        prompt, call = model.prompt(), view(server, "first")
        assert prompt.startswith("You answer for an insurer.") and CONTRACT in prompt and "CL-70415" in prompt
        assert call["compactionCount"] >= 1 and call["messageCount"] == 2 * len(sent) == 2 * len(model.requests)
        assert all(("previous_response_id" in request) == continues for request in sent[-len(DETAILS) :])
    await example.end_call("first")

    [record] = profile(server)["recentRecords"]
    assert CONTRACT in values(record) and "voucher" not in str(record) and record["actions"][0]["name"] == "open_claim"
    async with dial(example, "second", **options) as (line, _):
        await line.say("Hello, my name is Alice Morgan.")
        assert "water leak" in model.prompt()

"""A real Pipecat pipeline, with text in place of audio."""

import asyncio
import copy
from contextlib import asynccontextmanager

import pipecat_bot
from pipecat.frames import frames
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_response_universal import LLMUserAggregatorParams
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.services.openai.llm import OpenAILLMService
from pipecat.turns.user_turn_strategies import EagerUserTurnStrategies
from pipecat.workers.runner import WorkerRunner

from support.calls import (
    CONTRACT,
    DETAILS,
    HEARD,
    OPENING,
    PHONE,
    QUESTION,
    UNHEARD,
    WINDOW,
    patient_client,
    profile,
    until,
    values,
    view,
)
from support.model import ToolCall

INSTRUCTIONS = "You answer the phone for an insurer."


class Speaker(FrameProcessor):
    """Stands for speech synthesis and playback: only the words that it plays go on to the context."""

    def __init__(self):
        super().__init__()
        self.played, self.stop_after, self.reply_count = "", None, 0

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if isinstance(frame, frames.LLMFullResponseStartFrame):
            self.played = ""
        elif isinstance(frame, frames.LLMTextFrame):
            if self.played == self.stop_after:
                await asyncio.Event().wait()
            self.played += frame.text
        elif isinstance(frame, frames.LLMFullResponseEndFrame):
            self.reply_count += bool(self.played)
        await self.push_frame(frame, direction)


class Line:
    def __init__(self, worker, llm, speaker):
        self.worker, self.llm, self.speaker = worker, llm, speaker
        self.assistant, self.context = speaker.next, speaker.next.context

    async def speak(self, text):
        await self.worker.queue_frame(frames.ProposedUserStartedSpeakingFrame())
        await self.finish(text)

    async def finish(self, text):
        said = frames.TranscriptionFrame(text, "caller", "", finalized=True)
        await self.worker.queue_frames([said, frames.ProposedUserStoppedSpeakingFrame()])

    async def replied(self, count):
        await until(lambda: self.speaker.reply_count > count and self.last_text() == self.speaker.played)
        return self.speaker.played

    async def say(self, text):
        count = self.speaker.reply_count
        await self.speak(text)
        return await self.replied(count)

    def last_text(self):
        return self.context.messages[-1].get("content") if self.context.messages else None


@asynccontextmanager
async def dial(server, model, call_id):
    settings = OpenAILLMService.Settings(model="gpt-4o-mini", system_instruction=INSTRUCTIONS)
    llm, speaker = OpenAILLMService(api_key="test", base_url=model.url, settings=settings), Speaker()
    turn_taking = LLMUserAggregatorParams(user_turn_strategies=EagerUserTurnStrategies(speculation_timeout=60))
    async with patient_client(server) as pipecat_bot.client:
        pipeline = await pipecat_bot.build_pipeline(call_id, PHONE, llm, [], [speaker], turn_taking)
        worker, started = PipelineWorker(pipeline, enable_rtvi=False), asyncio.Event()
        worker.add_event_handler("on_pipeline_started", lambda *_: started.set())
        runner = WorkerRunner(handle_sigint=False)
        await runner.add_workers(worker)
        running = asyncio.create_task(runner.run())
        try:
            await until(started.is_set)
            yield Line(worker, llm, speaker)
        finally:
            await worker.cancel()
            await running


async def test_a_long_call_keeps_its_facts_and_greets_the_next(serve, model):
    server, model.default = serve("--window", WINDOW), QUESTION
    async with dial(server, model, "first") as line:
        for text in OPENING:
            await line.say(text)
        model.replies += [ToolCall("open_claim", {"contract": "on file"}), "Your claim is open."]
        await line.say("Please open a claim.")
        assert "CL-70415" in model.requests[-1]["messages"][-1]["content"]
        assert CONTRACT in model.prompt(), "the reply to a tool's result is made from the memory too"
        for text in DETAILS:
            await line.say(text)
        assert view(server, "first")["compactionCount"] >= 1

        billing = OpenAILLMService.Settings(system_instruction="You are the billing desk.")
        reset = frames.LLMMessagesUpdateFrame([{"role": "developer", "content": "Settle the excess."}])
        await line.worker.queue_frames([frames.LLMUpdateSettingsFrame(delta=billing), reset])
        await until(lambda: len(line.context.messages) == 1)
        model.replies.append("I will call you back tomorrow.")
        await line.say("Which contract was that on?")
        prompt = model.prompt()
        assert prompt.startswith("You are the billing desk.\nSettle the excess.\n") and INSTRUCTIONS not in prompt
        assert prompt.count("billing desk") == 1 and DETAILS[0] not in prompt.splitlines()
        assert CONTRACT in prompt and "CL-70415" in prompt

    record = profile(server)["recentRecords"][0]
    assert CONTRACT in values(record) and record["actions"][0]["name"] == "open_claim"
    assert "call you back" in str(record["followUps"]), "the last words are kept at hang-up"
    async with dial(server, model, "second") as line:
        await line.say("Hello, my name is Alice Morgan.")
        assert "water leak" in model.prompt()


async def test_interrupted_speech_is_stored_as_heard(serve, model):
    server = serve()
    async with dial(server, model, "call") as line:
        model.replies.append(f"{HEARD} {UNHEARD}")
        line.speaker.stop_after = HEARD
        await line.speak(OPENING[0])
        await until(lambda: line.assistant.aggregation_string() == HEARD)
        await line.worker.queue_frame(frames.ProposedUserStartedSpeakingFrame())
        await until(lambda: line.last_text() != OPENING[0])
        await line.finish("Wait, there is more.")
        await line.replied(0)
        assert {"role": "assistant", "content": HEARD} in model.requests[-1]["messages"]
        assert "voucher" not in model.prompt() + str(view(server, "call"))


async def test_a_speculative_turn_is_answered_from_memory_and_not_kept(serve, model):
    server = serve()
    async with dial(server, model, "call") as line:
        await line.say(OPENING[0])
        await line.worker.queue_frame(frames.ProposedUserStartedSpeakingFrame())
        await line.worker.queue_frame(frames.EagerTranscriptionFrame("My contract number is 9988 7766.", "caller", ""))
        await until(lambda: len(model.requests) == 2)
        assert "99887766" in model.prompt()
        await line.finish(OPENING[1])
        await line.replied(1)
        call = server.rpc("GetCall", {"callId": "call", "showSuperseded": True})["call"]
        assert CONTRACT in values(call) and "99887766" not in values(call)


async def test_a_tool_that_answers_late_is_pending_and_then_done(serve, model):
    server, answer = serve(), asyncio.Event()

    async def check_cover(params):
        params.context.add_message({"role": "developer", "content": "Do not promise cover."})
        await answer.wait()
        await params.result_callback({"policy_id": "PO-55102"})

    async with dial(server, model, "call") as line:
        line.llm.register_function("check_cover", check_cover, cancel_on_interruption=False)
        model.replies.append(ToolCall("check_cover", {}))
        await line.speak("Am I covered?")
        await until(lambda: any(message["role"] == "tool" for message in line.context.messages))
        await line.say("DTMF: 69003#")
        assert view(server, "call")["actions"][0]["status"] == "ACTION_STATUS_PENDING"
        assert "Do not promise cover." in model.prompt() and model.prompt().endswith("\n69003#")
        answer.set()
        await line.replied(1)
        [action] = view(server, "call")["actions"]
        assert action["status"] == "ACTION_STATUS_DONE" and "PO-55102" in action["returnedJson"]


async def test_a_context_that_is_copied_is_not_heard_twice(serve, model):
    server = serve()
    async with dial(server, model, "call") as line:
        await line.say(OPENING[0])
        await line.say("Yes.")
        line.context.set_messages(copy.deepcopy(line.context.messages))
        await line.say("Yes.")
        assert view(server, "call")["messageCount"] == 5


async def test_the_bot_keeps_answering_while_callmem_is_down(serve, model):
    server = serve()
    async with dial(server, model, "call") as line:
        await line.say(OPENING[0])
        server.kill()
        assert await line.say(OPENING[1]) == model.default
        assert model.prompt() == "\n".join([INSTRUCTIONS, OPENING[0], model.default, OPENING[1]])
        server.start()
        await line.say("Are you still there?")
        assert CONTRACT in model.prompt()

"""A real LiveKit agent session, with text in place of audio and no room."""

import asyncio
import json
from contextlib import asynccontextmanager

import livekit_agent
from livekit.agents import Agent, AgentSession
from livekit.agents.voice.audio_recognition import _PreemptiveGenerationInfo
from livekit.agents.voice.io import TextOutput
from livekit.plugins import openai
from livekit_agent import Reception, remember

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


class Speaker(TextOutput):
    """Stands for playback, and can stop in mid-reply."""

    def __init__(self):
        super().__init__(label="speaker", next_in_chain=None)
        self.played, self.stop_after = "", None

    async def capture_text(self, text):
        self.played += text
        if self.played == self.stop_after:
            await asyncio.Event().wait()

    def flush(self):
        self.played = ""


@asynccontextmanager
async def dial(server, model, call_id):
    llm = openai.LLM(model="gpt-4o-mini", api_key="test", base_url=model.url)
    # The default detectors of turns and interruptions are hosted by LiveKit.
    turn_handling = {"turn_detection": "manual", "interruption": {"mode": "vad"}}
    async with patient_client(server) as livekit_agent.client, llm:
        session = AgentSession(llm=llm, vad=None, turn_handling=turn_handling, user_away_timeout=None)
        session.output.transcription = Speaker()
        memory = await remember(session, {"sip.callID": call_id, "sip.phoneNumber": PHONE})
        await session.start(Reception(), record=False)
        try:
            async with asyncio.timeout(120):
                yield session
        finally:
            await session.aclose()
            await memory.wait_closed()


async def test_a_long_call_keeps_its_facts_and_greets_the_next(serve, model):
    server, model.default = serve("--window", WINDOW), QUESTION
    async with dial(server, model, "first") as session:
        for text in OPENING:
            await session.run(user_input=text)
        model.replies += [ToolCall("open_claim", {"contract": "on file"}), "Your claim is open."]
        await session.run(user_input="Please open a claim.")
        assert "CL-70415" in model.requests[-1]["messages"][-1]["content"] and CONTRACT in model.prompt()
        for text in DETAILS:
            await session.run(user_input=text)
        assert view(server, "first")["compactionCount"] >= 1

        model.replies.append(ToolCall("transfer_to_billing", {}))
        await session.run(user_input="I have a question about the bill.")
        assert OPENING[1] not in str(session.current_agent.chat_ctx.items), "a hand-off starts empty"
        model.replies.append("I will call you back tomorrow.")
        await session.run(user_input="Which contract was that on?")
        prompt = model.prompt()
        assert prompt.startswith("You are the billing desk.\n") and "insurer" not in prompt
        assert CONTRACT in prompt and "CL-70415" in prompt and DETAILS[0] not in prompt.splitlines()

    record = profile(server)["recentRecords"][0]
    actions = [(action["name"], action["status"]) for action in record["actions"]]
    assert actions == [("open_claim", "ACTION_STATUS_DONE"), ("transfer_to_billing", "ACTION_STATUS_DONE")]
    assert CONTRACT in values(record) and "call you back" in str(record["followUps"])
    async with dial(server, model, "second") as session:
        await session.run(user_input="Hello, my name is Alice Morgan.")
        assert "water leak" in model.prompt()


async def test_a_tool_that_returns_a_dict_has_its_outcome(serve, model):
    rule = 'tool = "open_claim"\nfield = "claim_id"\nequals = "CL-70415"\nmeans = "consent_given"'
    server = serve(config=f"[[agents.default.tool_outcomes]]\n{rule}")
    async with dial(server, model, "call") as session:
        model.replies.append(ToolCall("open_claim", {"contract": "l'habitation"}))
        await session.run(user_input="Please open a claim.")
        result = json.loads(model.requests[-1]["messages"][-1]["content"])
        assert result == {"claim_id": "CL-70415", "contract": "l'habitation"}
        assert view(server, "call")["consent"]["state"] == "CONSENT_STATE_GRANTED"


async def test_interrupted_speech_is_stored_as_heard(serve, model):
    server = serve()
    async with dial(server, model, "call") as session:
        model.replies.append(f"{HEARD} {UNHEARD}")
        speaker = session.output.transcription
        speaker.stop_after = HEARD
        session.generate_reply(user_input=OPENING[0])
        await until(lambda: speaker.played == HEARD)
        await session.interrupt()
        await session.run(user_input="Wait, there is more.")
        assert {"role": "assistant", "content": HEARD} in model.requests[-1]["messages"]
        assert "voucher" not in model.prompt() + str(view(server, "call"))


async def test_a_preemptive_reply_is_made_from_memory_and_not_kept(serve, model):
    server = serve()
    async with dial(server, model, "call") as session:
        await session.run(user_input=OPENING[0])
        # This is the call that LiveKit's speech recognition makes, and that no text input does.
        early = _PreemptiveGenerationInfo("My contract number is 9988 7766.", 1.0, None)
        session._activity.on_preemptive_generation(early)
        await until(lambda: len(model.requests) == 2)
        assert "99887766" in model.prompt()
        await session.interrupt()
        await session.run(user_input=OPENING[1])
    facts = values(profile(server)["recentRecords"][0])
    assert CONTRACT in facts and "99887766" not in facts and "9988" not in model.prompt()


async def test_instructions_last_as_long_as_livekit_means_them_to(serve, model):
    async with dial(serve(), model, "call") as session:
        await session.run(user_input=OPENING[1])
        await session.generate_reply(instructions="Offer the survey.")
        assert "Offer the survey." in model.prompt() and CONTRACT in model.prompt()
        await session.current_agent.update_instructions("Speak slowly.")
        await session.run(user_input="No, thank you very much, not today.")
        assert model.prompt().startswith("Speak slowly.\n") and "survey" not in model.prompt()


async def test_a_plain_agent_sees_a_card_that_the_memory_does_not(serve, model):
    async with dial(serve(), model, "call") as session:
        for agent, said, sees_card in (
            (Agent(instructions="Take the card."), "My card number is 4111 1111 1111 1111.", True),
            (Reception(), "Did that work?", False),
        ):
            session.update_agent(agent)
            await session._update_activity_atask
            await session.run(user_input=said)
            assert "My card number is" in model.prompt() and ("4111 1111" in model.prompt()) == sees_card


async def test_the_agent_keeps_answering_while_callmem_is_down(serve, model):
    server = serve()
    async with dial(server, model, "call") as session:
        await session.run(user_input=OPENING[0])
        server.kill()
        (await session.run(user_input=OPENING[1])).expect.next_event().is_message(role="assistant")
        assert model.prompt().endswith("\n".join([OPENING[0], model.default, OPENING[1]]))
        server.start()
        await session.run(user_input="Are you still there?")
        assert CONTRACT in model.prompt()

"""A Pipecat bot with a memory. Give it your transport and speech services, and run the worker as usual."""

import os
from typing import Any

from pipecat.pipeline.pipeline import Pipeline
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMContextAggregatorPair, LLMUserAggregatorParams
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.services.llm_service import FunctionCallParams, LLMService

from callmem import Call, Caller, Client
from callmem.pipecat import Memory

client = Client(os.environ.get("CALLMEM_URL", "http://127.0.0.1:7070"), key=os.environ.get("CALLMEM_KEY"))


async def open_claim(params: FunctionCallParams, contract: str) -> None:
    """Opens a claim.

    Args:
        contract: The caller's contract number.
    """
    await params.result_callback({"claim_id": "CL-70415", "contract": contract})


async def build_pipeline(
    call_id: str,
    from_number: str,
    llm: LLMService[Any],
    listening: list[FrameProcessor],
    speaking: list[FrameProcessor],
    turn_taking: LLMUserAggregatorParams | None = None,
) -> Pipeline:
    """`listening` is `[transport.input(), stt]`, and `speaking` is `[tts, transport.output()]`."""
    call = Call(client, call_id, caller=Caller(phone=from_number), locale="en-GB")
    await call.start()
    context = LLMContext(tools=[open_claim])
    pair = LLMContextAggregatorPair(context, user_params=turn_taking)
    return Pipeline([*listening, pair.user(), Memory(call, llm, context), *speaking, pair.assistant()])

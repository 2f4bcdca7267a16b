# mypy: disable-error-code="import-not-found, arg-type, no-untyped-call"
"""What each library does between a caller's words and the request to the model. They have their own environment."""

import json
import os
import uuid
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

import tiktoken
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.messages import SystemMessage, convert_to_messages
from langchain_openai import ChatOpenAI
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import Memory as LlamaIndexMemory
from mem0 import Memory as Mem0Memory
from pipecat.frames.frames import LLMFullResponseStartFrame
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_context_summarizer import LLMContextSummarizer
from pipecat.utils.context.llm_context_summarization import LLMAutoContextSummarizationConfig
from stand_in import DIMENSIONS, SUMMARY

Messages = list[dict[str, Any]]
Play = Callable[[Messages], Awaitable[None]]

# Each compacts where callmem does by default.
TRIGGER = 0.7
MESSAGES_KEPT = 10
ENCODING = tiktoken.get_encoding("o200k_base")


def text_of(message: dict[str, Any]) -> str:
    return message.get("content") or json.dumps(message["tool_calls"])


def langchain(instructions: str, window: int) -> Play:
    def count(messages: Iterable[Any]) -> int:
        return sum(4 + len(ENCODING.encode_ordinary(message.content)) for message in messages)

    middleware = SummarizationMiddleware(
        ChatOpenAI(model="gpt-4o-mini"),
        trigger=("tokens", int(TRIGGER * window)),
        keep=("messages", MESSAGES_KEPT),
        token_counter=count,
    )
    pinned = SystemMessage(instructions)
    history = [pinned]

    async def play(messages: Messages) -> None:
        history.extend(convert_to_messages([{"content": "", **message} for message in messages]))
        if update := middleware.before_model({"messages": history}, None):
            # The update begins with an order to remove everything, the instructions included.
            history[:] = [pinned, *update["messages"][1:]]

    return play


def llama_index(instructions: str, window: int) -> Play:
    budget = window - len(ENCODING.encode_ordinary(instructions))
    memory = LlamaIndexMemory.from_defaults(token_limit=budget, tokenizer_fn=ENCODING.encode_ordinary)

    async def play(messages: Messages) -> None:
        await memory.aput_messages([ChatMessage(role=each["role"], content=text_of(each)) for each in messages])
        await memory.aget()

    return play


def pipecat(instructions: str, window: int) -> Play:
    context = LLMContext([{"role": "system", "content": instructions}])
    config = LLMAutoContextSummarizationConfig(max_context_tokens=int(TRIGGER * window), max_unsummarized_messages=None)
    summarizer = LLMContextSummarizer(context=context, config=config)

    async def play(messages: Messages) -> None:
        context.add_messages(messages)
        await summarizer.process_frame(LLMFullResponseStartFrame())
        # In a pipeline the model's service would write the summary in the background. That is not counted.
        if summarizer._summarization_in_progress:
            await summarizer._apply_summary(SUMMARY, len(context.messages) - MESSAGES_KEPT - 1)
            await summarizer._clear_summarization_state()

    return play


def mem0(instructions: str, window: int) -> Play:
    path = os.path.join(os.environ["MEM0_DIR"], uuid.uuid4().hex)
    vector_store = {"provider": "qdrant", "config": {"path": path, "embedding_model_dims": DIMENSIONS}}
    memory = Mem0Memory.from_config({"vector_store": vector_store, "history_db_path": f"{path}.db"})

    async def play(messages: Messages) -> None:
        memory.search(text_of(messages[-1]), filters={"user_id": "caller"})
        memory.add([{"role": each["role"], "content": text_of(each)} for each in messages], user_id="caller")

    return play


PEERS: dict[str, Callable[[str, int], Play]] = {
    "Pipecat, summariser check": pipecat,
    "LangChain, SummarizationMiddleware": langchain,
    "LlamaIndex, Memory": llama_index,
    "mem0, search and add": mem0,
}

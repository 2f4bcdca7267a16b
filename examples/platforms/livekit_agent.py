"""LiveKit agents with a memory. In your entry point, with a session that has your models:

caller = await ctx.wait_for_participant()
memory = await remember(session, caller.attributes)
ctx.add_shutdown_callback(memory.wait_closed)
await session.start(Reception(), room=ctx.room)
"""

import os
from collections.abc import Mapping
from typing import Any

from livekit.agents import Agent, AgentSession, function_tool

from callmem import Call, Caller, Client
from callmem.livekit import Memory, MemoryAgent

client = Client(os.environ.get("CALLMEM_URL", "http://127.0.0.1:7070"), key=os.environ.get("CALLMEM_KEY"))


class Reception(MemoryAgent):
    def __init__(self) -> None:
        super().__init__(instructions="You answer the phone for an insurer. Be brief.")

    @function_tool
    async def open_claim(self, contract: str) -> dict[str, str]:
        """Opens a claim on the caller's contract."""
        return {"claim_id": "CL-70415", "contract": contract}

    @function_tool
    async def transfer_to_billing(self) -> Agent:
        """Hands the call to the billing desk."""
        return MemoryAgent(instructions="You are the billing desk.")


async def remember(session: AgentSession[Any], attributes: Mapping[str, str]) -> Memory:
    """`attributes` are those of the SIP participant."""
    caller = Caller(phone=attributes.get("sip.phoneNumber"))
    call = Call(client, attributes.get("sip.callID"), caller=caller, locale="en-GB")
    await call.start()
    return Memory(call, session)

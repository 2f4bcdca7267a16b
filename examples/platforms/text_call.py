"""A call on standard input, one line a turn: `python text_call.py +33612345678`.

It reads CALLMEM_URL and CALLMEM_KEY, and OpenAI's own OPENAI_API_KEY and OPENAI_BASE_URL.
"""

import asyncio
import os
import sys
from typing import Any

from openai import AsyncOpenAI

from callmem import Call, Caller, Client, Message

INSTRUCTIONS = "You answer the phone for an insurer. Be brief."


async def main(phone: str) -> None:
    url, key = os.environ.get("CALLMEM_URL", "http://127.0.0.1:7070"), os.environ.get("CALLMEM_KEY")
    async with Client(url, key=key) as client, AsyncOpenAI() as llm:
        call = Call(client, caller=Caller(phone=phone), locale="en-GB", instructions=INSTRUCTIONS)
        await call.start()
        own: list[Any] = [{"role": "system", "content": INSTRUCTIONS}]
        while said := (await asyncio.to_thread(sys.stdin.readline)).strip():
            own.append({"role": "user", "content": said})
            turn = await call.turn(Message("caller", said))
            prompt = [message.to_openai() for message in turn.messages] if turn else own
            completion = await llm.chat.completions.create(model="gpt-4o-mini", messages=prompt)
            reply = completion.choices[0].message.content or ""
            call.add(Message("agent", reply))
            own.append({"role": "assistant", "content": reply})
            print(reply)
        record = await call.end()
        print([fact["value"] for fact in (record or {}).get("facts", [])])


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))

"""Fills a Pydantic model from a call, with no language model. It needs `callmem serve`."""

import asyncio
import datetime
import os
from typing import Literal

from pydantic import BaseModel, Field

from callmem import Call, Caller, Client, Message


class Booking(BaseModel):
    name: str | None = None
    day: datetime.date | None = Field(None, description="Day of the table booking")
    time: datetime.time | None = None
    guests: int | None = Field(None, ge=1)
    seating: Literal["inside", "terrace"] | None = Field(None, json_schema_extra={"x-keep": "profile"})


async def main() -> None:
    async with Client(os.environ.get("CALLMEM_URL", "http://127.0.0.1:7070")) as client:
        call = Call(client, caller=Caller(customer_id="C-1042"), locale="en-GB", fields=Booking)
        call.add(
            Message("caller", "hi it's Priya Nair, a table for four on the terrace tomorrow at 8 pm please"),
            Message("agent", "8 pm is full, I'm afraid. I have 7:15 pm or 9 pm."),
            Message("caller", "the later one then, and actually we'll be five"),
        )
        print(await call.fields(Booking))
        await call.end()


asyncio.run(main())

"""The call that every platform is put through."""

import asyncio

from callmem import Client, Deadlines

PHONE = "+447700900123"
CONTRACT = "44710923"
OPENING = ["Hello, my name is Alice Morgan and I am calling about a water leak.", "My contract number is 4471 0923."]
CARD = "4539 1488 0343 6467"
ROOMS = ["kitchen", "hallway", "cellar", "study", "attic", "garage", "pantry", "landing"]
DETAILS = [
    f"In the {room} the {thing} took a lot of water, and it looks worse this morning than it did when we first saw it."
    for thing in ("floor", "wall", "ceiling")
    for room in ROOMS
]
QUESTION = "I see, and I am sorry to hear that it has spread so far. What else can you tell me about the damage?"
HEARD, UNHEARD = "Let me look at your file.", "I will send you a voucher tomorrow."
WINDOW = 1200


def patient_client(server):
    """Tests share a machine, and must not see a turn as late unless they mean to."""
    return Client(server.url, deadlines=Deadlines(turn=30, start=30, end=30))


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)


def view(server, call_id):
    return server.rpc("GetCall", {"callId": call_id})["call"]


def values(holder):
    """The values of the facts of a call, a record or a profile."""
    return [fact["value"] for fact in holder.get("facts", [])]


def profile(server):
    return server.rpc("ProfileService/GetProfile", {"caller": {"phone": PHONE}})

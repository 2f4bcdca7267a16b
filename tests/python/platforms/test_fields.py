import datetime
import enum
import os
import re
import subprocess
import sys
from decimal import Decimal

from pydantic import BaseModel, Field

from callmem import Call, Caller, Message, ToolCall, read_fields
from support.calls import patient_client
from support.server import ROOT


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"


class Item(BaseModel):
    name: str
    count: int = 1


class Delivery(BaseModel):
    address: str | None = None
    at: datetime.datetime | None = None


class Order(BaseModel):
    size: Size | None = Field(None, json_schema_extra={"x-keep": "profile"})
    total: Decimal | None = None
    delivery: Delivery | None = None
    items: list[Item] = []


def test_the_example_of_the_manual_prints_what_the_manual_says(serve):
    example, page = ROOT / "examples/platforms/fields.py", (ROOT / "docs/fields.md").read_text()
    env = os.environ | {"PYTHONPATH": str(ROOT / "clients/python/src"), "CALLMEM_URL": serve().url}
    run = subprocess.run([sys.executable, example], env=env, text=True, capture_output=True)
    assert run.stdout.startswith("name='Priya Nair' day=datetime.date("), run.stderr
    assert run.stdout.endswith("time=datetime.time(21, 0) guests=5 seating='terrace'\n")
    shown = re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0]
    assert {line.strip() for line in shown.splitlines()} <= {line.strip() for line in example.read_text().splitlines()}


async def test_a_nested_model_comes_back_from_the_call_the_record_and_the_profile(serve):
    async with patient_client(serve()) as client:
        call = Call(client, caller=Caller(customer_id="C-7"), locale="en-GB", time_zone="+00:00", fields=Order)
        assert await call.fields(Order) == Order()
        placed = ToolCall("t1", "place_order", '{"items": [{"name": "margherita", "count": "2"}]}')
        call.add(
            Message("caller", "Two large pizzas, delivered to 12 Mill Lane on 3 March 2031 at 7:30 pm."),
            Message("agent", tool_calls=(placed,)),
            Message("tool", '{"order": "A17"}', tool_call_id="t1"),
            Message("agent", "Your total is £21.50."),
        )
        at = datetime.datetime(2031, 3, 3, 19, 30, tzinfo=datetime.UTC)
        delivery, items = Delivery(address="12 Mill Lane", at=at), [Item(name="margherita", count=2)]
        order = Order(size=Size.LARGE, total=Decimal("21.5"), delivery=delivery, items=items)
        assert await call.fields(Order) == order
        assert read_fields(Order, await call.end()) == order
        found = await client.rpc("ProfileService/GetProfile", {"caller": {"customerId": "C-7"}})
        assert read_fields(Order, found["profile"]) == Order(size=Size.LARGE)


async def test_a_plain_schema_serves_too(serve):
    async with patient_client(serve()) as client:
        call = Call(client, locale="fr-FR", fields={"properties": {"couverts": {"type": "integer"}}})
        call.add(Message("caller", "une table pour six personnes"))
        assert (await call.get())["fieldsJson"] == '{"couverts":6}'

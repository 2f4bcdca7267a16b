import asyncio
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from callmem import Call, Caller, CallmemError, Message, Pin, Tool, ToolCall
from support.calls import CONTRACT, OPENING, PHONE, patient_client, until, values, view
from support.server import ROOT


def text_of(turn):
    return "\n".join(message.text for message in turn.messages)


def test_the_example_runs_on_the_package_as_pip_installs_it(serve, model, tmp_path):
    install = ["install", "-q", "--no-deps", "--no-index", "--no-build-isolation", "--target", tmp_path]
    subprocess.run([sys.executable, "-m", "pip", *install, ROOT / "clients/python"], check=True)
    assert (tmp_path / "callmem/py.typed").exists()
    env = {"PYTHONPATH": tmp_path, "CALLMEM_URL": serve().url, "OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "test"}
    command = [sys.executable, ROOT / "examples/platforms/text_call.py", PHONE]
    run = subprocess.run(command, input="\n".join(OPENING), env=os.environ | env, text=True, capture_output=True)
    *replies, facts = run.stdout.splitlines()
    assert replies == [model.default] * 2 and CONTRACT in facts, run.stderr


async def test_an_amendment_takes_back_what_was_not_heard(serve):
    async with patient_client(serve()) as client:
        call, promise = Call(client, locale="en-GB"), Message("agent", "I will call you back tomorrow.")
        assert "tomorrow" in text_of(await call.turn(Message("caller", OPENING[0]), promise))
        turn = await call.turn(replace(promise, heard_text=""), Message("caller", "Wait."))
        assert "tomorrow" not in text_of(turn) and turn.durable and call.is_settled


async def test_an_empty_turn_still_gets_a_prompt_with_the_retrieved_text(serve):
    async with patient_client(serve()) as client:
        call = Call(client, instructions="Be brief.")
        assert text_of(await call.turn()) == "Be brief."
        assert "9 h" in text_of(await call.turn(Message("caller", "Vous ouvrez quand ?"), context=["Ouvert dès 9 h."]))
        assert (await call.get())["messageCount"] == 1


async def test_tools_and_the_providers_request_come_back(serve):
    async with patient_client(serve()) as client:
        signals = []
        call = Call(client, tools=[Tool("look_up")], on_signal=signals.append)
        asked = Message("agent", tool_calls=(ToolCall("t1", "look_up"),))
        failed = Message("tool", "timeout", tool_call_id="t1", tool_status="failed")
        turn = await call.turn(Message("caller", "Où en est mon dossier ?"), asked, failed, request_format="anthropic")
        assert turn.messages[-1].failed and turn.request["tools"][0]["name"] == "look_up"
        await until(lambda: signals)
        assert [each["kind"] for each in signals] == ["SIGNAL_KIND_TOOL_FAILED"]


async def test_a_server_that_hangs_costs_one_deadline_and_no_message(serve):
    server = serve()
    async with patient_client(server) as client:
        call, patient = Call(client, locale="en-GB"), client.deadlines
        await call.start()
        server.process.send_signal(signal.SIGSTOP)
        client.deadlines = replace(patient, turn=0.05)
        assert await call.turn(Message("caller", OPENING[1])) is None
        server.process.send_signal(signal.SIGCONT)
        client.deadlines = patient
        assert CONTRACT in text_of(await call.turn(Message("agent", "Thanks."), Message("caller", "Is that all?")))
        assert view(server, call.id)["messageCount"] == 3


async def test_digits_said_during_a_payment_stay_masked_when_they_are_sent_late(serve):
    server = serve()
    async with patient_client(server) as client:
        call = Call(client, locale="en-GB")
        server.kill()
        assert await call.start() is None
        await call.update(payment=True)
        await call.turn(Message("caller", "It is 5309 1177."))
        await call.update(payment=False)
        server.start()
        prompt = text_of(await call.turn(Message("agent", "And the contract?"), Message("caller", OPENING[1])))
        assert "5309" not in prompt and CONTRACT in prompt


async def test_a_call_that_the_server_lost_is_sent_again_whole(serve):
    server = serve()
    async with patient_client(server) as client:
        call = Call(client, locale="en-GB")
        await call.turn(Message("caller", OPENING[1]))
        server.kill()
        shutil.rmtree(server.directory / "callmem-data")
        server.start()
        assert CONTRACT in text_of(await call.turn(Message("caller", "Hello?")))


async def test_a_refused_message_does_not_fail_the_turns_after_it(serve, caplog):
    async with patient_client(serve()) as client:
        call = Call(client, locale="en-GB")
        assert await call.turn(Message("caller", OPENING[1]), Message("caller", "word " * 10_000)) is None
        assert "speech_bytes" in caplog.text
        assert CONTRACT in text_of(await call.turn(Message("caller", "Hello?")))


async def test_an_update_that_meets_the_rate_limit_is_sent_again(serve, caplog):
    async with patient_client(serve(config="[tenants.default]\nrequests_per_second = 2")) as client:
        call = Call(client)
        await call.start()
        while "requests_per_second" not in caplog.text:
            await call.update(payment=False)
        await call.update(payment=True)
        while not call.is_settled:
            await asyncio.sleep(0.1)
            await call.flush()
        assert "dropped" not in caplog.text


async def test_nothing_is_sent_again_after_an_erasure(serve):
    async with patient_client(serve()) as client:
        call = Call(client, caller=Caller(phone=PHONE), locale="en-GB")
        await call.turn(Message("caller", OPENING[1]))
        await client.rpc("PrivacyService/EraseCaller", {"caller": {"phone": PHONE}})
        turn = await call.turn(Message("caller", "Hello?"))
        assert not turn.durable and call.is_settled and "4471" not in text_of(turn)
        assert await call.end() is None


async def test_a_call_that_timed_out_gets_its_settings_back(serve):
    server = serve(config="[agents.default]\nidle_timeout_secs = 1\n[limits]\nsweep_interval_ms = 50\n")
    async with patient_client(server) as client:
        call = Call(client, caller=Caller(customer_id="C-42"), instructions="Be brief.")
        await call.update(pins=[Pin("offer", "Never mention the offer.")])
        await until(lambda: view(server, call.id)["state"] == "CALL_STATE_IDLE")
        prompt = text_of(await call.turn(Message("caller", "Allô ?")))
        assert prompt.startswith("Be brief.\nNever mention the offer.")


async def test_the_end_waits_for_the_server_to_come_back(serve):
    server = serve()
    async with patient_client(server) as client:
        call = Call(client, caller=Caller(phone=PHONE), locale="en-GB")
        await call.start()
        server.kill()
        ending = asyncio.create_task(call.end(Message("caller", OPENING[1])))
        await asyncio.to_thread(server.start)
        assert CONTRACT in values(record := await ending)
        assert await call.end() == record


async def test_other_rpcs_raise_with_the_status(serve):
    async with patient_client(serve()) as client:
        with pytest.raises(CallmemError) as raised:
            await client.rpc("ProfileService/GetProfile", {"caller": {"phone": PHONE}})
        assert (raised.value.code, raised.value.is_passing) == ("not_found", False)

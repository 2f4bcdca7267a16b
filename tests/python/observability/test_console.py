"""The console in headless Chromium. With CALLMEM_SCREENSHOTS set to a directory, the tests leave pictures there."""

import json
import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from support.traffic import chat, make_key, play_sample, say, with_model

MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script><b>bold</b>'
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    assert path, "chromium is not installed: run scripts/test"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a page of the console. The test fails on a script error, a breach of the policy, or an outside request."""
    contexts, faults = [], []

    def open_page(server, fragment="", **options):
        contexts.append(browser.new_context(**{"viewport": {"width": 1360, "height": 900}, **options}))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Failed to load" not in line.text and faults.append(line.text))
        page.on("request", lambda sent: not sent.url.startswith(server.url + "/console") and faults.append(sent.url))
        page.goto(f"{server.url}/console#/{fragment}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


def picture(page, name):
    if directory := os.environ.get("CALLMEM_SCREENSHOTS"):
        page.screenshot(path=Path(directory) / f"{name}.png", full_page=True)


def section(page, title):
    return page.locator("section.card", has=page.get_by_role("heading", name=title, exact=True))


def test_the_overview_plots_the_five_measures_as_calls_end(serve, model, visit):
    server = serve(config=with_model(model))
    page = visit(server)
    expect(page.get_by_text("No call has ended yet.")).to_have_count(3)
    picture(page, "overview-empty")
    answers = play_sample(server, "long")
    chat(server, "short", "Bonjour")
    for call_id in ("long", "short"):
        server.rpc("EndCall", {"callId": call_id})

    expect(section(page, "Calls compacted")).to_contain_text("0–3 min50 %of 2 calls")
    tokens = sum(answer["tokens"]["total"] for answer in answers)
    expect(section(page, "Input tokens per call")).to_contain_text(f"{tokens:,}estimated")
    expect(section(page, "Cost per call")).to_contain_text("reported")
    expect(section(page, "Model latency")).to_contain_text("ms1 request")
    expect(section(page, "Context errors").get_by_role("row")).to_have_count(3)
    picture(page, "overview")


def test_a_live_call_is_found_and_read_by_keyboard(serve, model, visit):
    server = serve(config=with_model(model))
    answers = play_sample(server, "claim-4821", 78)
    for number, messages in enumerate([9, 23, 30]):
        play_sample(server, f"claim-{4822 + number}", messages)
    page = visit(server, "calls", device_scale_factor=1.5)
    expect(page.get_by_role("row", name="claim-4821")).to_contain_text(f"{100 * answers[-1]['fill']:.0f} %")
    picture(page, "calls")
    for _ in range(6):
        page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="claim-4821")).to_be_focused()
    page.keyboard.press("Enter")

    chart = page.get_by_role("slider")
    expect(chart.locator(".column")).to_have_count(len(answers))
    expect(chart).to_contain_text("70 % compact85 % force")
    steps = [answer["compaction"].get("step") for answer in answers]
    expect(chart.locator(".mark.applied")).to_have_count(steps.count("COMPACTION_STEP_APPLIED"))
    expect(page.get_by_role("row", name="martine.guillemot@orange.fr").locator("mark")).to_contain_text("arobase")
    expect(page.locator(".figures > *", has_text="Input bill, with cache")).to_contain_text("with the full history")
    picture(page, "call")

    prompt = page.get_by_role("region", name="Prompt").locator("dd")
    for key in ("Tab", "Home", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    expect(prompt).to_have_text([message["text"] for message in answers[2]["prompt"]["messages"]])
    page.keyboard.press("End")
    say(server, "claim-4821", "Autre chose ?", "Oui, le portail grince.")
    expect(prompt.last).to_have_text("Oui, le portail grince.")

    small = visit(server, "call?id=claim-4821", viewport={"width": 390, "height": 800}, color_scheme="dark")
    expect(small.locator(".column")).to_have_count(len(answers) + 1)
    picture(small, "call-phone")
    assert small.locator("html").bounding_box()["width"] == small.evaluate("() => document.body.scrollWidth")


def test_markup_stays_text_and_an_erasure_empties_the_open_page(serve, visit):
    server = serve()
    start = {"callId": MARKUP, "locale": "en-GB", "instructions": MARKUP, "caller": {"customerId": "C-1"}}
    server.rpc("StartCall", start)
    server.rpc("UpdateCall", {"callId": MARKUP, "facts": [{"kind": "FACT_KIND_NAME", "value": MARKUP}]})
    say(server, MARKUP, MARKUP, f"{MARKUP} my number is 07700 900123")
    page = visit(server, "calls")
    page.get_by_role("link", name=MARKUP).click()

    for place in (page.locator("h1"), section(page, "Memory"), section(page, "Prompt")):
        expect(place).to_contain_text(MARKUP)
    page.get_by_label("JSON").check()
    assert json.loads(page.locator("pre").inner_text())[0] == {"role": "system", "content": MARKUP}
    assert page.locator("main img, main script, main .pane b").count() == 0
    assert page.evaluate("() => window.ran") is None
    policy = page.request.get(server.url + "/console/").headers["content-security-policy"]
    assert "default-src 'none'; script-src 'self';" in policy

    server.rpc("PrivacyService/EraseCaller", {"caller": {"customerId": "C-1"}})
    expect(page.get_by_text("its caller was erased")).to_be_visible()
    expect(page.locator("main")).not_to_contain_text("900123")


def test_the_playground_hears_a_typed_call_and_stores_nothing(serve, visit):
    server = serve()
    page = visit(server, "playground", locale="en-GB")
    expect(page.get_by_role("log")).to_contain_text("how can I help")
    picture(page, "playground-empty")
    for number, text in enumerate(["My name is Alex Morgan", MARKUP, "my card number is 4111 1111 1111 1111"]):
        page.get_by_label("What is said").fill(text)
        page.keyboard.press("Enter")
        expect(page.locator(".column")).to_have_count(number + 1)

    expect(section(page, "Memory")).to_contain_text("Alex Morgan")
    expect(page.get_by_role("log")).to_contain_text(MARKUP)
    expect(page.locator("main")).not_to_contain_text("1111")
    assert page.evaluate("() => window.ran") is None
    assert not any(b"Morgan" in file.read_bytes() for file in (server.directory / "callmem-data").iterdir())
    assert "callmem_turns" not in page.request.get(server.url + "/metrics").text()


def test_the_playground_plays_the_sample_call_and_compares_strategies(serve, visit):
    page = visit(serve(), "playground")
    page.get_by_role("button", name="Play the sample call").click()
    expect(page.locator(".column .mark.applied").first).to_be_attached(timeout=120_000)
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("region", name="Prompt").locator(".layer-memory")).to_contain_text("HB00472916")
    picture(page, "playground")
    page.get_by_label("Strategy").select_option("sliding_window")
    expect(page.get_by_role("region", name="Prompt").locator(".layer-memory")).to_have_count(0)


def test_a_key_opens_the_console_and_is_named_in_the_access_log(serve, visit):
    server = serve()
    play_sample(server, "c1", 7)
    key = make_key(server, "operations,privacy")
    server.kill()
    server.start()
    page = visit(server, "call?id=c1", http_credentials={"username": "", "password": key})
    expect(section(page, "Memory")).to_contain_text("Martine Guillemot")
    [access] = server.rpc("PrivacyService/ListAccesses", {}, key)["accesses"]
    assert "ViewCall c1" in access.values()
    assert "keyless" not in access.values()

"""The console's pages about calls, in headless Chromium."""

import json
import re
import signal

from playwright.sync_api import expect

from support.console import MARKUP, PHONE_SCREEN, assert_fits, assert_is_text, picture, section
from support.traffic import ENGLISH_SAMPLE, chat, make_key, play_sample, say, with_model


def figure(page, label):
    return page.locator(".figures > *", has=page.get_by_text(label, exact=True))


def pane(page, name):
    return page.get_by_role("region", name=name)


def texts(answer):
    """A prompt's texts, as the console splits them by layer."""
    return [part["text"] for message in answer["prompt"]["messages"] for part in message.get("parts") or [message]]


def test_the_overview_plots_the_five_measures_as_calls_end(serve, model, visit):
    server = serve(config=with_model(model))
    page = visit(server)
    expect(page.get_by_text("No call has ended yet.")).to_have_count(3)
    picture(page, "overview-empty")
    # At a sensitive moment, each compaction has to wait.
    answers = play_sample(server, "long", turn={"sensitivity": "SENSITIVITY_HIGH"})
    chat(server, "short", "Bonjour")
    server.rpc("StartCall", {"callId": "retried"})
    retried = {"callId": "retried", "messages": [{"id": "m9", "role": "ROLE_CALLER", "text": "Allô ?"}]}
    server.rpc("AddTurn", {**retried, "preview": True})
    for _ in range(2):
        server.rpc("AddTurn", retried)
    for call_id in ("long", "short"):
        server.rpc("EndCall", {"callId": call_id})

    expect(section(page, "Calls compacted")).to_contain_text("0–3 min50 %of 2 calls")
    tokens = sum(answer["tokens"]["total"] for answer in answers)
    expect(section(page, "Input tokens per call")).to_contain_text(f"{tokens:,}estimated")
    expect(figure(page, "Turns")).to_have_text(f"Turns{len(answers) + 2}2 calls ended")
    steps = [answer["compaction"].get("step") for answer in answers]
    compactions = steps.count("COMPACTION_STEP_APPLIED") + steps.count("COMPACTION_STEP_FORCED")
    assert "COMPACTION_STEP_DEFERRED" in steps
    expect(section(page, "Compactions")).to_contain_text(f"{compactions} in all")
    assert sum(map(int, section(page, "Compactions").locator(".number").all_inner_texts())) == compactions
    expect(figure(page, "Input bill, with caching")).to_contain_text("%of the whole history's")
    expect(section(page, "Cost per call")).to_contain_text("reported")
    expect(section(page, "Model latency")).to_contain_text("ms1 request")
    expect(section(page, "Context errors").get_by_role("row")).to_have_count(3)
    picture(page, "overview")


def test_a_live_call_is_found_and_read_by_keyboard(serve, model, visit):
    server = serve(config=with_model(model))
    answers = play_sample(server, "claim-4821", 78)
    for number, messages in enumerate([9, 23, 30]):
        play_sample(server, f"claim-{4822 + number}", messages)
    page = visit(server, "calls")
    expect(page.get_by_role("row", name="claim-4821")).to_contain_text(f"{100 * answers[-1]['fill']:.0f} %")
    picture(page, "calls")
    page.get_by_label("Call id").press("Tab")
    expect(page.get_by_role("link", name="claim-4821")).to_be_focused()
    page.keyboard.press("Enter")

    chart = page.get_by_role("slider")
    expect(chart.locator(".column")).to_have_count(len(answers))
    expect(chart).to_contain_text("70 % compact85 % force")
    steps = [answer["compaction"].get("step") for answer in answers]
    expect(chart.locator(".mark.applied")).to_have_count(steps.count("COMPACTION_STEP_APPLIED"))
    expect(page.get_by_role("row", name="martine.guillemot@orange.fr").locator("mark")).to_contain_text("arobase")

    prompt = page.get_by_role("region", name="Prompt").locator("dd")
    for key in ("Home", "ArrowRight", "ArrowRight"):
        chart.press(key)
    expect(prompt).to_have_text(texts(answers[2]))
    assert page.url.endswith("#/call?id=claim-4821&turn=3")
    page.reload()
    expect(prompt).to_have_text(texts(answers[2]))
    chart.press("End")
    say(server, "claim-4821", "Autre chose ?", "Oui, le portail grince.")
    expect(prompt.last).to_have_text("Oui, le portail grince.")


def test_the_memory_shows_fields_meaning_and_history_beside_the_bill(serve, model, visit):
    server = serve(config=with_model(model).replace("2500", "1500"))
    answers = play_sample(server, "boiler-4821", 39, ENGLISH_SAMPLE)
    page = visit(server, "call?id=boiler-4821", device_scale_factor=1.5)
    memory = pane(page, "Memory")
    expect(memory.get_by_role("row", name="visit.day")).to_contain_text("2026-03-12From a tool at turn")
    expect(memory.get_by_role("row", name="+447700900123")).to_contain_text("confirmedthe caller's")
    expect(memory.get_by_role("row", name="+447700900456")).to_contain_text("someone else's")
    expect(memory.locator("s").first).to_have_text("2026-03-11")
    bill = page.request.get(server.url + "/console/data/call?id=boiler-4821").json()["bill"]
    assert bill["billed_tokens"] < bill["prompt_tokens"] == sum(answer["tokens"]["total"] for answer in answers)
    both = f"{bill['billed_tokens']:,}whole history: {bill['unmanaged_billed_tokens']:,}"
    expect(figure(page, "Input bill, with caching")).to_contain_text(both)
    picture(page, "call")

    described = {"kind": "FACT_KIND_PHONE", "value": "+447700900456", "purpose": MARKUP}
    server.rpc("UpdateCall", {"callId": "boiler-4821", "facts": [described]})
    say(server, "boiler-4821", "Anything else?", "No, thank you.")
    expect(memory.get_by_role("row", name=MARKUP)).to_contain_text("the platform")
    assert_is_text(page)


def test_a_phone_shows_a_call_and_picks_a_turn_by_touch(serve, visit):
    server, call_id = serve("--window", 1500), "room_7f3c9a52-61d4-4b0e-9c1a-2d8e5f6a7b90"
    answers = play_sample(server, call_id, None, ENGLISH_SAMPLE)
    page = visit(server, "calls", color_scheme="dark", **PHONE_SCREEN)
    link = page.get_by_role("link", name=call_id)
    assert link.bounding_box()["height"] < 45
    assert_fits(page, "calls-phone")
    link.tap()
    chart = page.get_by_role("slider")
    chart.tap(position={"x": 10, "y": 100})
    expect(page.get_by_text(f"Turn 1 of {len(answers)}")).to_be_visible()
    page.get_by_role("button", name="Next turn").tap()
    expect(pane(page, "Prompt").locator("dd")).to_have_text(texts(answers[1]))
    chart.locator(".column").nth(19).tap()
    expect(page.get_by_text("What the model saw at turn 20")).to_be_visible()
    assert_fits(page, "call-phone")
    for name in ("Overview", "Playground"):
        page.get_by_role("link", name=name).tap()
        expect(page.get_by_role("heading", name=name)).to_be_visible()
        page.wait_for_load_state("networkidle")
        assert_fits(page, f"{name.lower()}-phone")


def test_a_secret_or_a_whole_card_leaves_the_earlier_prompts(replicas, visit):
    server, other = replicas()
    server.rpc("StartCall", {"callId": "c1", "locale": "en-GB"})
    first = say(server, "c1", "Who is calling?", "My name is Alex Morgan")
    for secret in ("My PIN is 739154", "My password is bluebell42", "My card number is 4111 1111 1111 1111"):
        say(server, "c1", "Go ahead.", secret)
    page = visit(other, "call?id=c1&turn=1")
    expect(pane(page, "Prompt").locator("dd")).to_have_text(texts(first))
    expect(page.get_by_text("What the model saw at turn 1")).to_be_visible()
    page.get_by_role("button", name="Next turn").click()
    expect(pane(page, "Prompt")).to_contain_text("could read a PIN or a password")
    page.get_by_role("slider").press("End")
    expect(pane(page, "Prompt")).to_contain_text("My card number is")
    assert not any(secret in page.content() for secret in ("739154", "bluebell", "4111 1111"))


def test_the_second_leg_of_a_transfer_shows_nothing_that_was_not_sent(replicas, visit):
    server, other = replicas()
    start = {"locale": "en-GB", "caller": {"customerId": "C-1"}}
    server.rpc("StartCall", {"callId": "first", **start})
    say(server, "first", "Who is calling?", "My name is Alex Morgan, and I am calling about a water leak.")
    server.rpc("StartCall", {"callId": "second", "previousCallId": "first", **start})
    sent = "\n".join(texts(say(server, "second", "Claims, how can I help?", "I was put through to you.")))
    page = visit(other, "call?id=second")
    expect(page.get_by_text("What the model saw at turn 1")).to_be_visible()
    expect(pane(page, "Prompt")).to_contain_text("Alex Morgan")

    say(server, "first", "Anything else?", "My contract number is 4471 0923.")
    server.rpc("EndCall", {"callId": "first"})
    page.reload()
    expect(pane(page, "Prompt")).to_contain_text("I was put through")
    shown = "\n".join(pane(page, "Prompt").locator("dd").all_text_contents())
    assert set(shown.splitlines()) <= set(sent.splitlines())
    assert (shown != sent) == page.get_by_text("Part of this prompt is missing here").is_visible()


def test_a_resumed_call_is_shown_again_and_counted_once(serve, visit):
    limits = "[limits]\nsweep_interval_ms = 100\nwrite_deadline_ms = 30000\nload_deadline_ms = 30000"
    server = serve(config=f"agents.default.idle_timeout_secs = 6\n{limits}")
    page = visit(server, "key")
    server.rpc("StartCall", {"callId": "c1", "locale": "en-GB"})
    for text in ("Hello", "It is about a leak"):
        say(server, "c1", "Yes?", text)
    page.goto(server.url + "/console/#/call?id=c1&turn=2")
    expect(page.get_by_text("This call has timed out")).to_be_visible()
    say(server, "c1", "Are you there?", "Yes, I am back")
    expect(pane(page, "Prompt")).to_contain_text("Yes, I am back")
    expect(page.get_by_text("timed out and has resumed")).to_be_visible()
    server.rpc("EndCall", {"callId": "c1"})
    expect(page.get_by_text("This call has ended")).to_be_visible()
    page.get_by_role("link", name="Overview").click()
    expect(figure(page, "Turns")).to_have_text("Turns31 call ended")


def test_the_list_pages_searches_and_keeps_a_selection(replicas, visit):
    server, other = replicas()
    for number in range(102):
        server.rpc("StartCall", {"callId": f"Call-{number:03}"})
    page = visit(other, "calls")
    pager, rows = page.locator(".pager"), page.locator("tbody tr")
    expect(pager).to_have_text("1\u201350 of 102Next")

    link = page.get_by_role("link", name="Call-007")
    link.select_text()
    node, age = link.element_handle(), rows.nth(7).inner_text()
    expect(rows.nth(7)).not_to_have_text(age, use_inner_text=True)
    assert node.evaluate("node => [node.isConnected, String(getSelection())]") == [True, "Call-007"]

    for expected in ("51\u2013100 of 102PreviousNext", "101\u2013102 of 102Previous"):
        page.get_by_role("link", name="Next").click()
        expect(pager).to_have_text(expected)
    for call_id in ("Call-100", "Call-101"):
        server.rpc("EndCall", {"callId": call_id})
    expect(pager).to_have_text("51\u2013100 of 100Previous")
    page.get_by_role("link", name="Previous").click()
    expect(pager).to_have_text("1\u201350 of 100Next")

    page.get_by_label("Call id").fill("ALL-09")
    expect(rows).to_have_count(10)
    page.get_by_label("Call id").fill("%")
    expect(page.get_by_text("No live call has “%” in its id.")).to_be_visible()


def test_a_hung_server_does_not_look_healthy(serve, visit):
    server = serve()
    page = visit(server)
    expect(figure(page, "Turns")).to_be_visible()
    server.process.send_signal(signal.SIGSTOP)
    expect(page.get_by_role("alert")).to_have_text("The server does not answer.")
    server.process.send_signal(signal.SIGCONT)
    expect(page.get_by_text("The server does not answer.")).to_have_count(0)


def test_markup_stays_text_and_an_erasure_empties_the_open_page(replicas, visit):
    server, other = replicas()
    start = {"callId": MARKUP, "locale": "en-GB", "instructions": MARKUP, "caller": {"customerId": "C-1"}}
    server.rpc("StartCall", {**start, "tools": [{"name": "book", "description": MARKUP}]})
    server.rpc("UpdateCall", {"callId": MARKUP, "facts": [{"kind": "FACT_KIND_NAME", "value": MARKUP}]})
    say(server, MARKUP, MARKUP, f"{MARKUP} my number is 07700 900123")
    page = visit(other, "calls")
    page.get_by_role("link", name=MARKUP).click()

    for place in (page.locator("h1"), section(page, "Memory"), section(page, "Prompt")):
        expect(place).to_contain_text(MARKUP)
    page.get_by_label("JSON").check()
    request = json.loads(page.locator("pre").inner_text())
    assert request["messages"][0] == {"role": "system", "content": MARKUP}
    assert request["tools"][0]["function"]["description"] == MARKUP
    assert_is_text(page)
    policy = page.request.get(server.url + "/console/").headers["content-security-policy"]
    assert "default-src 'none'; script-src 'self';" in policy

    server.rpc("PrivacyService/EraseCaller", {"caller": {"customerId": "C-1"}})
    expect(page.get_by_text("caller was erased")).to_be_visible()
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
    assert_is_text(page)

    page.get_by_role("button", name="Previous turn").click()
    expect(page.get_by_text("What the model saw at turn 2")).to_be_visible()
    page.get_by_role("link", name="Live calls").click()
    page.go_back()
    expect(page.get_by_text("Turn 2 of 3")).to_be_visible()
    expect(page.get_by_role("log")).to_contain_text("Alex Morgan")
    assert not any(b"Morgan" in file.read_bytes() for file in (server.directory / "callmem-data").iterdir())
    assert "callmem_turns" not in page.request.get(server.url + "/metrics").text()


def test_a_late_answer_does_not_take_the_visitor_back_to_the_page_that_they_left(serve, visit):
    page = visit(serve(), "calls")
    expect(page.get_by_text("No call is live")).to_be_visible()
    # Both happen before the router hears of the new address.
    page.evaluate("""async () => {
        const { setAddress } = await import(new URL("ui.js", document.querySelector("script[src]").src));
        location.hash = "#/playground";
        setAddress("calls", {});
    }""")
    expect(page.get_by_role("heading", name="Playground")).to_be_visible()


def test_the_playground_fills_the_fields_of_a_schema(serve, visit):
    page = visit(serve(), "playground", locale="en-GB")
    page.get_by_text("Fields schema").click()
    good = json.dumps({"type": "object", "properties": {"guests": {"type": "integer"}, "email": {"type": "string"}}})
    for schema, error in (("{", "^fields: "), (good.replace("integer", "count"), "guests/type"), (good, "^$")):
        page.get_by_label("Fields schema").fill(schema)
        page.get_by_role("button", name="Apply the schema").click()
        expect(page.locator(".problem")).to_have_text(re.compile(error))
    page.get_by_label("What is said").fill("We will be five guests")
    page.get_by_role("button", name="Say it").click()
    expect(page.get_by_role("row", name="guests").first).to_contain_text("guests5From the caller at turn 1")
    expect(page.get_by_role("row", name="email")).to_contain_text("empty")


def test_the_playground_plays_a_sample_in_the_chosen_language_and_compares_strategies(serve, visit):
    page = visit(serve(), "playground", locale="en-GB")
    page.get_by_role("combobox", name="Window").select_option("1000")
    page.get_by_role("button", name="Play the sample call").click()
    expect(page.locator(".column").nth(17)).to_be_attached(timeout=120_000)
    page.get_by_role("button", name="Pause").click()
    name = pane(page, "Memory").get_by_role("row", name="Priya Nair").first
    expect(pane(page, "Prompt")).to_contain_text("Priya Nair")
    expect(name).not_to_contain_text("not in this prompt")
    picture(page, "playground")
    page.get_by_label("Strategy").select_option("sliding_window")
    expect(pane(page, "Prompt")).not_to_contain_text("Priya Nair")
    expect(name).to_contain_text("not in this prompt")

    page.get_by_role("button", name="Start over").click()
    expect(page.get_by_role("log")).to_have_text("AgentHello, how can I help you today?")
    page.get_by_label("Language").select_option("fr-FR")
    page.get_by_role("button", name="Play the sample call").click()
    expect(page.get_by_role("log")).to_contain_text("dégât des eaux")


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


def test_a_key_with_the_wrong_scope_is_explained_and_can_be_changed(serve, visit):
    server = serve(config="[tenants.acme]")
    wrong, right = make_key(server, "calls"), make_key(server, "operations", "acme")
    server.kill()
    server.start()
    page = visit(server, "calls", http_credentials={"username": "", "password": wrong})
    expect(page.get_by_text("This page needs a key with the scope operations.")).to_be_visible()
    expect(page.get_by_role("banner")).to_contain_text("Tenant default")
    picture(page, "key")
    for key, outcome in ((right + "0", "the API key is unknown"), (right, "No call is live")):
        page.get_by_label("Use another key").fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_text(outcome)).to_be_visible()
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Overview", "Live calls", "Playground"])
    page.get_by_role("link", name="Tenant acme").click()
    page.get_by_role("button", name="Forget this key").click()
    expect(page.get_by_role("banner")).to_contain_text("Tenant default")

"""The console's pages about callers, in headless Chromium."""

import json

from playwright.sync_api import expect

from support.calls import PHONE
from support.console import MARKUP, PHONE_SCREEN, assert_fits, assert_is_text, picture, section
from support.traffic import ENGLISH_SAMPLE, make_key, play_sample, say

PRIYA = {"customerId": "C-1042", "phone": PHONE}
REVIEW = 'agents.default.privacy.spoken_erasure = "review"'


def whole_call(server, call_id, caller, text, **start):
    server.rpc("StartCall", {"callId": call_id, "locale": "en-GB", "caller": caller, **start})
    say(server, call_id, "How can I help?", text)
    server.rpc("EndCall", {"callId": call_id})


def preload(server, customer_id, name, **more):
    profile = {"customerId": customer_id, "name": name, "phones": [PHONE], **more}
    return server.rpc("ProfileService/UpdateProfile", {"profile": profile, "allowMissing": True})["profile"]


def customers(server, key=None):
    return [each["customerId"] for each in server.rpc("ProfileService/ListProfiles", {}, key).get("profiles", [])]


def press(page, name):
    page.get_by_role("button", name=name).click()


def find(page, kind, identifier):
    page.get_by_label("Find by").select_option(label=kind)
    page.get_by_label("Identifier").fill(identifier)
    press(page, "Find")


def export(page, form):
    with page.expect_download() as download:
        press(page, f"Export as {form}")
    return download.value.path().read_text()


def test_a_person_is_found_read_exported_and_erased(replicas, visit):
    server, other = replicas()
    play_sample(server, "first", None, ENGLISH_SAMPLE, caller=PRIYA)
    server.rpc("EndCall", {"callId": "first"})
    again = "I'm calling because our boiler has stopped working again."
    whole_call(server, MARKUP, PRIYA, again, referenceTime="2026-03-13T09:00:00Z")
    profile_id = preload(server, "C-1042", "Priya Nair", attributes={"segment": MARKUP})["profileId"]

    page = visit(other, "callers")
    find(page, "Phone number", "not a number")
    expect(page.get_by_role("alert")).to_contain_text("caller.phone")
    find(page, "Phone number", "+44 7700 900123")
    expect(section(page, "Calls from this number").locator(".record")).to_have_count(2)
    picture(page, "callers")
    page.get_by_role("link", name="Priya Nair").click()
    expect(section(page, "Profile")).to_contain_text(MARKUP)
    assert page.url.endswith(f"#/caller?id={profile_id}")
    expect(section(page, "Matters")).to_contain_text("send you the confirmation")
    expect(section(page, "Matters")).to_contain_text("Over 2 calls")
    page.locator(".record summary").first.click()
    expect(page.locator(".record").first).to_contain_text(f"Call{MARKUP}")
    assert_is_text(page)
    picture(page, "caller")

    server.rpc("StartCall", {"callId": "next", "locale": "en-GB", "caller": PRIYA})
    told = page.locator(".told").text_content()
    assert "Priya Nair" in told
    assert told in say(server, "next", "Hello", "Hello")["prompt"]["messages"][0]["text"]
    assert json.loads(export(page, "JSON"))["profiles"][0]["name"] == "Priya Nair"
    assert "Priya Nair" in export(page, "text")

    dialog = page.get_by_role("dialog")
    press(page, "Erase…")
    expect(dialog).to_contain_text("1 profile, 2 call records and 1 live call")
    picture(page, "erasure")
    press(page, "Cancel")
    assert customers(server) == ["C-1042"]
    press(page, "Erase…")
    dialog.get_by_label("Your reference").fill("DSR-17")
    press(page, "Erase for good")
    expect(dialog).to_contain_text("ReferenceDSR-17")
    picture(page, "receipt")
    press(page, "Close")
    expect(page.locator("main")).not_to_contain_text("Priya")
    assert customers(server) == []
    page.reload()
    expect(page.get_by_text("There is no such profile.")).to_be_visible()

    log = server.rpc("PrivacyService/ListAccesses", {"profileId": profile_id})["accesses"]
    views = {"PreviewErasure", "GetProfile", "ViewNextCall", "ListCallRecords", "ExportCaller", "EraseCaller"}
    assert views <= {access["action"] for access in log}


def test_past_calls_are_searched_on_a_phone(replicas, visit):
    server, other = replicas()
    play_sample(server, "first", None, ENGLISH_SAMPLE, caller=PRIYA)
    server.rpc("EndCall", {"callId": "first"})
    whole_call(server, MARKUP, {"customerId": "C-2"}, "I'm calling about my invoice")
    page = visit(other, "records", **PHONE_SCREEN)
    records = page.locator(".record")
    for words, reason in (("invoices", MARKUP), ("nair boiler", "boiler has stopped")):
        page.get_by_label("Words").fill(words)
        press(page, "Search")
        expect(records).to_contain_text([reason])
        expect(records).to_have_count(1)
        assert_is_text(page)
    assert "nair" not in page.url
    records.locator("summary").tap()
    assert_fits(page, "records-phone")
    page.get_by_role("link", name="Open the profile").tap()
    expect(page.get_by_role("heading", name="Priya Nair")).to_be_visible()
    assert_fits(page, "caller-phone")

    page.go_back()
    expect(records).to_have_count(1)
    page.get_by_label("To", exact=True).fill("2020-01-01")
    press(page, "Search")
    expect(page.get_by_text("No past call matches.")).to_be_visible()


def test_pending_requests_are_approved_with_a_choice_or_rejected(replicas, visit):
    server, other = replicas(config=REVIEW)
    for customer_id, name in (("C-1", "Alex Morgan"), ("C-2", MARKUP)):
        preload(server, customer_id, name)
    whole_call(server, "shared", {"phone": PHONE}, "Please delete all my data.")
    whole_call(server, MARKUP, {"customerId": "C-1"}, "Delete all my data.")
    page = visit(other, "requests")
    requests, dialog = page.locator(".request"), page.get_by_role("dialog")
    expect(requests).to_contain_text(["Please delete all my data.", MARKUP])
    picture(page, "requests")

    press(requests.first, "Approve…")
    press(dialog, MARKUP)
    expect(dialog).to_contain_text("To be deleted1 profile")
    assert_is_text(page)
    page.set_viewport_size(PHONE_SCREEN["viewport"])
    assert_fits(page, "requests-phone")
    press(dialog, "Erase for good")
    press(dialog, "Close")
    expect(requests).to_have_count(1)
    page.once("dialog", lambda question: question.accept())
    press(requests.first, "Reject…")
    expect(page.get_by_text("No request is pending.")).to_be_visible()
    assert customers(server) == ["C-1"]
    page.get_by_label("Show").select_option("rejected")
    expect(requests).to_contain_text([MARKUP])


def test_a_legal_hold_and_a_restriction_are_said(serve, visit):
    server = serve()
    profile_id, caller = preload(server, "C-1", "Alex Morgan")["profileId"], {"customerId": "C-1"}
    server.rpc("PrivacyService/UpdateConsent", {"caller": caller, "action": "CONSENT_ACTION_RESTRICT"})
    server.rpc("PrivacyService/SetLegalHold", {"caller": caller})
    page = visit(server, f"caller?id={profile_id}")
    expect(page.get_by_text("This person's data is restricted.")).to_be_visible()
    expect(page.locator("main")).not_to_contain_text("Morgan")
    press(page, "Erase…")
    expect(page.get_by_role("dialog")).to_contain_text("under a legal hold")
    expect(page.get_by_role("dialog").get_by_role("button")).to_have_text(["Cancel"])


def test_a_key_is_offered_what_its_scopes_allow(serve, visit):
    server = serve()
    preload(server, "C-1", "Alex Morgan")
    keys = {scope: make_key(server, scope) for scope in ("profiles", "privacy")}
    server.kill()
    server.start()
    for scope, other_page, may_read in (("profiles", "Past calls", True), ("privacy", "Erasure requests", False)):
        page = visit(server, http_credentials={"username": "", "password": keys[scope]})
        expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Callers", other_page])
        find(page, "Customer id", "c-1")
        page.get_by_role("link", name="Alex Morgan").click()
        expect(page.get_by_role("heading", name="Alex Morgan")).to_be_visible()
        expect(section(page, "Profile")).to_have_count(int(may_read))
        expect(page.get_by_role("button", name="Erase…")).to_have_count(int(not may_read))


def test_a_page_of_another_origin_cannot_erase_with_the_browsers_key(serve, visit):
    server = serve()
    preload(server, "C-1", "Alex Morgan")
    key = make_key(server, "profiles,privacy")
    server.kill()
    server.start()
    console = visit(server, "callers", http_credentials={"username": "", "password": key, "origin": server.url})
    find(console, "Customer id", "C-1")
    expect(console.get_by_role("link", name="Alex Morgan")).to_be_visible()

    # Any page without the console's policy will do, and this server's other name makes it another origin.
    elsewhere = console.context.new_page()
    elsewhere.goto(server.url.replace("127.0.0.1", "localhost") + "/healthz")
    url, body = server.url + "/console/data/privacy/EraseCaller", json.dumps({"caller": {"customerId": "C-1"}})
    post = """([url, body, mode]) => fetch(url, {method: "POST", body, mode, credentials: "include",
        headers: {"content-type": "application/json"}}).then(() => "sent", () => "blocked")"""
    assert elsewhere.evaluate(post, [url, body, "cors"]) == "blocked"
    with elsewhere.expect_response(url) as answer:
        elsewhere.evaluate(post, [url, body, "no-cors"])
    assert answer.value.status in (401, 403)
    from_elsewhere = {"sec-fetch-site": "same-site", "content-type": "application/json"}
    assert (
        server.post(url.removeprefix(server.url), content=body, auth=("", key), headers=from_elsewhere).status_code
        == 403
    )
    assert customers(server, key) == ["C-1"]

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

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


@pytest.fixture
def replicas(store, serve):
    """Starts a server for the calls and one for the console: two replicas on Postgres, and the same one on SQLite."""

    def start(**options):
        server = serve(*store, **options)
        return server, serve(*store, **options) if "--database-url" in store else server

    return start

"""What the console's tests share. With CALLMEM_SCREENSHOTS set to a directory, they leave pictures there."""

import os
from pathlib import Path

MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script><i>slanted</i>'
PHONE_SCREEN = {"viewport": {"width": 390, "height": 800}, "has_touch": True}


def picture(page, name):
    if directory := os.environ.get("CALLMEM_SCREENSHOTS"):
        page.screenshot(path=Path(directory) / f"{name}.png", full_page=True)


def section(page, title):
    return page.locator("section.card", has=page.get_by_role("heading", name=title, exact=True))


def assert_is_text(page):
    assert page.locator(":is(main, dialog) :is(img, script, i)").count() == 0
    assert page.evaluate("() => window.ran") is None


def assert_fits(page, name):
    """Nothing needs scrolling sideways."""
    picture(page, name)
    wider = "nodes => nodes.filter(node => node.scrollWidth > node.clientWidth).map(node => node.className)"
    assert page.locator("html, .card, .pane").evaluate_all(wider) == []

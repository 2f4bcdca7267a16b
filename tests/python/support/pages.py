"""Runs the examples that the manual's pages show."""

import re
from types import SimpleNamespace

from support.server import ROOT


def block(page, language, position=0):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[position]


def run_example(page, server, position=0):
    """Runs a page's Python block against `server`, and returns what it defines."""
    names = {}
    exec(block(page, "python", position).replace("http://127.0.0.1:7070", server.url), names)
    return SimpleNamespace(**names)

import re

import pytest

from support.server import ROOT


@pytest.mark.parametrize("name", ["python", "pipecat", "livekit", "vapi", "elevenlabs", "tool-outcomes"])
def test_a_page_shows_only_lines_of_the_examples_that_it_links_to(name):
    page = (ROOT / f"docs/platforms/{name}.md").read_text()
    examples = [(ROOT / path).read_text() for path in re.findall(r"\(\.\./\.\./(examples/.+?)\)", page)]
    known = {line.strip() for example in examples for line in example.splitlines()}
    blocks = re.findall(r"```(?:python|json|toml)\n(.*?)```", page, re.DOTALL)
    shown = {line.strip() for block in blocks for line in block.splitlines() if line}
    assert shown and not shown - known

import re

import pytest

from support.server import ROOT

# These two hold their own examples, which `support.pages` runs.
PAGES = [page for page in sorted(ROOT.glob("docs/platforms/*.md")) if page.stem not in ("messages", "responses")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_shows_whole_examples_that_it_links_to(page):
    """The other tests run the examples."""
    text = page.read_text()
    examples = [(ROOT / path).read_text() for path in re.findall(r"\(\.\./\.\./(examples/.+?)\)", text)]
    # A page leaves out the comment that opens an example.
    whole = [re.sub(r'\A(""".*?"""|//[^\n]*)\n\n', "", example, flags=re.DOTALL) for example in examples]
    shown = re.findall(r"```(?:python|typescript|json|toml|xml)\n(.*?)```", text, re.DOTALL)
    assert shown and [block for block in shown if block not in whole] == []

"""The docs' `python` blocks run, a page at a time. Blocks that need a CUDA GPU are marked `py`."""

import re

import pytest

from support import ROOT, namespace_or_skip, run_source

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXT = {page: page.read_text(encoding="utf-8") for page in PAGES}


@pytest.mark.parametrize("page", [p for p in PAGES if "```python" in TEXT[p]], ids=lambda p: p.name)
def test_the_code_runs(page):
    namespace_or_skip("mlx")
    run_source("\n".join(re.findall(r"```python\n(.*?)```", TEXT[page], re.DOTALL)))


@pytest.mark.parametrize("page", [p for p in PAGES if ".md" in TEXT[p]], ids=lambda p: p.name)
def test_links_lead_to_a_page_and_a_heading(page):
    for name, anchor in re.findall(r"\]\(([\w/]+\.md)(?:#([\w-]+))?\)", TEXT[page]):
        headings = re.findall(r"^#+ (.+)", TEXT[page.parent / name], re.MULTILINE)
        assert not anchor or anchor in [
            h.lower().replace("'", "").replace(" ", "-") for h in headings
        ]

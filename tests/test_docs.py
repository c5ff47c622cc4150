"""The manual's Python runs, and its links lead somewhere."""

import os
import re

import pytest

from tests.helpers.running import ROOT, python

pytestmark = pytest.mark.slow

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)")
CODE = re.compile(r"^```.*?^```|`[^`\n]*`", re.MULTILINE | re.DOTALL)


def program(page):
    """The page's blocks as one script, with each line at the number that it has in the page."""
    text, script = page.read_text(encoding="utf-8"), ""
    for block in BLOCK.finditer(text):
        script += "\n" * (text.count("\n", 0, block.start(1)) - script.count("\n")) + block[1]
    return script


@pytest.mark.parametrize("page", [p for p in PAGES if program(p)], ids=lambda page: page.name)
def test_python_blocks_run(page, tmp_path):
    script = tmp_path / f"{page.stem}_md.py"
    script.write_text(program(page), encoding="utf-8")
    result = python(script, cwd=tmp_path)
    if "MissingExtraError" in result.stderr and not os.environ.get("CI"):
        pytest.skip(result.stderr.splitlines()[-1])
    assert result.returncode == 0, result.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_links_lead_somewhere():
    links = [
        (page, page.parent / (target or page.name), anchor)
        for page in PAGES
        for target, anchor in LINK.findall(CODE.sub("", page.read_text(encoding="utf-8")))
    ]
    assert links
    assert [
        f"{page.name}: {target.name}#{anchor}"
        for page, target, anchor in links
        if not target.exists() or (anchor and anchor not in anchors(target))
    ] == []

from scripts.settings_table import rows
from tests.helpers.running import ROOT


def test_the_settings_page_is_up_to_date():
    page = (ROOT / "docs/settings.md").read_text(encoding="utf-8").splitlines()
    start = page.index(rows()[0])
    assert page[start : start + len(rows()) + 1] == [*rows(), ""]

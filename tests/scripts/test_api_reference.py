from scripts.api_reference import page
from tests.helpers.running import ROOT


def test_the_reference_is_up_to_date():
    assert (ROOT / "docs/api.md").read_text(encoding="utf-8") == page()

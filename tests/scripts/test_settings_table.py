import pytest

from scripts.settings_table import env_table, training_table
from tests.helpers.running import ROOT


@pytest.mark.parametrize("table", [env_table, training_table])
def test_the_settings_page_is_up_to_date(table):
    assert f"\n{table()}\n\n" in (ROOT / "docs/settings.md").read_text(encoding="utf-8")

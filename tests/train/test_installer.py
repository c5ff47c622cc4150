"""The README sets training up with a script, so that has to bring all that the extra would."""

import re
import runpy
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_installer_covers_the_train_extra():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extra = {re.match(r"[\w-]+", line)[0] for line in project["optional-dependencies"]["train"]}
    installer = runpy.run_path(str(ROOT / "scripts/install_pufferlib.py"))
    assert extra - set(installer["NEEDED"]) == {"pufferlib"}

"""The tutorial's commands work in their order. tests/packaging covers its first step."""

import re
import shlex

import pytest

from tests.helpers.running import ROOT, python

pytestmark = pytest.mark.slow

PAGE = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
# So that the test takes seconds.
SHORTER = {"--minutes 3": "--steps 20000 --env.num_maps 2", "--env.num_maps 16": "--env.num_maps 1"}


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


def test_from_a_first_look_to_a_planner(pufferlib, tmp_path):
    for name, code in re.findall(r"this as `(.+?)`:\n\n```python\n(.*?)^```", PAGE, re.M | re.S):
        (tmp_path / name).write_text(code)
    for line in "".join(blocks("sh")[1:]).splitlines():
        for long, short in SHORTER.items():
            line = line.replace(long, short)
        result = python("-m", *shlex.split(line), cwd=tmp_path)
        assert result.returncode == 0, f"{line}\n{result.stderr}"
    named = set(re.findall(r"`([\w/]+\.(?:html|png))`", PAGE))
    assert len(named) == 5
    assert [name for name in named if not (tmp_path / name).exists()] == []

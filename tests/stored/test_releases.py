"""Each release has its samples, and what its manual showed stays, or has an upgrade step."""

import re

import pytest

from tests.stored import facts
from tests.stored.facts import noted
from tests.stored.interface import ROOT, existing_names, last_word, words_in_code
from tests.stored.writers import samples_of

CHANGELOG = (ROOT / "CHANGELOG.md").read_text()


def without_upgrade_step(names, release, changelog):
    later, _ = re.split(rf"^## {re.escape(release)}$", changelog, flags=re.MULTILINE)
    steps = re.findall(r"^### What to change in your programs$(.*?)(?=^##|\Z)", later, re.M | re.S)
    explained = words_in_code("".join(steps))
    return sorted(name for name in names if last_word(name) not in explained)


def test_the_latest_release_has_its_samples():
    release = re.search(r"^## ([\d.]+)$", CHANGELOG, re.MULTILINE)[1]
    missing = [path.name for path in samples_of(release) if not path.exists()]
    assert missing == [], "run python -m tests.stored"


@pytest.mark.parametrize("path", facts.samples("manual", ".txt"))
def test_what_the_manual_showed_exists_or_has_an_upgrade_step(path):
    gone = set(path.read_text().splitlines()) - existing_names()
    assert without_upgrade_step(gone, noted(path)["release"], CHANGELOG) == []


def test_only_an_upgrade_step_of_a_later_release_counts():
    changelog = """
## 0.3.0 (unreleased)
### What to change in your programs
Use `--new` for `--old`, and `env.view()` for `env.look()`. The rest is plain text.
### New
`--fresh`
## 0.2.0
### What to change in your programs
`--earlier`
"""
    kept = ["command eval --earlier", "command eval --fresh", "drive Drive rest"]
    names = [*kept, "command eval --old", "drive Drive look"]
    assert without_upgrade_step(names, "0.2.0", changelog) == kept

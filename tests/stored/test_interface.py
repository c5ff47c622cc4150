"""Programs written against a release keep working: nothing that it showed goes missing."""

import json

import pytest

from drive import Drive
from drive.config.toml import presets
from drive.errors import MissingExtraError
from tests.stored import interface
from tests.stored.facts import SAMPLES

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


@pytest.fixture(params=sorted(SAMPLES.glob("interface-*.json")), ids=lambda path: path.stem)
def released(request):
    return json.loads(request.param.read_text())


def takes_the_same_calls(old, new):
    def places(parameters):
        return [name for name, kind, _ in parameters if kind in POSITIONAL]

    def required(parameters):
        return {name for name, kind, default in parameters if not (default or "VAR" in kind)}

    def rest(parameters):
        return {kind for _, kind, _ in parameters if "VAR" in kind}

    defaults = {name: default for name, _, default in new}
    kept = (
        name in defaults and default in (None, defaults[name])
        for name, kind, default in old
        if "VAR" not in kind
    )
    return (
        all(kept)
        and places(new)[: len(places(old))] == places(old)
        and required(new) <= required(old)
        and rest(old) <= rest(new)
    )


@pytest.mark.parametrize(
    "new, fits",
    [
        (
            [["a", POSITIONAL[1], None], ["b", "KEYWORD_ONLY", "1"], ["c", "KEYWORD_ONLY", "0"]],
            True,
        ),
        ([["a", POSITIONAL[1], None]], False),
        ([["a", POSITIONAL[1], None], ["b", "KEYWORD_ONLY", "2"]], False),
        ([["a", "KEYWORD_ONLY", None], ["b", "KEYWORD_ONLY", "1"]], False),
        (
            [["a", POSITIONAL[1], None], ["c", POSITIONAL[1], None], ["b", POSITIONAL[1], "1"]],
            False,
        ),
    ],
)
def test_a_changed_signature_is_told_from_a_grown_one(new, fits):
    old = [["a", POSITIONAL[1], None], ["b", "KEYWORD_ONLY", "1"]]
    assert takes_the_same_calls(old, new) == fits


def test_names_and_signatures_are_kept(released):
    broken = []
    for name, old in released["names"].items():
        try:
            found = interface.resolve(name)
        except MissingExtraError:
            continue
        if old is not None and not takes_the_same_calls(old, interface.parameters(found)):
            broken.append(name)
    assert broken == []
    env = Drive(num_agents=1)
    assert [name for name in released["env attributes"] if not hasattr(env, name)] == []


def test_settings_keep_their_defaults_and_take_what_they_took(released):
    now = interface.settings()
    for name, old in released["settings"].items():
        new = now[name]
        assert new["default"] == old["default"], name
        assert not new["choices"] or set(old["choices"]) <= set(new["choices"]), name
        assert new["low"] is None or new["low"] <= old["low"], name
        assert new["high"] is None or new["high"] >= old["high"], name
        assert new["live"] >= old["live"], name


def test_flags_and_presets_are_kept(released):
    for command, flags in released["flags"].items():
        assert set(flags) <= set(interface.flags(command)), command
    assert set(released["presets"]) <= set(presets())


def test_lists_grow_at_their_end_and_observations_keep_their_layout(released):
    now = interface.lists()
    for name, old in released["lists"].items():
        assert list(now[name][: len(old)]) == old, name
    layouts = json.loads(json.dumps(interface.layouts()))
    assert {kind: layouts[kind] for kind in released["layouts"]} == released["layouts"]

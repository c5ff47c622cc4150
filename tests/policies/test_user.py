"""The user's own policies, and what all policies share: pickling and calling."""

import pickle
import shutil

import numpy as np
import pytest

from drive import Drive
from drive.errors import ConfigError
from drive.evaluation import evaluate
from drive.policies import Policy, load_policy
from drive.policies.load import BUILT_IN, PRETRAINED, as_policy
from drive.user_code import UserCodeError
from drive.view import record
from tests.helpers.training import yard

SOURCE = """
import sys
import numpy as np
from drive.policies import Policy, load_policy

steer = lambda observations: (observations[:, 0] * 1000).astype(int) % 91
reactive = Policy("reactive", lambda env, seed: env.idm_actions, {"action_type": "continuous"})
number = 3
misspelt = Policy("misspelt", reactive.start, {"action_typ": "continuous"})
misuses = lambda observations: load_policy("idm")(observations)
quits = lambda observations: sys.exit()

def faulty(observations):
    return {}["speed"]
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)
    return tmp_path / "mine.py"


def started(policy, **settings):
    env = Drive(num_agents=4, map_dir=[yard(2)], **policy.env_settings, **settings)
    env.reset()
    return env, policy.start(env, 0)


@pytest.mark.parametrize("name", [*BUILT_IN, "pretrained", "mine.py:steer", "mine.py:reactive"])
def test_a_pickled_policy_acts_the_same_in_another_folder(name, file, monkeypatch):
    monkeypatch.chdir(file.parent)
    policy = load_policy(name)
    data = pickle.dumps(policy)
    monkeypatch.chdir(file.parent.parent)
    np.testing.assert_array_equal(started(pickle.loads(data))[1](), started(policy)[1]())


@pytest.mark.slow
def test_workers_get_the_weights_that_were_opened_and_import_a_reference(file, tmp_path):
    path = shutil.copy(PRETRAINED, tmp_path / "policy.npz")
    policies = load_policy(path), load_policy(f"{file}:steer")
    path.unlink()
    for policy in policies:
        one, two = (evaluate(policy, map_dir=[yard(1), yard(2)], workers=n) for n in (1, 2))
        assert one == two


@pytest.mark.slow
def test_ray_imports_a_reference(file, ray_address):
    policy, scenes = load_policy(f"{file}:reactive"), [yard(1), yard(2)]
    on_ray = evaluate(policy, map_dir=scenes, ray_address=ray_address)
    assert on_ray == evaluate(policy, map_dir=scenes)


def test_a_policy_without_memory_can_be_called(file):
    for policy in (load_policy("pretrained"), load_policy(f"{file}:steer")):
        env, act = started(policy)
        np.testing.assert_array_equal(policy(env.observations), act())
    with pytest.raises(ConfigError, match=r"shape \[rows, \d+\], not \[2, 5\]"):
        load_policy("pretrained")(np.zeros((2, 5)))
    for name in ("idm", f"{file}:reactive"):
        with pytest.raises(ConfigError, match="has memory or needs the env"):
            load_policy(name)(env.observations)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("no_such_module:act", "no module 'no_such_module'"),
        ("{}:nothing", "has no attribute 'nothing'"),
        ("{}:number", "must be a Policy or a function .* of type int"),
        ("{}:Policy", "is a class"),
        ("{}:misspelt", "misspelt has bad env_settings: unknown setting 'action_typ'"),
        ("{}", r"as .*mine\.py:attribute"),
    ],
)
def test_references_that_are_no_policy(file, name, message):
    with pytest.raises(ConfigError, match=message):
        load_policy(name.format(file))


def test_a_policy_that_raises_is_named_with_its_own_traceback(file):
    with pytest.raises(UserCodeError, match=r"mine\.py:faulty raised KeyError") as caught:
        started(load_policy(f"{file}:faulty"))[1]()
    assert 'return {}["speed"]' in caught.value.user_traceback()
    with pytest.raises(UserCodeError, match=r"mine\.py:misuses raised ConfigError"):
        started(load_policy(f"{file}:misuses"))[1]()
    with pytest.raises(UserCodeError, match=r"mine\.py:quits raised SystemExit"):
        started(load_policy(f"{file}:quits"))[1]()


@pytest.mark.parametrize("play", [evaluate, record])
@pytest.mark.parametrize(
    "policy", [lambda observations: 1 / 0, Policy("<lambda>", lambda env, seed: 1 / 0)]
)
def test_an_objects_exception_keeps_its_type(play, policy):
    with pytest.raises(ZeroDivisionError) as caught:
        play(policy, map_dir=[yard(2)])
    assert caught.value.__notes__ == ["Raised by policy <lambda>"]


@pytest.mark.parametrize(
    ("action_type", "actions", "message"),
    [
        ("discrete", None, "returned None"),
        ("discrete", [0] * 3, r"shape \(4,\)"),
        ("discrete", [0, 0, 91, 0], "from 0 to 90, but row 2"),
        ("continuous", [[0, 0], [0, np.nan]] * 2, "from -1 to 1, but row 1"),
    ],
)
def test_bad_actions_are_refused_by_name_and_change_nothing(action_type, actions, message):
    def mine(observations):
        observations[:] = 0
        return actions

    env, act = started(as_policy(mine), action_type=action_type)
    before = env.observations.copy()
    with pytest.raises(ConfigError, match=f"policy mine .*{message}"):
        act()
    np.testing.assert_array_equal(env.observations, before)

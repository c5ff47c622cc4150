"""The user's own policies, and what all policies share: pickling and calling."""

import importlib
import pickle
import shutil
import sys

import numpy as np
import pytest

from drive import Drive
from drive.errors import ConfigError
from drive.evaluation import evaluate
from drive.policies import Policy, load_policy
from drive.policies.load import BUILT_IN, PRETRAINED, as_policy
from drive.user_code import UserCodeError
from drive.view import record
from tests.helpers.running import COAST, THROTTLE, python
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


ACT = """
import numpy as np

def act(observations):
    {}
    return np.full(len(observations), {})
"""
# Each gives the files of a planner that always takes the action ACTION.
LAYOUTS = {
    "at the top": {"planner.py": "import params" + ACT.format("", "params.A")},
    "lazily": {"planner.py": ACT.format("from params import A", "A")},
    "by name": {
        "planner.py": "import importlib" + ACT.format("", "importlib.import_module('params').A")
    },
    "a package": {
        "planner.py": ACT.format("import parts.inner", "parts.inner.A"),
        "parts/__init__.py": "",
        "parts/inner.py": "from .values import A",
        "parts/values.py": "A = ACTION",
    },
    "a path of its own": {
        "planner.py": "import sys, os\nsys.path.insert(0, os.path.dirname(__file__) + '/lib')"
        + ACT.format("import deep.values", "deep.values.A"),
        "lib/deep/values.py": "A = ACTION",
    },
    "on a thread": {
        "planner.py": "from concurrent.futures import ThreadPoolExecutor as Pool\n"
        "def look():\n    import params\n    return params.A"
        + ACT.format("", "Pool().submit(look).result()")
    },
}


def write_planner(folder, action, layout="at the top"):
    for name, text in ({"params.py": "A = ACTION"} | LAYOUTS[layout]).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace("ACTION", str(action)))
    return f"{folder}/planner.py:act"


def action_of(policy):
    return policy(np.zeros((1, 1), np.float32)).item()


def distances(policy, **keywords):
    """With one worker and with two."""
    results = (evaluate(policy, map_dir=[yard(1)], workers=n, **keywords) for n in (1, 2))
    return [result.summary()["distance"] for result in results]


@pytest.fixture
def program(tmp_path, monkeypatch):
    """A folder from which the test imports, as a script does from its own."""
    write_planner(tmp_path / "program", 10)
    monkeypatch.syspath_prepend(tmp_path / "program")
    yield tmp_path / "program"
    for name in ("params", "planner"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_policy_has_its_own_modules_and_so_has_the_program(tmp_path, program, layout):
    ours, path = importlib.import_module("params"), sys.path[:]
    policies = [load_policy(write_planner(tmp_path / f"v{n}", n, layout)) for n in (1, 2)]
    policies += pickle.loads(pickle.dumps(policies))
    assert [action_of(policy) for policy in policies * 2] == [1, 2] * 4
    assert (importlib.import_module("params"), ours.A, sys.path) == (ours, 10, path)


def test_modules_of_one_name_are_found_where_they_were_named(tmp_path, monkeypatch):
    policies = []
    for number in (1, 2):
        write_planner(tmp_path / f"v{number}", number, "lazily")
        monkeypatch.chdir(tmp_path / f"v{number}")
        policies.append(load_policy("planner:act"))
    assert [action_of(policy) for policy in policies] == [1, 2]


def test_a_neighbour_hides_no_library(tmp_path):
    (tmp_path / "colorsys.py").write_text("raise SystemExit")
    (tmp_path / "mine.py").write_text(ACT.format("import colorsys", "colorsys.ONE_THIRD * 3"))
    assert action_of(load_policy(f"{tmp_path}/mine.py:act")) == 1


@pytest.mark.parametrize("reference", ["planner.py:act", "planner:act"])
def test_an_edit_acts_on_the_next_load_and_not_on_a_loaded_policy(tmp_path, monkeypatch, reference):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    write_planner(tmp_path, 1)
    old = load_policy(reference)
    write_planner(tmp_path, 2)
    policies = old, pickle.loads(pickle.dumps(old)), load_policy(reference)
    assert [action_of(policy) for policy in policies] == [1, 1, 2]


@pytest.mark.slow
def test_a_baseline_keeps_its_own_modules_on_workers(tmp_path):
    slow, fast = (write_planner(tmp_path / str(n), n, "lazily") for n in (COAST, THROTTLE))
    alone = [evaluate(each, map_dir=[yard(1)]).summary()["distance"] for each in (slow, fast)]
    assert alone[0] < alone[1]
    both = evaluate(fast, baseline=slow, map_dir=[yard(1)], workers=2).summary()
    assert [both["baseline"]["distance"], both["distance"]] == alone


@pytest.mark.slow
def test_one_worker_and_two_run_the_same_code_after_an_edit(program):
    reference = write_planner(program, COAST)
    imported = importlib.import_module("planner")
    before = evaluate(reference, map_dir=[yard(1)]).summary()["distance"]
    write_planner(program, THROTTLE)
    one, two = distances(reference)
    assert one == two > before
    assert distances(imported.act) == distances("planner:act") == [before] * 2


UNGUARDED = """
import numpy as np
from drive.evaluation import evaluate

print("began")
ACTION = 84
def act(observations):
    return np.full(len(observations), ACTION)

one, two = (evaluate(act, num_maps=2, town_size=1, episode_length=5, workers=n) for n in (1, 2))
print(one == two)
"""


@pytest.mark.slow
def test_a_script_without_a_main_guard_runs_once(tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED)
    result = python(tmp_path / "script.py")
    assert result.stdout.split() == ["began", "True"], result.stderr
    assert "Warning" not in result.stderr

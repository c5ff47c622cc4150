"""`env_class` and `call`: a vector shows what the same envs would show alone."""

import multiprocessing
import traceback

import numpy as np
import pytest
from gymnasium import spaces

from drive import Drive
from drive.errors import ConfigError
from tests.helpers.running import python
from tests.helpers.vectors import BACKENDS, RAY, ROWS, SMALL, coast, frame
from tests.vector import subclasses
from tests.vector.subclasses import Shaped, Wide, WideToTheEnd


def assert_as_alone(vector, kind, **keywords):
    count = vector.num_environments
    envs = [kind(seed=0, stream=i, **SMALL | keywords) for i in range(count)]

    def compare(ours, theirs):
        *arrays, infos = zip(*theirs, strict=True)
        for array, parts in zip(ours, arrays, strict=False):
            assert array.tobytes() == np.concatenate(parts).astype(array.dtype).tobytes()
        assert ours[-1] == [info for part in infos for info in part]
        for name in ("masks", "reward_terms", "final_observations"):
            expected = np.concatenate([getattr(env, name) for env in envs])
            assert np.array_equal(getattr(vector, name), expected)

    compare(vector.reset(), [env.reset() for env in envs])
    generator = np.random.default_rng(0)
    for _ in range(25):
        actions = generator.integers(0, vector.single_action_space.n, (count, ROWS))
        alone = [env.step(each) for env, each in zip(envs, actions, strict=True)]
        compare(vector.step(actions.ravel()), alone)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_subclass_with_rewards_attributes_and_methods(vec, backend, tmp_path):
    name = f"{subclasses.__file__}:Shaped"
    vector = vec(3, backend, num_workers=2, env_class=name, bonus=3, log=["-"], farewell=tmp_path)
    assert_as_alone(vector, Shaped, bonus=3)
    assert vector.get_env_attr("steps") == [25] * 3

    rewards = vector.rewards.copy()
    logs = vector.call("note", "a", id=[2, 0], name="b")
    assert logs == [["-", (2, "a", "b")], ["-", (0, "a", "b")]]
    logs[0].clear()
    assert [len(log) for log in vector.get_env_attr("log")] == [2, 1, 2]
    assert np.array_equal(vector.rewards, rewards)
    assert vector.call("state", id=1)[0]["x"].flags.writeable

    vector.set_env_attr("log", [])
    with pytest.raises(ZeroDivisionError) as caught:
        vector.call("divide")
    told = "".join(traceback.format_exception(caught.value))
    assert "return 1 / (self.stream - 1)" in told
    assert "in env 1" in told
    assert vector.get_env_attr("log") == [["divided"]] * 3

    vector.limit = 8
    assert vector.limit == 8
    for refused, message in [
        (lambda: vector.set_env_attr("limit", 9), "too high"),
        (lambda: vector.set_env_attr("bonsu", 9), "did you mean 'bonus'"),
        (lambda: vector.set_env_attr("rewards", 9), "read-only"),
        (lambda: vector.call("noet"), "did you mean 'note'"),
        (lambda: vector.call("bonus"), "not a method"),
        (lambda: vector.call(3), "named by a string"),
        (lambda: vector.call("note", "a", id=3), "at most 2"),
        (lambda: vector.reset(options={"stagger": True, "bogus": 1}), "unknown reset option"),
    ]:
        with pytest.raises(ValueError, match=message):
            refused()
    with pytest.raises(TypeError, match="generator"):
        vector.call("generator")
    assert vector.get_env_attr("limit") == [8] * 3
    assert vector.driver_env.limit == 8
    assert vector.step(coast(vector))[-1][-1] == {"steps": 26}

    vector.reset(options={"bonus": 5, "stagger": False})
    assert vector.get_env_attr("bonus") == [5] * 3
    vector.close()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0", "1", "2"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_subclass_with_spaces_of_its_own(vec, backend):
    vector = vec(2, backend, num_workers=1, env_class=WideToTheEnd)
    assert_as_alone(vector, WideToTheEnd)
    assert vector.observations in vector.observation_space
    with pytest.raises(ValueError, match="from 0 to 2"):
        vector.step(coast(vector))
    with pytest.raises(ConfigError, match="override restore"):
        vector.call("restore", vector.call("snapshot", id=0)[0], id=1)
    [(observations, _)] = vector.call("reset", seed=4, id=1)
    assert np.array_equal(vector.observations[ROWS:], observations)


@pytest.mark.parametrize("backend", BACKENDS)
def test_what_a_call_writes_shows_even_with_a_step_in_flight(vec, backend):
    vector = vec(2, backend, num_workers=1, batch_size=1, stagger=False)
    vector.reset()
    for _ in range(2 * SMALL["episode_length"]):
        vector.step(coast(vector))
    [saved], shown = vector.call("snapshot", id=0), frame(vector)
    assert vector.final_observations.any()
    vector.send(coast(vector))
    vector.call("restore", saved, id=0)
    vector.recv()
    assert frame(vector) != shown
    vector.call("restore", saved, id=1)
    assert frame(vector) == shown
    vector.step(coast(vector))
    assert frame(vector) == shown

    vector.rewards[:] = 7  # the caller's to change, and a question leaves it so
    vector.call("state")
    assert (vector.rewards == 7).all()
    vector.call("restore", saved, id=0)
    assert frame(vector) == shown
    first = vector.reset(0)[0].copy()
    vector.observations[:] = 7
    assert np.array_equal(vector.reset(0)[0], first)


def test_each_batch_gets_the_infos_of_its_own_reset(vec):
    vector = vec(4, batch_size=2, env_class="tests.vector.subclasses:Shaped")
    assert vector.reset()[1] == [{"began": 0}, {"began": 1}]
    assert vector.step(coast(vector))[-1] == [{"began": 2}, {"began": 3}]


def test_a_subclass_may_choose_settings_and_keep_its_own_arrays(vec):
    class Apart(Drive):
        def __init__(self, buf=None, **keywords):
            super().__init__(**keywords | {"observation": "vector", "max_roads": 3})

    assert_as_alone(vec(2, env_class=Apart), Apart)


class Deaf(Drive):
    def __init__(self, **keywords):
        super().__init__(**SMALL)


class Closed(Drive):
    def __init__(self, num_agents=1):
        super().__init__(num_agents=num_agents)


class Undeclared(Drive):
    def reset(self, seed=None, options=None):
        return super().reset(seed, options)[0][:, :5], []


class Forgetful(Drive):
    def reset(self, seed=None, options=None):
        super().reset(seed, options)


class Steering(Drive):
    def __init__(self, **keywords):
        super().__init__(**keywords)
        self.single_action_space = spaces.MultiDiscrete([7, 13])


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (dict, "must be a subclass of Drive"),
        ("os:getcwd", "must be a subclass of Drive"),
        ("nowhere:Env", "no module 'nowhere'"),
        (Deaf, "must pass seed and stream on"),
        (Closed, "must take seed, stream and buf"),
        (Undeclared, r"shape \(10, 5\), not .* single_observation_space"),
        (Forgetful, r"must return \(observations, infos\)"),
        (Steering, "single_action_space must be"),
        (Wide, "must also set final_observations"),
    ],
)
def test_a_class_that_does_not_fit_is_refused(vec, kind, message):
    with pytest.raises(ConfigError, match=message):
        vec(2, env_class=kind).reset()


NOTEBOOK = f"""
import multiprocessing, sys
from drive import Drive, make_vec

class Oops(Exception): ...
class Answer: ...

class Mine(Drive):
    def answer(self, fail):
        if fail:
            raise Oops
        return Answer()

multiprocessing.set_start_method(sys.argv[2])
with make_vec(1, sys.argv[1], env_class=Mine, **{SMALL}) as envs:
    print(isinstance(envs.call("answer", False)[0], Answer))
    try:
        envs.call("answer", True)
    except Oops:
        print("caught")
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "method"),
    [("multiprocessing", "fork"), ("multiprocessing", "spawn"), ("ray", "spawn")],
)
def test_a_class_from_a_notebook(request, backend, method):
    ray = {"RAY_ADDRESS": request.getfixturevalue("ray_address")} if backend == "ray" else {}
    result = python("-c", NOTEBOOK, backend, method, **ray)
    assert result.stdout.split() == ["True", "caught"], result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["multiprocessing", RAY])
def test_a_class_that_workers_cannot_import_is_explained(vec, backend, tmp_path, monkeypatch):
    file = tmp_path / f"soon_gone_{backend}.py"
    file.write_text("import drive\nclass Mine(drive.Drive): ...")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(multiprocessing, "get_start_method", lambda **_: "spawn")
    kind = __import__(file.stem).Mine
    file.unlink()
    with pytest.raises(ConfigError, match=f"No module named '{file.stem}'.*top level"):
        vec(1, backend, env_class=kind)

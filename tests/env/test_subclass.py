import copy
import inspect
import pickle
import pydoc

import pytest

from drive import Drive
from drive.config.env import EnvConfig
from drive.errors import ConfigError
from tests.helpers.running import BRIEF, digest, hold
from tests.helpers.scenes import numbered, racers


class Counting(Drive):
    def __init__(self, bonus=0.0, **settings):
        self.bonus = bonus
        super().__init__(**settings)
        self.reward_sum, self.history = 0, []

    def step(self, actions):
        result = super().step(actions)
        self.rewards += self.bonus
        self.reward_sum += float(self.rewards.sum())
        self.history.append(self.tick)
        return result

    @property
    def broken(self):
        return self.missing


@pytest.mark.parametrize("twin_of", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_keeps_a_subclass_and_its_attributes(twin_of):
    env = Counting(bonus=0.5, **BRIEF)
    env.reset()
    hold(env, steps=3)
    env.reward_goal = 4.0
    twin = twin_of(env)
    assert (type(twin), twin.reward_goal, twin.history) == (Counting, 4.0, env.history)
    assert twin.history is not env.history and twin.rewards is not env.rewards
    assert digest(twin, 10) == digest(env, 10)
    assert twin.reward_sum == env.reward_sum > 0


def test_a_copy_has_the_scenes_as_they_were_given():
    scene = racers(30)
    env = Drive(map_dir=[scene], num_agents=1)
    env.reset()
    scene.tracks.x += 5
    assert digest(copy.deepcopy(env), 5) == digest(env, 5)


def test_a_misspelt_setting_is_refused_on_a_subclass_too():
    with pytest.raises(ConfigError, match="did you mean 'reward_vehicle_collision'"):
        Counting(**BRIEF).reward_vehicle_colision = -9
    with pytest.raises(ConfigError, match="did you mean 'reward_vehicle_collision'"):
        type("Misspelt", (Drive,), {"reward_vehicle_colision": -9})
    with pytest.raises(ConfigError, match="reward_goal is a setting"):
        type("Shadowing", (Drive,), {"reward_goal": 5})


def test_a_table_is_assigned_whole_or_refused():
    ranges = {"conditioning": {"reward_goal": (0, 1)}}
    env = Drive(map_dir=numbered(2), num_agents=8, **ranges)
    for name, key in (("scene_weights", "0"), ("fixed_conditioning", "reward_goal")):
        with pytest.raises(ConfigError, match=f"{name} cannot be edited in place"):
            getattr(env, name)[key] = 0
        with pytest.raises(ConfigError, match=f"{name} cannot be edited in place"):
            getattr(env, name).update({key: 0})
    env.scene_weights |= {"0": 0}
    env.reset()
    assert set(env.scene_ids) == {"1"}
    copy.copy(env.scene_weights)["1"] = 3
    assert env.scene_weights == {"0": 0}


def test_only_drive_itself_refuses_any_new_reward():
    with pytest.raises(ConfigError, match="did you mean 'reward_goal'"):
        Drive(**BRIEF).reward_gaol = 1
    with pytest.raises(ConfigError, match="structural"):
        Counting(**BRIEF).dt = 0.2
    with pytest.raises(AttributeError, match="missing"):
        _ = Counting(**BRIEF).broken


def test_a_setting_assigned_before_the_constructor_says_where_it_belongs():
    class Early(Drive):
        def __init__(self):
            self.num_agents = 4

    with pytest.raises(ConfigError, match="num_agents is a setting: pass it to Drive"):
        Early()


def test_help_shows_every_keyword_and_every_method_has_a_docstring():
    parameters, text = inspect.signature(Drive).parameters, pydoc.render_doc(Drive)
    for name, default in EnvConfig().to_dict().items():
        assert parameters[name].default == default
        assert f"{name}: {EnvConfig.field(name).metadata['doc']}" in text
    members = {name: each for name, each in vars(Drive).items() if not name.startswith("_")}
    code = (name for name, each in members.items() if callable(each) or isinstance(each, property))
    assert [name for name in code if not members[name].__doc__] == []

"""Env classes as users write them. Workers import them from here."""

import numpy as np
from gymnasium.spaces import Box, Discrete

from drive import Drive

OBJECTS = ("partners", "object_rays", "route_objects")


class Same(Drive):
    pass


class Seeing(Drive):
    """Returns `self.see(observations)`, and leaves the buffer as it is."""

    def reset(self, seed=None):
        observations, infos = super().reset(seed)
        return self.see(observations), infos

    def step(self, actions):
        observations, *rest = super().step(actions)
        return self.see(observations), *rest


def hide(observations, layout):
    for name in layout.keys() & OBJECTS:
        observations[:, layout[name].slice] = 0
    return observations


class Hiding(Seeing):
    def see(self, observations):
        return hide(observations.copy(), self.observation_layout)


class HidingInPlace(Seeing):
    def see(self, observations):
        return hide(observations, self.observation_layout)


class Noisy(Seeing):
    """It has a generator of its own, which no reset restarts."""

    def __init__(self, **keywords):
        super().__init__(**keywords)
        self.random = np.random.default_rng(self.seed)

    def see(self, observations):
        return observations + self.random.normal(0, 0.05, observations.shape)


class Clocked(Seeing):
    def __init__(self, **keywords):
        super().__init__(**keywords)
        self.single_observation_space = Box(-1, 1, (self.observations.shape[1] + 1,), np.float32)

    def see(self, observations):
        clock = np.full(self.num_agents, self.tick / self.resample_frequency)
        return np.column_stack([observations, clock])


class Picture(Seeing):
    def __init__(self, **keywords):
        super().__init__(**keywords)
        self.single_observation_space = Box(0, 255, (2, 4, 5), np.uint8)

    def see(self, observations):
        return (127 * (observations[:, :40] + 1)).astype(np.uint8).reshape(-1, 2, 4, 5)


class Coasting(Drive):
    """Takes nothing but discrete actions, and ignores them."""

    def step(self, actions):
        assert actions.shape == (self.num_agents,) and actions.dtype.kind == "i"
        return super().step(np.full_like(actions, 45))


class Impatient(Drive):
    """Ends episodes of its own, pays its own rewards, and adds an info."""

    def step(self, actions):
        observations, rewards, terminals, truncations, infos = super().step(actions)
        terminals[:] = self.tick % 5 == 0
        return observations, rewards + 1, terminals, truncations, [*infos, {"text": "a"}]


class Slow(Drive):
    def __init__(self, **keywords):
        super().__init__(**keywords | {"max_speed": keywords["max_speed"] / 10})


class ThreeActions(Drive):
    def __init__(self, **keywords):
        super().__init__(**keywords)
        self.single_action_space = Discrete(3)


class Undeclared(Seeing):
    def see(self, observations):
        return observations[:, :5]


class Skipping(Drive):
    def step(self, actions):
        super().step(actions)
        return super().step(actions)


class OwnRows(Drive):
    def __init__(self, **keywords):
        super().__init__(**keywords | {"num_agents": 3})


class Broken(Drive):
    def step(self, actions):
        return 1 / 0

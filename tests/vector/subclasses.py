"""Subclasses as users write them. Workers import them from here."""

from pathlib import Path

import numpy as np
from gymnasium import spaces

from drive import Drive


class Shaped(Drive):
    """Has keywords, attributes, reset options and infos of its own, and returns new rewards."""

    def __init__(self, bonus=1.0, log=None, farewell=None, **keywords):
        super().__init__(**keywords)
        self.bonus, self.log, self._farewell, self._limit = bonus, log or [], farewell, 0

    @property
    def limit(self):
        return self._limit

    @limit.setter
    def limit(self, value):
        if value > 10 - self.stream:
            raise ValueError("the limit is too high")
        self._limit = value

    def reset(self, seed=None, options=None):
        options = dict(options or {})
        self.bonus = options.pop("bonus", self.bonus)
        observations, _ = super().reset(seed, options)
        self.steps = 0
        return observations, [{"began": self.stream}]

    def step(self, actions):
        observations, rewards, terminals, truncations, infos = super().step(actions)
        self.steps += 1
        rewards += 0.5
        shaped = rewards.astype(np.float64) * self.bonus + observations[:, 6]
        return observations, shaped, terminals, truncations, [*infos, {"steps": self.steps}]

    def note(self, text, name=None):
        self.log.append((self.stream, text, name))
        return self.log

    def divide(self):
        self.log.append("divided")
        return 1 / (self.stream - 1)

    def generator(self):
        return (each for each in self.log)

    def close(self):
        if self._farewell:
            Path(self._farewell, str(self.stream)).touch()
        super().close()


class Wide(Drive):
    """Has one more feature, and three actions."""

    def __init__(self, **keywords):
        super().__init__(**keywords)
        size = self.observations.shape[1] + 1
        self.single_observation_space = spaces.Box(-1, 1, (size,), np.float32)
        self.single_action_space = spaces.Discrete(3)

    def reset(self, seed=None):
        return self._widened(super().reset(seed)[0]), []

    def step(self, actions):
        observations, *rest = super().step(np.array([6, 45, 84])[actions])
        return self._widened(observations), *rest

    def _widened(self, observations):
        return np.column_stack([observations, np.full(self.num_agents, self.tick / 100, "f4")])


class WideToTheEnd(Wide):
    """Also widens its final observations."""

    def __init__(self, **keywords):
        super().__init__(**keywords)
        self._final = self.final_observations
        self.final_observations = self._widened(self._final)

    def step(self, actions):
        result = super().step(actions)
        self.final_observations = self._widened(self._final) * self.truncations[:, None]
        return result

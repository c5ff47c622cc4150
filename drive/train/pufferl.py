"""PufferLib's trainer, without what importing and building it do to the process."""

import functools
import signal
import sys
import threading
import warnings
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any
from unittest import mock

from drive.errors import ConfigError
from drive.puffer import import_pufferlib


def _import_trainer() -> ModuleType:
    """Its import makes Ctrl-C exit at once with status 0, and takes over tracebacks."""
    hook, handler = sys.excepthook, signal.getsignal(signal.SIGINT)
    try:
        return import_pufferlib("pufferlib.pufferl")
    finally:
        sys.excepthook = hook
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, handler)


_pufferl = _import_trainer()
compute_puff_advantage = _pufferl.compute_puff_advantage
if TYPE_CHECKING:
    PuffeRL = Any
else:
    PuffeRL = _pufferl.PuffeRL


class QuietPuffeRL(PuffeRL):
    """Allocates `steps` steps for every row and resets the envs, asking for the stagger."""

    def __init__(self, vec: Any, policy: Any, steps: int, seed: int, device: str) -> None:
        staggered = SimpleNamespace(
            async_reset=functools.partial(vec.async_reset, options={"stagger": True}),
            single_observation_space=vec.single_observation_space,
            single_action_space=vec.single_action_space,
            num_agents=vec.num_agents,
        )
        config = {
            "seed": seed,
            "device": device,
            "bptt_horizon": steps,
            "batch_size": "auto",
            "torch_deterministic": True,
            "precision": "float32",
            "cpu_offload": False,
            "compile": False,
            # The rest must be there, but shapes only parts that the subclass replaces.
            "use_rnn": False,
            "minibatch_size": steps,
            "max_minibatch_size": steps,
            "update_epochs": 1,
            "total_timesteps": steps * vec.num_agents,
            "optimizer": "adam",
            "learning_rate": 0.0,
            "adam_beta1": 0.9,
            "adam_beta2": 0.999,
            "adam_eps": 1e-8,
        }
        # Utilization is a thread for the dashboard that would keep the process from exiting.
        with mock.patch.object(_pufferl, "Utilization", lambda: None), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*autocast")
            try:
                super().__init__(config, staggered, policy)
            except RuntimeError as error:
                if "allocate" not in str(error):  # torch has no type for this on a CPU
                    raise
                raise ConfigError(
                    f"{steps} steps of {vec.num_agents:,} rows do not fit in memory: "
                    "lower horizon, num_envs or num_agents"
                ) from None
        self.vecenv = vec

    def print_dashboard(self, *args: Any, **kwargs: Any) -> None:
        """`drive.progress` is the one display."""

    def close(self) -> None:
        self.vecenv.close()

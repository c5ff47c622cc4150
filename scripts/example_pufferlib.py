"""Train with nothing but PufferLib's own parts: `vector.make`, its default policy and `PuffeRL`.

python scripts/example_pufferlib.py --map-dir train.pack --out policy.pt
drive eval --policy scripts/example_pufferlib.py:policy --map-dir val.pack

`policy` reads the file named by the variable POLICY_FILE, or else policy.pt.
"""

import argparse
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from drive import Drive
from drive.policies import Policy
from drive.puffer import import_pufferlib

# A plain import works too, but leaves a `resources` link in the current folder.
vector = import_pufferlib("pufferlib.vector")
models = import_pufferlib("pufferlib.models")
pufferl = import_pufferlib("pufferlib.pufferl")

OBSERVATION = {"observation": "rays", "max_controls": 0}
TRAINING = {
    **{"num_agents": 256, "resample_episodes": 2, "resample_groups": 4},
    **{"random_init_steps": 50, "random_spawn": 0.3},  # or a few logs are learnt by heart
    "reward_progress": 0.02,
    "goal_behavior": "respawn",  # PuffeRL would train on the masked rows that "remove" leaves
}
PPO = {
    **{"env": "drive", "seed": 0, "device": "cpu", "precision": "float32", "cpu_offload": False},
    **{"torch_deterministic": True, "compile": False, "use_rnn": False, "checkpoint_interval": 200},
    **{"batch_size": "auto", "bptt_horizon": 32, "update_epochs": 1},
    **{"minibatch_size": 2048, "max_minibatch_size": 2048, "max_grad_norm": 1.5},
    **{"optimizer": "adam", "learning_rate": 0.003, "anneal_lr": True},
    **{"adam_beta1": 0.9, "adam_beta2": 0.999, "adam_eps": 1e-8},
    **{"gamma": 0.98, "gae_lambda": 0.95, "vtrace_rho_clip": 1.0, "vtrace_c_clip": 1.0},
    **{"clip_coef": 0.2, "vf_coef": 0.5, "vf_clip_coef": 0.2, "ent_coef": 0.002},
    **{"prio_alpha": 0.0, "prio_beta0": 0.2},
}


class Network(models.Default):  # type: ignore[name-defined]
    def encode_observations(self, observations: torch.Tensor, state: Any = None) -> torch.Tensor:
        # Most features fill a small part of [-1, 1], which makes a network slow to learn.
        return super().encode_observations(4 * observations, state)


def start(env: Drive, seed: int) -> Callable[[], Any]:
    network = Network(env)
    network.load_state_dict(torch.load(os.environ.get("POLICY_FILE", "policy.pt")))

    @torch.no_grad()
    def act() -> Any:
        logits, _ = network(torch.from_numpy(env.observations))
        return logits.argmax(dim=1).numpy()

    return act


policy = Policy("pufferlib", start, OBSERVATION)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=2_000_000)
    parser.add_argument("--map-dir", help="scenes to train on; default: four generated towns")
    parser.add_argument("--out", type=Path, help="the file to save the weights in")
    args = parser.parse_args()
    if args.out and (args.out.is_dir() or not args.out.parent.is_dir()):
        parser.error(f"--out {args.out} must be a file in a folder that exists")
    torch.set_num_threads(1)  # more only slow a network this small
    torch.manual_seed(0)  # PuffeRL does not

    scenes = {"map_dir": args.map_dir} if args.map_dir else {"num_maps": 4}
    # Do not reset it: PuffeRL does, and only an env's first reset staggers it.
    envs = vector.make(
        Drive, env_kwargs=OBSERVATION | TRAINING | scenes, backend=vector.Serial, num_envs=2
    )
    network = Network(envs.driver_env)
    with tempfile.TemporaryDirectory() as checkpoints:
        config = PPO | {"total_timesteps": args.steps, "data_dir": checkpoints}
        trainer = pufferl.PuffeRL(config, envs, network)
        try:
            while trainer.epoch < trainer.total_epochs:
                trainer.evaluate()
                trainer.train()
        finally:
            trainer.close()  # its threads would keep Python from exiting
            if args.out:
                torch.save(network.state_dict(), args.out)
    print(f"trained on {trainer.global_step} agent-steps in {trainer.epoch} updates")


if __name__ == "__main__":
    main()

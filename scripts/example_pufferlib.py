"""Train with nothing but PufferLib's own parts: `vector.make`, its default policy and `PuffeRL`.

`drive train` learns more per step, as it respects truncations and masked rows.
"""

import argparse
import tempfile

import torch

from drive import Drive
from drive.puffer import import_pufferlib

# A plain import works too, but leaves a `resources` link in the current folder.
vector = import_pufferlib("pufferlib.vector")
models = import_pufferlib("pufferlib.models")
pufferl = import_pufferlib("pufferlib.pufferl")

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2_000_000)
    steps = parser.parse_args().steps
    torch.set_num_threads(1)  # PufferLib's workers spin, so leave them their cores

    settings = {"num_agents": 256, "num_maps": 4, "observation": "rays", "reward_progress": 0.01}
    # Do not reset it: PuffeRL does, and only an env's first reset staggers it.
    envs = vector.make(
        Drive,
        env_kwargs=settings,
        backend=vector.Multiprocessing,
        num_envs=2,
        num_workers=1,
        overwork=True,
    )
    with tempfile.TemporaryDirectory() as checkpoints:
        config = PPO | {"total_timesteps": steps, "data_dir": checkpoints}
        trainer = pufferl.PuffeRL(config, envs, models.Default(envs.driver_env))
        try:
            while trainer.epoch < trainer.total_epochs:
                trainer.evaluate()
                trainer.train()
        finally:
            trainer.close()  # its threads would keep Python from exiting
    print(f"trained on {trainer.global_step} agent-steps in {trainer.epoch} updates")


if __name__ == "__main__":
    main()

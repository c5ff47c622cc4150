"""A network of your own: a GRU, trained by `drive train` and then scored.

python scripts/example_network.py --out runs/gru

The command trains the same class:
drive train --policy.network scripts/example_network.py:Gru
"""

import argparse
from typing import Any

from torch import Tensor, nn

from drive.evaluation import evaluate
from drive.policies import load_policy
from drive.train import train


class Gru(nn.Module):
    gains: Tensor

    def __init__(self, spec: Any) -> None:
        super().__init__()
        size = self.memory_size = spec.settings.hidden_size
        self.register_buffer("gains", spec.gains)
        self.encoder = nn.Sequential(nn.Linear(spec.observation_size, size), nn.ReLU())
        self.cell = nn.GRUCell(size, size)

    def forward(self, observations: Tensor) -> Tensor:
        return self.encoder(observations * self.gains)

    def remember(self, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        memory = self.cell(features, memory)
        return features + memory, memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", help="the run's folder; default runs/1, runs/2 ...")
    parser.add_argument("--steps", type=int, default=2_000_000)
    parser.add_argument("--towns", type=int, default=16, help="to train in, and others to score in")
    args = parser.parse_args()
    result = train(args.out, steps=args.steps, network=Gru, env={"num_maps": args.towns})
    policy = load_policy(result["out"], network=Gru)
    summary = evaluate(policy, num_maps=args.towns, map_seed=1, workers=2).summary()
    print(f"score {summary['score']:.3f} over {summary['n']} episodes")


if __name__ == "__main__":
    main()

"""Training among a pool of opponents: the reactive driver, and the policy's own earlier selves."""

import argparse
import tempfile
from pathlib import Path

from drive.train import Update, train

RECENT = 4  # checkpoints in the pool; together they weigh as much as the reactive driver


class EarlierSelves:
    """The callback. It puts each new checkpoint into the pool, and takes the oldest out."""

    def __init__(self, run: Path) -> None:
        self.folder = run / "policies"
        self.recent: list[Path] = []

    def __call__(self, update: Update) -> None:
        recent = sorted(self.folder.glob("*.npz"))[-RECENT:]  # Their names count the steps.
        if recent == self.recent:
            return
        self.recent = recent
        update.envs.traffic = {"idm": len(recent)} | dict.fromkeys(recent, 1)
        pool = ", ".join(Path(name).stem for name in update.envs.traffic)
        print(f"after {update.metrics['steps']} steps the pool is {pool}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=5_000_000)
    parser.add_argument("--every", type=float, default=10, help="seconds between checkpoints")
    parser.add_argument("--out", help="the run's folder; default: keep nothing")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(args.out or scratch)
        result = train(
            out,
            steps=args.steps,
            env={"num_agents": 128, "traffic": "idm", "traffic_per_world": 12},
            train={"ranks": 1, "keep_policies": True, "checkpoint_seconds": args.every},
            callback=EarlierSelves(out),
        )
    print(f"score among them: {result['score']}")


if __name__ == "__main__":
    main()

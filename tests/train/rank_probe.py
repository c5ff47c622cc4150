"""Run by torchrun: `drive train`, with a note of what this rank saw."""

import json
import os
import sys
import zlib
from pathlib import Path

from drive.cli import main
from drive.train.ppo import Trainer

note = {"samples": []}
train = Trainer.learn


def noting_train(trainer, done):
    losses = train(trainer, done)
    note["samples"].append(trainer.experience.count)
    note["weights"] = zlib.crc32(b"".join(a.tobytes() for a in trainer.policy.arrays().values()))
    note.update({key: trainer.vec.get_env_attr(key) for key in ("stream", "scene_ids")})
    return losses


if __name__ == "__main__":
    Trainer.learn = noting_train
    status = main(sys.argv[2:])
    Path(sys.argv[1], f"{os.environ['RANK']}.json").write_text(json.dumps(note))
    sys.exit(status)

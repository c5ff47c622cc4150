"""Run by torchrun: some `drive train` commands in turn, with a note of what this rank saw."""

import contextlib
import io
import json
import sys
import time
import zlib
from pathlib import Path

from drive.cli import main
from drive.train.ppo import Trainer

notes = []
train = Trainer.learn


def noting_train(trainer, done):
    losses, note = train(trainer, done), notes[-1]
    note["samples"].append(trainer.experience.count)
    note["weights"] = zlib.crc32(b"".join(a.tobytes() for a in trainer.policy.arrays().values()))
    note.update({key: trainer.vec.get_env_attr(key) for key in ("stream", "scene_ids")})
    return losses


if __name__ == "__main__":
    Trainer.learn = noting_train
    for words in json.loads(sys.argv[1]):
        notes.append({"samples": []})
        printed, shown = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(shown):
            status = main(["train", "--json", *words])
        notes[-1].update(status=status, printed=printed.getvalue(), shown=shown.getvalue())
        notes[-1]["ended"] = time.time()
        Path("notes.json").write_text(json.dumps(notes))
    sys.exit(status)

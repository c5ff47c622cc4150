"""A submission's files: one protobuf message, or an archive of shards."""

import gzip
import itertools
import math
import os
import tarfile
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

from drive.errors import ConfigError
from drive.evaluation.sim_agents.header import SUBMISSION
from drive.files import PathLike, atomic_write
from drive.scenes.readers.waymo_proto import message_class
from drive.scenes.scene import Floats

SCENES_PER_SHARD = 300  # about as in Waymo's own shards
_MOST_BYTES = 2**31 - 1  # of a protobuf message


def encode_scenario(id: str, object_ids: Sequence[int], rollouts: Iterable[Floats]) -> bytes:
    """A submission of one scene. Each rollout is [objects, (x, y, z, heading), steps]."""
    message = message_class(SUBMISSION)()
    scenario = message.scenario_rollouts.add(scenario_id=id)
    for poses in rollouts:
        add = scenario.joint_scenes.add().simulated_trajectories.add
        for object_id, (x, y, z, heading) in zip(object_ids, poses.tolist(), strict=True):
            add(object_id=object_id, center_x=x, center_y=y, center_z=z, heading=heading)
    return bytes(message.SerializeToString())


def write_submission(path: PathLike, header: bytes, scenarios: Iterator[bytes], count: int) -> int:
    """Write `count` encoded scenes, of which some may be empty. Returns the number of shards."""
    with atomic_write(path) as file:
        if not os.fspath(path).lower().endswith((".tar.gz", ".tgz")):
            _write_message(file, header, scenarios, f"{path}: name it .tar.gz to have shards")
            return 1
        shards = math.ceil(count / SCENES_PER_SHARD)
        # Without a name or a time, equal runs give equal files. Positions hardly compress.
        with (
            gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed,
            tarfile.open(fileobj=packed, mode="w") as archive,
        ):
            for index in range(shards):
                entry = tarfile.TarInfo(f"submission.binproto-{index:05}-of-{shards:05}")
                # The last takes the rest, so that `scenarios` runs to its end.
                most = SCENES_PER_SHARD if index < shards - 1 else None
                with tempfile.TemporaryFile() as shard:
                    parts = itertools.islice(scenarios, most)
                    _write_message(shard, header, parts, f"{path}: export fewer scenes at a time")
                    entry.size = shard.tell()
                    shard.seek(0)
                    archive.addfile(entry, shard)
        return shards


def _write_message(file: IO[bytes], header: bytes, parts: Iterable[bytes], advice: str) -> None:
    """Messages that follow each other are read as one, so scenes need not be held in memory."""
    for part in itertools.chain(parts, [header]):
        if file.tell() + len(part) > _MOST_BYTES:
            raise ConfigError(f"{advice}, as one message would pass protobuf's 2 GB")
        file.write(part)

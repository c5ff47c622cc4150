"""Measure conversion, and how an env behaves on a large pack against a small one and a folder.

    python scripts/benchmark_data.py FOLDER_OF_WAYMO_JSON

The packs hold copies of the folder's scenes, each stored separately, and go into a temporary
folder (about 3 GB; choose the disk with --scratch). They are in the page cache. Start-up and
memory are measured in fresh processes. Memory is read from /proc, so this needs Linux.
"""

import argparse
import functools
import itertools
import json
import multiprocessing
import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from benchmark_cases import RULES
from timing import Maker, one_core, ratio, take_turns

from drive import Drive
from drive._core import MAP_VERSION
from drive.scenes.convert import convert
from drive.scenes.load import scene_files
from drive.scenes.pack import Pack, layout
from drive.scenes.readers.reading import read_bytes


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def measure_conversion(folder: Path, pack: Path, rounds: int) -> dict[str, float]:
    """A whole conversion on one core, against `json.loads` of text that is already in memory."""
    texts = [read_bytes(file) for file in scene_files(folder)]
    parsing, converting = [], []
    for _ in range(rounds):
        parsing.append(seconds(lambda: [len(json.loads(text)) for text in texts]))
        converting.append(seconds(lambda: convert([folder], pack, workers=1)))
    return {
        "json_loads_ms_per_scene": 1e3 * statistics.median(parsing) / len(texts),
        "convert_ms_per_scene": 1e3 * statistics.median(converting) / len(texts),
        "ratio": statistics.median(converting) / statistics.median(parsing),
    }


def write_copies(source: Pack, path: Path, count: int) -> Path:
    originals = [source.packed(index) for index in range(len(source))]
    with path.open("wb") as file:
        layout.begin_pack(file)
        entries = [
            layout.append_scene(file, packed._replace(id=f"{packed.id}-{number}"))
            for number, packed in zip(range(count), itertools.cycle(originals))
        ]
        layout.finish_pack(file, entries, MAP_VERSION)
        file.flush()
        os.fsync(file.fileno())  # or the kernel writes it out during the measurements
    return path


def measure_start_up(map_dir: Path, agents: int) -> dict[str, float]:
    return {"start_up_s": seconds(lambda: Drive(map_dir=map_dir, num_agents=agents).reset(seed=1))}


def unused_env(path: Path, agents: int, observation: Any) -> Drive:
    """A pack is opened anew, so that none of its maps has been checked yet."""
    source = path if path.is_dir() else Pack(path)
    return Drive(map_dir=source, num_agents=agents, observation=observation, stagger=False, **RULES)


def compare_speeds(sources: dict[str, Path], agents: int, rounds: int) -> None:
    print("\n| Observation | Source | Agent-steps/s | Against the folder | Resample, in steps |")
    print("|---|---|---|---|---|")
    for kind in ("vector", "rays"):
        makers: dict[str, Maker] = {
            name: functools.partial(unused_env, path, agents, kind)
            for name, path in sources.items()
        }
        with one_core():
            runs = take_turns(makers, rounds)
        for name, own in runs.items():
            print(
                f"| {kind} | {name} | {statistics.median(run.speed for run in own):,.0f} "
                f"| {ratio(own, runs['folder'])} "
                f"| {statistics.median(run.resample_cost for run in own):.1f} |"
            )


def private_megabytes() -> float:
    kibibytes = re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return int(kibibytes) * 1024 / 1e6


def measure_memory(map_dir: Path, agents: int, resamples: int) -> dict[str, float]:
    env = Drive(map_dir=map_dir, num_agents=agents, resample_frequency=2)
    env.reset(seed=1)
    coast = np.full(agents, 45)
    sizes = {}
    for share, name in ((0.1, "private_mb_after_a_tenth"), (1, "private_mb_at_the_end")):
        while env.resample_count < share * resamples:
            env.step(coast)
        sizes[name] = private_megabytes()
    return sizes


def in_fresh_process(function: Callable[..., dict[str, float]], *args: Any) -> dict[str, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="Waymo JSON scenes")
    parser.add_argument("--scenes", type=int, nargs="+", default=[1000, 10_000], help="pack sizes")
    parser.add_argument("--agents", type=int, default=1024)
    parser.add_argument("--rounds", type=int, default=9, help="runs to take the median of")
    parser.add_argument("--resamples", type=int, default=1000, help="for the memory figures")
    parser.add_argument("--scratch", type=Path, help="where the packs go")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
        first = Path(scratch, "first.pack")
        results = {"conversion": measure_conversion(args.folder, first, 3)}
        packs = {
            count: write_copies(Pack(first), Path(scratch, f"{count}.pack"), count)
            for count in args.scenes
        }
        sources = {"folder": args.folder} | {f"pack of {n}": path for n, path in packs.items()}
        for name, path in sources.items():
            results[name] = in_fresh_process(measure_start_up, path, args.agents)
        for count, path in packs.items():
            result = results[f"pack of {count}"]
            result["bytes_a_scene"] = path.stat().st_size / count
            result |= in_fresh_process(measure_memory, path, args.agents, args.resamples)
        for name, figures in results.items():
            print(name)
            for key, value in figures.items():
                print(f"  {key:<28}{value:>14,.{0 if value >= 1000 else 3}f}")
        compare_speeds(sources, args.agents, args.rounds)


if __name__ == "__main__":
    main()

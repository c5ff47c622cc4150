"""Playing every scene of a source, here or on workers."""

import contextlib
import functools
import os
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from drive.errors import SceneError
from drive.evaluation.results import Evaluation, Totals
from drive.policies.playback import NO_ROOM, Player, PolicyLike
from drive.system.progress import Progress
from drive.workers.parallel import ordered_map

Result = TypeVar("Result")

_MOST_PER_TASK = 64
_FEWEST_TASKS = 64
_BLAS_THREADS = "OPENBLAS_NUM_THREADS"


def evaluate(
    policy: PolicyLike,
    *,
    seed: int = 0,
    workers: int = 1,
    ray_address: str | None = None,
    **settings: Any,
) -> Evaluation:
    """Play every scene once and whole. `settings` are those of `Drive`, such as `map_dir`."""
    return score_scenes(Player(policy, seed, settings), workers, ray_address)


def score_scenes(player: Player, workers: int, ray_address: str | None) -> Evaluation:
    totals, skipped = {}, {}
    for scene, outcome in each_scene(_score, player, "eval", workers, ray_address):
        if isinstance(outcome, str):
            skipped[scene] = outcome
        else:
            totals[scene] = outcome
    if not totals:
        raise all_skipped(player, skipped, "has a controllable agent")
    return Evaluation(player.policy.name, player.seed, totals, skipped)


def all_skipped(player: Player, skipped: dict[str, str], wanted: str) -> SceneError:
    return SceneError(f"no scene in {player.pool.name} {wanted}: {count_reasons(skipped)}")


def count_reasons(skipped: dict[str, str]) -> str:
    return "; ".join(f"{n} x {why}" for why, n in Counter(skipped.values()).most_common())


def each_scene(
    function: Callable[[Player, str], Result],
    player: Player,
    label: str,
    workers: int,
    ray_address: str | None,
    most_per_task: int = _MOST_PER_TASK,
) -> Iterator[tuple[str, Result]]:
    """Each scene's id with `function(player, id)`, in order, behind a progress display."""
    ids = player.pool.ids
    size = max(1, min(most_per_task, len(ids) // _FEWEST_TASKS))
    tasks = [ids[start : start + size] for start in range(0, len(ids), size)]
    work = functools.partial(_task, function, player)
    results = ordered_map(work, tasks, workers=workers, ray_address=ray_address)
    with (
        _one_blas_thread_in_workers(),
        contextlib.closing(results),
        Progress(label, len(ids), "scenes") as progress,
    ):
        for pairs in results:
            yield from pairs
            progress.advance(len(pairs))


@contextlib.contextmanager
def _one_blas_thread_in_workers() -> Iterator[None]:
    """Otherwise each worker spins on every core, and two are slower than one."""
    given = _BLAS_THREADS in os.environ
    os.environ.setdefault(_BLAS_THREADS, "1")
    try:
        yield
    finally:
        if not given:
            os.environ.pop(_BLAS_THREADS, None)


def _task(
    function: Callable[[Player, str], Result], player: Player, scenes: list[str]
) -> list[tuple[str, Result]]:
    return [(scene, function(player, scene)) for scene in scenes]


def _score(player: Player, scene: str) -> Totals | str:
    """A scene's totals, or why it is skipped."""
    if why := player.why_skipped(scene):
        return why
    run = player.start(scene)
    while not run.over:
        run.step(run.act())
    return run.totals() if run.episodes else NO_ROOM

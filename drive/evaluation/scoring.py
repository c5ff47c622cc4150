"""Playing every scene of a source, here or on workers."""

import contextlib
import functools
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from drive.errors import SceneError
from drive.evaluation.figures import Totals
from drive.evaluation.results import Details, Evaluation
from drive.evaluation.trajectories import Tracer, write_trajectories
from drive.policies.inputs import input_files
from drive.policies.load import Networks, PolicyLike, load_policies
from drive.policies.playback import Player
from drive.policies.run import NO_ROOM, Table, concatenate
from drive.system.files import check_outputs
from drive.system.progress import Progress
from drive.workers.parallel import ordered_map

Result = TypeVar("Result")

_MOST_PER_TASK = 64
_FEWEST_TASKS = 64
_QUIET_SECONDS = 2  # before progress is shown unasked
_BLAS_THREADS = "OPENBLAS_NUM_THREADS"


class _Played(NamedTuple):
    totals: Totals
    episodes: Table
    trajectories: Table | None


def evaluate(
    policy: PolicyLike,
    *,
    seed: int = 0,
    workers: int = 1,
    ray_address: str | None = None,
    others: PolicyLike | None = None,
    baseline: PolicyLike | None = None,
    network: Networks = None,
    trajectories: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> Evaluation:
    """Play every scene once and whole. `settings` are those of `Drive`, such as `map_dir`.

    With `others`, `policy` drives the ego car (if that is no driver, the first one) and alone is
    scored, while `others` drives the other drivers. A `baseline` takes the place of `policy` in
    the same scenes with the same draws, for paired differences in the summary. `network` is your
    class, or a list of them, for runs that were trained with one.
    `trajectories` names an `.npz` file for the state of every object at every step.
    `progress` is shown on standard error: by default, once two seconds have passed.
    """
    policy, others, baseline = load_policies(policy, others, baseline, network=network)
    player = Player(policy, seed, settings, others=others)
    rival = None if baseline is None else Player(baseline, seed, settings, player.pool, others)
    if trajectories is not None:
        inputs = input_files([policy, others, baseline], player.config.map_dir)
        check_outputs([trajectories], inputs)
    if rival:  # a faulty one should fail before the long part
        with contextlib.suppress(SceneError):
            rival.start(rival.first_scene()).act()

    def score(
        player: Player, label: str, traced: bool
    ) -> tuple[dict[str, _Played], dict[str, str]]:
        play = functools.partial(_play, traced=traced)
        outcomes = dict(each_scene(play, player, label, workers, ray_address, progress=progress))
        skipped = {scene: why for scene, why in outcomes.items() if isinstance(why, str)}
        if len(skipped) == len(outcomes):
            raise all_skipped(player, skipped, "has a controllable agent")
        return {scene: it for scene, it in outcomes.items() if not isinstance(it, str)}, skipped

    played, skipped = score(player, "eval", trajectories is not None)
    if trajectories is not None:
        write_trajectories(trajectories, {s: it.trajectories or {} for s, it in played.items()})
    other = _evaluation(rival, *score(rival, "baseline", False)) if rival else None
    return _evaluation(player, played, skipped, other)


def _evaluation(
    player: Player,
    played: dict[str, _Played],
    skipped: dict[str, str],
    baseline: Evaluation | None = None,
) -> Evaluation:
    totals = {scene: it.totals for scene, it in played.items()}
    episodes = {scene: it.episodes for scene, it in played.items()}
    details = Details(player, episodes, baseline, player.others.name if player.others else None)
    return Evaluation(player.policy.name, player.seed, totals, skipped, details)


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
    progress: bool | None = True,
) -> Iterator[tuple[str, Result]]:
    """Each scene's id with `function(player, id)`, in order, behind a progress display."""
    ids = player.pool.ids
    size = max(1, min(most_per_task, len(ids) // _FEWEST_TASKS))
    tasks = [ids[start : start + size] for start in range(0, len(ids), size)]
    work = functools.partial(_task, function, player)
    results = ordered_map(work, tasks, workers=workers, ray_address=ray_address)
    quiet_until, done = time.monotonic() + _QUIET_SECONDS, 0
    with _one_blas_thread_in_workers(), contextlib.closing(results), contextlib.ExitStack() as end:
        display = end.enter_context(Progress(label, len(ids), "scenes")) if progress else None
        for pairs in results:
            yield from pairs
            done += len(pairs)
            if display:
                display.advance(len(pairs))
            elif progress is None and done < len(ids) and time.monotonic() > quiet_until:
                display = end.enter_context(Progress(label, len(ids), "scenes", done))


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


def _play(player: Player, scene: str, traced: bool) -> _Played | str:
    """How a scene went, or why it is skipped."""
    if why := player.why_skipped(scene):
        return why
    run = player.start(scene)
    tracer = Tracer(run, run.env.scene(scene).tracks.source_id) if traced else None
    while not run.over:
        run.step(run.act())
        if tracer:
            tracer.after_step()
    if not run.episodes:
        return NO_ROOM
    episodes = {k: v for k, v in concatenate(run.episodes).items() if k not in ("world", "row")}
    return _Played(run.totals(), episodes, tracer.table() if tracer else None)

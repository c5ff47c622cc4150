"""Playing every scene of a source, here or on workers."""

import contextlib
import functools
import math
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from drive.env.sampler import World
from drive.errors import SceneError
from drive.evaluation.figures import Totals
from drive.evaluation.motion import Motion, MotionMeter, start_meter
from drive.evaluation.realism import ENDS, Tally, describe_realism, realism_difference
from drive.evaluation.results import Details, Evaluation
from drive.evaluation.trajectories import Tracer
from drive.files import check_outputs
from drive.files.unsaved import keeping
from drive.policies.env_class import EnvClassLike
from drive.policies.inputs import input_files
from drive.policies.load import Networks, PolicyLike, load_policies
from drive.policies.playback import Player, rules_of
from drive.policies.run import NO_ROOM, Run, Table, totals_of
from drive.scenes.interaction import check_share, hardest_of, interaction
from drive.terminal.progress import Progress
from drive.workers.parallel import ordered_map

Result = TypeVar("Result")
Task = Callable[[Player, Sequence[str]], list[Result]]  # gives a result for each of some scenes

_MOST_PER_TASK = 64
_FEWEST_TASKS = 64
_MOST_TOGETHER = 24  # scenes in one env; the maps of more push each other out of the cache
_QUIET_SECONDS = 2  # before progress is shown unasked
_BLAS_THREADS = "OPENBLAS_NUM_THREADS"


class _Played(NamedTuple):
    totals: Totals
    episodes: Table
    trajectories: Table | None
    motion: Motion | None
    unrouted: int


class _Scores(NamedTuple):
    played: dict[str, _Played]
    skipped: dict[str, str]
    tally: Tally


def evaluate(
    policy: PolicyLike,
    *,
    seed: int = 0,
    workers: int = 1,
    ray_address: str | None = None,
    others: PolicyLike | None = None,
    baseline: PolicyLike | None = None,
    network: Networks = None,
    env_class: EnvClassLike = None,
    trajectories: str | os.PathLike[str] | None = None,
    realism: bool = False,
    hardest: float | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> Evaluation:
    """Play every scene once and whole. `settings` are those of `Drive`, such as `map_dir`.

    With `others`, `policy` drives the ego car (if that is no driver, the first one) and alone is
    scored, while `others` drives the other drivers. A `baseline` takes the place of `policy` in
    the same scenes, with the same rules and draws, for paired differences in the summary.
    `network` is your class, or a list of them, for runs that were trained with one.
    `env_class` is your subclass of `Drive`, or `module:Class`, on which the policy and the
    baseline then play. A run that was trained on one needs it again, or else `Drive` itself.
    `trajectories` names an `.npz` file for the state of every object at every step. If it cannot
    be written, the OSError has the evaluation as its `result`, for `write_trajectories`.
    `realism` also compares the scored drivers with their logs, for `Evaluation.realism`.
    `hardest` is a share: only the scenes whose logged drivers interact most are played.
    `progress` is shown on standard error: by default, once two seconds have passed.
    """
    if hardest is not None:
        hardest = check_share(hardest)
    policy, others, baseline = load_policies(policy, others, baseline, network=network)
    player = Player(policy, seed, settings, others=others, env_class=env_class)
    rival = None if baseline is None else player.stand_in(baseline)
    if trajectories is not None:
        inputs = input_files([policy, others, baseline], vars(player.config), player.env_class)
        check_outputs([trajectories], inputs)
    if rival:  # a faulty one should fail before the long part
        with contextlib.suppress(SceneError):
            rival.start(rival.first_scene()).act()

    each = functools.partial(
        each_scene, workers=workers, ray_address=ray_address, progress=progress
    )
    if hardest is not None:
        ids, measured = zip(*each(one_by_one(_interaction), player, "rank"), strict=True)
        chosen = hardest_of(ids, measured, hardest, player.pool.name)
        each = functools.partial(each, ids=[ids[index] for index in chosen])

    def score(player: Player, label: str, traced: bool) -> _Scores:
        together = player.plays_together and not (traced or realism)  # These follow one world.
        play = functools.partial(_play, together=together, traced=traced, metered=realism)
        scores = _Scores({}, {}, Tally())
        for scene, it in each(play, player, label, together=together):
            if isinstance(it, str):
                scores.skipped[scene] = it
            else:
                scores.tally.add(scene, it.motion)
                scores.played[scene] = it._replace(motion=None)
        if not scores.played:
            raise all_skipped(player, scores.skipped, "has a controllable agent")
        return scores

    ends = _tally_ends(player, each) if realism else None
    ours = score(player, "eval", trajectories is not None)
    compared = difference = None
    if rival:
        theirs = score(rival, "baseline", False)
        compared = _evaluation(rival, theirs, ends, hardest)
        difference = realism_difference(ours.tally, theirs.tally) if realism else None
    if trajectories is not None:
        paths = {scene: it.trajectories or {} for scene, it in ours.played.items()}
        unsaved = _evaluation(player, ours, ends, hardest, compared, difference, paths)
        with keeping(unsaved):
            unsaved.write_trajectories(trajectories)
    return _evaluation(player, ours, ends, hardest, compared, difference)


def _evaluation(
    player: Player,
    scores: _Scores,
    ends: dict[str, Tally] | None,
    hardest: float | None,
    baseline: Evaluation | None = None,
    difference: dict[str, Any] | None = None,
    trajectories: dict[str, Table] | None = None,
) -> Evaluation:
    totals = {scene: it.totals for scene, it in scores.played.items()}
    episodes = {scene: it.episodes for scene, it in scores.played.items()}
    others = player.others.name if player.others else None
    realism = describe_realism(scores.tally, ends) if ends else None
    rules = rules_of(player.config)
    details = Details(
        player, episodes, baseline, others, realism, difference, rules, trajectories, hardest
    )
    details = details._replace(
        unrouted=sum(it.unrouted for it in scores.played.values()),
        env_class=player.subclass.name if player.subclass else None,
    )
    return Evaluation(player.policy.name, player.seed, totals, scores.skipped, details)


def _tally_ends(player: Player, each: Callable[..., Iterator[tuple[str, Any]]]) -> dict[str, Tally]:
    """Play `ENDS` in the policy's place and under its rules. They are quick, so they go first."""
    ends = [player.stand_in(name, past_class=True) for name in ENDS]
    tallies = {name: Tally() for name in ENDS}
    play = one_by_one(functools.partial(_motions, ends))
    for scene, motions in each(play, ends[0], " and ".join(ENDS)):
        for tally, motion in zip(tallies.values(), motions, strict=True):
            tally.add(scene, motion)
    if not any(tally.scenes for tally in tallies.values()):
        raise SceneError(
            f"realism compares drivers with their logs, and no scored driver in {player.pool.name} "
            "has one: give recorded scenes, such as Waymo's or Argoverse's, as map_dir"
        )
    return tallies


def all_skipped(player: Player, skipped: dict[str, str], wanted: str) -> SceneError:
    return SceneError(f"no scene in {player.pool.name} {wanted}: {count_reasons(skipped)}")


def count_reasons(skipped: dict[str, str]) -> str:
    return "; ".join(f"{n} x {why}" for why, n in Counter(skipped.values()).most_common())


def each_scene(
    function: Task[Result],
    player: Player,
    label: str,
    workers: int,
    ray_address: str | None,
    most_per_task: int = _MOST_PER_TASK,
    progress: bool | None = True,
    ids: Sequence[str] | None = None,
    together: bool = False,
) -> Iterator[tuple[str, Result]]:
    """Each scene's id with its result, in order, behind a progress display.

    `together` says that `function` gains from being given many scenes at once.
    """
    ids = player.pool.ids if ids is None else ids
    fewest = workers if together and not ray_address else _FEWEST_TASKS
    size = max(1, min(_MOST_TOGETHER if together else most_per_task, math.ceil(len(ids) / fewest)))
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
    function: Task[Result], player: Player, scenes: Sequence[str]
) -> list[tuple[str, Result]]:
    return list(zip(scenes, function(player, scenes), strict=True))


def one_by_one(function: Callable[[Player, str], Result]) -> Task[Result]:
    return functools.partial(_one_by_one, function)


def _one_by_one(
    function: Callable[[Player, str], Result], player: Player, scenes: Sequence[str]
) -> list[Result]:
    return [function(player, scene) for scene in scenes]


def _interaction(player: Player, scene: str) -> float | None:
    return interaction(player.pool.scene(player.pool.index(scene)))


def _play(
    player: Player, scenes: Sequence[str], together: bool, traced: bool, metered: bool
) -> list[_Played | str]:
    """How each scene went, or why it is skipped."""
    results: dict[str, _Played | str] = {}
    worlds: dict[str, World] = {}
    for scene in scenes:
        if isinstance(world := player.world_or_why_skipped(scene), str):
            results[scene] = world
        else:
            worlds[scene] = world
    for batch in [list(worlds)] if together and worlds else ([scene] for scene in worlds):
        run = player.start_worlds([worlds[scene] for scene in batch])
        tracer = Tracer(run, run.env.scene(*batch).tracks.source_id) if traced else None
        meter = start_meter(run, *batch) if metered else None
        _finish(run, tracer, meter)
        for scene, ended in zip(batch, run.episodes_by_world(), strict=True):
            if ended is None:
                results[scene] = NO_ROOM
                continue
            episodes = {key: ended[key] for key in ended if key not in ("world", "row")}
            paths, motion = tracer.table() if tracer else None, meter.motion() if meter else None
            unrouted = player.count_unrouted(scene)
            results[scene] = _Played(totals_of(episodes), episodes, paths, motion, unrouted)
    return [results[scene] for scene in scenes]


def _motions(players: list[Player], first: Player, scene: str) -> list[Motion | None]:
    """Each player's motion. A scene without logs is not played."""

    def motion(player: Player) -> Motion | None:
        run = player.start(scene)
        if meter := start_meter(run, scene):
            _finish(run, None, meter)
        return meter.motion() if meter else None

    skipped = first.why_skipped(scene)
    return [None if skipped else motion(player) for player in players]


def _finish(run: Run, tracer: Tracer | None, meter: MotionMeter | None) -> None:
    while not run.over:
        ended = run.step(run.act())
        if tracer:
            tracer.after_step()
        if meter:
            meter.after_step(ended)

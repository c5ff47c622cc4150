"""The failure report: a sortable page of scenes, and replays of the worst."""

import functools
import json
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from drive.evaluation.figures import COMPARED, FIGURES, ROUTE_MAIN, Figure, headlines
from drive.evaluation.report_folder import INDEX, SCENES, remove_replays_after, replay_name
from drive.evaluation.scene_csv import write_scenes
from drive.files import PathLike, atomic_write, user_path
from drive.policies.load import LoadedPolicy, locate
from drive.policies.playback import Player, describe_rules
from drive.policies.run import Table
from drive.stats import LOSSES, Loss, main_score
from drive.storage.checkpoint import PLAIN_DRIVE
from drive.terminal.console import warn
from drive.terminal.progress import Progress
from drive.view.incidents import KINDS
from drive.view.pages import build_page
from drive.view.recording import record_run
from drive.view.replay import Replay

_WEB = Path(__file__).with_name("web")
_COLUMNS = (  # of the table of scenes, between the score and the other figures
    Figure("Baseline", "score", more_is_better=True, main=True),
    Figure("Difference", "score", more_is_better=True, main=True),
    Figure("Episodes", "mean", main=True),
)
_offence = functools.partial(Loss, least=0, most=0)
# For each score: an episode that falls short counts once, under the first of these that applies.
_FAILURES = {
    "driving_score": LOSSES,
    "score": {
        "at_fault": _offence("at_fault_collision_rate", "Collided at fault", "at fault"),
        "was_hit": _offence("collision_rate", "Were hit", "hit"),
        "offroad": _offence("offroad_rate", "Left the road", "off-road"),
        "red_light": _offence("red_light_rate", "Ran a red light", "red light"),
        "wrong_way": _offence("wrong_way_rate", "Drove the wrong way", "wrong way"),
        "stall": _offence("stall_rate", "Stalled", "stalled"),
        "missed": Loss("score", "Missed the goal", "missed goal"),
    },
}


def write_report(
    folder: PathLike,
    summary: dict[str, Any],
    scenes: list[dict[str, Any]],
    episodes: Mapping[str, Table] | None,
    player: Player | None,
    baseline: Player | None,
    replayed: list[str],
) -> None:
    """`scenes` are worst first, and those that are to be `replayed` have a failure."""
    folder = user_path(folder)
    write_scenes(folder / SCENES, scenes)
    links = _write_replays(folder, player, baseline, replayed) if player else {}
    score, shown = main_score(summary), {key: FIGURES[key] for key in headlines(summary)}
    if score == "driving_score":
        shown = {key: figure._replace(main=key in ROUTE_MAIN) for key, figure in shown.items()}
    added = dict(zip((*COMPARED[score], "n"), _COLUMNS, strict=True))
    columns = [key for key in {score: None} | added | shown if key in scenes[0]]
    data = {
        "summary": summary | {"seed": str(summary["seed"])},
        "score": score,
        "headlines": list(shown),
        "figures": {key: figure._asdict() for key, figure in (added | shown).items()},
        "failureKinds": {
            kind: {"label": it.label, "brief": it.brief} for kind, it in _FAILURES[score].items()
        },
        "incidentNames": {name: kind.label.capitalize() for name, kind in KINDS.items()},
        "rules": describe_rules(summary["rules"]) if "rules" in summary else None,
        "columns": columns,
        "command": player and _command(player, baseline),
        "replays": len(replayed),
        "scenes": [
            {key: row[key] for key in ("scene", *columns)}
            | {"replay": links.get(row["scene"]), "flag": shlex.quote(f"--scene={row['scene']}")}
            | {"failures": _count_failures(episodes[row["scene"]]) if episodes else {}}
            for row in scenes
        ],
    }
    among = f" among {summary['others']}" if "others" in summary else ""
    on = f" on {summary['env_class']}" if "env_class" in summary else ""
    title = f"Evaluation of {summary['policy']}{among}{on}"
    scripts = [_WEB / "report.js", _WEB / "realism.js"]
    with atomic_write(folder / INDEX) as file:
        file.write(build_page(_WEB / "report.html", title, scripts, data).encode())
    remove_replays_after(folder, len(replayed))


def _count_failures(episodes: Table) -> dict[str, int]:
    score = main_score(episodes)
    counts, left = {}, episodes[score] < 1
    for kind, failure in _FAILURES[score].items():
        applies = left & (failure.statistic in episodes and failure.applies(episodes))
        counts[kind], left = int(applies.sum()), left & ~applies
    return {kind: count for kind, count in counts.items() if count}


def _write_replays(
    folder: Path, player: Player, baseline: Player | None, failures: list[str]
) -> dict[str, Any]:
    links = {}
    with Progress("replays", len(failures), "scenes") as progress:
        for rank, scene in enumerate(failures, 1):
            recording = record_run(
                player, scene, observations=True, follow="failure", baseline=baseline
            )
            if not recording.failed:  # a policy that draws from a generator of its own
                warn(f"scene {scene!r} has no replay: it went well when it was played again")
                continue
            name, trouble = replay_name(rank), recording.trouble()
            Replay(recording, "failure").save(folder / name)
            links[scene] = {"file": name} | trouble._asdict()
            progress.advance()
    return links


def _command(player: Player, baseline: Player | None) -> str | None:
    """Gives this player in any folder, even if its config file has changed since.

    None if a policy, the env class or the scenes exist only in Python.
    """
    given = {"--policy": player.policy} | ({"--others": player.others} if player.others else {})
    if baseline and isinstance(baseline.policy, LoadedPolicy):  # it changes nothing in the run
        given["--baseline"] = baseline.policy
    policies = {flag: each for flag, each in given.items() if isinstance(each, LoadedPolicy)}
    sources: Any = player.config.map_dir or ""  # a path, or a list or table of paths or scenes
    if len(policies) < len(given) or not all(isinstance(each, str) for each in sources):
        return None
    flags = [word for flag, each in policies.items() for word in (flag, each.reference)]
    for network in dict.fromkeys(each.network for each in policies.values() if each.network):
        flags += ["--policy.network", network]
    imported = [path for each in policies.values() for path in each.import_folders]
    if env_class := player.env_class:
        if not (env_class.code or env_class.is_plain):
            return None
        file = env_class.code.file if env_class.code else None
        reference, needed, _ = locate(env_class.name, file)
        flags += ["--env-class", PLAIN_DRIVE if env_class.is_plain else reference]
        imported += () if env_class.is_plain else needed
    flags += ["--seed", str(player.seed)]
    for key, value in player.settings.items():
        one_path = key == "map_dir" and isinstance(value, str)
        flags += ["--map-dir" if one_path else f"--env.{key}", _text(value)]
    command = shlex.join(["drive", "render", *flags])
    if folders := dict.fromkeys(imported):
        return f'PYTHONPATH={shlex.quote(":".join(folders))}:"$PYTHONPATH" {command}'
    return command


def _text(value: Any) -> str:
    """As `--env.KEY` reads it: tables and lists in TOML."""
    if isinstance(value, Mapping):
        pairs = (f"{_quoted(key)} = {_text(entry)}" for key, entry in value.items())
        return "{" + ", ".join(pairs) + "}"
    return value if isinstance(value, str) else "none" if value is None else _quoted(value)


def _quoted(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)

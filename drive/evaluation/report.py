"""The failure report: a sortable page of scenes, and replays of the worst."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from drive.evaluation.figures import headlines
from drive.evaluation.report_folder import INDEX, SCENES, remove_replays_after, replay_name
from drive.evaluation.scene_csv import write_scenes
from drive.policies.playback import Player
from drive.system.console import warn
from drive.system.files import PathLike, atomic_write, user_path
from drive.system.progress import Progress
from drive.view.pages import build_page
from drive.view.recording import record_run
from drive.view.replay import Replay

_WEB = Path(__file__).with_name("web")


def write_report(
    folder: PathLike,
    summary: dict[str, Any],
    scenes: list[dict[str, Any]],
    player: Player | None,
    replays: int,
) -> None:
    """`scenes` are worst first, and the first `replays` of them have a failure."""
    folder = user_path(folder)
    write_scenes(folder / SCENES, scenes)
    links = (
        _write_replays(folder, player, [row["scene"] for row in scenes[:replays]]) if player else {}
    )
    columns = [*(key for key in headlines(summary) if key != "scene_score"), "n"]
    data = {
        "summary": summary | {"seed": str(summary["seed"])},
        "headlines": headlines(summary),
        "columns": columns,
        "command": player and _command(player),
        "scenes": [
            {key: row[key] for key in ("scene", *columns)}
            | {"replay": links.get(row["scene"]), "flag": shlex.quote(f"--scene={row['scene']}")}
            for row in scenes
        ],
    }
    title = f"Evaluation of {summary['policy']}"
    with atomic_write(folder / INDEX) as file:
        file.write(build_page(_WEB / "report.html", title, [_WEB / "report.js"], data).encode())
    remove_replays_after(folder, replays)


def _write_replays(folder: Path, player: Player, failures: list[str]) -> dict[str, Any]:
    links = {}
    with Progress("replays", len(failures), "scenes") as progress:
        for rank, scene in enumerate(failures, 1):
            recording = record_run(player, scene, observations=True)
            if not recording.failed:  # a policy that draws from a generator of its own
                warn(f"scene {scene!r} has no replay: it went well when it was played again")
                continue
            step, follow, kind = recording.trouble()
            if recording.sights and recording.sights.stride > 1:
                recording = record_run(player, scene, observations=True, follow=follow)
            name = replay_name(rank)
            Replay(recording, follow, step).save(folder / name)
            links[scene] = {"file": name, "step": step, "follow": follow, "kind": kind}
            progress.advance()
    return links


def _command(player: Player) -> str | None:
    """Gives this player in any folder, even if its config file has changed since.

    None if the policy or the scenes exist only in Python.
    """
    if not isinstance(player.policy_source, str) or not isinstance(
        player.config.map_dir, str | None
    ):
        return None
    flags = ["--policy", str(player.policy_source), "--seed", str(player.seed)]
    for key, value in player.settings.items():
        flags += ["--map-dir" if key == "map_dir" and value else f"--env.{key}", _text(value)]
    return shlex.join(["drive", "render", *flags])


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key} = {_text(entry)}" for key, entry in value.items()) + "}"
    return value if isinstance(value, str) else "none" if value is None else json.dumps(value)

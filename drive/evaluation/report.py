"""The failure report: a sortable page of scenes, and replays of the worst."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from drive.evaluation.results import Evaluation, headlines
from drive.policies.playback import Player
from drive.system.files import atomic_write, user_path
from drive.system.progress import Progress
from drive.view.pages import build_page
from drive.view.recording import record_run
from drive.view.replay import Replay

_WEB = Path(__file__).with_name("web")
_REPLAY_NAME = re.compile(r"worst-\d+\.html")  # a scene's id may be anything, so it names no file


def write_report(
    folder: str | os.PathLike[str], evaluation: Evaluation, player: Player, replays: int
) -> None:
    """Write index.html, scenes.csv, and a replay of up to so many scenes with a failure."""
    folder = user_path(folder)
    scenes = evaluation.scenes()
    evaluation.write_csv(folder / "scenes.csv")
    failures = [row["scene"] for row in scenes if row["score"] < 1][:replays]
    links = {}
    with Progress("replays", len(failures), "scenes") as progress:
        for rank, scene in enumerate(failures, 1):
            recording = record_run(player, scene, observations=True)
            step, follow, kind = recording.trouble()
            if recording.sights and recording.sights.stride > 1:
                recording = record_run(player, scene, observations=True, follow=follow)
            name = f"worst-{rank}.html"
            Replay(recording, follow, step).save(folder / name)
            links[scene] = {"file": name, "step": step, "follow": follow, "kind": kind}
            progress.advance()

    summary = evaluation.summary()
    columns = [*(key for key in headlines(summary) if key != "scene_score"), "n"]
    data = {
        "summary": summary | {"seed": str(summary["seed"])},
        "headlines": headlines(summary),
        "columns": columns,
        "command": shlex.join(["drive", "render", *_flags(player)]),
        "scenes": [
            {key: row[key] for key in ("scene", *columns)}
            | {"replay": links.get(row["scene"]), "flag": shlex.quote(f"--scene={row['scene']}")}
            for row in scenes
        ],
    }
    title = f"Evaluation of {evaluation.policy}"
    with atomic_write(folder / "index.html") as file:
        file.write(build_page(_WEB / "report.html", title, [_WEB / "report.js"], data).encode())
    written = {link["file"] for link in links.values()}
    for path in folder.iterdir():
        if _REPLAY_NAME.fullmatch(path.name) and path.name not in written:
            path.unlink()  # from an earlier report


def _flags(player: Player) -> list[str]:
    """Flags that give this player in any folder, even if its config file has changed since."""
    flags = ["--policy", str(player.policy_source), "--seed", str(player.seed)]
    for key, value in player.settings.items():
        flags += ["--map-dir" if key == "map_dir" and value else f"--env.{key}", _text(value)]
    return flags


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key} = {_text(entry)}" for key, entry in value.items()) + "}"
    return value if isinstance(value, str) else "none" if value is None else json.dumps(value)

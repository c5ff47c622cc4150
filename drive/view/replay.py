"""A replay: one scene as a page for the browser or a notebook."""

import html
import os
from typing import Any

from drive.policies.playback import Player, PolicyLike
from drive.system.files import atomic_write
from drive.view.page_data import page_data
from drive.view.pages import WEB, build_page
from drive.view.recording import Recording, record_run

_SCRIPTS = ("data", "camera", "scenery", "map", "plots", "viewer")


class Replay:
    """`html` is a page that needs nothing else. As a cell's value, it shows in a notebook."""

    def __init__(
        self, recording: Recording, follow: int | None = None, step: int | None = None
    ) -> None:
        scripts = [WEB / f"{name}.js" for name in _SCRIPTS]
        data = page_data(recording, follow, step)
        self.html = build_page(WEB / "replay.html", recording.name, scripts, data)

    def save(self, path: str | os.PathLike[str]) -> None:
        with atomic_write(path) as file:
            file.write(self.html.encode())

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles, names and keys apart from the notebook's.
        return (
            f'<iframe title="Replay" sandbox="allow-scripts" srcdoc="{html.escape(self.html)}" '
            'style="width: 100%; height: 600px; border: 1px solid #dde0e4"></iframe>'
        )


def record(
    policy: PolicyLike = "pretrained",
    scene: str | None = None,
    *,
    seed: int = 0,
    follow: int | None = None,
    **settings: Any,
) -> Replay:
    """Play a scene (default: the first with a driver) as `drive eval` does, and record it.

    `follow` is the id of the object to open on. `settings` are those of `Drive`.
    """
    player = Player(policy, seed, settings)
    scene = player.first_scene() if scene is None else scene
    return Replay(record_run(player, scene, observations=True, follow=follow), follow)

"""A replay: one scene as a page for the browser or a notebook, a picture or a video."""

import functools
import html
import os
from collections.abc import Sequence
from typing import Any

from drive.config.fields import check_number
from drive.errors import ConfigError
from drive.files import atomic_write
from drive.policies.env_class import EnvClassLike
from drive.policies.load import Networks, PolicyLike, load_policies
from drive.policies.playback import Player
from drive.scenes.scene import Scene
from drive.view.film import write_film
from drive.view.options import PAGE, PictureOptions
from drive.view.page_data import page_data
from drive.view.pages import WEB, build_page
from drive.view.recording import Recording, record_run

_SCRIPTS = ("data", "camera", "scenery", "map", "plots", "incidents", "legend", "viewer")


class Replay:
    """A recorded run, to `save`. As a cell's value, it shows in a notebook."""

    def __init__(
        self, recording: Recording, follow: int | str | None = None, step: int | None = None
    ) -> None:
        last = recording.steps
        if step is not None and check_number("step", step, int, 0) > last:
            raise ConfigError(f"step {step}: this run has steps 0 to {last}")
        self._recording, self._follow = recording, recording.target(follow)
        if follow == "failure" and step is None:
            step = recording.trouble().frame
        self._step = None if step is None else int(step)

    @functools.cached_property
    def html(self) -> str:
        """A page that needs nothing else."""
        scripts = [WEB / f"{name}.js" for name in _SCRIPTS]
        data = page_data(self._recording, self._follow, self._step)
        return build_page(WEB / "replay.html", self._recording.name, scripts, data)

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        follow: int | str | None = None,
        step: int | None = None,
        size: Sequence[int] | None = None,
        span: float | None = None,
        center: Sequence[float] | None = None,
        every: int | None = None,
        speed: float | None = None,
    ) -> None:
        """Write what the extension asks for: .png, .gif or .mp4, and otherwise a page.

        The keywords are the flags of `drive render`, with `size` as (width, height).
        """
        options = PictureOptions(size, span, center, every, speed)
        shown = self
        if follow is not None or step is not None:
            follow = self._follow if follow is None else follow
            step = self._step if step is None and follow != "failure" else step
            shown = Replay(self._recording, follow, step)
        if options.kind_of(path, PAGE) == PAGE:
            with atomic_write(path) as file:
                file.write(shown.html.encode())
        else:
            write_film(path, self._recording, shown._follow, shown._step or 0, options)

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles, names and keys apart from the notebook's.
        return (
            f'<iframe title="Replay" sandbox="allow-scripts" srcdoc="{html.escape(self.html)}" '
            'style="width: 100%; height: 600px; border: 1px solid #8885"></iframe>'
        )


def record(
    policy: PolicyLike = "pretrained",
    scene: str | Scene | None = None,
    *,
    seed: int = 0,
    follow: int | str | None = None,
    others: PolicyLike | None = None,
    baseline: PolicyLike | None = None,
    network: Networks = None,
    env_class: EnvClassLike = None,
    **settings: Any,
) -> Replay:
    """Play a scene (default: the first with a driver) as `drive eval` does, and record it.

    `scene` is an id, or a `Scene` that takes the place of `map_dir`. `follow` is the object to
    follow: its id, "ego", "auto", or "failure" for the first agent that fails, at that step.
    `others`, `baseline`, `network` and `env_class` are as for `evaluate`; the baseline's cars show
    as ghosts. `settings` are those of `Drive`.
    """
    if isinstance(scene, Scene):
        settings["map_dir"], scene = [scene], None
    policy, others, baseline = load_policies(policy, others, baseline, network=network)
    player = Player(policy, seed, settings, others=others, env_class=env_class)
    scene = player.first_scene() if scene is None else scene
    rival = None if baseline is None else player.stand_in(baseline)
    recording = record_run(player, scene, observations=True, follow=follow, baseline=rival)
    return Replay(recording, follow)

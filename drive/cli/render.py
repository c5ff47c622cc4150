"""`drive render`"""

import argparse
import math
import re
from pathlib import Path

from drive.cli.options import count, counted, positive, print_result
from drive.cli.playing import add_player_arguments, make_player
from drive.errors import ConfigError, require
from drive.evaluation.results import measures
from drive.system.files import atomic_write, check_writable
from drive.system.progress import Progress
from drive.view.film import WRITERS, cameras, pictures
from drive.view.recording import Recording, record_run
from drive.view.replay import Replay

_PAGES = (".html", ".htm")
_SIZE = (960, 720)
_LARGEST_SIDE = 4096
_FARTHEST = 1e9  # metres
_PICTURE_FLAGS = ("size", "span", "center", "every", "speed")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_player_arguments(parser)
    add = parser.add_argument
    add("--out", default="replay.html", metavar="FILE", help=".html (default), .png, .gif or .mp4")
    add("--scene", metavar="ID", help="default: the first that has a driver")
    add("--steps", type=positive, metavar="N", help="short for --env.episode_length")
    add("--follow", type=_target, metavar="ID", help="an object's id, ego, or auto")
    add("--step", type=count, metavar="N", help="the step that a PNG shows and the others start at")
    add = parser.add_argument_group("pictures and videos").add_argument
    add("--size", type=_size, metavar="WxH", help="in pixels; default {}x{}".format(*_SIZE))
    add("--span", type=_span, metavar="METRES", help="shown across the picture")
    add("--center", type=_coordinate, nargs=2, metavar=("X", "Y"), help="hold the camera here")
    add("--every", type=positive, metavar="N", help="draw every Nth step; default 1")
    add("--speed", type=_speed, metavar="FACTOR", help="of playback; default 1, real time")


def _target(text: str) -> str | int:
    if text not in ("auto", "ego") and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not an object's id, ego or auto")
    return int(text) if text.isdecimal() else text


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)x(\d+)", text)
    if not match or not all(16 <= int(side) <= _LARGEST_SIDE for side in match.groups()):
        raise argparse.ArgumentTypeError(f"{text!r} is not WxH with sides of 16 to {_LARGEST_SIDE}")
    return int(match[1]), int(match[2])


def _number(text: str, low: float, high: float) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not low <= value <= high:
        raise argparse.ArgumentTypeError(f"{text!r} is no number from {low:g} to {high:g}")
    return value


def _span(text: str) -> float:
    return _number(text, 5, 100_000)


def _speed(text: str) -> float:
    return _number(text, 0.01, 100)


def _coordinate(text: str) -> float:
    return _number(text, -_FARTHEST, _FARTHEST)


def run(args: argparse.Namespace) -> None:
    kind = _check_output(args)
    if args.steps:
        args.overrides.append(("env", "episode_length", str(args.steps)))
    player = make_player(args)
    scene = player.first_scene() if args.scene is None else args.scene
    follow = args.follow
    if follow == "ego":
        follow = player.pool.scene(player.pool.index(scene)).ego_index
        if follow is None:
            raise ConfigError(f"--follow ego: scene {scene!r} names no ego car")
    with Progress("play", player.config.episode_length, "steps") as progress:
        recording = record_run(
            player,
            scene,
            observations=kind in _PAGES,
            follow=None if follow == "auto" else follow,
            progress=progress,
        )
    follow = recording.busiest() if follow == "auto" else follow
    steps = len(recording.frames)
    if args.step is not None and args.step >= steps:
        raise ConfigError(f"--step {args.step}: this run has steps 0 to {steps - 1}")
    if kind in _PAGES:
        Replay(recording, follow, args.step).save(args.out)
    else:
        _film(args, kind, recording, follow)

    result = measures(recording.totals) | {"policy": recording.policy, "scene": scene}
    result |= {"steps": steps, "follow": follow, "out": args.out}
    played = f"{counted(steps, 'step')}, {counted(int(recording.totals['n']), 'episode')}"
    text = f"scene {scene!r}: {played}, score {result['score']:.3f}"
    advice = ": open it in a browser" if kind in _PAGES else ""
    print_result(args, result, f"{text}\nwrote {args.out}{advice}")


def _check_output(args: argparse.Namespace) -> str:
    """The kind of file to write, once it is clear that it can be."""
    check_writable(args.out)
    kind = Path(args.out).suffix.lower()
    if kind not in (*_PAGES, *WRITERS):
        raise ConfigError(f"--out {args.out}: the name must end in .html, .png, .gif or .mp4")
    unused = _PICTURE_FLAGS if kind in _PAGES else ("every", "speed") if kind == ".png" else ()
    for flag in unused:
        if getattr(args, flag) is not None:
            raise ConfigError(f"--{flag} has no effect on a {kind} file")
    if kind == ".mp4":
        require("imageio_ffmpeg", "video", "MP4 output")
        if any(side % 2 for side in args.size or _SIZE):
            raise ConfigError("--size: an MP4 needs an even width and height")
    return kind


def _film(args: argparse.Namespace, kind: str, recording: Recording, follow: int | None) -> None:
    size, every, first = args.size or _SIZE, args.every or 1, args.step or 0
    steps = range(first, first + 1 if kind == ".png" else len(recording.frames), every)
    views = cameras(recording, size, follow, args.center, args.span)
    seconds = recording.config.dt * every / (args.speed or 1)
    with atomic_write(args.out) as file, Progress("draw", len(steps), "frames") as progress:
        WRITERS[kind](file, pictures(recording, views, steps, size, follow, progress), seconds)

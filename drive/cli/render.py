"""`drive render`"""

import argparse
import re
from pathlib import Path

from drive.cli.options import count, counted, positive, print_result
from drive.cli.playing import (
    add_player_arguments,
    given_env_class,
    given_policies,
    player_settings,
    spare_inputs,
)
from drive.errors import ConfigError
from drive.evaluation.figures import measures
from drive.files import is_replaceable
from drive.policies.playback import Player, rules_of
from drive.stats import main_score
from drive.terminal.progress import Progress
from drive.view.options import PAGE, SIZE, PictureOptions
from drive.view.recording import FOLLOW_CHOICES, FOLLOW_WORDS, record_run
from drive.view.replay import Replay


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_player_arguments(parser)
    add = parser.add_argument
    add("--out", default="replay.html", metavar="FILE", help=".html (default), .png, .gif or .mp4")
    add("--scene", metavar="ID", help="default: the first that has a driver")
    add("--steps", type=positive, metavar="N", help="short for --env.episode_length")
    add("--follow", type=_target, metavar="ID", help=FOLLOW_CHOICES)
    add("--baseline", metavar="POLICY", help="also play this policy, and show its cars as ghosts")
    add("--step", type=count, metavar="N", help="the step that a PNG shows and the others start at")
    add = parser.add_argument_group("pictures and videos").add_argument
    add("--size", type=_size, metavar="WxH", help="in pixels; default {}x{}".format(*SIZE))
    add("--span", type=float, metavar="METRES", help="shown across the picture")
    add("--center", type=float, nargs=2, metavar=("X", "Y"), help="hold the camera here")
    add("--every", type=positive, metavar="N", help="draw every Nth step; default 1")
    add("--speed", type=float, metavar="FACTOR", help="of playback; default 1, real time")


def _target(text: str) -> str | int:
    if text not in FOLLOW_WORDS and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not {FOLLOW_CHOICES}")
    return int(text) if text.isdecimal() else text


def _size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)x(\d+)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not WxH, as in 1280x720")
    return int(match[1]), int(match[2])


def run(args: argparse.Namespace) -> None:
    if args.steps:
        args.overrides.append(("env", "episode_length", str(args.steps)))
    policy, others, baseline = given_policies(args)
    settings, env_class = player_settings(args), given_env_class(args)
    spare_inputs(args, [args.out], settings, env_class, policy, others, baseline)
    if not Path(args.out).suffix and is_replaceable(args.out):  # a pipe needs no extension
        raise ConfigError(f"--out {args.out}: the name must end in .html, .png, .gif or .mp4")
    options = PictureOptions(args.size, args.span, args.center, args.every, args.speed)
    page = options.kind_of(args.out) == PAGE

    player = Player(policy, args.seed, settings, others=others, env_class=env_class)
    rival = None if baseline is None else player.stand_in(baseline)
    scene = player.first_scene() if args.scene is None else args.scene
    with Progress("play", player.time_limit(scene), "steps") as progress:
        recording = record_run(
            player, scene, observations=page, follow=args.follow, baseline=rival, progress=progress
        )
    follow, steps = recording.target(args.follow), recording.steps
    Replay(recording, args.follow, args.step).save(args.out, **vars(options))

    result = measures(recording.totals) | {"policy": policy.name, "scene": scene}
    result |= {"others": others.name} if others else {}
    result |= {"env_class": player.subclass.name} if player.subclass else {}
    result |= {"steps": steps, "follow": follow, "out": args.out, "rules": rules_of(player.config)}
    played = f"{counted(steps, 'step')}, {counted(int(recording.totals['n']), 'episode')}"
    score = main_score(result)
    text = f"scene {scene!r}: {played}, {score} {result[score]:.3f}"
    advice = ": open it in a browser" if page else ""
    print_result(args, result, f"{text}\nwrote {args.out}{advice}", [args.out])

"""`drive eval`"""

import argparse
from pathlib import Path
from typing import Any

from drive.cli.options import count, counted, positive, print_result
from drive.cli.playing import add_player_arguments, make_player
from drive.errors import ConfigError
from drive.evaluation.results import Evaluation, headlines
from drive.evaluation.scoring import count_reasons, score_scenes
from drive.evaluation.sim_agents import DETAILS, export_sim_agents
from drive.policies.playback import Player
from drive.system.files import check_writable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_player_arguments(parser)
    add = parser.add_argument
    add("--out", "--csv", metavar="FILE", help="write a CSV row per scene, worst first")
    add("--report", metavar="DIR", help="write a sortable page, the CSV and the worst replays")
    add("--replays", type=count, default=10, metavar="N", help="in the report; default 10")
    add("--workers", type=positive, default=1, metavar="N", help="processes; default 1")
    add("--ray", metavar="ADDRESS", help="run on this Ray cluster")
    add("--sim-agents", metavar="FILE", help="write a Waymo Sim Agents submission; score nothing")
    add(
        "--detail",
        type=_detail,
        action="append",
        default=[],
        metavar="KEY=TEXT",
        help=f"of that submission: {', '.join(DETAILS)}",
    )


def _detail(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form KEY=TEXT")
    return key, value


def run(args: argparse.Namespace) -> None:
    if args.sim_agents is not None and (args.out or args.report):
        raise ConfigError("--sim-agents scores nothing, so it cannot go with --out or --report")
    if args.detail and args.sim_agents is None:
        raise ConfigError("--detail needs --sim-agents")
    for path in (args.out, args.sim_agents):
        if path is not None:
            check_writable(path)
    if args.report is not None:
        check_writable(args.report, folder=True)
    (_score if args.sim_agents is None else _export)(args, make_player(args))


def _export(args: argparse.Namespace, player: Player) -> None:
    result = export_sim_agents(player, args.sim_agents, args.detail, args.workers, args.ray)
    line = f"wrote {result['rollouts']} rollouts each of {counted(result['scenes'], 'scene')}"
    print_result(args, result, "\n".join([f"{line} to {args.sim_agents}", *_skipped(result)]))


def _score(args: argparse.Namespace, player: Player) -> None:
    evaluation = score_scenes(player, args.workers, args.ray)
    summary = evaluation.summary()
    print_result(args, summary, _table(evaluation, summary, args))
    if args.out:
        evaluation.write_csv(args.out)
    if args.report:
        from drive.evaluation.report import write_report  # drawing is slow to import

        write_report(args.report, evaluation, player, args.replays)


def _table(evaluation: Evaluation, summary: dict[str, Any], args: argparse.Namespace) -> str:
    lines = [
        f"policy {summary['policy']}: {counted(summary['n'], 'episode')} "
        f"in {counted(summary['scenes'], 'scene')}",
        f"{'':<24}{'mean':>9}   95% interval",
    ]
    for key in headlines(summary):
        interval = summary["intervals"][key]
        ends = f"   {interval[0]:.3f} to {interval[1]:.3f}" if interval else ""
        lines.append(f"{key:<24}{summary[key]:>9.3f}{ends}")
    worst = [row for row in evaluation.scenes()[:3] if row["score"] < 1]
    if worst:
        lines.append("worst: " + ", ".join(f"{r['scene']!r} {r['score']:.2f}" for r in worst))
    lines += _skipped(summary)
    if args.out:
        lines.append(f"every scene: {args.out}")
    if args.report:
        lines.append(f"report: {Path(args.report, 'index.html')}")
    if not (args.out or args.report):
        lines.append("--out FILE.csv lists every scene, and --report DIR shows the worst")
    return "\n".join(lines)


def _skipped(result: dict[str, Any]) -> list[str]:
    skipped = result["skipped"]
    return (
        [f"{counted(len(skipped), 'scene')} skipped: {count_reasons(skipped)}"] if skipped else []
    )

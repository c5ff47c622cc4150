"""`drive eval`"""

import argparse
from pathlib import Path
from typing import Any

from drive.cli.options import count, counted, positive, print_result
from drive.cli.playing import (
    add_player_arguments,
    given_env_class,
    given_policies,
    player_settings,
    spare_inputs,
)
from drive.errors import ConfigError
from drive.evaluation.figures import COMPARED, headlines
from drive.evaluation.realism import ENDS, FIGURES
from drive.evaluation.report_folder import INDEX, SCENES, check_report, report_files
from drive.evaluation.results import Evaluation
from drive.evaluation.scoring import count_reasons, evaluate
from drive.evaluation.sim_agents import DETAILS, GOALS, export_sim_agents
from drive.files import real_path
from drive.policies.playback import Player, describe_rules
from drive.stats import main_score
from drive.terminal.console import tell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_player_arguments(parser)
    add = parser.add_argument
    add("--baseline", metavar="POLICY", help="play this too, in place of --policy, and compare")
    add("--hardest", type=float, metavar="SHARE", help="play only the scenes with most interaction")
    add("--realism", action="store_true", help="compare the driving with the scenes' logs")
    add("--out", "--csv", metavar="FILE", help="write a CSV row per scene, worst first")
    add("--report", metavar="DIR", help="write a sortable page, the CSV and the worst replays")
    add("--replays", type=count, default=10, metavar="N", help="in the report; default 10")
    add("--trajectories", metavar="FILE", help="save every object's path as a NumPy .npz")
    add("--workers", type=positive, default=1, metavar="N", help="processes; default 1")
    add("--ray", metavar="ADDRESS", help="run on this Ray cluster")
    add(
        "--sim-agents",
        metavar="FILE",
        help="write a Waymo Sim Agents submission, as shards if FILE is a .tar.gz; score nothing",
    )
    add("--goals", choices=GOALS, help="of that submission: logged (default), or drawn along lanes")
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
    for flag in ("out", "report", "others", "baseline", "trajectories", "realism", "hardest"):
        if args.sim_agents is not None and getattr(args, flag) not in (None, False):
            raise ConfigError(f"--sim-agents scores nothing, so it cannot go with --{flag}")
    for flag in ("detail", "goals"):
        if getattr(args, flag) and args.sim_agents is None:
            raise ConfigError(f"--{flag} needs --sim-agents")
    policy, others, baseline = given_policies(args)
    settings, env_class = player_settings(args), given_env_class(args)
    outputs = [path for path in (args.out, args.trajectories, args.sim_agents) if path is not None]
    if args.report is not None:
        most_replays = args.replays * (2 if baseline else 1)
        check_report(args.report, most_replays)
        if args.out and real_path(args.out) == real_path(Path(args.report, SCENES)):
            outputs.remove(args.out)  # both write the same table
        outputs += report_files(args.report, most_replays)
    spare_inputs(args, outputs, settings, env_class, policy, others, baseline)
    if args.sim_agents is not None:
        _export(args, Player(policy, args.seed, settings, env_class=env_class), outputs)
        return
    failures: list[OSError] = []
    try:
        evaluation = evaluate(
            policy,
            seed=args.seed,
            workers=args.workers,
            ray_address=args.ray,
            others=others,
            baseline=baseline,
            env_class=env_class,
            trajectories=args.trajectories,
            realism=args.realism,
            hardest=args.hardest,
            progress=True,
            **settings,
        )
    except OSError as error:
        if not hasattr(error, "result"):
            raise
        evaluation, failures = error.result, [error]
    _present(args, evaluation, outputs, failures)


def _export(args: argparse.Namespace, player: Player, outputs: list[str]) -> None:
    result = export_sim_agents(
        player, args.sim_agents, args.detail, args.workers, args.ray, args.goals == "lanes"
    )
    line = f"wrote {result['rollouts']} rollouts each of {counted(result['scenes'], 'scene')}"
    text = "\n".join([f"{line} to {args.sim_agents}", *_skipped(result)])
    print_result(args, result, text, outputs)


def _present(
    args: argparse.Namespace, evaluation: Evaluation, outputs: list[str], failures: list[OSError]
) -> None:
    """An output that fails costs neither the figures nor another output."""
    summary = evaluation.summary()
    lines = _table(evaluation, summary)
    if args.trajectories and not failures:
        lines.append(f"trajectories: {args.trajectories}")
    if not (args.out or args.report):
        lines.append("--out FILE.csv lists every scene, and --report DIR shows the worst")
    try:
        if args.out:
            try:
                evaluation.write_csv(args.out)
                lines.append(f"every scene: {args.out}")
            except OSError as error:
                failures.append(error)
        if args.report:
            evaluation.write_report(args.report, args.replays)
            lines.append(f"report: {Path(args.report, INDEX)}")
        if failures:
            raise failures.pop()
    finally:
        for failure in failures:
            tell(f"drive: error: {failure}")
        print_result(args, summary, "\n".join(lines), outputs)


def _number(value: float | None, sign: str = "") -> str:
    return f"{'' if value is None else f'{value:{sign}.3f}':>10}"


def _cells(figures: dict[str, Any], key: str, sign: str = "") -> str:
    interval = figures["intervals"][key]
    ends = "{1:{0}.3f} to {2:{0}.3f}".format(sign, *interval) if interval else ""
    return f"{_number(figures[key], sign)}   {ends:<20}"


def _table(evaluation: Evaluation, summary: dict[str, Any]) -> list[str]:
    difference = summary.get("difference")
    heading = f"{'':<26}{'mean':>10}   {'95% interval':<20}"
    if difference:
        heading += f"difference   95% interval, against {summary['baseline']['policy']}"
    among = f" among {summary['others']}" if "others" in summary else ""
    hardest = f", the hardest {100 * summary['hardest']:g}%" if "hardest" in summary else ""
    lines = [
        f"policy {summary['policy']}{among}: {counted(summary['n'], 'episode')} "
        f"in {counted(summary['scenes'], 'scene')}{hardest}",
        f"rules: {describe_rules(summary['rules'])}",
        *([f"env class: {summary['env_class']}"] if "env_class" in summary else []),
        heading.rstrip(),
    ]
    lines += _figure_lines(summary, difference)
    for type, figures in summary["by_type"].items() if len(summary["by_type"]) > 1 else ():
        lines.append(f"{type}s: {counted(figures['n'], 'episode')}")
        lines += _figure_lines(figures, difference and difference["by_type"][type], indent="  ")
    scenes, score = evaluation.scenes(), main_score(summary)
    if worst := [row for row in scenes[:3] if row[score] < 1]:
        lines.append("worst: " + ", ".join(f"{r['scene']!r} {r[score]:.2f}" for r in worst))
    changes = sorted((row.get(COMPARED[score][1]) or 0, row["scene"]) for row in scenes)
    if worse := [f"{scene!r} {change:+.2f}" for change, scene in changes[:3] if change < 0]:
        lines.append("lost most: " + ", ".join(worse))
    return lines + _skipped(summary) + (_realism_table(summary) if "realism" in summary else [])


def _figure_lines(
    figures: dict[str, Any], difference: dict[str, Any] | None, indent: str = ""
) -> list[str]:
    return [
        f"{indent + key:<26}{_cells(figures, key)}"
        f"{_cells(difference, key, '+') if difference else ''}".rstrip()
        for key in headlines(figures)
    ]


def _realism_table(summary: dict[str, Any]) -> list[str]:
    realism, difference = summary["realism"], summary.get("difference", {}).get("realism")
    beside = [realism[end] for end in ENDS]
    beside += [summary["baseline"]["realism"]] if difference else []
    heading = f"{'':<30}{'policy':>10}   {'95% interval':<20}"
    heading += "".join(f"{end:>10}" for end in ENDS)
    lines = [
        f"realism: {counted(realism['drivers'], 'driver')} in "
        f"{counted(realism['scenes'], 'scene')}, against the logs",
        heading + (f"{'baseline':>10}   difference   95% interval" if difference else ""),
    ]
    for key, unit in FIGURES.items():
        name = f"{key}, {unit.replace('²', '^2')}" if unit else key  # a console may be ASCII
        others = "".join(_number(figures[key]) for figures in beside)
        against = _cells(difference, key, "+") if difference else ""
        lines.append(f"{name:<30}{_cells(realism, key)}{others}   {against}".rstrip())
    if left_out := realism["scenes_without_logs"]:
        lines.append(
            f"{counted(left_out, 'scene')} left out of realism: no scored driver has a log"
        )
    return lines


def _skipped(result: dict[str, Any]) -> list[str]:
    lines = []
    if skipped := result["skipped"]:
        lines.append(f"{counted(len(skipped), 'scene')} skipped: {count_reasons(skipped)}")
    if unrouted := result.get("drivers_without_route"):
        lines.append(f"{counted(unrouted, 'driver')} not scored: no route fits the log")
    return lines

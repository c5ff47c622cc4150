"""What an evaluation found, per episode, per scene and over all."""

import copy
import os
from collections.abc import Iterable
from dataclasses import InitVar, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from drive.config.fields import check_number
from drive.errors import ConfigError
from drive.evaluation.figures import COMPARED, Totals, differences, measures, pooled, type_columns
from drive.evaluation.report_folder import check_report, report_files
from drive.evaluation.scene_csv import write_scenes
from drive.evaluation.trajectories import write_trajectories
from drive.files import check_outputs, user_path
from drive.policies.playback import Player
from drive.policies.run import Table, concatenate, totals_of
from drive.scenes.scene import ObjectType
from drive.stats import main_score


class Details(NamedTuple):
    """What `evaluate` knows beyond the totals."""

    player: Player | None = None
    episodes: dict[str, Table] | None = None  # by scene
    baseline: "Evaluation | None" = None
    others: str | None = None  # the policy of the drivers that were not scored
    realism: dict[str, Any] | None = None
    realism_difference: dict[str, Any] | None = None  # from the baseline's
    rules: dict[str, Any] | None = None
    trajectories: dict[str, Table] | None = None  # by scene, if `evaluate` could not write them
    hardest: float | None = None  # the share of the source's scenes that was played
    unrouted: int = 0  # the logged drivers in the played scenes that were left to their logs
    env_class: str | None = None  # the subclass of `Drive` that was played


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`. One that is made by hand has only what follows from `totals`."""

    policy: str
    seed: int
    totals: dict[str, Totals]  # by scene, in the order of the source
    skipped: dict[str, str]  # scenes without a driver, and why
    _details: InitVar[Details] = Details()  # noqa: RUF009 - no field, so `==` and `asdict` ignore it

    def __post_init__(self, _details: Details) -> None:
        object.__setattr__(self, "_details", _details)

    def __getstate__(self) -> dict[str, Any]:
        """A policy may not be picklable, and the results should be."""
        return vars(self) | {"_details": self._known()._replace(player=None)}

    @property
    def realism(self) -> dict[str, Any] | None:
        """How like the logs the policy drove, if asked for. See `drive.evaluation.realism`."""
        return copy.deepcopy(self._known().realism)

    def scenes(self) -> list[dict[str, Any]]:
        """The figures of each scene, worst first.

        With a baseline they include `baseline_score` and `score_difference`, and under the route
        task also `baseline_driving_score` and `driving_score_difference`. If several types of agent
        were scored, each also has keys of its own, such as `cyclist_score`.
        """
        rows: list[dict[str, Any]] = []
        by_type, baseline = self._totals_by_type(), self._known().baseline
        for scene, totals in self.totals.items():
            row = measures(totals)
            rows.append({"scene": scene, "n": row["n"]})
            for key in filter(row.__contains__, COMPARED):
                rows[-1][key] = row[key]
                if baseline:
                    theirs = baseline.totals.get(scene)
                    score = theirs[key] / theirs["n"] if theirs else None
                    difference = None if score is None else row[key] - score
                    rows[-1] |= zip(COMPARED[key], (score, difference), strict=True)
            rows[-1] |= row | type_columns(
                {
                    type: measures(of[scene]) if scene in of else {"n": 0}
                    for type, of in by_type.items()
                    if len(by_type) > 1
                }
            )
        return sorted(
            rows, key=lambda r: (r[main_score(r)], -r["collision_rate"], -r["offroad_rate"])
        )

    def episodes(self) -> dict[str, NDArray[Any]]:
        """Arrays with an entry per scored episode: `scene`, `id`, `type` and the info keys."""
        by_scene = self._known().episodes
        if by_scene is None:
            raise ConfigError("this Evaluation holds only totals: episodes come from evaluate")
        sizes = [len(table["id"]) for table in by_scene.values()]
        return {"scene": np.repeat(list(by_scene), sizes)} | concatenate(list(by_scene.values()))

    def summary(self) -> dict[str, Any]:
        """The figures over all agents, with their 95% intervals under "intervals".

        "by_type" has the same for each type of agent, and "rules" the settings that it was played
        under. With a baseline, "baseline" is its summary and "difference" the paired differences.
        """
        by_type = self._totals_by_type()
        summary: dict[str, Any] = pooled(self.totals.values()) | {
            "policy": self.policy,
            "seed": self.seed,
            "scenes": len(self.totals),
            "skipped_scenes": len(self.skipped),
            "skipped": self.skipped,
            "by_type": {type: pooled(of.values()) for type, of in by_type.items()},
        }
        if "driving_score" in summary:
            summary["drivers_without_route"] = self._known().unrouted
        if hardest := self._known().hardest:
            summary["hardest"] = hardest
        if rules := self._known().rules:
            summary["rules"] = copy.deepcopy(rules)
        if env_class := self._known().env_class:
            summary["env_class"] = env_class
        if (others := self._known().others) is not None:
            summary["others"] = others
        if realism := self.realism:
            summary["realism"] = realism
        if baseline := self._known().baseline:
            summary["baseline"] = baseline.summary()
            summary["difference"] = differences(self.totals, baseline.totals)
            theirs = baseline._totals_by_type()
            summary["difference"]["by_type"] = {
                type: differences(of, theirs.get(type, {})) for type, of in by_type.items()
            }
            if difference := self._known().realism_difference:
                summary["difference"]["realism"] = copy.deepcopy(difference)
        return summary

    def write_csv(self, path: str | os.PathLike[str]) -> None:
        """Write `scenes()`, a row each."""
        if user_path(path).is_file():
            check_outputs([path], self._input_files())
        write_scenes(path, self.scenes())

    def write_trajectories(self, path: str | os.PathLike[str]) -> None:
        """Write those that `evaluate` could not, if this is the `result` of its error."""
        if (trajectories := self._known().trajectories) is None:
            raise ConfigError("this Evaluation holds no trajectories: give evaluate their file")
        if user_path(path).is_file():
            check_outputs([path], self._input_files())
        write_trajectories(path, trajectories)

    def write_report(self, dir: str | os.PathLike[str], replays: int = 10) -> None:
        """Write index.html, scenes.csv, and replays of up to so many scenes with a failure.

        With a baseline, as many of the scenes that lost most against it get a replay too.
        """
        from drive.evaluation.report import write_report  # drawing is slow to import

        replays, player = check_number("replays", replays, int, 0), self._known().player
        if player is None and replays:
            raise ConfigError(
                "this Evaluation was unpickled or made by hand, so it has no policy to play "
                "again: pass replays=0"
            )
        scenes = self.scenes()
        score = main_score(scenes[0])
        _, difference = COMPARED[score]
        worst = [row for row in scenes if row[score] < 1]
        worse = [row for row in scenes if (row.get(difference) or 0) < 0]
        worse.sort(key=lambda row: row[difference])
        shown = list(dict.fromkeys(row["scene"] for row in worst[:replays] + worse[:replays]))
        check_report(dir, len(shown))
        check_outputs(report_files(dir, len(shown)), self._input_files())
        episodes, baseline = self._known().episodes, self._known().baseline
        rival = baseline._known().player if baseline else None
        write_report(dir, self.summary(), scenes, episodes, player, rival, shown)

    def _totals_by_type(self) -> dict[str, dict[str, Totals]]:
        """For each type of agent, the totals of the scenes in which one was scored."""
        found: dict[int, dict[str, Totals]] = {}
        for scene, episodes in (self._known().episodes or {}).items():
            types = set(episodes["type"].tolist() if "type" in episodes else ())
            for type in types:
                totals = self.totals[scene]
                if len(types) > 1:
                    own = episodes["type"] == type
                    totals = totals_of({key: values[own] for key, values in episodes.items()})
                found.setdefault(type, {})[scene] = totals
        return {ObjectType(type).name.lower(): found[type] for type in sorted(found)}

    def _known(self) -> Details:
        details: Details = vars(self).get("_details", Details())
        return details

    def _input_files(self) -> Iterable[Path]:
        player = self._known().player
        return player.input_files() if player else ()

"""Prints the table of docs/planning.md: the built-in drivers as the ego car, by term.

python scripts/planner_table.py VALIDATION_SCENES
"""

import argparse
from typing import Any

from drive.config.env import EnvConfig
from drive.env.pool import open_pool
from drive.evaluation import evaluate
from drive.evaluation.figures import FIGURES, ROUTE_MAIN

RULES: dict[str, Any] = {"task": "route", "control_mode": "control_sdc_only"}
DRIVERS = [  # the row's name, the policy and the traffic
    ("The logs (`replay`)", "replay", "replay"),
    ("`pdm`", "pdm", "replay"),
    ("`pdm`, in `idm` traffic", "pdm", "idm"),
    *((f"`{name}`", name, "replay") for name in ("idm", "blind", "coast")),
]
HARDEST = 0.2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("map_dir", help="a scene file, folder or pack with logs")
    scenes = open_pool(EnvConfig(map_dir=parser.parse_args().map_dir))
    labels = [FIGURES[key].label for key in ROUTE_MAIN]
    print("|", " | ".join(["Scenes", "Driver", *labels]), "|")
    print("|---" * (2 + len(labels)) + "|")
    for title, share in (("All", None), ("Hardest", HARDEST)):
        for name, policy, traffic in DRIVERS:
            found = evaluate(
                policy, map_dir=scenes, traffic=traffic, hardest=share, **RULES
            ).summary()
            which = f"{title} {found['scenes']}" if name == DRIVERS[0][0] else ""
            print("|", " | ".join([which, name, *(f"{found[key]:.3f}" for key in ROUTE_MAIN)]), "|")


if __name__ == "__main__":
    main()

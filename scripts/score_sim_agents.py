"""Score a Sim Agents export with Waymo's own package.

That package pins old versions of NumPy and TensorFlow, so it needs an environment of its own,
and this script does not import drive.

    python3.11 -m venv waymo && waymo/bin/pip install waymo-open-dataset-tf-2-12-0==1.6.7
    waymo/bin/python scripts/score_sim_agents.py submission.tar.gz validation.tfrecord-*
"""

import argparse
import json
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

try:
    import tensorflow as tf
    from google.protobuf import json_format, message, text_format
    from waymo_open_dataset.protos import scenario_pb2, sim_agents_metrics_pb2
    from waymo_open_dataset.protos.sim_agents_submission_pb2 import SimAgentsChallengeSubmission
    from waymo_open_dataset.utils.sim_agents import submission_specs
    from waymo_open_dataset.wdl_limited.sim_agents_metrics import metrics
except ImportError as error:
    sys.exit(f"{error}\n\n{__doc__}")

WEIGHTS = {
    "2024": "challenge_2024_config.textproto",
    "2025": "challenge_2025_sim_agents_config.textproto",
}


def shards(path: Path) -> Iterator[bytes]:
    if not tarfile.is_tarfile(path):
        yield path.read_bytes()
        return
    with tarfile.open(path) as archive:
        yield from (file.read() for file in map(archive.extractfile, archive) if file)


def read_scenarios(paths: list[Path], most: int) -> dict[str, Any]:
    records = tf.data.TFRecordDataset(list(map(str, paths))).take(most).as_numpy_iterator()
    return {each.scenario_id: each for each in map(scenario_pb2.Scenario.FromString, records)}


def score(submission: Path, scenarios: dict[str, Any], year: str) -> dict[str, Any]:
    weights = Path(metrics.__file__).with_name(WEIGHTS[year]).read_text()
    config = text_format.Parse(weights, sim_agents_metrics_pb2.SimAgentMetricsConfig())
    scores = []
    for shard in shards(submission):
        for rollouts in SimAgentsChallengeSubmission.FromString(shard).scenario_rollouts:
            if scenario := scenarios.get(rollouts.scenario_id):
                submission_specs.validate_scenario_rollouts(rollouts, scenario)
                scored = metrics.compute_scenario_metrics_for_bundle(config, scenario, rollouts)
                print(f"{scenario.scenario_id}: {scored.metametric:.5f}", file=sys.stderr)
                scores.append(scored)
    if not scores:
        sys.exit(f"{submission} holds none of the {len(scenarios)} scenarios that were read")
    mean = metrics.aggregate_scenario_metrics(scores)
    figures = json_format.MessageToDict(mean, preserving_proto_field_name=True)
    return {"scenes": len(scores), "scenes_not_exported": len(scenarios) - len(scores), **figures}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("submission", type=Path, help="a .tar.gz of shards, or one .binproto")
    parser.add_argument("records", type=Path, nargs="+", help="Waymo's Scenario TFRecords")
    parser.add_argument("--scenes", type=int, default=10, help="the first so many; default 10")
    parser.add_argument("--year", choices=WEIGHTS, default="2025", help="of the metric's weights")
    args = parser.parse_args()
    try:
        scenarios = read_scenarios(args.records, args.scenes)
    except (tf.errors.OpError, message.DecodeError) as error:
        sys.exit(f"the records cannot be read as Waymo's scenarios: {error}")
    try:
        print(json.dumps(score(args.submission, scenarios, args.year), indent=1))
    except (OSError, ValueError, EOFError, message.DecodeError) as error:
        sys.exit(f"{args.submission}: {error}")


if __name__ == "__main__":
    main()

"""`drive export`"""

import argparse
import json
from pathlib import Path

from drive.cli.options import print_result
from drive.config.bundled import refuse_withdrawn
from drive.errors import ConfigError
from drive.files import atomic_write, check_outputs
from drive.policies.load import checkpoint_path, is_trained, run_files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    policies = "pretrained, a run's folder or one of its .npz files"
    parser.add_argument("--policy", required=True, metavar="POLICY", help=policies)
    parser.add_argument("--out", required=True, metavar="FILE", help="the .onnx file to write")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")


def run(args: argparse.Namespace) -> None:
    if args.overrides:
        raise ConfigError("drive export takes no settings: the policy brings its own")
    if not is_trained(args.policy):
        refuse_withdrawn(Path(args.policy))
        raise ConfigError(
            f"policy {args.policy!r} is no trained network: only pretrained, a run's folder or one "
            "of its .npz files can be exported"
        )
    path = checkpoint_path(args.policy)
    check_outputs([args.out], run_files(args.policy))
    from drive.policies.export import export_policy

    model = export_policy(path)
    with atomic_write(args.out) as file:
        file.write(model.SerializeToString())
    result = {
        "out": args.out,
        "inputs": [value.name for value in model.graph.input],
        "outputs": [value.name for value in model.graph.output],
        **{entry.key: json.loads(entry.value) for entry in model.metadata_props},
    }
    takes, gives = (" and ".join(result[side]) for side in ("inputs", "outputs"))
    text = f"wrote {args.out}, which takes {takes} and gives {gives}"
    if "env_class" in result:
        text += f", as on the env class {result['env_class']}"
    print_result(args, result, text, [args.out])

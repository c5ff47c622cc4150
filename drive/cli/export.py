"""`drive export`"""

import argparse
import json
from pathlib import Path

from drive.cli.options import print_result
from drive.errors import ConfigError
from drive.policies.load import BUILT_IN, PRETRAINED
from drive.storage.checkpoint import CHECKPOINT_FILE, POLICY_FILE
from drive.system.files import atomic_write, check_outputs, user_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    policies = "pretrained, a run's folder or one of its .npz files"
    parser.add_argument("--policy", required=True, metavar="POLICY", help=policies)
    parser.add_argument("--out", required=True, metavar="FILE", help="the .onnx file to write")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")


def run(args: argparse.Namespace) -> int:
    if args.overrides:
        raise ConfigError("drive export takes no settings: the policy brings its own")
    files = _policy_files(args.policy)
    check_outputs([args.out], files)
    from drive.policies.export import export_policy

    model = export_policy(files[0])
    with atomic_write(args.out) as file:
        file.write(model.SerializeToString())
    result = {
        "out": args.out,
        "inputs": [value.name for value in model.graph.input],
        "outputs": [value.name for value in model.graph.output],
        **{entry.key: json.loads(entry.value) for entry in model.metadata_props},
    }
    takes, gives = (" and ".join(result[side]) for side in ("inputs", "outputs"))
    print_result(args, result, f"wrote {args.out}, which takes {takes} and gives {gives}")
    return 0


def _policy_files(name: str) -> list[Path]:
    """The file to export, then the others of its run."""
    path = PRETRAINED if name == "pretrained" else user_path(name)
    files = [path / CHECKPOINT_FILE, path / POLICY_FILE] if path.is_dir() else [path]
    files = [file for file in files if file.exists()]
    if name in BUILT_IN or not files:
        raise ConfigError(
            f"policy {name!r} is no trained network: only pretrained, a run's folder or one of "
            "its .npz files can be exported"
        )
    return files

"""Running the `drive` command in this process."""

import json

from drive.cli import main


def drive(capsys, *words):
    status = main([*map(str, words), "--json"])
    printed = capsys.readouterr()
    return status, json.loads(printed.out or "null"), printed.err

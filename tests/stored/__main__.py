"""Add the samples that this release still lacks. Run it on the very code that is released."""

import argparse
import json

from drive import __version__
from tests.stored.facts import notes_of
from tests.stored.writers import samples_of

argparse.ArgumentParser("python -m tests.stored", description=__doc__).parse_args()
for path, write in samples_of(__version__).items():
    if not path.exists():
        notes = {"release": __version__} | write(path)
        with notes_of(path).open("x") as file:
            file.write(json.dumps(notes) + "\n")
        print(f"wrote {path}")

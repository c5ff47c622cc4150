"""Store a new digest after an intended change of results, or fuzz for longer than the tests do."""

import argparse
import tempfile
from pathlib import Path

from tests.native.builds import ADDRESS, DIGEST_FILE, LENGTHS, Driver
from tests.native.scenes import write_maps

parser = argparse.ArgumentParser("python -m tests.native", description=__doc__)
parser.add_argument("task", choices=["update", "fuzz"])
parser.add_argument("--first-case", type=int, default=0)
parser.add_argument("--cases", type=int, default=50_000)
args = parser.parse_args()

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    maps = write_maps(folder)
    if args.task == "update":
        driver = Driver(folder, "cc", "-O1")
        digests = [driver.long_run(maps, steps=steps)["digest"] for steps in LENGTHS]
        DIGEST_FILE.write_text("".join(f"{digest}\n" for digest in digests))
        print(*digests)
    else:
        print(Driver(folder, "clang", ADDRESS).fuzz(maps, args.first_case, args.cases))

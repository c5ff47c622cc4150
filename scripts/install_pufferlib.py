"""`drive install-training` for a clone, where drive need not be installed yet."""

import runpy
import sys
from pathlib import Path

# By its path, because importing it would import drive, and so NumPy and the compiled core.
_installer = runpy.run_path(str(Path(__file__).resolve().parents[1] / "drive/puffer/installer.py"))

if __name__ == "__main__":
    try:
        print(_installer["install_training"]())
    except OSError as error:
        sys.exit(str(error))

"""The packs of releases 0.1.0 and 0.2.0. They are memory-mapped, so they are read in place.

Their tables lack the logs' lengths, and that of version 1 also the digests. The keys that their
scene sections lack take their defaults.
"""

import numpy as np

_FIELDS = [
    ("offset", "<u8"),
    *((name, "<u4") for name in ("map_size", "map_crc", "scene_size", "scene_crc")),
]
ENTRY_BY_VERSION = {1: np.dtype(_FIELDS), 2: np.dtype([*_FIELDS, ("digest", "<u8")])}

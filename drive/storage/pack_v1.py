"""Version 1 of the pack, which release 0.1.0 wrote. It is memory-mapped, so it is read in place.

Its table has no digests. The keys that its scene sections lack take their defaults.
"""

import numpy as np

ENTRY = np.dtype(
    [
        ("offset", "<u8"),
        *((name, "<u4") for name in ("map_size", "map_crc", "scene_size", "scene_crc")),
    ]
)

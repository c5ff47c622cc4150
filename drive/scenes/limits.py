"""The largest input that is accepted. Each limit lies well above real data."""

MAX_FILE_BYTES = 256 * 2**20  # one scene's file or record, after decompression
MAX_OBJECTS = 4096
MAX_STEPS = 10_000
MAX_OBJECT_STEPS = 4_000_000
MAX_ROADS = 100_000
MAX_POINTS = 4_000_000
MAX_SIGNALS = 4096
MAX_EXTENT = 16_000.0  # metres along each axis
MAX_COORDINATE = 1e8
MAX_SIZE = 100.0  # of an object, in metres
MAX_SPEED = 1000.0

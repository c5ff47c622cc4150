"""The largest input that is accepted. Each limit lies well above real data."""

MAX_FILE_BYTES = 256 * 2**20  # unpacked; a plain pack and a TFRecord may be larger
MAX_ARROW_BYTES = 2**30  # a file of py123d that is not compressed, and so is memory-mapped
MAX_RECORD_BYTES = 32 * 2**20  # one record of a TFRecord file
MAX_RECORDS = 1_000_000  # in one TFRecord file, and rows in one Arrow file
MAX_OBJECTS = 4096
MAX_STEPS = 10_000
MAX_OBJECT_STEPS = 4_000_000
MAX_ROADS = 100_000
MAX_POINTS = 4_000_000
MAX_SIGNALS = 32_768  # 500 km of city with lights at every junction has about half as many.
MAX_EXTENT = 16_000.0  # metres along each axis
MAX_COORDINATE = 1e8
MAX_SIZE = 100.0  # of an object, in metres
MAX_SPEED = 1000.0
MAX_SIGNAL_STEPS = 16_000_000  # over all signals
MAX_LINKS = 1_000_000  # over all lanes and stop signs
MAX_NOTES = 1000  # of one scene
MAX_ID_BYTES = 255  # a scene's id, in UTF-8
MAX_PICKLE_INSTRUCTIONS = 2_000_000  # bounds the time and memory that loading can take
MAX_JSON_VALUES = 5_000_000  # in one file; bounds the memory that parsing can take

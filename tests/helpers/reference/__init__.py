"""A slow, plain model of the simulator in NumPy and Shapely, in float64 and the source's frame."""

"""Top-down pictures of a scene and of the objects in it."""

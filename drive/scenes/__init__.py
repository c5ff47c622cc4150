"""Scenes: what they hold, and how they are checked, read, generated and stored."""

from drive.scenes.pack import write_pack
from drive.scenes.scene import Scene

Scene._write_pack = staticmethod(write_pack)

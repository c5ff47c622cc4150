"""A fast, deterministic multi-agent driving simulator for reinforcement learning."""

from drive import adapters
from drive.env import Drive
from drive.errors import DriveError
from drive.scenes.load import load_scenes
from drive.scenes.scene import Light, ObjectType, Road, Scene, Signal, Tracks
from drive.vector import make_vec
from drive.version import __version__ as __version__

__all__ = [
    "Drive",
    "DriveError",
    "Light",
    "ObjectType",
    "Road",
    "Scene",
    "Signal",
    "Tracks",
    "load_scenes",
    "make_vec",
]

adapters.register()

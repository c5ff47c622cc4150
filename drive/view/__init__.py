"""Pictures, videos and the replay page."""

from drive.drawing.picture import render_env
from drive.view.replay import Replay, record

__all__ = ["Replay", "record", "render_env"]

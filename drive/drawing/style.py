"""The colours and outlines of pictures and of the replay page."""

import math

import numpy as np

COLORS = {
    "ground": "#e9eee4",
    "pavement": "#d5d7d4",
    "asphalt": "#59606b",
    "driveway": "#7b818b",
    "kerb": "#f6f6f2",
    "bump": "#b39b5c",
    "zebra": "#c3c7cd",
    "white": "#e3e6ea",
    "yellow": "#f0c850",
    "agent": "#4db5ff",
    "followed": "#3ff0c5",
    "vehicle": "#c9cdd4",
    "pedestrian": "#f7a8e0",
    "cyclist": "#bba2ff",
    "collision": "#ff4545",
    "offroad": "#ff9d1f",
    "outline": "#1c222b",
    "red": "#ff4545",
    "amber": "#ffc933",
    "green": "#35dd72",
    "stop_sign": "#b32424",
    "red_light": "#c23ad6",
    "log": "#ffffff",
    "seen_object": "#ff6fd0",
    "seen_edge": "#f2b705",
    "seen_lane": "#8fd0ff",
    "seen_line": "#a5e66b",
}
# By ObjectType and by Light.
TYPE_COLORS = ("vehicle", "vehicle", "pedestrian", "cyclist")
LIGHT_COLORS = ("zebra", "red", "amber", "green")

# In a box that spans -1 to 1 each way, with x ahead.
BODY = np.array(
    [(1, 0.6), (0.86, 1), (-0.92, 1), (-1, 0.75), (-1, -0.75), (-0.92, -1), (0.86, -1), (1, -0.6)]
)
WINDSCREEN = np.array([(0.56, 0), (0.46, 0.76), (0.16, 0.64), (0.16, -0.64), (0.46, -0.76)])
OCTAGON = np.array([(math.cos(a), math.sin(a)) for a in (np.arange(8) + 0.5) * math.pi / 4])

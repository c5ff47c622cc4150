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
    "pedestrian": "#ffe2b8",
    "cyclist": "#bba2ff",
    "ghost": "#dcff5e",
    "outline": "#1c222b",
    "red": "#ff4545",  # only what tells a car to stop: lights and signs
    "amber": "#ffc933",
    "green": "#35dd72",
    # The kinds of incident.
    "collision": "#ff2bd6",
    "offroad": "#ff9d1f",
    "missed": "#8a5cff",
    "red_light": "#00b3bf",
    "wrong_way": "#2f55ff",
    "stall": "#7d9400",
    "stop_sign": "#b07d45",
    "lost": "#8a5cff",
    "plan": "#ff8a7a",
    "log": "#ffffff",
    "seen_object": "#ffb0cf",
    "seen_edge": "#f2b705",
    "seen_lane": "#8fd0ff",
    "seen_line": "#a5e66b",
}
# What changes on a page when the system is in dark mode.
DARK_COLORS = {"ground": "#181d1b", "pavement": "#2b3035", "asphalt": "#454b55", "kerb": "#b9bcbd"}
# By ObjectType and by Light.
TYPE_COLORS = ("vehicle", "vehicle", "pedestrian", "cyclist")
LIGHT_COLORS = ("zebra", "red", "amber", "green", "red", "amber")

# In a box that spans -1 to 1 each way, with x ahead.
BODY = np.array(
    [(1, 0.6), (0.86, 1), (-0.92, 1), (-1, 0.75), (-1, -0.75), (-0.92, -1), (0.86, -1), (1, -0.6)]
)
WINDSCREEN = np.array([(0.56, 0), (0.46, 0.76), (0.16, 0.64), (0.16, -0.64), (0.46, -0.76)])
OCTAGON = np.array([(math.cos(a), math.sin(a)) for a in (np.arange(8) + 0.5) * math.pi / 4])

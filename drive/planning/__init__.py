"""Planners as policies: a function from a `Situation` to a trajectory drives a car."""

from drive.planning.policy import planner
from drive.planning.situation import Ego, Lights, Objects, RoadMap, Situation

__all__ = ["Ego", "Lights", "Objects", "RoadMap", "Situation", "planner"]

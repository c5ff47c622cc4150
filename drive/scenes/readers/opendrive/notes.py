"""What a file says that its scene leaves out."""

from __future__ import annotations

from collections import Counter, defaultdict
from xml.etree.ElementTree import Element

from drive.scenes.readers.opendrive.document import describe, flag, word
from drive.scenes.readers.opendrive.sections import DRIVING_TYPES

_EXAMPLES = 5
# Lanes that no car is expected on, and the bidirectional ones, which are judged by their road.
_PLAIN_LANE_TYPES = DRIVING_TYPES.union(
    ("none", "border", "shoulder", "sidewalk", "walking", "biking", "curb", "median", "parking",
     "stop", "tram", "rail", "bidirectional")
)  # fmt: skip
_UNREAD = {
    "lateralProfile/crossfall": "roads whose crossfall is not read",
    "lateralProfile/shape": "roads whose lateral shape is not read",
    "lateralProfile/crossSectionSurface": "roads whose cross-section surface is not read",
    "lanes/laneSection/*/lane/rule": "roads whose lane rules in free text are not read",
    "type[@type='pedestrian']": "pedestrian roads, whose driving lanes stay open to cars",
    "type[@type='bicycle']": "bicycle roads, whose driving lanes stay open to cars",
    "lanes[@layer='temporary']": "roads whose temporary lanes are not read",
}


class Notes:
    """Counts omissions by kind, so that a map gets one line for each kind."""

    def __init__(self) -> None:
        self._found: dict[str, Counter[str]] = defaultdict(Counter)

    def add(self, kind: str, example: str) -> None:
        self._found[kind]["".join(filter(str.isprintable, example[:60]))] += 1

    def lines(self) -> tuple[str, ...]:
        lines = []
        for kind, found in self._found.items():
            examples = [example for example, _ in found.most_common(_EXAMPLES)]
            more = ", ..." if len(found) > _EXAMPLES else ""
            lines.append(f"{kind}: {found.total():,} ({', '.join(examples)}{more})")
        return tuple(lines)


def note_unread(element: Element, notes: Notes) -> None:
    """Note the parts of a road or a junction that bear on driving, and that nothing reads."""
    for path, kind in _UNREAD.items():
        if element.find(path) is not None:
            notes.add(kind, describe(element))
    for thing in element.iterfind("objects/object"):
        kind = thing.get("type", "none")
        if kind != "crosswalk":
            example = thing.get("name") if kind in ("none", "-1", "") else kind
            notes.add("objects that are not read, and stop no car", example or "unnamed")
    for lane in element.iterfind("lanes/laneSection/*/lane"):
        if word(lane, "type") not in _PLAIN_LANE_TYPES and lane.get("id") != "0":
            notes.add("lanes of types that carry no cars", lane.get("type", "none"))
        if flag(lane, "dynamicLaneDirection") or flag(lane, "dynamicLaneType"):
            notes.add("lanes whose direction or type may change, but stays", describe(element))

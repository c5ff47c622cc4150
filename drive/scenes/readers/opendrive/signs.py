"""What a <signal> means, in the catalogues that maps use."""

from __future__ import annotations

import re
from enum import Enum, auto
from xml.etree.ElementTree import Element

from drive.scenes.readers.opendrive.document import flag, word

# Of the standard's own catalogue: heads that can show red and another colour, plain or with arrows.
_VEHICLE_LIGHTS = frozenset(("1000001", "1000009", "1000011", "trafficlight"))
# Heads of one lamp, and those that only have a yellow and a green one.
_WITHOUT_CYCLE = frozenset(("1000008", "1000010", "1000012", "1000020"))
_YELLOW_AND_GREEN = ("1000009", "20")  # a type and a subtype
# For pedestrians, cyclists and trams.
_OTHER_LIGHTS = frozenset(("1000002", "1000007", *map(str, range(1000013, 1000020)), "f", "w", "a"))
# RoadRunner gives a signal that it has no code for the name of its 3D model.
_VEHICLE_LIGHT_NAME = re.compile(r"(?!.*(ped|walk|bi[ck]|tram)).*(_[3-5]light|traffic.?light)")
_NO_TYPE = ("", "-1", "none")


class Rule(Enum):
    """What a signal asks of the drivers who face it."""

    LIGHT = auto()
    STOP = auto()
    YIELD = auto()
    PRIORITY = auto()


# Germany's codes, which are the standard's default, and America's hold in any country.
_CODES = {
    Rule.STOP: ("206", "r1-1"),
    Rule.YIELD: ("205", "r1-2"),
    Rule.PRIORITY: ("301", "306"),
}
_NATIONAL_CODES = {
    Rule.STOP: {"be": "b5", "ch": "3.01", "es": "r-2", "fr": "ab4", "gb": "601.1", "nl": "b7",
                "pl": "b-20", "se": "b2"},
    Rule.YIELD: {"be": "b1", "ch": "3.02", "es": "r-1", "fr": "ab3a", "gb": "602", "nl": "b6",
                 "pl": "a-7", "se": "b1"},
    Rule.PRIORITY: {"be": "b9", "ch": "3.03", "es": "r-3", "fr": "ab6", "nl": "b1", "pl": "d-1",
                    "se": "b4"},
}  # fmt: skip
_MEANINGS = {
    Rule.STOP: ("stop", "4way"),
    Rule.YIELD: ("yield",),
    Rule.PRIORITY: ("priorityroad",),
}


def rule_of(signal: Element) -> Rule | None:
    for rule, common in _CODES.items():
        codes = (*common, _NATIONAL_CODES[rule].get(word(signal, "country")))
        has_code = any(word(sign, "type") in codes for sign in (signal, *signal.iter("sign")))
        if has_code or not _priorities(signal).isdisjoint(_MEANINGS[rule]):
            return rule
    return Rule.LIGHT if _is_traffic_light(signal) else None


def _is_traffic_light(signal: Element) -> bool:
    """Whether it is known to be a light for cars. Many other signals are dynamic too."""
    kind = word(signal, "type").replace(".", "")  # the standard prints 1.000.001
    if kind in _WITHOUT_CYCLE or (kind, word(signal, "subtype")) == _YELLOW_AND_GREEN:
        return False
    if "trafficlight" in _priorities(signal):
        return kind not in _OTHER_LIGHTS
    is_named_so = kind in _NO_TYPE and _VEHICLE_LIGHT_NAME.match(word(signal, "name")[:200])
    return flag(signal, "dynamic") and (kind in _VEHICLE_LIGHTS or bool(is_named_so))


def _priorities(signal: Element) -> set[str]:
    """From version 1.8 on, a signal or a sign on its board can state its meaning."""
    return {word(record, "type") for record in signal.iterfind(".//semantics/priority")}

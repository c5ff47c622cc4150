"""What a <signal> means, in the catalogues that maps use."""

from __future__ import annotations

import re
from xml.etree.ElementTree import Element

from drive.scenes.readers.opendrive.document import flag, word

# Of the standard's own catalogue: heads of three, two or one lamp, plain or with arrows.
_VEHICLE_LIGHTS = frozenset(
    ("1000001", "1000008", "1000009", "1000010", "1000011", "1000012", "1000020", "trafficlight")
)
# For pedestrians, cyclists and trams.
_OTHER_LIGHTS = frozenset(("1000002", "1000007", *map(str, range(1000013, 1000020)), "f", "w", "a"))
# RoadRunner gives a signal that it has no code for the name of its 3D model.
_VEHICLE_LIGHT_NAME = re.compile(r"(?!.*(ped|walk|bi[ck]|tram)).*(_[3-5]light|traffic.?light)")
_NO_TYPE = ("", "-1", "none")
_STOP_TYPES = ("206", "r1-1")  # the German code, which is the standard's default, and the American
_NATIONAL_STOP_TYPES = {
    "be": "b5", "ch": "3.01", "es": "r-2", "fr": "ab4", "gb": "601.1", "nl": "b7", "pl": "b-20",
    "se": "b2",
}  # fmt: skip


def is_traffic_light(signal: Element) -> bool:
    """Whether it is known to be a light for cars. Many other signals are dynamic too."""
    kind = word(signal, "type").replace(".", "")  # the standard prints 1.000.001
    if "trafficlight" in _priorities(signal):
        return kind not in _OTHER_LIGHTS
    is_named_so = kind in _NO_TYPE and _VEHICLE_LIGHT_NAME.match(word(signal, "name")[:200])
    return flag(signal, "dynamic") and (kind in _VEHICLE_LIGHTS or bool(is_named_so))


def is_stop_sign(signal: Element) -> bool:
    codes = (*_STOP_TYPES, _NATIONAL_STOP_TYPES.get(word(signal, "country")))
    has_code = any(word(sign, "type") in codes for sign in (signal, *signal.iter("sign")))
    return has_code or not _priorities(signal).isdisjoint(("stop", "4way"))


def _priorities(signal: Element) -> set[str]:
    """From version 1.8 on, a signal or a sign on its board can state its meaning."""
    return {word(record, "type") for record in signal.iterfind(".//semantics/priority")}

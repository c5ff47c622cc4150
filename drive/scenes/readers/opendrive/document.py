"""The XML of an OpenDRIVE file, streamed with bounded memory, and its checked attributes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import BinaryIO
from xml.etree.ElementTree import Element, ParseError, SubElement

from drive.errors import SceneError, require
from drive.scenes.limits import MAX_COORDINATE

ROUNDING = 1e-3  # files round `s` differently in records that are meant to start together
MAX_DEPTH = 64
MAX_ELEMENTS = 2_000_000
MAX_ROAD_ELEMENTS = 100_000
_CHUNK_BYTES = 2**18
_MAX_CHUNKS_WITHOUT_ELEMENT = 16  # the parser holds an unfinished tag in memory


class _Collector:
    """A parser target that builds each child of the root as a tree of its own."""

    def __init__(self) -> None:
        self.finished: list[Element] = []
        self.count = 0
        self._count_at_child = 0
        self._open: list[Element] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition("}")[2]
        depth = len(self._open)
        self.count += 1
        if depth == 0 and tag != "OpenDRIVE":
            raise SceneError(f"the root element is <{tag[:40]}>, not <OpenDRIVE>")
        if tag == "include" and all(parent.tag != "userData" for parent in self._open):
            raise SceneError(
                f"<include> is refused, as a map may not name other files to read: "
                f"put the content of {attributes.get('file', 'that file')[:80]!r} in its place"
            )
        if depth > MAX_DEPTH:
            raise SceneError(f"elements are nested more than {MAX_DEPTH} deep")
        if self.count > MAX_ELEMENTS:
            raise SceneError(f"more than {MAX_ELEMENTS:,} elements")
        if depth <= 1:
            self._count_at_child = self.count
            self._open.append(Element(tag, attributes))
        elif self.count - self._count_at_child > MAX_ROAD_ELEMENTS:
            raise SceneError(f"{describe(self._open[1])}: more than {MAX_ROAD_ELEMENTS:,} elements")
        else:
            self._open.append(SubElement(self._open[-1], tag, attributes))

    def end(self, tag: str) -> None:
        element = self._open.pop()
        if len(self._open) == 1:
            self.finished.append(element)


def top_level_elements(file: BinaryIO) -> Iterator[Element]:
    """Yield the children of <OpenDRIVE> as they are read."""
    defused = require("defusedxml.ElementTree", "opendrive", "Reading OpenDRIVE")
    refusal = require("defusedxml", "opendrive", "Reading OpenDRIVE").DefusedXmlException
    collector = _Collector()
    parser = defused.XMLParser(target=collector, forbid_dtd=True)
    idle_chunks = 0
    while True:
        chunk = file.read(_CHUNK_BYTES)
        count = collector.count
        try:
            parser.feed(chunk) if chunk else parser.close()
        except SceneError:
            raise
        except refusal:
            raise SceneError("XML entities and document type declarations are refused") from None
        except (ParseError, LookupError, ValueError) as error:  # the last two: its encoding
            raise SceneError(f"the XML is damaged or cut short ({error})") from None
        idle_chunks = idle_chunks + 1 if collector.count == count else 0
        if idle_chunks > _MAX_CHUNKS_WITHOUT_ELEMENT:
            mebibytes = _MAX_CHUNKS_WITHOUT_ELEMENT * _CHUNK_BYTES // 2**20
            raise SceneError(f"one tag or text is longer than {mebibytes} MiB")
        yield from collector.finished
        collector.finished.clear()
        if not chunk:
            return


def describe(element: Element) -> str:
    """How errors name a road or a junction."""
    return f"{element.tag[:40]} {element.get('id', 'without an id')[:40]}"


def text(element: Element, name: str) -> str:
    value = element.get(name)
    if value is None:
        raise SceneError(f"<{element.tag}> lacks the attribute '{name}'")
    return value


def word(element: Element, name: str) -> str:
    """One of the standard's fixed words, which exporters spell in any case. Empty if absent."""
    return element.get(name, "").strip().lower()


def flag(element: Element, name: str) -> bool:
    return word(element, name) in ("true", "yes", "1")


def number(element: Element, name: str, default: float | None = None) -> float:
    if default is not None and not element.get(name):
        return default
    written = text(element, name)
    try:
        value = float(written)
    except ValueError:
        value = float("nan")
    if not abs(value) < float("inf"):
        raise SceneError(f"<{element.tag}> has {name}={written[:40]!r}, not a finite number")
    return value


def distance(element: Element, name: str, default: float | None = None) -> float:
    value = number(element, name, default)
    if abs(value) > MAX_COORDINATE:
        raise SceneError(
            f"<{element.tag}> has {name}={value:g}, beyond the limit of {MAX_COORDINATE:g} m"
        )
    return value


def integer(element: Element, name: str) -> int:
    value = number(element, name)
    if not value.is_integer():
        raise SceneError(f"<{element.tag}> has {name}={value:g}, not a whole number")
    return int(value)


def in_order(
    records: Iterable[Element], key: str, default: float | None = None
) -> list[tuple[float, Element]]:
    """The records with their starts, by start. Of those that start together, the last is in force.

    One that rounding has put just before the record above it starts together with that one.
    """
    found: list[tuple[float, Element]] = []
    for record in records:
        start = distance(record, key, default)
        if found and found[-1][0] - ROUNDING < start < found[-1][0]:
            start = found[-1][0]
        found.append((start, record))
    return sorted(found, key=lambda pair: pair[0])

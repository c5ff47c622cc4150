"""The table of formats: how each is recognised, and how its scenes are listed and read.

A new format is a module beside this one and a row of `Format`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from enum import Enum
from pathlib import Path
from typing import NamedTuple, Self

from drive.errors import SceneError
from drive.scenes.pack.layout import MAGIC as PACK_MAGIC
from drive.scenes.readers import (
    argoverse,
    pufferdrive,
    py123d,
    scenarionet,
    waymo_example,
    waymo_json,
    waymo_scenario,
)
from drive.scenes.readers.compression import plain_name
from drive.scenes.readers.opendrive import read_opendrive
from drive.scenes.readers.packs import open_pack
from drive.scenes.readers.reading import Head, read_head
from drive.scenes.readers.record_header import has_record_header
from drive.scenes.readers.strays import describe_stray
from drive.scenes.readers.tfrecord import read_record, record_offsets
from drive.scenes.scene import Scene


class Reader(NamedTuple):
    # A file that nothing recognises, but whose name matches, is a damaged scene and not a stray.
    names: str
    # True, false, or what the file is if it is kin to the format but holds no scene.
    recognise: Callable[[Head], bool | str]
    read: Callable[[Path, int], Scene]  # the scene at one of the file's `places`
    places: Callable[[Path], Iterable[int]] = lambda path: [0]
    companions: Callable[[Path], list[Path]] = lambda path: []  # other files that it is read from


class Format(Enum):
    """A format's value is its name for users. Files are tried against the rows in this order."""

    reader: Reader

    def __new__(cls, name: str, reader: Reader) -> Self:
        member = object.__new__(cls)
        member._value_, member.reader = name, reader
        return member

    PACK = (
        "pack",
        Reader(
            names=r".*\.pack",
            recognise=lambda head: head.data.startswith(PACK_MAGIC),
            read=lambda path, index: open_pack(path)[index],
            places=lambda path: range(len(open_pack(path))),
        ),
    )
    TF_EXAMPLE = (
        "Waymo tf.Example",
        Reader(
            names=r".*tfexample\.tfrecord(-\d+-of-\d+)?",
            recognise=waymo_example.recognise,
            read=lambda path, offset: waymo_example.read_example(read_record(path, offset)),
            places=record_offsets,
        ),
    )
    TFRECORD = (
        "Waymo TFRecord",
        Reader(
            names=r".*\.tfrecords?(-\d+-of-\d+)?",
            recognise=lambda head: has_record_header(head.data),
            read=lambda path, offset: waymo_scenario.read_scenario(read_record(path, offset)),
            places=record_offsets,
        ),
    )
    ARGOVERSE = (
        "Argoverse 2",
        Reader(
            names=r"scenario_.*\.parquet",
            recognise=argoverse.recognise,
            read=lambda path, _: argoverse.read_argoverse(path),
            companions=argoverse.maps_beside,
        ),
    )
    PY123D_LOG = (
        "py123d log",
        Reader(
            names=r"sync\.arrow",
            recognise=py123d.recognise_log,
            read=py123d.read_window,
            places=py123d.window_places,
            companions=py123d.files_beside,
        ),
    )
    PY123D_MAP = (
        "py123d map",
        Reader(
            names=r"(opendrive|nuplan|nuscenes|griffin)_.*\.arrow",
            recognise=py123d.recognise_map,
            read=lambda path, _: py123d.read_map(path),
        ),
    )
    PUFFERDRIVE = (
        "PufferDrive map",
        Reader(
            names=r"map_.*\.bin",
            recognise=pufferdrive.recognise,
            read=lambda path, _: pufferdrive.read_pufferdrive(path),
        ),
    )
    SCENARIONET = (
        "ScenarioNet",
        Reader(
            names=r".*\.pkl",
            recognise=scenarionet.recognise,
            read=lambda path, _: scenarionet.read_scenarionet(path),
        ),
    )
    OPENDRIVE = (
        "OpenDRIVE",
        Reader(
            names=r".*\.xodrz?",
            recognise=lambda head: head.text.startswith(b"<") and b"<OpenDRIVE" in head.text,
            read=lambda path, _: read_opendrive(path),
        ),
    )
    WAYMO_JSON = (
        "Waymo JSON",
        Reader(
            names=r".*\.json",
            recognise=waymo_json.recognise,
            read=lambda path, _: waymo_json.read_waymo_json(path),
        ),
    )


def identify(path: Path) -> Format | str:
    """The format of a scene file, even a damaged one, or a description of any other file."""
    head = read_head(path)
    for kind in Format:
        if found := kind.reader.recognise(head):
            return found if isinstance(found, str) else kind
    by_name = format_by_name(path)
    if by_name and head.data.startswith(b"version https://git-lfs"):
        raise SceneError("is a Git LFS pointer, not the data: run git lfs pull")
    description, certain = describe_stray(head)
    return description if certain else by_name or description


def format_by_name(path: Path) -> Format | None:
    name = plain_name(path).lower()
    return next((kind for kind in Format if re.fullmatch(kind.reader.names, name)), None)

"""Argoverse 2 motion forecasting: a Parquet table of tracks, with a JSON map beside it."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.errors import SceneError, require
from drive.scenes import limits
from drive.scenes.check import check_count, check_log_size
from drive.scenes.readers.argoverse_map import Ground, read_map
from drive.scenes.readers.reading import Head, id_from_name, logged_tracks, number_names, read_bytes
from drive.scenes.scene import ObjectType, Scene, Tracks

# The data set has no boxes, so each type gets a usual length, width and height.
_TYPES = {
    "vehicle": (ObjectType.VEHICLE, 4.5, 1.9, 1.6),
    "bus": (ObjectType.VEHICLE, 12.0, 2.6, 3.2),
    "pedestrian": (ObjectType.PEDESTRIAN, 0.7, 0.7, 1.7),
    "cyclist": (ObjectType.CYCLIST, 1.8, 0.7, 1.7),
    "motorcyclist": (ObjectType.CYCLIST, 2.2, 0.8, 1.6),
    "riderless_bicycle": (ObjectType.OTHER, 1.7, 0.5, 1.1),
}
_OTHER = (ObjectType.OTHER, 0.5, 0.5, 1.0)
_FOOTER_BYTES = 65536
_EGO = "AV"
_SCORED = 2  # the lowest object category that is to be predicted
_NUMBERS = ("position_x", "position_y", "heading", "velocity_x", "velocity_y")
_INTEGERS = ("timestep", "object_category", "num_timestamps")
_TEXTS = ("track_id", "object_type", "scenario_id")


def recognise(head: Head) -> bool:
    """Column names stand as plain text in the footer, so this needs no Parquet library."""
    if not head.data.startswith(b"PAR1"):
        return False
    try:
        footer = read_bytes(head.path)[-_FOOTER_BYTES:]
    except SceneError:
        return False
    return b"track_id" in footer and b"position_x" in footer


def read_argoverse(path: Path) -> Scene:
    columns, words = _read_table(path)
    scenario_id = words["scenario_id"][columns["scenario_id"][0]]
    map_file = _find_map(path, scenario_id)
    try:
        roads, ground = read_map(map_file)
    except SceneError as error:
        raise SceneError(f"its map {map_file.name}: {error}") from None

    first_rows = np.sort(np.unique(columns["track_id"], return_index=True)[1])
    names = [words["track_id"][code] for code in columns["track_id"][first_rows]]
    types = [words["object_type"][code] for code in columns["object_type"][first_rows]]
    scored = columns["object_category"][first_rows] >= _SCORED
    return Scene(
        id=scenario_id,
        roads=roads,
        tracks=_tracks(columns, first_rows, names, types, ground),
        ego_index=names.index(_EGO) if _EGO in names else None,
        tracks_to_predict=tuple(np.flatnonzero(scored).tolist()),
    )


def maps_beside(path: Path) -> list[Path]:
    """The files that may hold the map of the scenario at `path`."""
    named = path.with_name(f"log_map_archive_{id_from_name(path)[len('scenario_') :]}.json")
    if named.exists():
        return [named]
    return sorted(p for p in path.parent.iterdir() if p.name.lower().startswith("log_map_archive"))


def _find_map(path: Path, scenario_id: str) -> Path:
    for file in maps_beside(path):
        if scenario_id.lower() in file.name.lower():
            return file
    raise SceneError(f"its map log_map_archive_{scenario_id:.60}.json must lie beside it")


def _read_table(path: Path) -> tuple[dict[str, NDArray[Any]], dict[str, list[str]]]:
    """The columns, with text as codes, and the words for those codes."""
    arrow = require("pyarrow", "argoverse", "Reading Argoverse 2")
    parquet = require("pyarrow.parquet", "argoverse", "Reading Argoverse 2")
    wanted = [*_NUMBERS, *_INTEGERS, *_TEXTS]
    with io.BytesIO(read_bytes(path)) as stream:
        try:
            metadata = parquet.read_metadata(stream)
            if missing := [name for name in wanted if name not in metadata.schema.names]:
                raise SceneError(f"is no Argoverse 2 scenario: it has no column {missing[0]}")
            groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
            check_count(sum(group.num_rows for group in groups), limits.MAX_OBJECT_STEPS, "rows")
            unpacked = sum(group.total_byte_size for group in groups)
            check_count(unpacked, limits.MAX_FILE_BYTES, "unpacked bytes")
            file = parquet.ParquetFile(stream, metadata=metadata, read_dictionary=_TEXTS)
            table = file.read(wanted, use_threads=False).unify_dictionaries()
            table.validate(full=True)
            if not table.num_rows:
                raise SceneError("the table has no rows")
            columns, words = {}, {}
            for name in wanted:
                column = table[name].combine_chunks()
                if column.null_count:
                    raise SceneError(f"the column {name} has empty cells")
                if name in _TEXTS:
                    column = column.dictionary_encode()
                    words[name] = [str(word) for word in column.dictionary.to_pylist()]
                    column = column.indices
                columns[name] = column.cast("float64" if name in _NUMBERS else "int64").to_numpy()
        except (arrow.ArrowException, OSError, UnicodeDecodeError) as error:
            reason = " ".join(str(error).split())
            raise SceneError(f"the Parquet table is cut or damaged: {reason:.200}") from None
    return columns, words


def _tracks(
    columns: dict[str, NDArray[Any]],
    first_rows: NDArray[np.intp],
    names: list[str],
    types: list[str],
    ground: Ground,
) -> Tracks:
    step = columns["timestep"]
    if step.min() < 0:
        raise SceneError(f"a row has the timestep {step.min()}")
    steps = max(int(step.max()) + 1, int(columns["num_timestamps"][0]))
    check_log_size(len(names), steps)
    track_of_code = np.zeros(columns["track_id"].max() + 1, np.intp)
    track_of_code[columns["track_id"][first_rows]] = np.arange(len(names))
    track = track_of_code[columns["track_id"]]
    valid = np.zeros((len(names), steps), bool)
    valid[track, step] = True
    if valid.sum() != len(step):
        raise SceneError("a track has two rows for one timestep")

    kind, length, width, height = np.array([_TYPES.get(name, _OTHER) for name in types]).T.copy()
    x, y, heading, vx, vy = (columns[name] for name in _NUMBERS)
    logs = np.zeros((6, *valid.shape))
    logs[:, track, step] = x, y, ground.height(x, y) + height[track] / 2, heading, vx, vy
    return logged_tracks(
        logs,
        valid,
        type=kind.astype(np.uint8),
        length=length,
        width=width,
        height=height,
        source_id=number_names(names),
    )

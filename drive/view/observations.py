"""What agents observed, in a form small enough for a page.

Rays are kept as distances. Slots are moved into the world's frame, where those of many agents
and steps are the same few things: a partner becomes an object's id, and a road segment an entry
of one table. A raster's picture becomes a PNG.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.drawing.picture import Table
from drive.env.layout import PICTURE
from drive.env.lens import Lens
from drive.view.raster import as_pngs

RAY_RANGE = 50.0
_MOST_SAMPLES = {"vector": 25_000, "rays": 60_000, "raster": 5_000}
_USUAL_SIDE = 64  # pixels; the size of a PNG grows about as its side does
_SEGMENT_STEP = 0.1  # metres to which the ends of road segments are rounded


class ObservationLog:
    """A sample per row of `lens` and frame; in a long run, only of every `stride`-th frame."""

    def __init__(self, lens: Lens, drivers: int) -> None:
        samples = int(lens.rows[:drivers].sum()) * lens.config.steps_for(*lens.env.episode_lengths)
        if PICTURE in lens.layout:
            samples = samples * max(lens.config.raster_size, _USUAL_SIDE) // _USUAL_SIDE
        self.stride: int = max(1, -(-samples // _MOST_SAMPLES[lens.config.observation]))
        self.pictures: list[str] = []
        self._layout = lens.layout
        self._parts: dict[str, list[NDArray[Any]]] = {}
        self._segments: dict[bytes, int] = {}

    def add(self, lens: Lens, frame: int, objects: Table, always: int | None) -> None:
        chosen = (objects["row"] >= 0) & lens.masks()[objects["row"]]
        if frame % self.stride:
            chosen &= objects["id"] == always
        if not chosen.any():
            return
        rows = objects["row"][chosen]
        self._keep(frame=np.full(len(rows), frame), id=objects["id"][chosen])
        if block := self._layout.get(PICTURE):
            pixels = block.read(lens.observations()[rows].view(np.uint8))
            self.pictures += as_pngs(pixels, block.features)
            return
        seen = lens.observations()[rows].astype(np.float32, copy=False)
        places = objects["x"] + 1j * objects["y"]
        origins, turns = places[chosen, None], np.exp(1j * objects["heading"][chosen, None])
        for name in ("edge_rays", "object_rays"):
            if name in self._layout:
                closeness = self._block(seen, name)["closeness"]
                self._keep(**{name: np.minimum(5 / closeness.clip(1e-6) - 5, RAY_RANGE).ravel()})
        if "partners" in self._layout:
            slots, filled = self._slots(seen, "partners")
            centres = (origins + turns * (slots["x"] + 1j * slots["y"]))[filled]
            if lens.config.position_noise:
                perceived = _perceived_places(lens, rows, objects)[np.nonzero(filled)[0]]
                nearest = np.abs(centres[:, None] - perceived).argmin(axis=1)
                errors = centres - places[nearest]
                details = {"error_x": errors.real, "error_y": errors.imag}
            else:
                nearest, details = np.abs(centres[:, None] - places).argmin(axis=1), {}
            self._keep_sets("partners", filled, objects["id"][nearest], **details)
        if "roads" in self._layout:
            slots, filled = self._slots(seen, "roads")
            centres = origins + turns * (slots["x"] + 1j * slots["y"])
            halves = turns * (slots["cos"] + 1j * slots["sin"]) * slots["length"] / 2
            ends = np.column_stack([(centres - halves)[filled], (centres + halves)[filled]])
            kinds = (slots["is_lane"] + 2 * slots["is_edge"])[filled]
            table = np.column_stack([ends.view(np.float64) / _SEGMENT_STEP, kinds])
            keys = table.round().astype(np.int64).view("S40").ravel()
            known = self._segments
            indices = [known.setdefault(key, len(known)) for key in keys.tolist()]
            self._keep_sets("roads", filled, np.array(indices, int))

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The samples' `frame` and `id`, and their rays or their sets, one after another."""
        return {name: np.concatenate(parts) for name, parts in self._parts.items()}

    def segments(self) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """Both ends [n, 2, 2] of each entry, and its kind: 0 line, 1 lane, 2 edge."""
        table = np.array(list(self._segments), "S40").view(np.int64).reshape(-1, 5)
        return table[:, :4].reshape(-1, 2, 2) * _SEGMENT_STEP, table[:, 4]

    def _block(self, seen: NDArray[np.float32], name: str) -> dict[str, NDArray[np.float64]]:
        block = self._layout[name]
        values = seen[:, block.slice].reshape(-1, *block.shape) * np.array(block.scales)
        return dict(zip(block.features, np.moveaxis(values, -1, 0), strict=True))

    def _slots(self, seen: NDArray[np.float32], name: str) -> tuple[Table, NDArray[np.bool_]]:
        slots = self._block(seen, name)
        return slots, (slots["cos"] != 0) | (slots["sin"] != 0)

    def _keep(self, **parts: NDArray[Any]) -> None:
        for name, values in parts.items():
            self._parts.setdefault(name, []).append(values)

    def _keep_sets(
        self, name: str, filled: NDArray[np.bool_], members: NDArray[Any], **details: NDArray[Any]
    ) -> None:
        order = np.lexsort([members, np.nonzero(filled)[0]])  # sorted sets compress well
        self._keep(**{name: members[order], f"{name}_count": filled.sum(axis=1)})
        self._keep(**{f"{name}_{key}": values[order] for key, values in details.items()})


def _perceived_places(lens: Lens, rows: NDArray[Any], objects: Table) -> NDArray[np.complex128]:
    """[rows, objects], infinitely far for those that a row does not see."""
    seen, order = lens.env.sightings(RAY_RANGE), np.argsort(objects["id"])
    places = np.full((len(lens.rows), len(order)), np.inf, complex)
    columns = order[np.searchsorted(objects["id"], seen["id"], sorter=order)]
    places[seen["row"], columns] = seen["x"] + 1j * seen["y"]
    return places[rows]

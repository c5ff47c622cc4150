"""Seeded towns, so that the simulator runs without any download.

A town is the same to the last bit on every platform. To keep it so, this package computes with
+ - * / and sqrt only: no `math` or NumPy trigonometry, no complex numbers (their products may be
fused), and no `sum` of floats (Python 3.12 changed its rounding).
"""

from __future__ import annotations

from functools import partial
from numbers import Integral

from drive.errors import ConfigError
from drive.scenes.scene import Scene
from drive.scenes.towns.crossings import pave_crossing
from drive.scenes.towns.draws import Draws
from drive.scenes.towns.grid import Grid, draw_plain_lines
from drive.scenes.towns.highway import pave_highway
from drive.scenes.towns.layout import Layout, assign_plain_controls
from drive.scenes.towns.lively import pave_lively_town
from drive.scenes.towns.lively.variety import Variety, draw_cramped_variety, draw_variety
from drive.scenes.towns.mirror import mirror
from drive.scenes.towns.network import Network
from drive.scenes.towns.plan import Control, NoRoomError
from drive.scenes.towns.roundabouts import pave_roundabout
from drive.scenes.towns.streets import pave_street

__all__ = ["generate_town", "town_id"]

MAX_SIZE = 12
LATEST_VERSION = 2
MIN_HIGHWAY_SIZE = 3
HIGHWAY_SHARE = 0.4
MIN_LANE_LENGTH = 6000.0  # from the default size up, so that a hundred cars have room


def town_id(
    map_seed: int, index: int, size: int = 3, style: str = "plain", version: int = 2
) -> str:
    """The `Scene.id` of a town, without building it. No two different towns have the same."""
    kind = {"plain": "", "lively": f"-lively-v{version}"}.get(style, f"-{style}")
    return f"town-{map_seed}-{index}{kind}" + ("" if size == 3 else f"-size{size}")


def generate_town(
    map_seed: int, index: int, size: int = 3, style: str = "plain", version: int = 2
) -> Scene:
    """Town number `index` of the pool `map_seed`, about `size` blocks a side (1 to 12).

    `style` is "plain", "lively" or "cramped". Only lively towns differ by `version`.
    """
    for name, value in (("map_seed", map_seed), ("index", index)):
        if not isinstance(value, Integral) or value < 0:
            raise ConfigError(f"a town's {name} must be a whole number from 0 up, not {value!r}")
    if not isinstance(size, Integral) or not 1 <= size <= MAX_SIZE:
        raise ConfigError(
            f"a town's size must be a whole number from 1 to {MAX_SIZE}, not {size!r}"
        )
    if style not in ("plain", "lively", "cramped"):
        raise ConfigError(f"a town's style must be 'plain', 'lively' or 'cramped', not {style!r}")
    if not isinstance(version, Integral) or not 1 <= version <= LATEST_VERSION:
        raise ConfigError(
            f"a town's version must be a whole number from 1 to {LATEST_VERSION}, not {version!r}"
        )
    draws = Draws(int(map_seed), int(index))
    with_highway = draws.chance(HIGHWAY_SHARE) and size >= MIN_HIGHWAY_SIZE
    variety = draw_variety(draws) if style == "lively" and version > 1 else Variety()
    variety = draw_cramped_variety(draws) if style == "cramped" else variety
    pave = _pave_plain_town if style == "plain" else partial(pave_lively_town, variety)
    while True:
        try:
            network = pave(draws, int(size), with_highway)
        except NoRoomError:
            continue
        if size < 3 or network.has_lanes_of(MIN_LANE_LENGTH):
            break
    town = network.finish(town_id(map_seed, index, size, style, version))
    if variety.left_hand:
        mirror(town)
    return town


def _pave_plain_town(draws: Draws, size: int, with_highway: bool) -> Network:
    grid = Grid(draws, size, with_highway, draw_plain_lines)
    plan, highway = Layout(draws, grid, with_highway).draw_plan(draws)
    assign_plain_controls(plan, draws)
    network = Network()
    for junction in plan.junctions:  # first, because their size says where the streets begin
        pave = pave_roundabout if junction.control is Control.ROUNDABOUT else pave_crossing
        pave(network, draws, junction)
    for street in plan.streets:
        pave_street(network, draws, street)
    if highway:
        pave_highway(network, highway)
    if not network.strongly_connected():
        raise NoRoomError
    return network

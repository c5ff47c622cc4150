"""Lively towns: the plain towns' kind of plan, paved with what logs of real driving hold."""

from __future__ import annotations

from drive.scenes.scene import Road
from drive.scenes.towns.draws import Draws
from drive.scenes.towns.highway import pave_highway
from drive.scenes.towns.lively.car_parks import build_car_park
from drive.scenes.towns.lively.courses import trace_street
from drive.scenes.towns.lively.ground import Ground
from drive.scenes.towns.lively.junctions import Crossing
from drive.scenes.towns.lively.layout import draw_plan
from drive.scenes.towns.lively.lights import link_cycles
from drive.scenes.towns.lively.obstacles import draw_obstacle, place_obstacles
from drive.scenes.towns.lively.roadside import line_with_parking, open_entrances
from drive.scenes.towns.lively.slips import plan_slips
from drive.scenes.towns.lively.streets import pave_street, plan_left_pockets
from drive.scenes.towns.lively.variety import Variety
from drive.scenes.towns.network import Network
from drive.scenes.towns.plan import Control, NoRoomError
from drive.scenes.towns.roundabouts import pave_roundabout

MAX_PARKED = 3000  # a scene holds 4,096 objects at most


def pave_lively_town(variety: Variety, draws: Draws, size: int, with_highway: bool) -> Network:
    plan, highway, gates = draw_plan(draws, variety, size, with_highway)
    network = Network(detailed=True, widest_lane=variety.widest_lane)

    # The junctions' sizes say where the streets begin, and the streets' lengths which pockets fit.
    far_ends = {a: b for s in plan.streets for a, b in ((s.start, s.end), (s.end, s.start))}
    crossings = []
    for junction in plan.junctions:
        if junction.control is Control.ROUNDABOUT:
            pave_roundabout(network, draws, junction)
        else:
            crossings.append(Crossing(draws, variety, junction, far_ends))
    slips = [slip for each in crossings for slip in plan_slips(draws, each.junction, far_ends)]
    streets = [trace_street(draws, variety, street) for street in plan.streets]
    if highway:
        pave_highway(network, highway)
    ground = Ground(network.kerbs())
    for planned, side in sorted(zip(plan.streets, streets, strict=True), key=lambda s: s[0].strays):
        ground.add_street(side, planned.strays)
    ground.add_junctions(plan.junctions)
    arriving = {side.end: side for street in streets for side in (street, street.opposite)}
    cycles = []
    for crossing in crossings:
        plan_left_pockets(draws, crossing.junction, arriving)
        if cycle := crossing.pave(network, draws):
            cycles.append(cycle)
    link_cycles(cycles, [(s.start, s.end) for s in streets if s.length < variety.linked_lights])
    network.signals = [signal for cycle in cycles for signal in cycle.signals()]
    for slip in slips:
        slip.pave(network)

    for arm in gates:
        if not build_car_park(network, draws, ground, arm, tries=4):
            raise NoRoomError
    spurs: list[Road] = []
    obstacles = []
    for street in draws.shuffled(streets):
        if obstacle := draw_obstacle(draws, street, variety.queue_room):
            obstacles.append(obstacle)
        spurs += open_entrances(network, draws, ground, street)
        pave_street(network, draws, street, passing=obstacle is not None)
    for street in streets:
        for side in (street, street.opposite):
            line_with_parking(network, draws, ground, side)
    if len(network.parked) > MAX_PARKED:
        network.parked = draws.shuffled(network.parked)[:MAX_PARKED]

    dead_ends = {lane.id for lane in spurs}
    if not network.strongly_connected(dead_ends):
        raise NoRoomError
    place_obstacles(network, obstacles, dead_ends)
    return network

# Poses, and paths of straights and circular arcs, whose parallels are exact. Towns are drawn with
# these, and `drive.scenes.towns.geometry` gives them out.
#
# Stored snapshots name their towns, so no sum here may change its order.

from libc.math cimport INFINITY, M_PI, ceil, fabs, llrint, sqrt

from math import factorial

CHORD_ERROR = 0.03
TURNING = 0.7  # radians; a smaller change of heading counts as going straight on
cdef double SHORTEST_SEGMENT = 0.25

# Trigonometry from + - * / and sqrt, whose results IEEE 754 fixes, unlike the C library's.

cdef double[8] SINE
cdef double[11] ARCTANGENT
SINE = [(-1 if n % 4 == 3 else 1) / factorial(n) for n in range(15, 0, -2)]
ARCTANGENT = [(-1.0 if n % 4 == 3 else 1.0) / n for n in range(21, 0, -2)]


cdef double odd_series(const double *coefficients, int count, double x) noexcept:
    cdef double square = x * x, total = 0
    cdef int i
    for i in range(count):
        total = total * square + coefficients[i]
    return total * x


cpdef (double, double) sin_cos(double angle) noexcept:
    cdef long long quarters = llrint(angle / (M_PI / 2))
    cdef double sin = odd_series(SINE, 8, angle - quarters * (M_PI / 2))
    cdef double cos = sqrt(1 - sin * sin)
    if quarters & 1:
        sin, cos = cos, -sin
    if quarters & 2:
        sin, cos = -sin, -cos
    return sin, cos


cpdef double atan2(double y, double x):
    if x < 0:
        return atan2(-y, -x) + (M_PI if y >= 0 else -M_PI)
    # Halving the angle three times makes the series converge quickly.
    cdef double tangent = y / (x + sqrt(x * x + y * y))
    tangent /= 1 + sqrt(1 + tangent * tangent)
    tangent /= 1 + sqrt(1 + tangent * tangent)
    return 8 * odd_series(ARCTANGENT, 11, tangent)


cdef (double, double) in_plan(place):
    """Of a point or a pose."""
    if type(place) is Pose:
        return (<Pose>place).x, (<Pose>place).y
    return place[0], place[1]


cpdef double distance(a, b):
    """The distance in plan between two points or poses."""
    cdef double ax, ay, bx, by
    ax, ay = in_plan(a)
    bx, by = in_plan(b)
    return sqrt((bx - ax) * (bx - ax) + (by - ay) * (by - ay))


cdef Pose new_pose(double x, double y, double dx, double dy):
    cdef Pose pose = Pose.__new__(Pose)
    pose.x, pose.y, pose.dx, pose.dy = x, y, dx, dy
    return pose


cdef Pose pose_towards(start, target):
    cdef double x, y, to_x, to_y, length = distance(start, target)
    x, y = in_plan(start)
    to_x, to_y = in_plan(target)
    return new_pose(x, y, (to_x - x) / length, (to_y - y) / length)


@cython.final
cdef class Pose:
    """A position and a unit direction."""

    cdef readonly double x, y, dx, dy

    def __init__(self, double x, double y, double dx, double dy):
        self.x, self.y, self.dx, self.dy = x, y, dx, dy

    def __repr__(self):
        return f"Pose{self.x, self.y, self.dx, self.dy}"

    @staticmethod
    def towards(start, target):
        return pose_towards(start, target)

    @property
    def point(self):
        return self.x, self.y

    @property
    def heading(self):
        return atan2(self.dy, self.dx)

    cpdef Pose ahead(self, double length):
        return new_pose(self.x + length * self.dx, self.y + length * self.dy, self.dx, self.dy)

    cpdef Pose right(self, double offset):
        return new_pose(self.x + offset * self.dy, self.y - offset * self.dx, self.dx, self.dy)

    cpdef tuple beside(self, double offset, z=0.0):
        """The point `offset` to the right."""
        return self.x + offset * self.dy, self.y - offset * self.dx, z

    def rectangle(self, double behind, double ahead, double left, double right):
        """The corners, counter-clockwise, of what lies within these distances."""
        cdef Pose back = self.ahead(-behind), front = self.ahead(ahead)
        return [back.beside(-left), back.beside(right), front.beside(right), front.beside(-left)]

    def facing_right(self):
        return new_pose(self.x, self.y, self.dy, -self.dx)

    cpdef Pose reversed(self):
        return new_pose(self.x, self.y, -self.dx, -self.dy)

    def turned(self, double angle):
        cdef double sin, cos, dx = self.dx, dy = self.dy
        sin, cos = sin_cos(angle)
        return new_pose(self.x, self.y, dx * cos - dy * sin, dx * sin + dy * cos)

    cpdef double turn_to(self, Pose other):
        """The counter-clockwise angle to another pose's direction, in [-pi, pi]."""
        cdef double sin = self.dx * other.dy - self.dy * other.dx
        return atan2(sin, self.dx * other.dx + self.dy * other.dy)

    cpdef (double, double) locate(self, point):
        """How far ahead and how far to the right a point lies."""
        cdef double x, y
        x, y = in_plan(point)
        x, y = x - self.x, y - self.y
        return x * self.dx + y * self.dy, x * self.dy - y * self.dx

    cpdef double reach(self, Pose other):
        """How far ahead this pose's line meets another's."""
        return other.locate(self)[1] / (other.dx * self.dy - other.dy * self.dx)


def beside_each(list poses not None, double offset):
    """The points `offset` to the right."""
    return [(<Pose?>pose).beside(offset) for pose in poses]


cdef Arc new_arc(Pose start, double length, double turn):
    cdef Arc arc = Arc.__new__(Arc)
    arc.start, arc.length, arc.turn = start, length, turn
    return arc


@cython.final
@cython.no_gc
cdef class Arc:
    """A piece of a path. It turns left by `turn` radians, and is a straight if that is 0."""

    cdef readonly Pose start
    cdef readonly double length, turn

    def __init__(self, Pose start not None, double length, double turn=0):
        self.start, self.length, self.turn = start, length, turn

    @property
    def end(self):
        return self.at(self.length)

    cpdef Pose at(self, double station):
        cdef double sin, cos, half = self.turn * station / self.length / 2
        if not half:
            return self.start.ahead(station)
        sin, cos = sin_cos(half)
        cdef double dx = self.start.dx, dy = self.start.dy, chord = station * sin / half
        dx, dy = dx * cos - dy * sin, dx * sin + dy * cos  # along the chord
        cdef double x = self.start.x + chord * dx, y = self.start.y + chord * dy
        return new_pose(x, y, dx * cos - dy * sin, dx * sin + dy * cos)

    cpdef list points(self, double offset):
        """The parallel `offset` to the right, without its first point."""
        if not self.turn:
            return [self.start.ahead(self.length).beside(offset)]
        cdef double length = self.length + offset * self.turn
        cdef double steps = ceil(sqrt(fabs(self.turn) * length / (8 * <double>CHORD_ERROR)))
        if not steps >= 1:
            raise ValueError("the parallel lies beyond the arc's centre")
        cdef double half_sin, half_cos, half = self.turn / steps / 2
        half_sin, half_cos = sin_cos(half)
        cdef double sin = 2 * half_sin * half_cos, cos = 1 - 2 * half_sin * half_sin
        cdef double chord = length / steps * half_sin / half
        cdef Pose first = self.start.right(offset)
        cdef double x = first.x, y = first.y
        cdef double dx = chord * (first.dx * half_cos - first.dy * half_sin)
        cdef double dy = chord * (first.dx * half_sin + first.dy * half_cos)
        points = []
        for _ in range(<long>steps):
            x, y = x + dx, y + dy
            dx, dy = dx * cos - dy * sin, dx * sin + dy * cos
            points.append((x, y, 0.0))
        return points


cdef Path round_corners(list corners, double max_radius):
    cdef Py_ssize_t k, count = len(corners) - 1
    cdef double sin, cos, turn, cut, used = 0  # of this leg, by the corner before it
    cdef Arc leg, straight, last
    legs, turns, room, arcs = [], [0.0], [], []
    for k in range(count):
        a, b = corners[k], corners[k + 1]
        legs.append(new_arc(pose_towards(a, b), distance(a, b), 0))
    for k in range(count - 1):
        turn = (<Arc>legs[k]).start.turn_to((<Arc>legs[k + 1]).start)
        turns.append(turn if fabs(turn) > 1e-9 else 0.0)
    turns.append(0.0)
    for k, leg in enumerate(legs):
        room.append(leg.length / 2 if turns[k] and turns[k + 1] else leg.length)
    for k, leg in enumerate(legs):
        turn = turns[k + 1]
        sin, cos = sin_cos(fabs(turn) / 2)
        cut = min(<double>room[k], <double>room[k + 1], max_radius * sin / cos) if turn else 0
        straight = new_arc(leg.start.ahead(used), leg.length - used - cut, 0)
        last = arcs[-1] if arcs else None
        if last is not None and not last.turn:
            arcs[-1] = new_arc(last.start, last.length + straight.length, 0)
        elif straight.length > 1e-10:
            arcs.append(straight)
        if turn:
            start = leg.start.ahead(leg.length - cut)
            arcs.append(new_arc(start, cut * cos / sin * fabs(turn), turn))
        used = cut
    return Path(arcs)


@cython.final
cdef class Path:
    """Arcs that follow each other without a kink. A station is a distance from the start."""

    cdef readonly tuple arcs, stations
    cdef readonly double length

    def __init__(self, arcs):
        self.arcs, stations = tuple(arcs), []
        for arc in self.arcs:
            stations.append(self.length)
            self.length += (<Arc?>arc).length
        self.stations = tuple(stations)

    @staticmethod
    def rounding(corners, double max_radius=INFINITY):
        """A polyline with each corner rounded as widely as the room and `max_radius` allow."""
        return round_corners(list(corners), max_radius)

    @staticmethod
    def between(Pose start not None, Pose end not None, via=(), double max_radius=INFINITY):
        """A path from pose to pose that passes near the points `via`."""
        lead_in = start.ahead(distance(start, via[0] if via else end) / 4)
        lead_out = end.ahead(-distance(end, via[-1] if via else start) / 4)
        return round_corners([start, lead_in, *via, lead_out, end], max_radius)

    @staticmethod
    def turning(Pose start not None, Pose end not None, double max_radius):
        """One turn from pose to pose, or an easy swerve if they head much the same way."""
        if fabs(start.turn_to(end)) < <double>TURNING:
            return Path.between(start, end)
        return round_corners([start, start.ahead(start.reach(end)), end], max_radius)

    @property
    def min_radius(self):
        return min([arc.length / abs(arc.turn) for arc in self.arcs if arc.turn], default=INFINITY)

    def at(self, double station):
        cdef Py_ssize_t k = 0
        while k + 1 < len(self.stations) and <double>self.stations[k + 1] <= station:
            k += 1
        return (<Arc>self.arcs[k]).at(station - <double>self.stations[k])

    def cut(self, double start, double end):
        cdef double station, low, high
        cdef Arc arc
        arcs = []
        for station, arc in zip(self.stations, self.arcs):
            low, high = max(start - station, 0.0), min(end - station, arc.length)
            if high > low:
                arcs.append(new_arc(arc.at(low), high - low, arc.turn * (high - low) / arc.length))
        return Path(arcs)

    def reversed(self):
        return Path([Arc(arc.end.reversed(), arc.length, -arc.turn) for arc in self.arcs[::-1]])

    def parallel(self, offset):
        """The path `offset` to the right."""
        return Path(
            [Arc(a.start.right(offset), a.length + offset * a.turn, a.turn) for a in self.arcs]
        )

    def points(self, double offset=0):
        """The parallel `offset` to the right, as a polyline on the ground."""
        cdef Arc arc = self.arcs[0]
        points = [arc.start.beside(offset)]
        for arc in self.arcs:
            more = arc.points(offset)
            if len(more) > 1 or distance(points[-1], more[0]) >= SHORTEST_SEGMENT:
                points += more
            elif arc is self.arcs[-1]:
                points[-1] = more[0]
        return points

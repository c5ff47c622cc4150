# What the town generator does for every polyline and every plot of land.


def points_array(list points not None):
    """[n, 3]"""
    cdef double x, y, z
    array = np.empty((len(points), 3))
    cdef double *at = <double *>address(array)
    for x, y, z in tuple(points):
        at[0], at[1], at[2] = x, y, z
        at += 3
    return array


def length_in_plan(const double[:, :] points not None):
    cdef double dx, dy, length = 0
    cdef Py_ssize_t i
    for i in range(1, points.shape[0]):
        dx, dy = points[i, 0] - points[i - 1, 0], points[i, 1] - points[i - 1, 1]
        length += sqrt(dx * dx + dy * dy)
    return length


@cython.final
cdef class Joints:
    """One value for all the ends that meet at a place, which rounding leaves 1e-13 m apart."""

    cdef dict known

    def __cinit__(self):
        self.known = {}

    cpdef at(self, point):
        cdef double x, y
        x, y = in_plan(point)
        return self.known.setdefault((llrint(x * 16), llrint(y * 16)), point)

    def welded(self, list points not None):
        """A copy of a polyline, with joints as its ends."""
        return [self.at(points[0]), *points[1:-1], self.at(points[-1])]


@cython.final
cdef class Plot:
    """A rectangle of land."""

    cdef double x, y, dx, dy, half_length, half_width

    def __init__(self, Pose centre not None, double half_length, double half_width):
        self.x, self.y, self.dx, self.dy = centre.x, centre.y, centre.dx, centre.dy
        self.half_length, self.half_width = half_length, half_width

    cdef bint lies_beyond(self, Plot other) noexcept:
        """Whether one of the two axes of `other` separates them."""
        cdef double x = self.x - other.x, y = self.y - other.y
        cdef double cos = fabs(other.dx * self.dx + other.dy * self.dy)
        cdef double sin = fabs(other.dx * self.dy - other.dy * self.dx)
        cdef double along = other.half_length + self.half_length * cos + self.half_width * sin
        cdef double across = other.half_width + self.half_length * sin + self.half_width * cos
        return fabs(x * other.dx + y * other.dy) > along or fabs(x * other.dy - y * other.dx) > across

    def misses_all(self, list others not None):
        cdef Plot other
        for each in others:
            other = <Plot?>each
            if not (other.lies_beyond(self) or self.lies_beyond(other)):
                return False
        return True

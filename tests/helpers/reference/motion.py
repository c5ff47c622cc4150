"""The kinematic bicycle, integrated numerically, and the log between its frames."""

from dataclasses import dataclass

import numpy as np

GRIP = 9.0  # m/s^2 of cornering
STEERING_LOCK = 0.6
TOP_REVERSE_SPEED = 10.0


def wrapped(angle):
    return (np.asarray(angle, float) + np.pi) % (2 * np.pi) - np.pi


def slip_angle(steering):
    """Between heading and travel, for a centre midway between the axles."""
    return np.arctan(np.tan(steering) / 2)


@dataclass
class Bicycle:
    x: float
    y: float
    heading: float
    speed: float
    length: float
    max_speed: float = 50.0
    throttle_scale: float = 1.0
    steering_scale: float = 1.0
    acceleration: float = 0.0
    cornering: float = 0.0

    @property
    def to_rear_axle(self):
        return max(0.3 * self.length, 0.3)

    def curvature(self, steering):
        return np.sin(slip_angle(steering * STEERING_LOCK * self.steering_scale)) / (
            self.to_rear_axle
        )

    def classic(self, action, dt):
        if np.ndim(action) == 0:
            pedal, wheel = np.linspace(-1, 1, 7)[action // 13], np.linspace(-1, 1, 13)[action % 13]
            action = pedal, wheel * abs(wheel)
        pedal, wheel = action
        acceleration = 4 * pedal * (self.throttle_scale if pedal > 0 else 1)
        self._roll(self._speed_after(acceleration, dt), self.curvature(wheel), dt)

    def jerk(self, action, dt):
        if np.ndim(action) == 0:
            along, across = (-15, -4, 0, 4)[action // 3], (-4, 0, 4)[action % 3]
        else:
            along, across = action[0] * (15 if action[0] < 0 else 4), action[1] * 4
        held = self.acceleration if self._lowest_speed < self.speed < self.max_speed else 0
        acceleration = np.clip(held + along * dt, -5, 2.5 * self.throttle_scale)
        cornering = np.clip(self.cornering + across * dt, -4, 4)
        speed, tightest = self._speed_after(acceleration, dt), self.curvature(1)
        self._roll(speed, np.clip(cornering / max(speed**2, 1e-4), -tightest, tightest), dt)

    @property
    def _lowest_speed(self):
        return -min(TOP_REVERSE_SPEED, self.max_speed)

    def _speed_after(self, acceleration, dt):
        lowest = min(self._lowest_speed, self.speed + 4 * dt)
        highest = max(self.max_speed, self.speed - 4 * dt)
        return np.clip(self.speed + acceleration * dt, lowest, highest)

    def _roll(self, speed, curvature, dt, slices=400):
        held = GRIP / max(speed**2, self.speed**2, 1e-9)
        curvature = np.clip(curvature, -held, held)
        slip = np.arcsin(curvature * self.to_rear_axle)
        strides = np.interp(np.arange(slices) + 0.5, [0, slices], [self.speed, speed]) * dt / slices
        course = self.heading + slip + curvature * (np.cumsum(strides) - strides / 2)
        self.x += strides @ np.cos(course)
        self.y += strides @ np.sin(course)
        self.heading += curvature * strides.sum()
        self.acceleration, self.cornering = (speed - self.speed) / dt, curvature * speed**2
        self.speed = speed


def replayed(tracks, seconds):
    """The objects that the log holds at a time within it: `id`, `x`, `y`, `heading`, `speed`."""
    frame = round(seconds * 10, 6)
    before, after, share = int(np.floor(frame)), int(np.ceil(frame)), frame % 1
    present = np.flatnonzero(tracks.valid[:, before] & tracks.valid[:, after])
    x, y, heading, vx, vy = (
        getattr(tracks, name)[present][:, [before, after]]
        for name in ("x", "y", "heading", "vx", "vy")
    )
    forwards = vx * np.cos(heading) + vy * np.sin(heading) >= 0
    speed = np.hypot(vx, vy) * np.where(forwards, 1, -1)
    flipped = np.cos(heading[:, 1] - heading[:, 0]) < 0  # it is the same box, and does not spin
    heading[flipped, 1] += np.pi
    speed[flipped, 1] *= -1
    heading[:, 1] = heading[:, 0] + wrapped(heading[:, 1] - heading[:, 0])
    ends = {"x": x, "y": y, "heading": heading, "speed": speed}
    return {"id": present} | {name: pair @ [1 - share, share] for name, pair in ends.items()}

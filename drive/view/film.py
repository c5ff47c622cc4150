"""A recording as a PNG, a GIF or an MP4."""

import contextlib
import errno
import itertools
import signal
import subprocess
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

from drive.drawing.picture import Camera, Painter
from drive.drawing.scenery import Scenery
from drive.drawing.style import COLORS
from drive.errors import require
from drive.files import PathLike, atomic_write
from drive.terminal.progress import Progress
from drive.view.incidents import CRASHES
from drive.view.options import PictureOptions
from drive.view.recording import Recording

Picture = NDArray[np.uint8]

FOLLOW_SPAN = 110.0
_SHORTEST_GIF_FRAME = 0.02  # browsers slow shorter ones down
_BLENDS = {
    "asphalt": (1, 0.75, 0.5, 0.3, 0.15),
    "ground": (0.6, 0.2),
    "outline": (0.6, 0.25),
}


def write_film(
    path: PathLike, recording: Recording, follow: int | None, first: int, options: PictureOptions
) -> None:
    """A picture of step `first`, or a video from there on."""
    kind, size, every = options.kind_of(path), options.pixels, options.every or 1
    steps = [first] if kind == ".png" else _steps(recording, first, every)
    views = cameras(recording, size, follow, options.center, options.span)
    seconds = recording.config.step_seconds * every / (options.speed or 1)
    with atomic_write(path) as file, Progress("draw", len(steps), "frames") as progress:
        _WRITERS[kind](file, pictures(recording, views, steps, size, follow, progress), seconds)


def _steps(recording: Recording, first: int, every: int) -> list[int]:
    """A video is as long as the run, and a picture longer if the run ends in a crash."""
    steps, last = list(range(first, recording.steps, every)), recording.steps
    crash = any(it.frame == last and it.kind in CRASHES for it in recording.incidents)
    return [*steps, last] if crash or not steps else steps


def cameras(
    recording: Recording,
    size: tuple[int, int],
    follow: int | None,
    centre: Sequence[float] | None,
    span: float | None,
) -> list[Camera]:
    """One for each frame: on `centre`, else with the followed object, else around all agents."""
    frames = recording.frames
    if centre is not None:
        return [Camera(centre[0], centre[1], span or FOLLOW_SPAN)] * len(frames)
    if follow is None:
        whole = Camera.around(recording.places(), size)
        return [whole._replace(span=span or whole.span)] * len(frames)
    found = [
        [
            Camera(o["x"][i], o["y"][i], span or FOLLOW_SPAN)
            for i in np.flatnonzero(o["id"] == follow)
        ]
        for o in (frame.objects for frame in frames)
    ]
    last = next(here[0] for here in found if here)
    return [last := here[0] if here else last for here in found]


def pictures(
    recording: Recording,
    views: Sequence[Camera],
    steps: Sequence[int],
    size: tuple[int, int],
    follow: int | None,
    progress: Progress,
) -> Iterator[Picture]:
    painter = Painter(Scenery(recording.scene), size, recording.goal_radius)
    ghosts = recording.baseline.ghosts() if recording.baseline else []
    seen = list(recording.sight.seen_by(follow)) if recording.sight and follow is not None else []
    for step in steps:
        frame = recording.frames[step]
        objects = dict(frame.objects)
        if seen and seen[step]:
            objects["hidden"] = ~np.isin(objects["id"], list(seen[step]))
        now = ghosts[step] if step < len(ghosts) else None
        intentions = frame.routes, frame.plans
        yield painter.paint(views[step], objects, frame.controls, follow, now, *intentions)
        progress.advance()


def write_png(file: BinaryIO, frames: Iterator[Picture], seconds: float) -> None:
    [picture] = frames
    Image.fromarray(picture).save(file, "PNG")


def write_gif(file: BinaryIO, frames: Iterator[Picture], seconds: float) -> None:
    """One palette and no dithering, so that what stands still is stored once."""
    palette = _palette()
    head, *tail = (
        Image.fromarray(picture).quantize(palette=palette, dither=Image.Dither.NONE)
        for picture in frames
    )
    milliseconds = 10 * round(100 * max(seconds, _SHORTEST_GIF_FRAME))
    head.save(file, "GIF", save_all=True, append_images=tail, duration=milliseconds, loop=0)


def write_mp4(file: BinaryIO, frames: Iterator[Picture], seconds: float) -> None:
    """ffmpeg is run from here because imageio's own writer ignores its exit status."""
    program = require("imageio_ffmpeg", "video", "MP4 output").get_ffmpeg_exe()
    first = next(frames)
    height, width, _ = first.shape
    rate = Fraction(1 / seconds).limit_denominator(1000)
    command = [
        *(program, "-y", "-v", "error", "-xerror"),
        *("-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{width}x{height}", "-r", str(rate)),
        *("-i", "-", "-vcodec", "libx264", "-pix_fmt", "yuv420p", "-crf", "15"),
        *("-movflags", "+faststart", "-f", "mp4", f"file:{file.name}"),
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as ffmpeg:
        assert ffmpeg.stdin
        try:
            with contextlib.suppress(BrokenPipeError):  # it has failed, and says why below
                for picture in itertools.chain([first], frames):
                    ffmpeg.stdin.write(picture.tobytes())
        except BaseException:
            ffmpeg.kill()
            raise
        finally:
            complaint = ffmpeg.communicate()[1].decode(errors="replace").strip()
    if code := ffmpeg.returncode:
        status = signal.strsignal(-code) if code < 0 else f"status {code}"
        cause = complaint.splitlines()[-1] if complaint else status
        raise OSError(errno.EIO, f"ffmpeg failed ({cause})")


def _palette() -> Image.Image:
    """Every colour of a picture, and its blends with what it is drawn on. A GIF holds 256."""
    drawn = (name for name in COLORS if not name.startswith("seen_"))  # Only pages have those.
    rgb = {name: np.array(ImageColor.getrgb(COLORS[name])) for name in drawn}
    blends = [
        share * color + (1 - share) * rgb[under]
        for color in rgb.values()
        for under, shares in _BLENDS.items()
        for share in shares
    ]
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.unique(np.round(blends).astype(np.uint8), axis=0).tobytes())
    return palette


_WRITERS = {".png": write_png, ".gif": write_gif, ".mp4": write_mp4}

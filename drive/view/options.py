"""What kind of file a replay is saved as, and the options of pictures and videos."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from drive.config.fields import check_number
from drive.errors import ConfigError, require
from drive.files import PathLike

PAGE = ".html"
SIZE = (960, 720)
_KINDS = {"": PAGE, ".htm": PAGE} | {kind: kind for kind in (PAGE, ".png", ".gif", ".mp4")}
_OTHER_MEDIA = {
    *("apng", "avif", "bmp", "jpeg", "jpg", "pdf", "svg", "tif", "tiff", "webp"),
    *("avi", "m4v", "mkv", "mov", "mpeg", "mpg", "ogv", "webm", "wmv"),
}
_SIDES = (16, 4096)
_FARTHEST = 1e9  # metres


@dataclass(frozen=True)
class PictureOptions:
    """None is an option that was not given."""

    size: Sequence[int] | None = None
    span: float | None = None
    center: Sequence[float] | None = None
    every: int | None = None
    speed: float | None = None

    def __post_init__(self) -> None:
        if self.size is not None and not (
            _is_pair(self.size)
            and all(isinstance(n, Integral) and _SIDES[0] <= n <= _SIDES[1] for n in self.size)
        ):
            raise ConfigError(f"size: {self.size!r} is not WxH with sides of 16 to {_SIDES[1]}")
        if self.center is not None and not _is_pair(self.center):
            raise ConfigError(f"center: {self.center!r} is not a pair of x and y")
        for coordinate in () if self.center is None else self.center:
            _check_range("center", coordinate, -_FARTHEST, _FARTHEST)
        if self.span is not None:
            _check_range("span", self.span, 5, 100_000)
        if self.speed is not None:
            _check_range("speed", self.speed, 0.01, 100)
        if self.every is not None:
            check_number("every", self.every, int, 1)

    @property
    def pixels(self) -> tuple[int, int]:
        width, height = SIZE if self.size is None else self.size
        return int(width), int(height)

    def kind_of(self, path: PathLike, otherwise: str | None = None) -> str:
        """The extension that `path` asks for, if such a file can be made with these options.

        `otherwise` stands for an extension that names no kind of picture or video.
        """
        suffix = Path(path).suffix.lower()
        kind = _KINDS.get(suffix, None if suffix[1:] in _OTHER_MEDIA else otherwise)
        if kind is None:
            raise ConfigError(f"{path}: the name must end in .html, .png, .gif or .mp4")
        names = [field.name for field in dataclasses.fields(self)]
        for name in {PAGE: names, ".png": ["every", "speed"]}.get(kind, []):
            if getattr(self, name) is not None:
                raise ConfigError(f"{name} has no effect on a {kind} file")
        if kind == ".mp4":
            require("imageio_ffmpeg", "video", "MP4 output")
            if any(side % 2 for side in self.pixels):
                raise ConfigError("size: an MP4 needs an even width and height")
        return kind


def _is_pair(value: Any) -> bool:
    return hasattr(value, "__len__") and len(value) == 2


def _check_range(name: str, value: Any, low: float, high: float) -> None:
    if not (isinstance(value, Real) and low <= float(value) <= high):
        raise ConfigError(f"{name}: {value!r} is no number from {low:g} to {high:g}")

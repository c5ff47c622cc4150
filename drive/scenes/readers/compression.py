"""gzip and xz, for every format. A file's first bytes tell whether it is compressed."""

from __future__ import annotations

import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

from drive.errors import SceneError
from drive.scenes.readers.record_header import HEADER, has_record_header

_OPENERS: dict[bytes, Callable[[Path], BufferedIOBase]] = {
    b"\x1f\x8b": gzip.GzipFile,
    b"\xfd7zXZ\0": lzma.LZMAFile,
}


def open_unpacked(path: Path) -> BufferedIOBase:
    """The file's content as a stream. If it is compressed, a seek backwards starts over."""
    opener = _opener(path)
    return opener(path) if opener else path.open("rb")


def is_compressed(path: Path) -> bool:
    return _opener(path) is not None


def plain_name(path: Path) -> str:
    """The name that the file would have when unpacked."""
    return path.stem if path.suffix.lower() in (".gz", ".xz") else path.name


@contextmanager
def unpacking() -> Iterator[None]:
    """Turn the errors of a compressed stream into `SceneError`."""
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError) as error:
        raise SceneError(f"the compressed data is cut or damaged ({error})") from None
    except MemoryError:  # an xz header can ask for a dictionary of 4 GiB
        raise SceneError("there is not enough memory to unpack it") from None


def _opener(path: Path) -> Callable[[Path], BufferedIOBase] | None:
    with path.open("rb") as file:
        head = file.read(HEADER.size)
    opener = next((opener for magic, opener in _OPENERS.items() if head.startswith(magic)), None)
    # The length of a TFRecord's first record can begin like gzip's magic number.
    return None if opener and has_record_header(head) else opener

"""Users' paths, and outputs that appear whole or not at all."""

# ruff: noqa: F401 - The package's users import these from here.

from drive.files.checks import check_outputs, check_writable, why_unwritable
from drive.files.paths import PathLike, descriptor_at, real_path, user_path
from drive.files.writing import atomic_write, is_replaceable, put_in_place, reserve

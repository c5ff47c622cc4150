"""Where packs that were pickled by release 0.1.0 look for their header's class."""

from drive.scenes.pack.layout import Header

__all__ = ["Header"]

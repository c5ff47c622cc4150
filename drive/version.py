"""The release, apart from `__init__.py` so that any module may import it."""

__version__ = "0.3.0"

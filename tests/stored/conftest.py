from pathlib import Path


def pytest_make_parametrize_id(val):
    return val.name if isinstance(val, Path) else None

"""Builds the C core. Everything else about the package is in pyproject.toml."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup


def files(*patterns: str) -> list[str]:
    return sorted(path.as_posix() for pattern in patterns for path in Path("csrc").glob(pattern))


# These come after the user's CFLAGS, which therefore cannot change a result.
EXACT = ["-ffp-contract=off", "-fno-fast-math", "-fno-math-errno", "-fno-trapping-math"]
# Python's own flags ask for debug information, which takes a quarter of the build's time.
DEBUG = [] if "CFLAGS" in os.environ else ["-g0"]
FLAGS = ["-std=c17", "-O3", "-fvisibility=hidden", "-Wno-psabi", "-pthread", *DEBUG, *EXACT]

core = Extension(
    "drive._core",
    sources=["drive/_core.pyx", *files("map/*.c", "world/*.c", "sim/*.c")],
    depends=files("**/*.h", "kernel/**/*.c"),  # the kernel's files are included, once per processor
    include_dirs=["csrc"],
    extra_compile_args=FLAGS,
    extra_link_args=["-pthread"],
)

setup(
    ext_modules=cythonize([core], build_dir="build"),
    packages=[*find_packages(include=["drive", "drive.*"]), "drive.presets"],
    package_dir={"drive": "drive", "drive.presets": "configs"},
    package_data={
        "": ["py.typed", "*.pyi", "*.px[di]", "*.toml", "*.html", "*.css", "*.js", "*.npz"]
    },
    include_package_data=False,
)

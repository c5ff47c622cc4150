"""The core gives the same bytes however it is built, and the sanitizers find nothing in it."""

import functools
import platform
import re
from pathlib import Path

import pytest

from tests.native.builds import ADDRESS, ARM, DIGEST_FILE, THREAD, Driver
from tests.native.scenes import write_maps

pytestmark = pytest.mark.slow

EVERY_WAY = [(threads, simd) for threads in (1, 2, 3, 4) for simd in ("auto", "baseline")]
BOTH_KERNELS = [(1, "auto"), (2, "baseline")]
BUILDS = {
    "gcc-O3": ("gcc", "-O3", EVERY_WAY),
    "clang-O3": ("clang", "-O3", EVERY_WAY),
    "gcc-O0": ("gcc", "-O0", BOTH_KERNELS),
    "clang-O0": ("clang", "-O0", BOTH_KERNELS),
    "arm-neon": (ARM, "-O3", [(2, "auto")]),
    "address-sanitizer": ("clang", ADDRESS, BOTH_KERNELS),
    "thread-sanitizer": ("clang", THREAD, [(3, "auto")]),
}
CASES = 2000


@pytest.fixture(scope="module")
def maps(tmp_path_factory):
    return write_maps(tmp_path_factory.mktemp("maps"))


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return functools.cache(lambda name: Driver(tmp_path_factory.mktemp(name), *BUILDS[name][:2]))


@pytest.mark.parametrize("build", BUILDS)
def test_maps_are_built_as_the_package_builds_them(driver, maps, build):
    for path in maps:
        same = driver(build).run("build", path.with_suffix(".scene")) == path.read_bytes()
        assert same, path.name


@pytest.mark.parametrize("build", BUILDS)
def test_the_stored_digest_holds(driver, maps, build):
    digests = {way: driver(build).long_run(maps, *way)["digest"] for way in BUILDS[build][2]}
    hint = "if results were meant to change, run python -m tests.native update"
    assert digests == dict.fromkeys(digests, DIGEST_FILE.read_text().strip()), hint


def test_everything_happens_in_the_long_run(driver, maps):
    totals = driver("gcc-O3").long_run(maps, simd="baseline")
    assert totals.pop("simd") == "baseline"
    del totals["digest"]
    assert len(totals) > 20
    assert [name for name, total in totals.items() if not abs(float(total)) > 0] == []


def test_avx2_is_among_the_ways(driver, maps):
    if platform.system() != "Linux" or "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this processor is not known to have AVX2")
    assert driver("gcc-O3").long_run(maps)["simd"] == "avx2"


def test_damaged_maps_and_states_are_refused_or_safe(driver, maps):
    summary = driver("address-sanitizer").fuzz(maps, 0, CASES)
    accepted_maps, accepted_states = map(int, re.findall(r"\d+", summary))
    for accepted in accepted_maps, accepted_states:
        assert 0.1 < accepted / (CASES / 2) < 0.9  # both outcomes are well tried

"""The core gives the same bytes however it is built, and the sanitizers find nothing in it."""

import functools
import platform
import re
import subprocess

import pytest

from tests.native import builds
from tests.native.builds import ADDRESS, ARM, THREAD, Driver, has_flag, need
from tests.native.scenes import write_maps

pytestmark = pytest.mark.slow

# Each kernel that this processor can run, with one choice of instruction set that selects it.
CHOICES = {builds.kernel_for(simd): simd for simd in ("baseline", "avx2", "auto")}
EVERY_WAY = [(threads, simd) for threads in (1, 2, 3, 4) for simd in CHOICES.values()]
EACH_KERNEL = [(2 if kernel == "baseline" else 1, simd) for kernel, simd in CHOICES.items()]
# The compiler, its flags, and the ways in which the build plays all steps, and then fewer.
BUILDS = {
    "gcc-O3": ("gcc", builds.OPTIMISED, EACH_KERNEL, EVERY_WAY),
    "clang-O3": ("clang", builds.OPTIMISED, EACH_KERNEL, EVERY_WAY),
    "gcc-O0": ("gcc", "-O0", [], EACH_KERNEL),
    "clang-O0": ("clang", "-O0", [], EACH_KERNEL),
    "arm-neon": (ARM, "-O3", [], [(2, "auto")]),
    "address-sanitizer": ("clang", ADDRESS, EACH_KERNEL, []),
    "thread-sanitizer": ("clang", THREAD, [], [(3, "auto")]),
}
CASES = 2000


@pytest.fixture(scope="module")
def maps(tmp_path_factory):
    return write_maps(tmp_path_factory.mktemp("maps"))


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    @functools.cache
    def build(name):
        compiler, flags, in_full, in_short = BUILDS[name]
        ways = in_full + in_short
        whole = name in ("gcc-O3", "arm-neon")
        needed = builds.KERNELS if whole else [builds.kernel_for(simd) for _, simd in ways]
        kernels = {kernel: builds.KERNELS[kernel] for kernel in needed}
        return Driver(tmp_path_factory.mktemp(name), compiler, flags, kernels)

    return build


@pytest.mark.parametrize("build", BUILDS)
def test_maps_are_built_as_the_package_builds_them(driver, maps, build):
    for path in maps:
        same = driver(build).run("build", path.with_suffix(".scene")) == path.read_bytes()
        assert same, path.name


@pytest.mark.parametrize("build", BUILDS)
def test_the_stored_digest_holds(driver, maps, build):
    hint = "if results were meant to change, run python -m tests.native update"
    for steps, ways in zip(builds.LENGTHS, BUILDS[build][2:], strict=True):
        digests = {way: driver(build).long_run(maps, *way, steps)["digest"] for way in ways}
        assert digests == dict.fromkeys(digests, builds.stored_digest(steps)), hint


def test_everything_happens_in_the_long_run(driver, maps):
    totals = driver("gcc-O3").long_run(maps, simd="baseline")
    assert totals.pop("simd") == "baseline"
    del totals["digest"]
    assert len(totals) > 20
    assert [name for name, total in totals.items() if not abs(float(total)) > 0] == []


@pytest.mark.parametrize(
    ("flag", "choice", "kernel"), [("avx2", "avx2", "avx2"), ("avx512vl", "auto", "avx512")]
)
def test_the_wide_kernels_are_among_the_ways(driver, maps, flag, choice, kernel):
    if not has_flag(flag):
        pytest.skip(f"this processor is not known to have {flag}")
    assert driver("gcc-O3").long_run(maps, simd=choice)["simd"] == kernel


def test_the_sixteen_wide_kernel_gives_the_digest_without_avx512(tmp_path, maps):
    if not has_flag("avx2"):
        pytest.skip("this processor is not known to have avx2")
    kernels = {"avx512": builds.HERE / "emulated/kernel_avx512.c"}
    result = Driver(tmp_path, "gcc", builds.EMULATED, kernels).long_run(maps)
    assert (result["simd"], result["digest"]) == ("emulated", builds.stored_digest())


def test_no_kernel_fuses_a_multiplication(driver):
    """GCC 12's vectoriser may, whatever the flags say. This shows it without an AVX-512 machine."""
    if platform.machine() != "x86_64":
        pytest.skip("it reads x86 code")
    command = [need("objdump"), "-d", *driver("gcc-O3").command]
    code = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "%zmm" in code
    assert re.findall(r"\svfn?m(?:add|sub)\w+", code) == []


def test_damaged_maps_and_states_are_refused_or_safe(driver, maps):
    summary = driver("address-sanitizer").fuzz(maps, 0, CASES)
    accepted_maps, accepted_states = map(int, re.findall(r"\d+", summary))
    for accepted in accepted_maps, accepted_states:
        assert 0.1 < accepted / (CASES / 2) < 0.9  # both outcomes are well tried


def test_a_map_with_an_object_of_no_known_type_is_refused(driver, maps):
    """Drawing that object read beyond a table. The case is the fuzzer's, and follows its maps."""
    summary = driver("address-sanitizer").fuzz(maps, 10908, 1)
    assert re.findall(r"\d+", summary) == ["0", "0"]

"""Compiling the core with the C driver, and running the result."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
CSRC = HERE.parents[1] / "csrc"
DIGEST_FILE = HERE / "digest.txt"
ARM = "aarch64-linux-gnu-gcc"
# As in setup.py.
UNITS = ("map", "world", "sim")
EXACT = ["-ffp-contract=off", "-fno-fast-math", "-fno-math-errno", "-fno-trapping-math"]
# Some warnings come only from the optimiser, so `make lint` does not see them.
OPTIMISED = "-O3 -Wall -Wextra -Werror"
ADDRESS = "-O1 -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
THREAD = "-O1 -g1 -fsanitize=thread"
EMULATED = "-O1 -w -mavx2 -mf16c -mbmi -mbmi2 -mpopcnt"
# A run plays each variant for one of these numbers of steps. The shorter still spans a resample.
LENGTHS = ALL_STEPS, FEWER_STEPS = 300, 125
KERNELS = {name: CSRC / f"sim/kernel_{name}.c" for name in ("baseline", "avx2", "avx512")}


def stored_digest(steps=ALL_STEPS):
    return DIGEST_FILE.read_text().split()[LENGTHS.index(steps)]


def has_flag(flag):
    return platform.system() == "Linux" and flag in Path("/proc/cpuinfo").read_text()


def kernel_for(choice):
    """The kernel that this choice of instruction set comes to on this processor."""
    if not has_flag("avx2"):
        return "baseline"
    widest = "avx512" if has_flag("avx512vl") else "avx2"
    return widest if choice == "auto" else choice


def need(program):
    if not shutil.which(program):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return program


class Driver:
    """Kernels take most of a build's time. The first of `kernels` stands in for those left out."""

    def __init__(self, folder, compiler, flags, kernels=KERNELS):
        program, flags = folder / "driver", flags.split()
        self.command = [program]
        if compiler == ARM:
            flags.append("-static")
            self.command.insert(0, need("qemu-aarch64"))
        command = [need(compiler), "-std=c17", "-Wno-psabi", "-pthread", *EXACT, *flags]
        if "-O3" not in flags:
            command.append("-DINLINE=static inline")
        if any("sanitize" in flag for flag in flags):
            self._prepare_sanitizer(command)
        units = {unit for part in UNITS for unit in CSRC.glob(f"{part}/*.c")} - {*KERNELS.values()}
        sources = [*HERE.glob("*.c"), *sorted(units), *kernels.values()]
        first = next(iter(kernels))
        command += [
            f"-Ddrive_{name}_kernel=drive_{first}_kernel"
            for name in KERNELS.keys() - kernels.keys()
        ]
        subprocess.run([*command, f"-I{CSRC}", *sources, "-lm", "-o", program], check=True)

    def _prepare_sanitizer(self, command):
        empty = [*command, "-xc", "-", "-o", self.command[0]]
        result = subprocess.run(empty, input=b"int main(void) {}", capture_output=True)
        if result.returncode:
            reason = f"the sanitizer's runtime is missing: {result.stderr.decode()}"
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
        # Runtimes before Clang 18 crash at random under newer kernels' address randomisation.
        fixed_addresses = ["setarch", platform.machine(), "-R"]
        if shutil.which("setarch") and not subprocess.run([*fixed_addresses, "true"]).returncode:
            self.command[:0] = fixed_addresses

    def run(self, *arguments):
        result = subprocess.run([*self.command, *map(str, arguments)], capture_output=True)
        report = result.stdout[-20:].decode(errors="replace") + result.stderr.decode()
        assert not result.returncode and not result.stderr, f"status {result.returncode}: {report}"
        return result.stdout

    def long_run(self, maps, threads=1, simd="auto", steps=ALL_STEPS):
        """The digest, the instruction set, and the sum of each statistic."""
        lines = self.run("digest", steps, threads, simd, *maps).decode().splitlines()
        return dict(line.split() for line in lines)

    def fuzz(self, maps, first_case, cases):
        return self.run("fuzz", first_case, cases, *maps).decode().splitlines()[-1]

"""Imports point one way, in Python and in C. Those inside functions count too."""

import ast
import functools
import graphlib
import re

from tests.helpers.running import ROOT

# Each may use only those before it.
PYTHON_LAYERS = [
    *("version", "errors", "_core", "stats", "puffer", "terminal", "files", "user_code"),
    *("workers", "storage.old_packs", "scenes", "config"),
    *("storage", "drawing", "env", "inventory", "policies", "planning", "vector", "adapters"),
    *("view", "rollout", "imitation", "evaluation", "train", "cli", "", "__main__"),
]
C_LAYERS = ["drive.h", "base", "map", "world", "kernel", "sim"]


@functools.cache
def python_imports():
    """Each module of the package, with those of its modules that it imports."""
    files = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for pattern in ("*.py", "*.pyi")
        for path in (ROOT / "drive").rglob(pattern)
    }

    def imported(node):
        if isinstance(node, ast.Import):
            return [alias.name for alias in node.names]
        if not isinstance(node, ast.ImportFrom):
            return []
        assert not node.level, "imports are absolute"
        names = (f"{node.module}.{alias.name}" for alias in node.names)
        return [name if name in files else node.module for name in names]

    trees = {name: ast.parse(path.read_bytes()) for name, path in files.items()}
    return {
        name: {each for node in ast.walk(tree) for each in imported(node) if each in files}
        for name, tree in trees.items()
    }


def test_folders_import_only_those_below_them():
    def layer(module):
        inner = module.partition(".")[2]
        return PYTHON_LAYERS.index(inner if inner in PYTHON_LAYERS else inner.partition(".")[0])

    pairs = [(name, used) for name, uses in python_imports().items() for used in uses]
    assert len(pairs) > 300
    assert [(name, used) for name, used in pairs if layer(used) > layer(name)] == []


def test_no_modules_import_each_other_in_a_circle():
    imports = python_imports()
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)


def test_c_folders_include_only_those_below_them():
    core = ROOT / "csrc"

    def layer(path):
        return C_LAYERS.index(path.resolve().relative_to(core).parts[0])

    pairs = [
        (path, path.parent / name)
        for path in core.rglob("*.[ch]")
        for name in re.findall(r'^#include "(.+)"', path.read_text("utf-8"), re.MULTILINE)
    ]
    assert len(pairs) > 50
    assert [(path, used) for path, used in pairs if layer(used) > layer(path)] == []


def test_tests_share_code_through_the_helpers_alone():
    borrowed = [
        f"{path.relative_to(ROOT)}: {name}"
        for path in (ROOT / "tests").rglob("*.py")
        for name in re.findall(r"^from tests\.([\w.]+)", path.read_text("utf-8"), re.MULTILINE)
        if name.split(".")[0] not in ("helpers", path.relative_to(ROOT).parts[1])
        or re.search(r"\b(test_|conftest)", name)
    ]
    assert borrowed == []

"""An install from git, on the newest supported Python with the newest dependencies."""

import pytest

from tests.packaging.environments import TEST_TOOLS, Environment, copy_sources, run

pytestmark = pytest.mark.packaging


def test_an_install_from_git_works_with_the_newest_dependencies(tmp_path):
    repository = copy_sources(tmp_path / "repository")
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for words in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Sources"]:
        run(*git, *words, cwd=repository)

    environment = Environment(tmp_path, "3.13")
    environment.install(f"git+{repository.as_uri()}")
    environment.check_first_use()
    environment.install(*TEST_TOOLS)
    versions = environment.versions()
    assert int(versions["numpy"].split(".")[0]) >= 2
    assert int(versions["gymnasium"].split(".")[0]) >= 1
    assert environment.run_core_tests() > 200

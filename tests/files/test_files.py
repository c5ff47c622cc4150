"""Every pipe and device here is made by the test."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from drive.errors import ConfigError
from drive.files import atomic_write, check_outputs
from drive.scenes.convert import convert
from drive.scenes.pack import write_pack
from tests.helpers import view_scenes as scenes


@pytest.fixture(params=["write_pack", "convert"])
def write(request, tmp_path_factory):
    """Writes a pack, which needs to seek, and returns the bytes that should arrive."""
    source = tmp_path_factory.mktemp("source") / "a.pack"
    write_pack(source, [scenes.clean()])

    def write(path):
        if request.param == "convert":
            convert([source], path)
        else:
            write_pack(path, [scenes.clean()])
        return source.read_bytes()

    return write


def test_a_link_and_a_mode_stay(write, tmp_path):
    link, real = tmp_path / "link", tmp_path / "store" / "real"
    link.symlink_to(real)
    write(link)
    real.chmod(0o600)
    real.write_bytes(b"")
    assert write(link) == real.read_bytes()
    assert (link.is_symlink(), stat.S_IMODE(real.stat().st_mode)) == (True, 0o600)
    assert list(real.parent.iterdir()) == [real]


def test_a_fifo_is_written_into(write, tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(fifo.read_bytes)
        assert write(fifo) == received.result()
    assert (fifo.is_fifo(), list(tmp_path.iterdir())) == (True, [fifo])


def test_a_device_stays_one(write, tmp_path):
    try:
        os.mknod(null := tmp_path / "null", stat.S_IFCHR | 0o666, os.makedev(1, 3))
        null.write_bytes(b"")
    except OSError:
        pytest.skip("this user cannot make a device")
    write(null)
    assert (null.is_char_device(), list(tmp_path.iterdir())) == (True, [null])


def test_an_open_descriptor_is_appended_to(write, tmp_path):
    (tmp_path / "log").write_bytes(b"first")
    with (tmp_path / "log").open("ab") as log:
        (tmp_path / "out").symlink_to(f"/proc/self/fd/{log.fileno()}")
        if not (tmp_path / "out").exists():
            pytest.skip("there is no /proc")
        expected = b"first" + write(tmp_path / "out")
    assert (tmp_path / "log").read_bytes() == expected


def test_a_folders_name_makes_no_file(write, tmp_path):
    with pytest.raises((IsADirectoryError, ConfigError)):
        write(f"{tmp_path}/new/")
    assert list(tmp_path.iterdir()) == []


def test_a_draft_is_swept_once_its_writer_is_gone_and_not_before(tmp_path):
    (tmp_path / ".a.3.partial").write_text("left by a kill")
    with atomic_write(tmp_path / "a") as slow:
        slow.write(b"slow")
        with atomic_write(tmp_path / "a") as quick:
            quick.write(b"quick")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "slow"}


@pytest.mark.parametrize("name", ["in", "sub/../in", "soft", "hard", "~/in"])
def test_no_spelling_makes_an_input_or_another_output_an_output(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "sub").mkdir()
    (tmp_path / "in").touch()
    (tmp_path / "soft").symlink_to("in")
    (tmp_path / "hard").hardlink_to("in")
    with pytest.raises(ConfigError, match="inputs are never written"):
        check_outputs([name], ["absent", "in"])
    with pytest.raises(ConfigError, match="cannot share a path"):
        check_outputs([name, "in"])
    check_outputs([name, "new"], ["absent"])


def test_a_missing_folder_on_the_way_hides_no_input(tmp_path):
    (tmp_path / "in").touch()
    with pytest.raises(ConfigError, match="inputs are never written"):
        check_outputs([tmp_path / "absent" / ".." / "in"], [tmp_path / "in"])


def test_anothers_file_in_a_shared_folder_is_written_into(write, tmp_path):
    tmp_path.chmod(0o1777)
    (theirs := tmp_path / "theirs").touch()
    try:
        os.chown(theirs, os.geteuid() + 1, -1)
    except OSError:
        pytest.skip("this user cannot give a file away")
    before = theirs.stat()
    assert write(theirs) == theirs.read_bytes()
    assert os.path.samestat(before, theirs.stat())

import os
import stat
from pathlib import Path

import pytest

from offbeat import InputError
from offbeat.report.saving import replacing, write_text

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions, links and pipes")


@pytest.mark.parametrize("failure", [KeyboardInterrupt, ValueError])
@pytest.mark.parametrize("before", [{}, {"out.csv": b"old"}])
def test_a_failure_leaves_the_folder_as_it_was(tmp_path, failure, before):
    for name, content in before.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(failure), replacing(tmp_path / "out.csv") as stream:
        stream.write(b"half")
        raise failure
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_text_is_utf8_and_a_long_name_fits(tmp_path):
    write_text(path := tmp_path / ("x" * 250), "日本\n")
    assert path.read_bytes() == "日本\n".encode()


@posix
def test_permissions_are_ordinary_or_kept(tmp_path):
    (ordinary := tmp_path / "ordinary").touch()
    (private := tmp_path / "private").touch(0o600)
    write_text(tmp_path / "new", "a")
    write_text(private, "a")
    assert (tmp_path / "new").stat().st_mode == ordinary.stat().st_mode
    assert stat.S_IMODE(private.stat().st_mode) == 0o600


@posix
def test_a_link_is_followed(tmp_path):
    (link := tmp_path / "latest.csv").symlink_to("real.csv")
    write_text(link, "new")
    assert link.is_symlink()
    assert (tmp_path / "real.csv").read_bytes() == b"new"


@posix
def test_a_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_text(pipe, "through")
        assert reader.read() == b"through"
    assert pipe.is_fifo()


@pytest.mark.parametrize("name", ["absent/out.csv", "."])
def test_a_place_that_cannot_be_written_is_named(tmp_path, name):
    with pytest.raises(InputError, match="Cannot write") as refusal:
        write_text(tmp_path / name, "a")
    assert repr(str(tmp_path / name)) in str(refusal.value)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_named():
    with pytest.raises(InputError, match="/dev/full"):
        write_text("/dev/full", "a")

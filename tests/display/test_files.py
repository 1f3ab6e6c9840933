import os
import stat

import pytest

import modelsel as ms
from modelsel.display.files import write_files


def test_a_failure_in_the_last_file_changes_none(tmp_path, monkeypatch):
    old, calls = tmp_path / "old.csv", []
    old.write_text("precious")

    def full_disk(descriptor):
        calls.append(descriptor)
        if len(calls) == 2:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(ms.OptionError, match=r"new\.csv\. No space left"):
        write_files({old: "first", tmp_path / "new.csv": "second"})
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("old.csv", "precious")]


def test_a_replaced_file_keeps_its_links_and_permissions(tmp_path):
    file, link = tmp_path / "private.csv", tmp_path / "link.csv"
    file.write_text("old")
    file.chmod(0o600)
    link.symlink_to(file)
    write_files({link: "θ"})
    assert link.is_symlink()
    assert file.read_bytes() == "θ".encode()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_files({pipe: "through"})
        assert reader.read() == "through"
    assert pipe.is_fifo()


@pytest.mark.parametrize(("name", "cause"), [(".", "is a folder"), ("absent/a.csv", "folder does not exist")])
def test_an_impossible_destination_is_explained(tmp_path, name, cause):
    with pytest.raises(ms.OptionError, match=cause):
        write_files({tmp_path / name: ""})

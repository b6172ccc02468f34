import errno
import os
import stat

from judgekit.runs.durable import append_lines


def test_a_disk_that_cannot_sync_a_folder_still_takes_the_first_row(tmp_path, monkeypatch):
    def only_files(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", only_files)
    append_lines(tmp_path / "rows.jsonl", [1])
    assert (tmp_path / "rows.jsonl").read_text() == "1\n"

"""Temporary files go with their process, or else in the next run."""

import errno
import os
import subprocess
import sys
import tempfile

import pytest

from umbel.core.errors import UmbelError
from umbel.core.scratch import clear_abandoned, locked_folder, scratch_fallback, scratch_folder

HOLDER = """
import sys
from umbel.core.scratch import scratch_folder
with scratch_folder() as folder:
    (folder / "rows.csv").write_text("private")
    print(folder, flush=True)
    sys.stdin.read()
"""


def test_a_killed_run_is_cleared_and_a_living_one_is_not(tmp_path, monkeypatch):
    (tmp_path / "umbel-analysis").mkdir()
    os.utime(tmp_path / "umbel-analysis", (0, 0))
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-c", HOLDER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
    ) as holder:
        holder.stdout.readline()
        clear_abandoned(tmp_path)
        assert len(list(tmp_path.rglob("rows.csv"))) == 1
        holder.kill()
        holder.wait()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with scratch_folder():
        assert not list(tmp_path.rglob("rows.csv"))
    assert [path.name for path in tmp_path.iterdir()] == ["umbel-analysis"]


def test_a_process_spares_its_own_folders(tmp_path):
    with locked_folder(tmp_path) as folder:
        clear_abandoned(tmp_path)
        assert folder.is_dir()
    assert not folder.exists()


def test_with_no_temporary_folder_the_fallback_serves(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with scratch_fallback(tmp_path), scratch_folder() as folder:
        assert folder.parent == tmp_path


def test_a_full_temporary_folder_is_named():
    with pytest.raises(UmbelError, match=r"no space left for temporary files .* TMPDIR"), scratch_folder():
        raise OSError(errno.ENOSPC, "No space left on device")

"""What Windows, a container, a full disk or a kill does to a command."""

import errno
import io
import ntpath
import os
import signal
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

import umbel
from umbel.cli.console import set_up_streams
from umbel.cli.main import run
from umbel.core import output
from umbel.core.errors import UmbelError
from umbel.core.output import text_writer, write_together

on_posix = pytest.mark.skipif(os.name != "posix", reason="It needs signals and limits that Windows lacks.")

# The command, halted once it has written half of the rows, with a temporary copy of them open.
HALTED = """
import time
from umbel.cli.main import main
from umbel.core.scratch import scratch_folder
from umbel.lazy import writing

def write_file(table, file_format, path):
    with scratch_folder() as folder:
        for copy in (path, folder / "copy"):
            copy.write_text("private")
        print("halfway", flush=True)
        time.sleep(60)

writing.write_file = write_file
main()
"""

KERNEL = """
from umbel.methods.compiling import compiled

@compiled
def double(x):
    return 2 * x

print(double(21))
"""


@pytest.fixture(autouse=True)
def _rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text("a,b\n1,2\n3,4\n")


def test_redirected_sql_is_utf8_and_gives_the_same_labels():
    draw = np.random.default_rng(0)
    town = np.repeat(["Łódź", "Kraków", "東京"], 60)
    rows = pd.DataFrame({"town": town, "x": draw.normal(np.repeat([0, 2, 4], 60))})
    found = umbel.cluster(rows, k=3, columns=["town", "x"], out="m")
    words = [sys.executable, "-m", "umbel", "assign", "m", "--sql", "duckdb", "--table", "towns"]
    done = subprocess.run(words, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, check=True)
    assert "Łódź" in (query := done.stdout.decode("utf-8"))
    with duckdb.connect() as connection:
        connection.register("towns", rows)
        assert connection.sql(query).df().cluster.tolist() == found.labels.tolist()


@pytest.mark.parametrize(("is_terminal", "shown"), [(True, b"\\u0141\xf3d\\u017a\r\n"), (False, "Łódź\n".encode())])
def test_streams_as_windows_opens_them(is_terminal, shown, monkeypatch):
    class Device(io.BytesIO):
        def isatty(self):
            return is_terminal

    for name in ("stdout", "stderr"):
        monkeypatch.setattr(sys, name, io.TextIOWrapper(Device(), "cp1252", newline="\r\n"))
    set_up_streams()
    for stream in (sys.stdout, sys.stderr):
        print("Łódź", file=stream, flush=True)
        assert stream.buffer.getvalue() == shown


def test_a_script_prints_a_result_in_a_code_page(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    print(umbel.profile(pd.DataFrame({"Łódź": [1.5, 2.5, 4.0]})), flush=True)
    assert b"\\u0141\xf3d\\u017a" in sys.stdout.buffer.getvalue()


@on_posix
@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM", "SIGKILL"])
def test_no_partial_copy_outlives_the_next_run(name, tmp_path, monkeypatch):
    def copies():
        return [file for file in tmp_path.rglob("*") if file.is_file() and file.read_bytes() == b"private"]

    Path("temp").mkdir()
    words = ["read", "in.csv", "--out", "out/rows.csv"]
    with subprocess.Popen(
        [sys.executable, "-c", HALTED, *words],
        stdout=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path / "temp")},
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        assert len(copies()) == 2
        process.send_signal(getattr(signal, name))
    assert len(copies()) == (2 if name == "SIGKILL" else 0)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temp"))
    assert run(words) == 0
    assert (copies(), [file.name for file in Path("out").iterdir()]) == ([], ["rows.csv"])


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="It needs a device that is always full.")
def test_a_full_disk_behind_standard_output_is_a_message():
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run([sys.executable, "-m", "umbel", "steps"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "Error: Cannot write the output: No space left on device.\n")


@pytest.mark.parametrize("is_zipped", [False, True])
def test_a_kernel_runs_with_no_writable_cache(is_zipped, tmp_path):
    """A file in place of each folder stops even root. Spark's executors import from a zip."""
    Path("__pycache__").touch()
    Path("kernel.py").write_text(KERNEL)
    if is_zipped:
        subprocess.run([sys.executable, "-m", "zipfile", "-c", "code.zip", "kernel.py"], check=True)
        Path("kernel.py").unlink()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "in.csv"))
    code = "import sys; sys.path.append('code.zip'); import kernel"
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | nowhere, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("42\n", "")


@on_posix
def test_files_are_made_in_a_folder_that_inherits_permissions():
    """Windows gives a folder of mode 0o700, and the files made in it, to their owner alone."""
    Path("usual").mkdir()
    modes = []

    def write(path):
        path.touch()
        modes.extend(folder.stat().st_mode for folder in path.parents[:2])

    write_together(Path("out"), {"a": write})
    assert modes == [Path("usual").stat().st_mode] * 2


def test_a_folder_that_only_seems_writable_is_refused_at_once(monkeypatch):
    def denied(*_, **__):
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr(os, "mkdir", denied)
    monkeypatch.setattr(umbel.cluster, "_function", lambda **_: pytest.fail("The work began."))
    with pytest.raises(UmbelError, match="Cannot write to out: Access is denied"):
        umbel.cluster("in.csv", out="out")


@pytest.mark.parametrize("name", ["nul", "CON.csv", "aux/a.csv", "10:30.csv", "why?.csv", "com1.tar.gz"])
def test_names_that_windows_reserves(name, monkeypatch):
    monkeypatch.setattr(output, "sys", type("Windows", (), {"platform": "win32"}))
    with pytest.raises(UmbelError, match="Windows does not allow"):
        write_together(Path(name).parent, {Path(name).name: text_writer("")})
    write_together(Path("console"), {"null.csv": text_writer("")})


@pytest.mark.parametrize("language", ["python", "dmsl"])
def test_export_to_another_drive(language, monkeypatch):
    Path("flow.toml").write_text('format = 1\n[nodes.rows]\nstep = "read"\noptions = { source = "in.csv" }\n')
    monkeypatch.setattr(os.path, "relpath", lambda *_: ntpath.relpath("C:/a", "D:/b"))
    for changes in ({}, {"rows.source": "in.csv"}):
        exported = umbel.export("flow.toml", language, "elsewhere/flow.txt", changes)
        assert Path("in.csv").resolve().as_posix() in exported.read_text("utf-8")


def test_an_unknown_home_folder_is_a_message(capsys):
    for command in ("read", "profile"):
        assert run([command, "in.csv", "--out", "~no such user/a.csv"]) == 2
        assert "home folder" in capsys.readouterr().err

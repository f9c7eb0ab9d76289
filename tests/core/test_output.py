"""Files arrive whole and together, or not at all."""

import errno
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from umbel.core.errors import UmbelError
from umbel.core.output import write_together


def writing(text):
    return lambda path: path.write_text(text)


def failing(error):
    def write(path):
        path.write_text("half")
        raise error

    return write


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_rerun_replaces_its_own_files_and_no_others(tmp_path):
    folder = tmp_path / "new" / "out"
    write_together(folder, {"a": writing("old"), "notes": writing("mine")})
    write_together(folder, {"a": writing("1"), "b": writing("2")})
    assert contents(folder) == {"a": "1", "b": "2", "notes": "mine"}


@pytest.mark.parametrize(
    ("error", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (KeyError(), KeyError), (OSError(errno.ENOSPC, "No space"), UmbelError)],
)
def test_a_failure_leaves_the_last_results_as_they_were(tmp_path, error, raised):
    write_together(tmp_path, {"a": writing("old"), "b": writing("old")})
    with pytest.raises(raised):
        write_together(tmp_path, {"a": writing("new"), "b": failing(error)})
    assert contents(tmp_path) == {"a": "old", "b": "old"}


def test_a_failure_leaves_no_new_folder(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        write_together(tmp_path / "new" / "out", {"a": failing(KeyboardInterrupt())})
    assert contents(tmp_path) == {}


def test_an_interrupt_waits_until_every_file_is_in_place(tmp_path, monkeypatch):
    move = Path.replace

    def move_and_interrupt(source, target):
        move(source, target)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Path, "replace", move_and_interrupt)
    # A test run in the background starts with the signal ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            write_together(tmp_path, {"a": writing("1"), "b": writing("2")})
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, inherited)
    assert contents(tmp_path) == {"a": "1", "b": "2"}


def test_any_thread_may_write(tmp_path):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(write_together, tmp_path, {"a": writing("1")}).result()
    assert contents(tmp_path) == {"a": "1"}


@pytest.mark.parametrize("route", ["out/clusters.csv", "out/../out/clusters.csv", "link/clusters.csv", "alias.csv"])
def test_the_input_is_never_replaced(tmp_path, route):
    folder = tmp_path / "out"
    write_together(folder, {"clusters.csv": writing("input")})
    (tmp_path / "link").symlink_to(folder)
    (tmp_path / "alias.csv").symlink_to(folder / "clusters.csv")
    with pytest.raises(UmbelError, match="would replace the input"):
        write_together(folder, {"a": writing("1"), "clusters.csv": writing("2")}, iter([tmp_path / route]))
    assert contents(folder) == {"clusters.csv": "input"}


def test_the_input_is_not_replaced_by_way_of_a_folder_yet_to_be_made(tmp_path):
    write_together(tmp_path, {"a": writing("input")})
    with pytest.raises(UmbelError, match="would replace the input"):
        write_together(tmp_path / "new" / "..", {"a": writing("1")}, [tmp_path / "a"])
    assert contents(tmp_path) == {"a": "input"}


def test_a_place_that_cannot_hold_the_files_is_refused(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "folder").mkdir()
    with pytest.raises(UmbelError, match="is a file, not a folder"):
        write_together(tmp_path / "file" / "out", {"a": writing("1")})
    with pytest.raises(UmbelError, match="it is a folder"):
        write_together(tmp_path, {"folder": writing("1")})
    with pytest.raises(UmbelError, match="too long"):
        write_together(tmp_path / ("x" * 300), {"a": writing("1")})


def test_a_folder_without_permission_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(UmbelError, match="permission denied"):
        write_together(tmp_path, {"a": writing("1")})

import errno
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from studyweave import StudyweaveError
from studyweave.results.files import LEDGER, publish, write_file


def write(folder, command="run", fail=None, **files):
    with publish(folder, command) as staging:
        for name, text in files.items():
            (staging / name).write_text(text)
        if fail:
            raise fail


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name != LEDGER}


def test_a_new_set_replaces_the_old_and_leaves_the_rest(tmp_path):
    write(tmp_path, a="1", stale="1", edited="1")
    write(tmp_path, "calls", calls="1")
    (tmp_path / "mine").write_text("mine")
    (tmp_path / "edited").write_text("my notes")
    write(tmp_path, a="2")
    assert contents(tmp_path) == {"a": "2", "calls": "1", "mine": "mine", "edited": "my notes"}


@pytest.mark.parametrize("was_ours", [False, True])
def test_a_users_file_is_never_overwritten(tmp_path, was_ours):
    if was_ours:
        write(tmp_path, b="1")
    (tmp_path / "b").write_text("mine")
    with pytest.raises(StudyweaveError, match=r"Not overwriting .*b:"):
        write(tmp_path, a="2", b="2")
    assert contents(tmp_path) == {"b": "mine"}


@pytest.mark.parametrize(
    ("fault", "raised"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt),
        (OSError(errno.ENOSPC, "No space left on device"), StudyweaveError),
    ],
)
def test_an_interrupt_or_a_full_disk_leaves_earlier_results(tmp_path, fault, raised):
    write(tmp_path, a="1", b="1")
    with pytest.raises(raised):
        write(tmp_path, fail=fault, a="2")
    assert contents(tmp_path) == {"a": "1", "b": "1"}


def test_a_command_replaces_only_its_own_results_and_those_of_inspect(tmp_path):
    write(tmp_path, "inspect", report="checks")
    write(tmp_path, "run", report="panel")
    with pytest.raises(StudyweaveError, match="result of `run`"):
        write(tmp_path, "validate", report="later")
    for name in "ab":
        write_file(tmp_path / name, "predict", lambda path: path.write_text("calls"))
    assert contents(tmp_path) == {"report": "panel", "a": "calls", "b": "calls"}


def spoil_third_rename(monkeypatch, spoil):
    calls, replace = [], Path.replace

    def counted(self, target):
        calls.append(self)
        if len(calls) == 3:
            spoil()
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", counted)


def test_a_failed_rename_is_rolled_back(tmp_path, monkeypatch):
    write(tmp_path, a="1", b="1")
    spoil_third_rename(monkeypatch, (tmp_path / "absent").stat)
    with pytest.raises(StudyweaveError):
        write(tmp_path, a="2", b="2")
    assert contents(tmp_path) == {"a": "1", "b": "1"}


def test_an_interrupt_waits_until_the_files_are_in_place(tmp_path, monkeypatch):
    write(tmp_path, a="1", b="1")
    spoil_third_rename(monkeypatch, lambda: signal.raise_signal(signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, a="2", b="2")
    signal.signal(signal.SIGINT, previous)
    assert contents(tmp_path) == {"a": "2", "b": "2"}


def test_a_ledger_cannot_claim_files_outside_its_folder(tmp_path):
    write(tmp_path, precious="1")
    entry = json.loads((tmp_path / LEDGER).read_text())["precious"]
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / LEDGER).write_text(json.dumps({"../precious": entry}))
    write(tmp_path / "out", a="1")
    assert (tmp_path / "precious").exists()


def test_a_file_in_the_way_of_the_folder_is_named(tmp_path):
    (tmp_path / "taken").write_text("mine")
    with pytest.raises(StudyweaveError, match="is a file, not a folder"):
        write_file(tmp_path / "taken" / "calls.tsv", "predict", lambda path: path.write_text(""))


def test_what_a_killed_command_left_is_cleared_and_a_live_one_is_spared(tmp_path):
    killed = "import os, sys, pathlib\nfrom studyweave.results.files import publish\n"
    killed += "with publish(pathlib.Path(sys.argv[1]), 'run') as new:\n    (new / 'a').write_text('a')\n    os._exit(9)"
    subprocess.run([sys.executable, "-c", killed, tmp_path], check=False)
    assert len(list(tmp_path.iterdir())) == 1
    with publish(tmp_path, "run") as live:
        (live / "a").write_text("a")
        with publish(tmp_path, "predict") as other:
            (other / "b").write_text("b")
    assert sorted(path.name for path in tmp_path.iterdir()) == [".studyweave-files.json", "a", "b"]

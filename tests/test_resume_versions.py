"""Resuming from the state that version 0.1.0 wrote, as scripts/record_resume_state.py recorded it."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from poolconv.batch import journal
from poolconv.cli import command

RUNS = json.loads((Path(__file__).parent / "resume-0.1.0.json").read_text())


def restore(recorded, monkeypatch):
    """Puts the files back byte for byte. Only what no program can set is simulated: their folder and their ctimes."""
    ctimes, stat = {}, os.stat
    for name, file in recorded["files"].items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(file["content"].encode("latin-1"))
        os.utime(name, ns=(file["mtime"], file["mtime"]))
        ctimes[name, stat(name).st_ctime_ns] = file["ctime"]

    def stat_then(path):
        now = stat(path)
        ctime = ctimes.get((path, now.st_ctime_ns), now.st_ctime_ns)
        return SimpleNamespace(st_size=now.st_size, st_mtime_ns=now.st_mtime_ns, st_ctime_ns=ctime)

    monkeypatch.setattr(journal, "os", SimpleNamespace(**vars(os) | {"stat": stat_then}))
    monkeypatch.setattr(os, "getcwd", lambda: recorded["folder"])


@pytest.mark.parametrize("recorded", RUNS, ids=lambda run: run["command"])
def test_the_released_versions_state_is_resumed(recorded, monkeypatch, capsys):
    restore(recorded, monkeypatch)

    def resume(*more, status=0):
        arguments = ["in", "-o", "out", "-j", "1", *recorded["command"].split(), *more]
        assert command.run(arguments) == status
        return capsys.readouterr().err

    said = resume("--resume")
    assert "0 done, 2 skipped" in said and "an earlier version of poolconv made 2 skipped files" in said
    assert "did not make it" in resume("relu", "--resume", status=1)
    Path("in/a.dat").write_text("0 0 0 0\n1 1 1 1\n")
    said = resume("--resume")
    assert "1 done, 1 skipped" in said and "made 1 skipped file\n" in said
    assert "made 1 skipped file\n" in resume("--resume")
    resume("-f")
    said = resume("--resume")
    assert "2 skipped" in said and "earlier" not in said
    monkeypatch.setattr(journal, "__version__", "10.0.0")
    assert "made 2 skipped files" in resume("--resume")

"""Resuming, and never losing or mixing results."""

import errno
import io
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dynobs
from dynobs import version
from dynobs.inference import fitting
from dynobs.studies import folder

FIT = "fit choices.csv --model sdt"


def results(out):
    return {name: Path(out, name).read_bytes() for name in ("parameters.csv", "scores.csv")}


@pytest.fixture
def fitted(monkeypatch):
    """The subjects that are really fitted, as opposed to taken from the folder."""
    seen, original = [], fitting.fit_subject

    def fit_subject(task):
        seen.append(task.subject)
        return original(task)

    monkeypatch.setattr(fitting, "fit_subject", fit_subject)
    return seen


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_a_stopped_run_resumes_to_the_same_numbers(run, choices, fitted, stop):
    pd.concat([choices.assign(subject=choices["subject"] + 3 * n) for n in range(10)]).to_csv(
        "choices.csv", index=False
    )
    process = subprocess.Popen(
        [sys.executable, "-m", "dynobs", *FIT.split(), "--jobs", "1", "--out", "broken"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while process.poll() is None and len(list(Path("broken").glob(".dynobs/parts/*/*.part"))) < 2:
        time.sleep(0.01)
    process.send_signal(getattr(signal, stop))
    assert b"Traceback" not in process.communicate()[1]
    assert not Path("broken/parameters.csv").exists()
    run(f"{FIT} --out broken")
    assert len(fitted) <= 28
    run(f"{FIT} --out whole")
    assert results("broken") == results("whole")


@pytest.mark.parametrize("writes", [1, 5])
def test_a_full_disk_loses_nothing(run, choices, monkeypatch, writes):
    allowed = iter(range(writes))

    def flush(_):
        if next(allowed, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", flush)
        assert "No space left" in run(f"{FIT} --out full", status=1)
    assert [path.name for path in Path("full").iterdir()] == [".dynobs"]
    run(f"{FIT} --out full")
    run(f"{FIT} --out whole")
    assert results("full") == results("whole")


def test_a_damaged_part_is_fitted_again(run, choices, fitted):
    run(f"{FIT} --out out")
    before, part = results("out"), next(Path("out").glob(".dynobs/parts/*/*.part"))
    part.write_bytes(part.read_bytes()[:-8])
    run(f"{FIT} --out out")
    assert (len(fitted), results("out")) == (4, before)


@pytest.mark.parametrize("change", ["data", "option", "code"])
def test_a_changed_run_reuses_nothing_and_replaces_nothing_unasked(
    run, choices, fitted, monkeypatch, change
):
    run(f"{FIT} --model sdt:lapse=0 --method ml --out out")
    before, flags = results("out"), "--model sdt:lapse=0"
    if change == "data":
        choices.assign(stimulus=choices["stimulus"].mask(choices.index == 7, 1.0)).to_csv(
            "choices.csv", index=False
        )
    elif change == "code":
        monkeypatch.setattr(version, "package_digest", lambda: "edited")
    else:
        flags = ""
    assert "another run" in run(f"{FIT} {flags} --method ml --out out", status=2)
    assert results("out") == before
    fitted.clear()
    run(f"{FIT} {flags} --method ml --out out --overwrite")
    assert len(fitted) == (6 if flags else 3)
    assert Path("out/comparison.csv").exists() == bool(flags)


def test_files_that_are_not_ours_are_left_alone(run, choices):
    Path("out").mkdir()
    Path("out/diary.txt").write_text("mine")
    Path("out/scores.csv").write_text("mine")
    assert "scores.csv exists" in run(f"{FIT} --method ml --out out", status=2)
    Path("out/scores.csv").unlink()
    run(f"{FIT} --method ml --out out")
    Path("out/parameters.csv").write_text("annotated")
    assert "was edited" in run(f"{FIT} --method ml --out out", status=2)
    assert Path("out/parameters.csv").read_text() == "annotated"
    assert Path("out/diary.txt").read_text() == "mine"


def test_two_runs_cannot_share_a_folder(run, choices):
    with folder.claim(Path("out"), "first"):
        assert "Another run is writing" in run(f"{FIT} --out out --overwrite", status=2)


def test_one_failure_stops_no_one_and_is_never_silent(run, choices):
    choices.loc[choices["subject"] == 2, "response"] = np.nan
    choices.to_csv("choices.csv", index=False)
    printed = run(f"{FIT} --model sdt:bias=0 --method ml --out out", status=1)
    assert "left out of the group results: 2." in printed
    assert set(pd.read_csv("out/scores.csv")["subject"]) == {1, 3}
    assert set(pd.read_csv("out/comparison.csv")["left_out"]) == {2}
    assert "no responses to fit" in Path("out/report.html").read_text("utf-8")
    with pytest.warns(dynobs.FitWarning, match="subject 2: Not fitted"):
        fit = dynobs.fit("sdt", choices, "ml")
    assert (fit.subjects, list(fit.failures)) == ([1, 3], [2])


def test_a_locked_file_costs_neither_the_old_results_nor_the_new(run, choices, monkeypatch):
    run(f"{FIT} --method ml --out out")
    before, again = results("out"), f"{FIT} --fix lapse=0 --method ml --out out --overwrite"

    def locked(function):
        def call(*paths, **options):
            if Path("out/scores.csv") in map(Path, paths):
                raise PermissionError(errno.EACCES, "Permission denied", "out/scores.csv")
            return function(*paths, **options)

        return call

    with monkeypatch.context() as patch:  # as Windows treats a file that Excel has open
        patch.setattr(os, "replace", locked(os.replace))
        patch.setattr(os, "unlink", locked(os.unlink))
        assert "Close any program" in run(again, status=1)
    assert results("out") == before and Path("out/fits/sdt.nc").exists()
    waiting = results("out/.dynobs/new")
    run(again)
    assert results("out") == waiting != before


@pytest.mark.parametrize("damage", ["", "[]", "{}", '{"identity": 1, "files": {"scores.csv": 3}}'])
def test_a_damaged_ledger_replaces_nothing_unasked(tmp_path, damage):
    with folder.claim(tmp_path, "run") as claimed:
        claimed.publish({"scores.csv": b"first"})
    (tmp_path / ".dynobs/ledger.json").write_text(damage)
    with folder.claim(tmp_path, "run") as claimed, pytest.raises(ValueError, match="--overwrite"):
        claimed.publish({"scores.csv": b"second"})
    with folder.claim(tmp_path, "run", overwrite=True) as claimed:
        claimed.publish({"scores.csv": b"third"})
    assert (tmp_path / "scores.csv").read_bytes() == b"third"


def test_the_folder_holds_only_the_columns_in_use(run, choices):
    choices.assign(email="ann@example.org", rt=0.4, age=30).to_csv("choices.csv", index=False)
    assert "Did you mean 'age'" in run(f"{FIT} --method ml --keep agee", status=2)
    run(f"{FIT} --method ml --keep rt,age --out out")
    assert not any(b"example.org" in p.read_bytes() for p in Path("out").rglob("*") if p.is_file())
    assert {"rt", "age"} < {*dynobs.load("out/fits/sdt.nc").trials}


def test_output_survives_a_windows_code_page(run, choices, monkeypatch):
    choices.assign(subject="σ" + choices["subject"].astype(str)).to_csv("choices.csv", index=False)
    terminal = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", terminal)
    run("check choices.csv")
    assert rb"\u03c31" in terminal.buffer.getvalue()

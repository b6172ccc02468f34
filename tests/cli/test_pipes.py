"""A reader that has left changes neither the files nor the exit code."""

import os
import subprocess
import sys

import pytest

from judgekit import load_certificate
from tests.calibration.test_reading import JUDGED, LABELS
from tests.support.ratings import write_csv

CALIBRATE = "calibrate j.csv --human h.csv --policy recorded --out out"


def unread(command, folder):
    """The exit code, with both streams on a pipe that nobody reads."""
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        words = [sys.executable, "-m", "judgekit", *command.split()]
        return subprocess.run(words, cwd=folder, stdout=pipe, stderr=pipe, check=False).returncode


@pytest.mark.parametrize(
    ("flag", "items", "code", "verdict"),
    [("", 40, 0, "trusted"), ("--json", 5, 3, "insufficient_evidence")],
)
def test_a_calibration_keeps_its_code_and_its_files(tmp_path, flag, items, code, verdict):
    write_csv(tmp_path / "j.csv", JUDGED[:items])
    write_csv(tmp_path / "h.csv", LABELS)
    # Without --scale, a warning is written before any file is.
    assert unread(f"{CALIBRATE} {flag}", tmp_path) == code
    assert load_certificate(tmp_path / "out").verdict == verdict


@pytest.mark.parametrize(("command", "code"), [("--help", 0), (CALIBRATE, 2)])
def test_help_and_errors_keep_their_codes(tmp_path, command, code):
    assert unread(command, tmp_path) == code
